"""Matrices over the effects of all plots at all visits, in which only the visits of one plot are related."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.height.mixed.linearized import WIDTH, effect_rows


class PlotBlocks:
    """Plots with the same number of visits are stacked, so that NumPy works on all their blocks at once.

    `plot` numbers the plot of each plot and visit.
    """

    def __init__(self, plot: IntArray) -> None:
        visits, order = np.bincount(plot)[plot], np.argsort(plot, kind="stable")
        self.size = WIDTH * len(plot)
        self.visit_counts = np.unique(visits).tolist()
        places = [effect_rows(order[visits[order] == count]).reshape(-1, WIDTH * count) for count in self.visit_counts]
        self._rows = np.concatenate([np.repeat(each, each.shape[1], axis=1).ravel() for each in places])
        self._columns = np.concatenate([np.tile(each, each.shape[1]).ravel() for each in places])
        self._ends = np.cumsum([each.size * each.shape[1] for each in places])

    def stacks(self, matrix: csr_array) -> list[FloatArray]:
        """For each of `visit_counts`, the (plots, effects, effects) blocks of a matrix."""
        parts = np.split(matrix[self._rows, self._columns], self._ends[:-1])
        return [part.reshape(-1, WIDTH * count, WIDTH * count) for part, count in zip(parts, self.visit_counts)]

    def matrix(self, stacks: Sequence[FloatArray]) -> csr_array:
        values = np.concatenate([stack.ravel() for stack in stacks])
        return csr_array((values, (self._rows, self._columns)), shape=(self.size, self.size))
