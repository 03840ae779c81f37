"""Volume under a smooth profile, by Gauss-Legendre panels that respect joins, the butt and the tip."""

from collections.abc import Callable, Sequence

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.taper.geometry.stems import accumulate
from stemwise.trees.sections import AREA_PER_SQUARED_CM

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)
NODES, WEIGHTS = (NODES[:, None, None] + 1) / 2, 6 * AREA_PER_SQUARED_CM * WEIGHTS / 2  # the 6 is of dh/dt
PANEL_SHARES = np.array([[0], [0.15], [0.55], [1]])
_VALUES_IN_CACHE = 3000


class Quadrature:
    """The cumulative volume of stems that end at `end` [m], with panels split at `breaks` [m].

    It integrates over `t`, where `h = end*(1 - t^2)^3`. That makes the roots which taper equations have at the
    ground and the tip smooth, so ten nodes a panel are enough.
    """

    def __init__(
        self, diameter: Callable[[FloatArray], FloatArray], end: FloatArray, breaks: Sequence[FloatArray | float]
    ) -> None:
        self._diameter, self._end = diameter, end
        self._edges = edges = np.empty((len(PANEL_SHARES) + len(breaks), len(end)))
        np.multiply(PANEL_SHARES, end, out=edges[len(breaks) :])
        for place, height in enumerate(breaks):
            edges[place] = height
        np.minimum(np.maximum(edges, 0.0), end, out=edges).sort(axis=0)
        self._below_edges = np.zeros(edges.shape)
        self._add_between(edges[:-1], edges[1:], self._below_edges[1:])
        accumulate(np.add, self._below_edges)

    def cumulative(self, h: FloatArray) -> FloatArray:
        """Volume [m3] from the ground to `h` [m]."""
        h = np.minimum(h, self._end)
        tops, trees = h.reshape(-1, len(self._end)), np.arange(len(self._end))
        panel = np.add.reduce(self._edges[1:, None] <= tops, dtype=np.int16)
        volumes = self._below_edges[panel, trees]
        self._add_between(self._edges[panel, trees], tops, volumes)
        return volumes.reshape(h.shape)

    def _add_between(self, bottoms: FloatArray, tops: FloatArray, volumes: FloatArray) -> None:
        rows, at_a_time = np.logical_or.reduce(tops > bottoms, 1).nonzero()[0], _VALUES_IN_CACHE // len(self._end) or 1
        for first in range(0, len(rows), at_a_time):
            some = rows[first : first + at_a_time]
            ends = np.sqrt(1.0 - np.cbrt(np.array([tops.take(some, 0), bottoms.take(some, 0)]) / self._end))
            t = ends[0] + NODES * (length := ends[1] - ends[0])
            root = 1.0 - t * t
            slope = self._end * root * root
            area = np.square(self._diameter(slope * root)) * slope * t
            volumes[some] += np.einsum("k,kij->ij", WEIGHTS, area) * length
