"""How far an updated model's mean stem may still be off."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.taper.prior.figures import stem_prior
from stemwise.taper.prior.general import VOLUME_WEIGHTS, volume_variance
from stemwise.taper.uncertainty.variation import TERMS, Beyond, Variation, hats
from stemwise.taper.updating.mean_error import MeanError
from stemwise.taper.updating.update import FormUpdate
from stemwise.trees.batch import TreeBatch

WILD_SDS = 3.0


def fuller_stem() -> FloatArray:
    """Diameter over dbh at the corners, by which a population differs for each unit of relative volume that it adds."""
    level = stem_prior().level
    return level @ VOLUME_WEIGHTS / volume_variance(level)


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

    def expected_departure(self, trees: Any) -> FloatArray:
        """How far the update moves each tree's corners [cm]."""
        weights, logs = self.departure_weights, np.log(np.column_stack([trees.dbh, trees.height]))
        return (weights[:-2][trees.species] + logs @ weights[-2:]) * self.scale(trees)[:, None]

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
        return float(learned + beyond @ self.total @ beyond + np.sum(self._disagreement(trees) * weights) ** 2)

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
        return np.outer(trees.dbh / self.scale(trees), self.update.disagreement * fuller_stem())

    @cached_property
    def _removed_at_corners(self) -> FloatArray:
        return self.error.at_corners(self.update.removed)

    @cached_property
    def _total_root(self) -> FloatArray:
        return np.linalg.cholesky(self.total).astype(float)


def _beyond_of(beyond: Beyond, origins: IntArray) -> Beyond:
    return Beyond(beyond.least[origins], beyond.greatest[origins], beyond.rates[origins])
