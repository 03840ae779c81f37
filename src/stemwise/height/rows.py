"""Which trees a height model learns from, and what their plots add to each row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Unpack

import numpy as np
import polars as pl

from stemwise.core.arrays import IntArray
from stemwise.core.errors import warn
from stemwise.core.messages import say
from stemwise.height.catalogue import CURVES, STAND_INPUTS
from stemwise.modelling.covariates import STAND_COVARIATES, require_use_of_named
from stemwise.tables.any_table import TableLike
from stemwise.tables.checks.slipped_sizes import without_slips
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.design.questions import require_plain_plots
from stemwise.tables.layout.row_groups import label_codes
from stemwise.tables.options import ReadKeywords
from stemwise.tables.trees import Trees, read_trees
from stemwise.trees.standing import ends_at_break
from stemwise.trees.weights import WEIGHTS, row_weights

PLOT, COUNT, EXPANSION = "plot_key", "row_count", "row_expansion"  # working columns
_NULLS = [
    *(pl.Series(name, [None], pl.String) for name in ("plot", "species", "status")),
    pl.Series("height", [None], pl.Float64),
]
_POSITIVE_DBH = pl.when(pl.col("dbh") > 0).then("dbh")
_IS_LIVE = (pl.col("status").fill_null("live") == "live").alias("is_live")


def read_heights(
    table: TableLike, models: Sequence[str] = (), *, warns: bool = True, **reading: Unpack[ReadKeywords]
) -> Trees:
    """Trees to fit to, with the covariates that these models, formulas or sets of models can use."""
    used = inputs_of(models)
    trees = read_trees(table, required=("dbh", "height"), optional=further_columns(used), **reading)
    if models:
        require_use_of_named(reading, used, models)
    return sifted(replace(trees, table=measured_only(trees)).one_row_a_tree(), warns)


def inputs_of(models: Sequence[str]) -> set[str]:
    """The columns that these models, formulas or sets of models may read, among other words."""
    used = set[str]()
    for model in map(str, models):
        if model in CURVES:
            used.update(CURVES[model].formula.inputs)
        elif model in ("default", "all"):
            used.update(STAND_INPUTS)
        elif model in ("auto", "mixed"):
            used.add("plot_dbh")
        else:
            used.update(re.findall(r"\w+", model))
    return used


def sifted(trees: Trees, warns: bool = True) -> Trees:
    """Without slips, and with a warning of them for a caller who is not shown what was set aside."""
    if trees.is_sifted:
        return trees
    require_plain_plots(trees.table, trees.plan)
    kept = replace(without_slips(trees), is_sifted=True)
    if warns and kept.reading != trees.reading:
        warn(kept.reading[-1])
    return kept


def further_columns(inputs: Collection[str] = ()) -> tuple[str, ...]:
    """To ask the reader for: the covariates among `inputs`, the weights that they and `plot_dbh` are worked out with,
    and the height of a break, which no curve may learn.
    """
    covariates = [name for name in STAND_COVARIATES if name in inputs]
    if _needs_expansion(inputs):
        return ("broken_height", *WEIGHTS, *covariates)
    if "plot_dbh" in inputs:
        return ("broken_height", "count", *covariates)
    return ("broken_height", *covariates)


def _needs_expansion(inputs: Collection[str]) -> bool:
    return any(name in inputs for name in STAND_INPUTS)


def with_weights(table: pl.DataFrame, trees: Trees, inputs: Collection[str] = STAND_INPUTS) -> pl.DataFrame:
    """`table` has the rows of `trees`. They gain the weights that a model with these inputs needs."""
    if _needs_expansion(inputs):
        count, expansion = row_weights(trees).get_columns()
        return with_series(table, count.alias(COUNT), expansion.alias(EXPANSION))
    if "count" in table and "count" not in trees.headers:  # it is a column of the user's own
        return table.with_columns(pl.lit(1.0).alias(COUNT))
    return table


def measured_only(trees: Trees) -> pl.DataFrame:
    """The table without heights that an earlier run filled in, as those are not measurements."""
    if not {"height", "height_source"} <= set(trees.table.columns):
        return trees.table
    was_filled = pl.col("height_source").cast(pl.String).is_in(["plot", "species", "population"]).fill_null(False)
    return trees.table.with_columns(height=pl.when(~was_filled).then("height"))


def standard_rows(table: pl.DataFrame) -> pl.DataFrame:
    """The table with every column that height models read, null where absent, and the working columns.

    Those are `PLOT`, `COUNT`, `is_live` and `is_broken`.
    """
    added = [plot_label(table).alias(PLOT), _POSITIVE_DBH, _IS_LIVE]
    if "species" in table:  # trees left unnamed are often alike (snags, say), so they count as a species
        added.append(pl.col("species").fill_null(""))
    if COUNT not in table:
        is_tally = "count" in table and table["count"].dtype.is_numeric()
        added.append((pl.col("count").cast(pl.Float64).fill_null(1.0) if is_tally else pl.lit(1.0)).alias(COUNT))
    table = with_series(table, *(null.new_from_index(0, len(table)) for null in _NULLS if null.name not in table))
    return table.with_columns(*added, is_broken=ends_at_break(table))


def curve_key(table: pl.DataFrame, across_visits: bool = False) -> list[str]:
    """The labels of the trees that share a curve. Subplots lie in one stand and have few heights, so theirs is one."""
    return [name for name in plot_key(table, across_visits=across_visits) if name != "subplot"]


def plot_label(table: pl.DataFrame, across_visits: bool = False) -> pl.Expr:
    """The `curve_key` as one text, which is null for a tree in no plot."""
    key = curve_key(table, across_visits)
    places = [name for name in ("plot", "cluster") if name in key]
    if not places:
        return pl.lit(None, pl.String)
    return pl.when(pl.any_horizontal(pl.col(places).is_not_null())).then(joined_labels(key))


def joined_labels(names: Sequence[str]) -> pl.Expr:
    return pl.concat_str([pl.col(name).cast(pl.String).fill_null("") for name in names], separator="\x1f")


def plot_codes(labels: pl.Series) -> IntArray:
    """As `label_codes`, but in the order of the rows, so that no fold or draw depends on how plots are named."""
    _, first_rows, codes = np.unique(label_codes(labels), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[codes]


def whole_plots(rows: pl.DataFrame) -> pl.Series:
    """Each row's plot, whatever the visit."""
    return rows.with_columns(plot_label(rows, across_visits=True).alias(PLOT))[PLOT] if "visit" in rows else rows[PLOT]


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
