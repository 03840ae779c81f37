"""Which trees a height model learns from, and what their plots add to each row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Unpack

import numpy as np
import polars as pl

from stemwise.core.errors import DataError, warn
from stemwise.core.messages import say
from stemwise.core.units import HECTARE
from stemwise.height.catalogue import CURVES, STAND_INPUTS
from stemwise.modelling.covariates import STAND_COVARIATES, require_use_of_named
from stemwise.tables.any_table import TableLike
from stemwise.tables.checks.slipped_sizes import without_slips
from stemwise.tables.options import ReadKeywords
from stemwise.tables.trees import Trees, read_trees
from stemwise.trees.standing import ends_at_break
from stemwise.trees.weights import DOMINANTS_PER_HA

PLOT = "plot_key"
DOMINANT_SHARE = 0.2  # of a plot's trees, where its area is not given
_NULLS = [
    *(pl.Series(name, [None], pl.String) for name in ("plot", "species", "status")),
    *(pl.Series(name, [None], pl.Float64) for name in ("height", "plot_area")),
]
_POSITIVE_DBH = pl.when(pl.col("dbh") > 0).then("dbh")
_IS_LIVE = (pl.col("status").fill_null("live") == "live").alias("is_live")


def read_heights(
    table: TableLike, models: Sequence[str] = (), *, warns: bool = True, **reading: Unpack[ReadKeywords]
) -> Trees:
    """Trees to fit to, with the covariates that these models, formulas or sets of models can use."""
    used = set[str]()
    for model in map(str, models):
        inputs = CURVES[model].formula.inputs if model in CURVES else re.findall(r"\w+", model)
        used.update(STAND_INPUTS if model in ("default", "all") else inputs)
    trees = read_trees(table, required=("dbh", "height"), optional=further_columns(used), **reading)
    if models:
        require_use_of_named(reading, used, models)
    return sifted(replace(trees, table=measured_only(trees)).one_row_a_tree(), warns)


def sifted(trees: Trees, warns: bool = True) -> Trees:
    """Without slips, and with a warning of them for a caller who is not shown what was set aside."""
    kept = without_slips(trees)
    if warns and kept.reading != trees.reading:
        warn(kept.reading[-1])
    return kept


def further_columns(inputs: Collection[str] = ()) -> tuple[str, ...]:
    """To ask the reader for: the covariates among `inputs`, and the height of a break, which no curve may learn."""
    return ("broken_height", *(name for name in STAND_COVARIATES if name in inputs))


def measured_only(trees: Trees) -> pl.DataFrame:
    """The table without heights that an earlier run filled in, as those are not measurements."""
    if not {"height", "height_source"} <= set(trees.table.columns):
        return trees.table
    was_filled = pl.col("height_source").cast(pl.String).is_in(["plot", "species", "population"]).fill_null(False)
    return trees.table.with_columns(height=pl.when(~was_filled).then("height"))


def standard_rows(table: pl.DataFrame) -> pl.DataFrame:
    """The table with every column that height models read, null where absent, `plot_key`, `is_live`, `is_broken`."""
    # Trees left unnamed are often alike (snags, say), so they count as a species.
    unnamed = [pl.col("species").fill_null("")] if "species" in table else []
    table = with_series(table, *(null.new_from_index(0, len(table)) for null in _NULLS if null.name not in table))
    # Plot numbers often restart in each stratum.
    key = pl.col("stratum").fill_null("") + "\x1f" + pl.col("plot") if "stratum" in table else pl.col("plot")
    key = key + "\x1f" + pl.col("visit").cast(pl.String).fill_null("") if "visit" in table else key
    return table.with_columns(key.alias(PLOT), *unnamed, _POSITIVE_DBH, _IS_LIVE, is_broken=ends_at_break(table))


def with_series(table: pl.DataFrame, *columns: pl.Series) -> pl.DataFrame:
    """`table.with_columns`, without the cost of a query, which on a few hundred trees rivals that of a fit."""
    return pl.DataFrame(list({each.name: each for each in (*table.get_columns(), *columns)}.values()))


@cache
def is_measured(breast_height: float) -> pl.Expr:
    """Live, unbroken trees with a dbh, and a height above breast height. Dead ones may have lost their tops."""
    is_whole = pl.col("is_live") & ~pl.col("is_broken")
    return (is_whole & pl.col("dbh").is_not_null() & (pl.col("height") > breast_height)).fill_null(False)


def unused_heights(trees: Trees) -> pl.DataFrame:
    """The rows that the reader set aside, and those whose height no fit uses: row, tree and reason."""
    rows = standard_rows(trees.table).filter(pl.col("height").is_not_null(), ~is_measured(trees.breast_height))
    reason = (
        pl.when(~pl.col("is_live"))
        .then(pl.lit(say("the tree is not live")))
        .when("is_broken")
        .then(pl.lit(say("the tree is broken")))
        .when(pl.col("dbh").is_null())
        .then(pl.lit(say("dbh is missing")))
        .otherwise(pl.lit(say("height is not above breast height")))
    )
    own = rows.select("row", tree=pl.col("tree") if "tree" in rows else pl.lit(None, pl.String), reason=reason)
    return pl.concat([trees.set_aside, own], how="diagonal_relaxed").unique("row", keep="first").sort("row")


def with_stand_inputs(rows: pl.DataFrame, names: tuple[str, ...], breast_height: float) -> pl.DataFrame:
    """Add those of the generalized curves' inputs that the table does not give, from each plot's live trees.

    The dominant tree is the mean of the measured trees among the 100 thickest a hectare, or else the thickest measured.
    """
    absent = [name for name in names if name in STAND_INPUTS and name not in rows]
    if not absent:
        return rows
    if {"stocking", "basal_area"} & set(absent) and not rows["plot_area"].count():
        raise DataError(say("This curve needs the stand's density: plot_area, or stocking and basal_area."))
    if {"dominant_height", "dominant_dbh"} & set(absent) and not rows["height"].count():
        raise DataError(
            say("This curve needs each plot's dominant tree: heights, or dominant_height and dominant_dbh.")
        )
    live, measured = pl.when("is_live").then("dbh"), is_measured(breast_height)
    per_ha = pl.when(live.is_not_null()).then(HECTARE / pl.col("plot_area"))
    count = (DOMINANTS_PER_HA * pl.col("plot_area").max() / HECTARE).fill_null(DOMINANT_SHARE * live.count())
    is_dominant = measured & (
        (live.rank("min", descending=True) <= count.round()) | (live == live.filter(measured).max())
    )
    inputs = {
        "dominant_height": pl.col("height").filter(is_dominant).mean(),
        "dominant_dbh": pl.col("dbh").filter(is_dominant).mean(),
        "stocking": per_ha.sum(),
        "basal_area": (per_ha * np.pi / 40_000 * live**2).sum(),
    }
    by_plot = rows.group_by(PLOT).agg(inputs[name].alias(name) for name in absent)
    return rows.join(by_plot, on=PLOT, how="left", nulls_equal=True, maintain_order="left")
