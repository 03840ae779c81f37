"""What a row of a plot file stands for. Every design reduces to an expansion, in stems a hectare."""

import math

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.units import HECTARE
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.trees import Trees
from stemwise.trees.sections import AREA_PER_SQUARED_CM

WEIGHTS = ("count", "expansion", "baf", "radius")  # the columns to ask the reader for
DOMINANTS_PER_HA = 100  # the thickest trees, which give a stand its dominant height and dbh


def weight_columns(read: Trees) -> pl.DataFrame:
    """Each row's own `count`, `plot_area` [m2], `baf` [m2/ha] and `given_expansion` [1/ha], null where it has none."""

    def own(name: str) -> pl.Expr:
        return pl.col(name) if name in read.headers else pl.lit(None, pl.Float64)

    area = pl.coalesce(math.pi * own("radius") ** 2, own("plot_area"))
    columns = {"count": own("count"), "plot_area": area, "baf": own("baf"), "given_expansion": own("expansion")}
    return read.table.select("row", **columns).drop("row")


def expansion(stems: pl.Expr, plot_area: pl.Expr, baf: pl.Expr, given: pl.Expr) -> pl.Expr:
    """For a row of so many `stems`: the factor that is `given`, or else by the `baf`, or else by the `plot_area`."""
    by_angle = baf / (AREA_PER_SQUARED_CM * pl.col("dbh") ** 2)
    return pl.coalesce(given, stems * pl.when(baf.is_null()).then(HECTARE / plot_area).otherwise(by_angle))


def row_weights(read: Trees) -> pl.DataFrame:
    """Each row's `count` of stems and its `expansion` [1/ha] in its plot, which is null if the table does not tell.

    The table must have been read with `WEIGHTS`.
    """
    key, options = plot_key(read.table), read.plan.options
    rows = weight_columns(read).hstack(read.table.select("dbh", *key))
    area, count = pl.col("plot_area"), pl.col("count").fill_null(1.0)
    whole_area = pl.coalesce(area.max().over(key or pl.lit(0)), pl.lit(options.plot_area, pl.Float64))
    baf = pl.coalesce("baf", pl.when(area.is_null()).then(pl.lit(options.baf, pl.Float64)))
    return rows.select(count, expansion=expansion(count, area.fill_null(whole_area), baf, pl.col("given_expansion")))


def dominant_stems(
    plot: IntArray, dbh: FloatArray, stems: FloatArray, wanted: FloatArray | float = DOMINANTS_PER_HA
) -> FloatArray:
    """How many of each row's `stems` are among the `wanted` thickest of its plot: by default, 100 a hectare.

    Rows of equal dbh share the last places, so neither their order nor a tally changes the result.
    """
    order = np.lexsort((-dbh, plot))
    starts_plot = np.diff(plot[order], prepend=-1) != 0
    starts_size = starts_plot | (np.diff(dbh[order], prepend=np.nan) != 0)
    size = np.cumsum(starts_size) - 1
    of_size = np.bincount(size, stems[order])
    before = np.cumsum(of_size) - of_size
    thicker = before - np.maximum.accumulate(np.where(starts_plot[starts_size], before, 0))
    room = np.broadcast_to(wanted, len(order))[order][starts_size] - thicker
    share = np.clip(np.divide(room, of_size, out=np.zeros(len(room)), where=of_size > 0).round(9), 0, 1)
    counted = np.empty(len(order))
    counted[order] = stems[order] * share[size]
    return counted
