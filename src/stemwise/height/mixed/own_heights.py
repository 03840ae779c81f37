"""What a tree's measured height says of its height at other visits: a tall tree for its dbh stays tall."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.height.mixed.keyed_draws import combined_keys
from stemwise.height.mixed.linearized import Linearized
from stemwise.height.mixed.remeasured import TREE
from stemwise.height.rows import COUNT
from stemwise.tables.columns.schema import plot_key, tree_key
from stemwise.trees.standing import numbers

# A label is another tree's if its dbh, as a share of its plot's mean, has changed by more than this factor.
_MOST_CHANGE = 1.5


def tree_keys(rows: pl.DataFrame, plot: IntArray) -> IntArray:
    """The values of `TREE`, given each row's plot whatever the visit. A row of several trees cannot be followed."""
    if "tree" not in rows:
        return np.zeros(len(rows), np.int64)
    within_plot = [name for name in tree_key(rows) if name == "subplot" or name not in plot_key(rows)]
    is_one_tree = (rows["tree"].is_not_null() & (rows[COUNT] <= 1)).to_numpy()
    return np.where(is_one_tree & (plot >= 0), combined_keys(plot, rows.select(*within_plot, "species")), 0)


def sorted_by_tree(measured: pl.DataFrame) -> pl.DataFrame:
    """A label that stands twice in a plot at one visit is not one tree's."""
    is_ambiguous = pl.struct(TREE, "plot_index").is_duplicated().any().over(TREE)
    return measured.with_columns(pl.when(is_ambiguous).then(0).otherwise(TREE).alias(TREE)).sort(
        TREE, maintain_order=True
    )


@dataclass(frozen=True, eq=False)
class OwnHeights:
    """The measurements of some trees at their other visits, as the best linear predictor uses them.

    `weights` (trees, measurements) turn the residuals of `measured` [m] into each tree's `shift` [m].
    `known` is the share of the variance of a tree's lasting residual that they remove.
    """

    measured: Linearized
    weights: csr_array
    shift: FloatArray
    known: FloatArray

    @classmethod
    def of(
        cls, rows: pl.DataFrame, trees: Linearized, measured: pl.DataFrame, effects: FloatArray, lasting: float
    ) -> "OwnHeights":
        """`trees` are `rows` on their curves. `measured` is from `sorted_by_tree`."""
        tree, measurement = _pairs(rows, measured)
        measured = measured[measurement]
        earlier, heights = Linearized(trees.curve, measured, effects), numbers(measured, "height")
        count = np.bincount(tree, minlength=len(rows))
        each = lasting / (1 + np.maximum(count - 1, 0) * lasting)
        values = each[tree] * np.sqrt(trees.own_variance[tree] / earlier.robust_variance(heights))
        weights = csr_array((values, (tree, np.arange(len(tree)))), shape=(len(rows), len(tree)))
        return cls(earlier, weights, weights @ (heights - earlier.height), each * count)


def _pairs(rows: pl.DataFrame, measured: pl.DataFrame) -> tuple[IntArray, IntArray]:
    """The places in `rows` and in `measured` of the same trees at different visits."""
    keys, known = rows[TREE].to_numpy(), measured[TREE].to_numpy()
    first = np.searchsorted(known, keys)
    count = np.where(keys > 0, np.searchsorted(known, keys, "right") - first, 0)
    tree = np.repeat(np.arange(len(rows)), count)
    measurement = np.arange(len(tree)) + np.repeat(first - (np.cumsum(count) - count), count)
    here, there = rows[tree], measured[measurement]
    change = numbers(here, "dbh") / numbers(here, "plot_dbh") / (numbers(there, "dbh") / numbers(there, "plot_dbh"))
    is_namesake = np.isin(tree, tree[(here["plot_index"] == there["plot_index"]).to_numpy()])
    is_same = ~is_namesake & (np.abs(np.log(change)) < np.log(_MOST_CHANGE))
    return tree[is_same], measurement[is_same]
