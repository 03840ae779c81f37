"""What a row of a plot file stands for. Every design reduces to an expansion, in stems a hectare."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.errors import Answer, OptionError, Question
from stemwise.core.messages import Option, say
from stemwise.core.units import HECTARE
from stemwise.tables.asking import ignoring
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.design.questions import as_role
from stemwise.tables.options import InnerPlot
from stemwise.tables.trees import Trees
from stemwise.trees.sections import AREA_PER_SQUARED_CM

WEIGHTS = ("count", "expansion", "baf", "radius")  # the columns to ask the reader for
DOMINANTS_PER_HA = 100  # the thickest trees, which give a stand its dominant height and dbh
_ROUNDED = 0.15  # how far a factor may be from that of the area, as on a slope


def weight_columns(read: Trees) -> pl.DataFrame:
    """Each row's own `count`, `plot_area` [m2], `baf` [m2/ha] and `given_expansion` [1/ha], null where it has none.

    The last is for the whole row.
    """

    def own(name: str) -> pl.Expr:
        return pl.col(name) if name in read.headers else pl.lit(None, pl.Float64)

    area, given = pl.coalesce(math.pi * own("radius") ** 2, own("plot_area")), own("expansion")
    if read.plan.options.expansion_for == "tree":
        given = given * own("count").fill_null(1)
    columns = {"count": own("count"), "plot_area": area, "baf": own("baf"), "given_expansion": given}
    return read.table.select("row", **columns).drop("row")


def require_one_weight(read: Trees) -> None:
    """Ask where two columns each say what a row stands for, and do not agree."""
    headers, options, rows = read.headers, read.plan.options, read.table
    if options.inner_plot and "expansion" in headers:
        problem = say("{header!r} already says what each tree stands for.", header=headers["expansion"])
        raise OptionError(problem, hint=say("Leave out {options}.", options=Option("inner_plot")))
    if {"count", "expansion"} <= headers.keys() and not options.expansion_for and (rows["count"] != 1).any():
        named = {"factor": headers["expansion"], "tally": headers["count"]}
        answers = [
            Answer(say("It is for each tree, and is to be multiplied by the count."), Option("expansion_for", "tree")),
            Answer(say("It is for the whole row."), Option("expansion_for", "row")),
        ]
        problem = say("Beside the count in {tally!r}, {factor!r} may be for one tree or for its row.", **named)
        raise Question(problem, answers=answers)
    for role in ("expansion", "radius"):
        if {role, "plot_area"} <= headers.keys() and role not in options.columns and _contradicts_area(read, role):
            problem = say("Column {header!r} does not agree with the plots' area.", header=headers[role])
            hint = say("If it is a figure for the whole plot, ignore it.")
            raise Question(
                problem, hint=hint, answers=[as_role(headers[role], role, read.plan), ignoring(headers[role])]
            )


def _contradicts_area(read: Trees, role: str) -> bool:
    """The tree that stands for the least should be on the plot's whole area, unless it is the plot's mean tree."""
    each = pl.col("expansion") if role == "expansion" else HECTARE / (math.pi * pl.col("radius") ** 2)
    ratio = each.filter(each > 0).min() * pl.col("plot_area").max() / HECTARE
    plots = read.table.group_by(plot_key(read.table) or pl.lit(0)).agg(ratio=ratio, rows=pl.len()).drop_nulls("ratio")
    differs = (plots.filter(pl.col("rows") > 1)["ratio"].log().abs() > _ROUNDED).to_numpy()
    return bool(2 * differs.sum() > len(plots))


def on_inner_plots(plot_area: pl.Expr, baf: pl.Expr, inner_plots: Sequence[InnerPlot]) -> tuple[pl.Expr, pl.Expr]:
    """The area and the factor of each tree, where the thin ones were measured on smaller plots."""
    for inner in reversed(inner_plots):
        is_inside = pl.col("dbh") < inner.dbh
        plot_area = pl.when(is_inside).then(inner.area).otherwise(plot_area)
        baf = pl.when(is_inside).then(None).otherwise(baf)
    return plot_area, baf


def expansion(stems: pl.Expr, plot_area: pl.Expr, baf: pl.Expr, given: pl.Expr) -> pl.Expr:
    """For a row of so many `stems`: the factor that is `given`, or else by the `baf`, or else by the `plot_area`."""
    by_angle = baf / (AREA_PER_SQUARED_CM * pl.col("dbh") ** 2)
    return pl.coalesce(given, stems * pl.when(baf.is_null()).then(HECTARE / plot_area).otherwise(by_angle))


def row_weights(read: Trees) -> pl.DataFrame:
    """Each row's `count` of stems and its `expansion` [1/ha] in its plot, which is null if the table does not tell.

    The table must have been read with `WEIGHTS`.
    """
    require_one_weight(read)
    key, options = plot_key(read.table), read.plan.options
    rows = weight_columns(read).hstack(read.table.select("dbh", *key))
    area, count = pl.col("plot_area"), pl.col("count").fill_null(1.0)
    whole_area = pl.coalesce(area.max().over(key or pl.lit(0)), pl.lit(options.plot_area, pl.Float64))
    baf = pl.coalesce("baf", pl.when(area.is_null()).then(pl.lit(options.baf, pl.Float64)))
    area, baf = on_inner_plots(area.fill_null(whole_area), baf, options.inner_plot)
    return rows.select(count, expansion=expansion(count, area, baf, pl.col("given_expansion")))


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
