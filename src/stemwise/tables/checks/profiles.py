"""A table of stems as arrays, for the checks that look along each stem."""

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.messages import say
from stemwise.core.units import Size
from stemwise.tables.layout.row_groups import changes

AT_BREAST_HEIGHT = 0.025  # m; a section this near is the breast-height section


class Profiles:
    """The columns of a table of stems, whose rows are in order. `first` and `last` are each stem's rows."""

    def __init__(self, table: pl.DataFrame, breast_height: float) -> None:
        self.table, self.breast_height = table, breast_height
        self.h, self.dbh, self.height = (table[name].to_numpy() for name in ("h", "dbh", "height"))
        self.d = table[diameter_column(table)].to_numpy()
        self.first = np.flatnonzero(changes(table["tree"]))
        self.last = np.r_[self.first[1:], len(table)] - 1

    def stem_of(self, rows: IntArray) -> IntArray:
        return np.searchsorted(self.last, rows)

    def sizes(self, at: int) -> str:
        tree = {"dbh": Size(self.dbh[at], "cm"), "height": Size(self.height[at], "m")}
        section = {"d": Size(self.d[at], "cm"), "h": Size(self.h[at], "m")}
        return say("{d} at {h}; dbh {dbh}, height {height}", **section, **tree)

    def beside(self, values: FloatArray, shift: int) -> FloatArray:
        """The value of the row below (1) or above (-1) in the same stem, else NaN."""
        neighbour = np.roll(values, shift)
        neighbour[self.first if shift == 1 else self.last] = np.nan
        return neighbour

    def around_breast_height(self, d: FloatArray) -> tuple[IntArray, FloatArray]:
        """Each stem's first row from breast height up, and how near to dbh the profile comes from the row below it."""
        level = self.breast_height
        upper = np.minimum(self.first + np.add.reduceat(self.h < level - AT_BREAST_HEIGHT, self.first), self.last)
        is_at = np.abs(self.h[upper] - level) <= AT_BREAST_HEIGHT
        lower = np.where(is_at, upper, np.maximum(upper - 1, self.first))
        nearest = np.clip(self.dbh[upper], np.minimum(d[lower], d[upper]), np.maximum(d[lower], d[upper]))
        return upper, np.where(is_at | ((self.h[lower] < level) & (self.h[upper] > level)), nearest, np.nan)


def diameter_column(table: pl.DataFrame) -> str:
    """Of a table of stems: over bark where it has that, and else under bark."""
    return "d" if "d" in table.columns else "d_ub"
