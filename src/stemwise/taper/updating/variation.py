"""How far an updated model's mean stem may still be off."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.taper.geometry.stems import knot_shares
from stemwise.taper.prior.general import PLAIN_CORNERS, VOLUME_WEIGHTS
from stemwise.taper.uncertainty.variation import CORNERS, TERMS, Beyond, Variation, hats, times_size_design
from stemwise.taper.updating.mean_error import MeanError
from stemwise.taper.updating.update import FormUpdate
from stemwise.trees.batch import TreeBatch

WILD_SDS = 3.0
_FULLY_BY = 0.2  # the share of the way from breast height to the tip, above which a fuller stem is evenly thicker


def _fuller_stem() -> FloatArray:
    fuller = PLAIN_CORNERS * np.minimum(knot_shares()[1][CORNERS[:-1]] / _FULLY_BY, 1)
    return fuller / (VOLUME_WEIGHTS @ fuller)


FULLER_STEM = _fuller_stem()  # diameter over dbh at the corners, for each unit of relative volume that a stand adds


def wild_variance(residual: FloatArray, variance: FloatArray) -> FloatArray:
    """What is added to the `variance` of a diameter that is over `WILD_SDS` off. The wilder, the less it pulls."""
    return variance * (np.maximum(residual**2 / variance / WILD_SDS**2, 1) ** 3 - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class UpdatedVariation(Variation):
    """The fields of `Variation` are those from before the update."""

    error: MeanError
    update: FormUpdate

    @classmethod
    def of(cls, before: Variation, update: FormUpdate) -> Self:
        origins = update.origins(len(before.scales) - 1)
        error = MeanError.of(before, origins, update.groups)
        before = replace(
            before,
            scales=before.scales[origins],
            mean_factor=np.vstack([before.mean_factor[:-2][origins], before.mean_factor[-2:]]),
            beyond=before.beyond and _beyond_of(before.beyond, origins),
        )
        kept = {each.name: getattr(before, each.name) for each in fields(Variation)}
        return cls(**kept, error=error, update=update.padded(error))

    @cached_property
    def departure_weights(self) -> FloatArray:
        """The update at the corners, in units of `scale`: a row for each species, the pool, log dbh and log height."""
        return self.error.loadings @ self.error.at_corners(self.update.effects)

    def expected_departure(self, trees: TreeBatch) -> FloatArray:
        """How far the update moves each tree's corners [cm]."""
        return times_size_design(self.departure_weights, trees) * self.scale(trees)[:, None]

    def drawn_errors(self, trees: TreeBatch, generator: np.random.Generator) -> tuple[float, FloatArray]:
        effects = self.update.drawn_errors(generator)
        departure = self.error.features(trees) @ self.error.at_corners(effects)
        departure += np.outer(self.error_beyond(trees), self._total_root @ generator.standard_normal(TERMS))
        departure += self._disagreement(trees) * generator.standard_normal()
        return float(effects[0]), departure * self.scale(trees)[:, None]

    def mean_covariance(self, trees: TreeBatch) -> FloatArray:
        """Of each tree's mean stem at the corners, in units of `scale`."""
        before = self.leverage(trees)[:, None, None] * self.total + (self.total - self.form)
        removed = np.tensordot(self.error.features(trees), self._removed_at_corners, 1)
        disagreement = self._disagreement(trees)
        return before - removed @ removed.mT + disagreement[:, :, None] * disagreement[:, None]

    def mean_share(self, trees: TreeBatch, weights: FloatArray) -> FloatArray:
        of_mean = np.vecdot(np.matvec(self.mean_covariance(trees), weights), weights)
        return of_mean / np.maximum(of_mean + np.vecdot(weights @ self.form, weights), 1e-300)

    def variance_of_sum(self, trees: TreeBatch, weights: FloatArray) -> float:
        gradient, beyond = self.error.gradient(trees, weights), self.error_beyond(trees) @ weights
        learned = gradient @ gradient - np.sum((gradient @ self.update.removed) ** 2)
        return float(learned + beyond @ self.total @ beyond) + self.variance_of_disagreement(trees, weights)

    def variance_of_disagreement(self, trees: TreeBatch, weights: FloatArray) -> float:
        """Its part of `variance_of_sum`."""
        return float(np.sum(self._disagreement(trees) * weights) ** 2)

    def distrust_of_wild(
        self, trees: TreeBatch, position: FloatArray, residual: FloatArray, error: FloatArray
    ) -> FloatArray:
        weights = hats(position)
        of_tree = max(self.update.scatter, 1) * (np.vecdot(weights @ self.form, weights) + self.noise_at(position))
        of_mean = np.vecdot(self._disagreement(trees), weights) ** 2
        return wild_variance(residual, (of_tree + of_mean) * self.scale(trees) ** 2 + error**2 + 1e-8)

    def error_beyond(self, trees: TreeBatch) -> FloatArray:
        """The loading of the error outside the model's sizes, which the update leaves as it is."""
        return np.zeros(len(trees)) if self.beyond is None else self.beyond.error(trees)

    def _disagreement(self, trees: TreeBatch) -> FloatArray:
        shares = np.full(len(self.scales), self.update.disagreement[-1])
        shares[self.update.disagreeing] = self.update.disagreement[:-1]
        return np.outer(shares[trees.species] * trees.dbh / self.scale(trees), FULLER_STEM)

    @cached_property
    def _removed_at_corners(self) -> FloatArray:
        return self.error.at_corners(self.update.removed)

    @cached_property
    def _total_root(self) -> FloatArray:
        return np.linalg.cholesky(self.total).astype(float)


def _beyond_of(beyond: Beyond, origins: IntArray) -> Beyond:
    return Beyond(beyond.least[origins], beyond.greatest[origins], beyond.rates[origins])
