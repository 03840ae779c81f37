"""A plot's figures that are not sums over its trees. They come from its dominant trees, the 100 thickest a hectare."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.stand.estimation.sums import Sums
from stemwise.trees.weights import dominant_stems

# Each figure is the mean of a column over a plot's dominant trees. Its label and unit are in the glossary.
MEANS_OF_DOMINANTS = {"dominant_height": "height"}
_KEPT = list(dict.fromkeys(("unit_index", "expansion", "dbh", *MEANS_OF_DOMINANTS.values())))


class DominantTrees(NamedTuple):
    """The trees of a batch that may be dominant. By group of units: their stems, and those times each height error."""

    trees: pl.DataFrame
    stems: Sums
    height_errors: Sums


def dominant_trees(rows: pl.DataFrame, group: IntArray, filled: IntArray, errors: FloatArray) -> DominantTrees:
    """`errors` (trees, draws) are those of the heights of the rows at the places `filled`."""
    is_live = (pl.col("status") == "live") & (pl.col("expansion") > 0)
    has_dbh = (pl.col("dbh") > 0).fill_null(False) & pl.col("size_source").is_null() & ~pl.col("is_tallied")
    trees = rows.select(*_KEPT, is_sized=is_live & has_dbh)
    is_sized, trees = trees["is_sized"].to_numpy(), trees.drop("is_sized")
    stems = np.zeros(len(rows))
    stems[is_sized] = _dominant_stems(trees if is_sized.all() else trees.filter(is_sized))
    keys, places = group[:, None], np.flatnonzero(stems)
    height_errors = Sums(keys[filled], errors).merged(stems[filled])
    return DominantTrees(trees[places], Sums(keys[places], stems[places]).merged(), height_errors)


class PlotFigures:
    """`values[name]` has each unit's figure. It is NaN if the unit has no trees, or a dominant one lacks the value."""

    def __init__(self, units: pl.DataFrame) -> None:
        self.values = {name: np.full(len(units), np.nan) for name in MEANS_OF_DOMINANTS}
        self._last_row = units["last_row"].to_numpy()
        self._open: list[pl.DataFrame] = []
        self._stems: list[Sums] = []
        self._height_errors: list[Sums] = []

    def add(self, parts: list[DominantTrees], last_row: int) -> None:
        """From the next stretch of the file, which ends at `last_row`."""
        self._stems = [Sums.joined([*self._stems, *(part.stems for part in parts)])]
        self._height_errors = [Sums.joined([*self._height_errors, *(part.height_errors for part in parts)])]
        trees = pl.concat([*self._open, *(part.trees for part in parts)])
        stems = _dominant_stems(trees)
        trees, stems = trees.filter(stems > 0), stems[stems > 0]
        unit = trees["unit_index"].to_numpy()
        self._open = [trees.filter(self._last_row[unit] > last_row)]
        units, place = np.unique(unit, return_inverse=True)
        for name, column in MEANS_OF_DOMINANTS.items():
            self.values[name][units] = np.bincount(place, stems * trees[column].to_numpy()) / np.bincount(place, stems)

    def height_variance(self, name: str, weights: FloatArray, land: IntArray) -> tuple[FloatArray, float]:
        """What filled heights add to the variance of a figure's mean, and its degrees of freedom.

        `weights` are by group of units, and so is the `land` that it lies in. There is a variance for each such land.
        """
        [stems], [errors] = self._stems, self._height_errors
        draws = errors.values.shape[1]
        if MEANS_OF_DOMINANTS[name] != "height" or not draws:
            return np.zeros(land.max() + 1), np.inf
        groups = np.arange(len(weights))[:, None]
        whole = np.bincount(land, weights * stems.at(groups))
        shifts = Sums(land[:, None], errors.at(groups)).merged(weights).at(np.arange(len(whole))[:, None])
        return shifts.var(axis=1, ddof=1) / np.where(whole > 0, whole, np.nan) ** 2, draws - 1


def _dominant_stems(trees: pl.DataFrame) -> FloatArray:
    if not len(trees):
        return np.zeros(0)
    return dominant_stems(trees["unit_index"].to_numpy(), trees["dbh"].to_numpy(), trees["expansion"].to_numpy())
