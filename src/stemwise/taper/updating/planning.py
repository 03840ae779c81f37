"""What felling trees, or measuring upper diameters, would do for the error that the mean stem leaves in a total."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.taper.geometry.stems import STUMP, knot_heights, knot_position, volume_slopes
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.borrowed import own_or_borrowed
from stemwise.taper.uncertainty.variation import AT_KNOTS, Variation, hats
from stemwise.taper.updating.naming import with_species
from stemwise.taper.updating.shape import UpdatedShape
from stemwise.taper.updating.update import FormUpdate
from stemwise.taper.updating.variation import UpdatedVariation
from stemwise.trees.batch import TreeBatch

USUAL_ERROR = 0.7  # cm: the SD that is supposed of a pole caliper or a laser


@dataclass(frozen=True, eq=False)
class _Part:
    """The trees that one model serves. `weights` are what each one's corners add to its volume, in units of `scale`."""

    shape: StemShape
    trees: TreeBatch
    labels: pl.Series
    stands_for: FloatArray
    volumes: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, shape: StemShape, trees: TreeBatch, labels: pl.Series, stands_for: FloatArray) -> Self:
        stems, heights = shape.stems(trees), knot_heights(trees.height, shape.breast_height)
        weights = volume_slopes(heights, stems.diameter(heights)).T @ AT_KNOTS
        weights *= shape.required_variation().scale(trees)[:, None]
        return cls(shape, trees, labels, stands_for, stems.volume(STUMP, trees.height), weights)

    @property
    def variation(self) -> Variation:
        return self.shape.required_variation()

    @property
    def total(self) -> float:
        return float(self.stands_for @ self.volumes)

    @cached_property
    def variance(self) -> float:
        return self.variation.variance_of_sum(self.trees, self.stands_for[:, None] * self.weights)

    def after_felling(self, count: float) -> float:
        of_each = np.vecdot(self.weights @ self.variation.form, self.weights) + self.weights**2 @ self.variation.noise
        between_trees = self.total * self.stands_for @ (of_each / np.maximum(self.volumes, 1e-12))
        staying = 0.0  # a few more trees, fitted with the earlier ones, do not settle a contradiction
        if isinstance(self.variation, UpdatedVariation):
            staying = self.variation.variance_of_disagreement(self.trees, self.stands_for[:, None] * self.weights)
        return float(staying + 1 / (1 / (self.variance - staying) + count / between_trees))

    def after_diameters(self, chosen: IntArray, height_share: float) -> float:
        """With one on each `chosen` tree, each in a plot of its own."""
        if not len(chosen):
            return self.variance
        variation, trees, gradient = self._by_species
        trees, removed = trees.take(chosen), variation.update.removed
        position = knot_position(height_share * trees.height, trees.height, self.shape.breast_height)
        corners = hats(position) * variation.scale(trees)[:, None]
        own = np.vecdot(corners @ variation.form, corners) * (1 + variation.distrust)
        own = variation.update.scatter * (own + variation.noise_at(position) * variation.scale(trees) ** 2)
        design = variation.error.design(trees, corners)
        learned = design @ removed
        covariance = design @ design.T - learned @ learned.T + np.diag(own + USUAL_ERROR**2)
        with_total = design @ gradient - learned @ (gradient @ removed)
        return self._variance_by_species - float(with_total @ np.linalg.solve(covariance, with_total))

    @cached_property
    def _by_species(self) -> tuple[UpdatedVariation, TreeBatch, FloatArray]:
        """The errors as an update would split them, the trees with their places then, and the total's gradient."""
        before, update = self.shape, FormUpdate()
        if isinstance(self.shape, UpdatedShape):
            before, update = self.shape.profile.before, self.shape.profile.variation.update
        update, places = with_species(update, len(before.extents) - 1, self.trees.species, self.labels)
        variation = UpdatedVariation.of(own_or_borrowed(before), update)
        trees = TreeBatch(self.trees.dbh, self.trees.height, places)
        return variation, trees, variation.error.gradient(trees, self.stands_for[:, None] * self.weights)

    @cached_property
    def _variance_by_species(self) -> float:
        variation, trees, _ = self._by_species
        return variation.variance_of_sum(trees, self.stands_for[:, None] * self.weights)


class MeasuringPlan:
    """For a stand of `trees`, each of which has a species' label and `stands_for` so many stems.

    Its methods give the relative standard error of the stand's volume. Several models err independently.
    """

    def __init__(self, shape: StemShape, trees: TreeBatch, labels: pl.Series, stands_for: FloatArray) -> None:
        self._places, self._parts, self._shares = list[IntArray](), list[_Part](), np.zeros(len(trees))
        for places, part, own in shape.split(trees):
            self._places.append(places)
            self._parts.append(_Part.of(part, own, labels.gather(places), stands_for[places]))
            self._shares[places] = stands_for[places] * self._parts[-1].volumes
        self._dbh, self._total = trees.dbh, self._shares.sum()

    def after_felling(self, count: float) -> float:
        """The trees to fell are spread over the stand, and over its species and sizes as its volume is."""
        return self._relative([part.after_felling(count * part.total / self._total) for part in self._parts])

    def after_diameters(self, count: int, height_share: float, sizes: tuple[float, float] = (0, 1)) -> float:
        """The trees are spread evenly over these `sizes`, which are shares of the volume from the thinnest tree up."""
        chosen = self._trees_at(sizes[0] + (np.arange(count) + 0.5) / count * (sizes[1] - sizes[0]))
        own = (np.searchsorted(places, chosen[np.isin(chosen, places)]) for places in self._places)
        return self._relative([part.after_diameters(trees, height_share) for part, trees in zip(self._parts, own)])

    def dbh_at(self, shares: Sequence[float]) -> FloatArray:
        """The dbh [cm] under which these shares of the volume lie."""
        return self._dbh[self._trees_at(np.array(shares))]

    def _trees_at(self, shares: FloatArray) -> IntArray:
        order = np.argsort(self._dbh, kind="stable")
        below = np.cumsum(self._shares[order])
        return order[np.searchsorted(below, shares * below[-1])]

    def _relative(self, variances: list[float]) -> float:
        return float(np.sqrt(max(sum(variances), 0)) / self._total)
