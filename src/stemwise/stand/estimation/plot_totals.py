"""Plots added up as their rows arrive. A plot is folded into its stratum at its last row, so memory stays flat."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.stand.design.sampling import ratio_moments, unit_weights, weighted_terms
from stemwise.stand.estimation.sums import Sums
from stemwise.stand.yields import COUNTS, Yields
from stemwise.trees.weights import DOMINANTS_PER_HA

GROUPINGS: tuple[tuple[int, ...], ...] = ((), (1,), (2,), (1, 2))  # columns of a key: 1 is species, 2 diameter class


class PlotTotals:
    """`plots` has each plot's variables a hectare. `moments[grouping]` has their sums and sums of squares over the
    counted plots, keyed by stratum and that grouping."""

    def __init__(self, units: pl.DataFrame, yields: Sequence[Yields]) -> None:
        columns = units.select("last_row", "stratum_index", "is_counted")
        self._last_row, self._stratum, self._is_counted = (column.to_numpy() for column in columns)
        first = len(COUNTS)
        self._drawn = slice(first + yields[0].first_drawn, first + len(yields[0].variables)) if yields else slice(0)
        self._open: list[Sums] = []
        self._dominants = np.empty((0, 4))
        self.plots = np.zeros((len(units), first + sum(len(each.variables) for each in yields)))
        self.dominant_heights = np.full(len(units), np.nan)
        self._terms: dict[tuple[int, ...], Sums] = {}
        self._weights = np.zeros(len(units))
        self._weights[self._is_counted] = unit_weights(units.filter("is_counted"))

    @cached_property
    def moments(self) -> dict[tuple[int, ...], Sums]:
        """Once every row is added."""
        strata, weights = self._stratum[self._is_counted], self._weights[self._is_counted]
        return {grouping: ratio_moments(sums, strata, weights) for grouping, sums in self._terms.items()}

    def add(self, sums: list[Sums], rows: pl.DataFrame) -> None:
        """The sums and rows that were contributed by the next stretch of the file."""
        is_closed = self._last_row <= rows["row"].to_numpy().max()
        pending = Sums.joined([*self._open, *sums])
        self._open = [pending.take(~is_closed[pending.keys[:, 0]])]
        self._close(pending.take(is_closed[pending.keys[:, 0]]))
        live = rows.filter(pl.col("status") == "live").select("unit_index", "dbh", "height", "expansion")
        live = live.filter(pl.col("expansion") > 0, pl.col("dbh") > 0)
        self._add_dominants(live.to_numpy().astype(float), is_closed)

    def _close(self, cells: Sums) -> None:
        # The stems drawn for bucking are scaled to the volume of their plot, and then of their species and class.
        # That takes most of their luck out of the logs, where scaling each tree would bias products near a limit.
        scaled = cells.values.copy()
        for columns in ([0], [1, 2]):
            volume, drawn = Sums(cells.keys, scaled[:, [len(COUNTS), -1]]).by(columns).at(cells.keys[:, columns]).T
            ratio = (volume / np.where(drawn > 0, drawn, 1))[:, None]
            scaled[:, self._drawn] *= ratio
            scaled[:, -1:] *= ratio
        values = scaled[:, :-1]
        for grouping in GROUPINGS:
            keys, totals = Sums(cells.keys, values).by([0, *grouping])
            if not grouping:
                self.plots[keys[:, 0]] = totals
            keys, totals = Sums(keys, totals).take(self._is_counted[keys[:, 0]])
            terms = weighted_terms(totals, self._weights[keys[:, 0]])
            keys[:, 0] = self._stratum[keys[:, 0]]
            earlier = [self._terms[grouping]] if grouping in self._terms else []
            self._terms[grouping] = Sums.joined([*earlier, Sums(keys, terms)])

    def _add_dominants(self, trees: FloatArray, is_closed: np.ndarray) -> None:
        """The mean height of the 100 thickest trees a hectare, the last perhaps in part. NaN if one has none."""
        trees = np.vstack([self._dominants, trees])
        trees = trees[np.lexsort((-trees[:, 1], trees[:, 0]))]
        plot, height, expansion = trees[:, 0].astype(int), trees[:, 2], trees[:, 3]
        before = np.cumsum(expansion) - expansion
        counted = np.clip(DOMINANTS_PER_HA - (before - before[np.searchsorted(plot, plot)]), 0, expansion)
        self._dominants = trees[(counted > 0) & ~is_closed[plot]]
        keys, sums = Sums(plot[:, None], np.column_stack([np.where(counted > 0, counted * height, 0), counted])).by([0])
        self.dominant_heights[keys[:, 0]] = sums[:, 0] / sums[:, 1]
