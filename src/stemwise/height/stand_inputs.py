"""The inputs of the generalized curves, worked out from each plot's live trees."""

import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import say
from stemwise.height.catalogue import STAND_INPUTS
from stemwise.height.rows import COUNT, EXPANSION, PLOT, is_measured, plot_codes
from stemwise.trees.sections import AREA_PER_SQUARED_CM
from stemwise.trees.standing import numbers
from stemwise.trees.weights import DOMINANTS_PER_HA, dominant_stems

DOMINANT_SHARE = 0.2  # of a plot's trees, where its area is not given
OF_DENSITY, OF_DOMINANTS = {"stocking", "basal_area"}, {"dominant_height", "dominant_dbh"}


def has_density(rows: pl.DataFrame) -> bool:
    """Whether the table tells how many stems a hectare its rows stand for."""
    return EXPANSION in rows and rows[EXPANSION].count() > 0


def with_stand_inputs(rows: pl.DataFrame, names: tuple[str, ...], breast_height: float) -> pl.DataFrame:
    """Add those of the stand inputs among `names` that the table does not give.

    The dominant tree is the mean of the measured trees among the 100 thickest a hectare, or else the thickest measured.
    """
    absent = [name for name in names if name in STAND_INPUTS and name not in rows]
    if not absent:
        return rows
    if OF_DENSITY.intersection(absent) and not has_density(rows):
        raise DataError(say("This curve needs the stand's density: plot_area, or stocking and basal_area."))
    if OF_DOMINANTS.intersection(absent) and not rows["height"].count():
        raise DataError(
            say("This curve needs each plot's dominant tree: heights, or dominant_height and dominant_dbh.")
        )
    trees = _live_trees(rows, breast_height)
    dbh, measured, dominant = pl.col("dbh"), pl.col("is_measured"), pl.col("dominant_stems")

    def of_dominants(name: str) -> pl.Expr:
        mean = (pl.col(name) * dominant).filter(measured).sum() / dominant.filter(measured).sum()
        thickest = pl.col(name).filter(measured & (dbh == dbh.filter(measured).max())).mean()
        return mean.fill_nan(None).fill_null(thickest)

    inputs = {
        "dominant_height": of_dominants("height"),
        "dominant_dbh": of_dominants("dbh"),
        "stocking": pl.col("expansion").sum(),
        "basal_area": (pl.col("expansion") * AREA_PER_SQUARED_CM * dbh**2).sum(),
    }
    by_plot = trees.group_by(PLOT).agg(inputs[name].alias(name) for name in absent)
    return rows.join(by_plot, on=PLOT, how="left", nulls_equal=True, maintain_order="left")


def _live_trees(rows: pl.DataFrame, breast_height: float) -> pl.DataFrame:
    """With each row's `expansion` in its whole plot, and how many of its stems are dominant."""
    expansion = pl.col(EXPANSION) if EXPANSION in rows else pl.lit(None, pl.Float64)
    if "subplot" in rows:
        expansion = expansion / pl.col("subplot").n_unique().over(PLOT)
    trees = rows.with_columns(expansion=expansion, is_measured=is_measured(breast_height))
    trees = trees.filter("is_live", pl.col("dbh").is_not_null())
    has_area, count = pl.col("expansion").count().over(PLOT) > 0, pl.col(COUNT)
    sizes = trees.select(
        pl.col(PLOT).fill_null(""),
        stems=pl.when(has_area).then(pl.col("expansion").fill_null(0.0)).otherwise(count),
        wanted=pl.when(has_area).then(DOMINANTS_PER_HA).otherwise((DOMINANT_SHARE * count.sum().over(PLOT)).round()),
    )
    plots, dbh = plot_codes(sizes[PLOT]), numbers(trees, "dbh")
    dominant = dominant_stems(plots, dbh, numbers(sizes, "stems"), numbers(sizes, "wanted"))
    return trees.with_columns(dominant_stems=dominant)
