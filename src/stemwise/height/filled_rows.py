"""Rows with predicted heights in their gaps, and the warning for those beyond the fitted sizes."""

from collections.abc import Iterable, Iterator

import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import warn
from stemwise.core.messages import say_count
from stemwise.core.results.frames import declare
from stemwise.core.units import Size
from stemwise.height.rows import COUNT, EXPANSION
from stemwise.tables.trees import Trees
from stemwise.trees.outputs import carried

_FAR_OUTSIDE = 1.5  # a sample of heights seldom holds the very thinnest and thickest tree, so only these earn a warning
Filled = tuple[Trees, pl.DataFrame]  # a batch as it was read, and its rows with their heights filled


def filled_table(
    table: pl.DataFrame,
    height: FloatArray,
    dbh_range: tuple[float, float],
    source: pl.Series | None = None,
    **errors: FloatArray,
) -> pl.DataFrame:
    """`table` with predicted heights in its gaps, and where each comes from: by default the population's curve."""
    given = pl.col("height") if "height" in table else pl.lit(None, pl.Float64)
    predicted, curve = pl.lit(pl.Series(height, nan_to_null=True)), pl.lit("population") if source is None else source
    is_filled = given.is_null() & predicted.is_not_null()
    return table.with_columns(
        height=given.fill_null(predicted),
        height_source=pl.when(is_filled).then(curve).when(given.is_not_null()).then(pl.lit("measured")),
        **{f"height_{name}": pl.when(is_filled).then(pl.Series(values)) for name, values in errors.items()},
        height_extrapolated=is_filled & ~pl.col("dbh").is_between(*dbh_range),
    )


def finished(batches: Iterable[Filled], dbh_range: tuple[float, float]) -> Iterator[Filled]:
    """The batches with their columns declared, and one warning at the end if any tree is far outside `dbh_range`."""
    count, is_far = 0, False
    for trees, filled in batches:
        outside = filled.filter("height_extrapolated")["dbh"]
        count += len(outside)
        is_far |= not outside.is_between(dbh_range[0] / _FAR_OUTSIDE, dbh_range[1] * _FAR_OUTSIDE).all()
        rows, own = carried(trees)
        copies = set(trees.table.columns) - set(rows.columns)
        yield (
            trees,
            declare(
                filled.drop(*copies, COUNT, EXPANSION, strict=False),
                own=own - {"height_sd", "height_low", "height_high"},
            ),
        )
    if is_far:
        warn_of_extrapolation(count, dbh_range)


def warn_of_extrapolation(count: int, dbh_range: tuple[float, float]) -> None:
    message = say_count(
        "{count} tree lies outside the {low:g} to {high:g} that the height model was fitted to.",
        "{count:,} trees lie outside the {low:g} to {high:g} that the height model was fitted to.",
        count=count,
        low=Size(dbh_range[0], "cm"),
        high=Size(dbh_range[1], "cm"),
    )
    warn(message)
