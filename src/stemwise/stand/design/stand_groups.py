"""Strata whose stands were each sampled apart: every stratum is then a stratified sample of its own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.stand.design.sampling import Design, Sampled
from stemwise.stand.estimation.sums import Sums


@dataclass(frozen=True, eq=False)
class StandGroups:
    """`design` has the stands for its strata, and `stratum_of` gives each one's place among the user's strata.

    It stands in for a `Design` in tables by stratum. Its `moments` are keyed by stand, and its results by stratum.
    """

    design: Design
    stratum_of: IntArray

    @property
    def areas(self) -> FloatArray:
        return np.bincount(self.stratum_of, self.design.areas).astype(float)

    @property
    def unsampled(self) -> FloatArray:
        return np.bincount(self.stratum_of, self.design.unsampled * self.design.areas) / self.areas

    @property
    def plot_shares(self) -> FloatArray:
        """By stand, the weight of one of its plots in its stratum's mean."""
        weights = self.design.weights
        return weights / np.bincount(self.stratum_of, weights)[self.stratum_of] / self.design.plots

    def by_stratum(self, moments: Sums) -> Sampled:
        parts = []
        for stratum, design, own in self._strata(moments):
            sampled = design.overall(own)
            parts.append(sampled._replace(keys=np.insert(sampled.keys, 0, stratum, axis=1)))
        return Sampled(*(np.concatenate(each) for each in zip(*parts)))

    def spread(self, moments: Sums, by_stratum: bool) -> FloatArray:
        return np.concatenate([design.spread(own, by_stratum=False) for _, design, own in self._strata(moments)])

    def _strata(self, moments: Sums) -> Iterator[tuple[int, Design, Sums]]:
        stratum_of_key = self.stratum_of[moments.keys[:, 0]]
        for stratum in np.unique(stratum_of_key):
            is_own = self.stratum_of == stratum
            keys, values = moments.keys[stratum_of_key == stratum], moments.values[stratum_of_key == stratum]
            keys[:, 0] = np.cumsum(is_own)[keys[:, 0]] - 1
            yield stratum, self.design.with_plots(self.design.plots * is_own), Sums(keys, values)
