"""How real stems scatter about any model's prediction: the basis of calibration, intervals and drawn stems.

A tree's residuals, divided by a scale that grows with dbh, are a random broken line plus independent noise.
The line's corners sit on `knot_heights`, so it can vanish at breast height, where dbh is known.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.records import Record
from stemwise.taper.geometry.stems import KNOTS, knot_position
from stemwise.taper.prior.terms import slenderness_term
from stemwise.taper.sample import Sample
from stemwise.trees.batch import Cohort, TreeBatch

CORNERS = np.array([0, 2, 4, 6, 8, 10, 13, 16, 20, 24, 28, 32, 35, 38, KNOTS - 1])
TERMS = len(CORNERS) - 1  # the line is 0 at the tip


def hats(position: FloatArray) -> FloatArray:
    """The weight of each corner at each `knot_position`, along a new last axis."""
    corner = np.interp(position, CORNERS, np.arange(TERMS + 1))
    return np.maximum(1 - np.abs(corner[..., None] - np.arange(TERMS)), 0)


AT_KNOTS = hats(np.arange(KNOTS, dtype=float))


def area_excess(diameter: FloatArray, variance: FloatArray) -> FloatArray:
    """How far the diameter of the mean cross-section lies above the mean diameter."""
    return np.sqrt(diameter**2 + variance) - diameter


def size_design(trees: TreeBatch, species: int) -> FloatArray:
    """An indicator for each species and for the pool, then log dbh and log height."""
    return np.column_stack([np.eye(species + 1)[trees.species], np.log(trees.dbh), np.log(trees.height)])


def times_size_design(weights: FloatArray, trees: TreeBatch) -> FloatArray:
    """`size_design` times `weights`, without building its indicators."""
    logs = np.log(np.column_stack([trees.dbh, trees.height]))
    return weights[:-2][trees.species] + logs @ weights[-2:]


class CornerRows:
    """Measurements on `trees` stems, each at a `knot_position` of its `owner`, and so between two corners."""

    def __init__(self, owner: IntArray, trees: int, position: FloatArray) -> None:
        self.owner, self.trees, self.position = owner, trees, position
        corner = np.interp(position, CORNERS, np.arange(TERMS + 1))
        self.lower = np.minimum(corner.astype(int), TERMS - 2)
        self.low, self.high = (np.maximum(1 - np.abs(corner - self.lower - step), 0) for step in (0, 1))

    @classmethod
    def of(cls, sample: Sample) -> "CornerRows":
        return cls(sample.owner, len(sample.starts), knot_position(sample.h, sample.rows.height, sample.breast_height))

    @cached_property
    def shares(self) -> FloatArray:
        """Of each row's noise, what comes from each corner."""
        return hats(np.minimum(self.position, CORNERS[-2]))

    def on(self, lines: FloatArray) -> FloatArray:
        """The value at each row of its tree's line."""
        return self.low * lines[self.owner, self.lower] + self.high * lines[self.owner, self.lower + 1]

    def doubt(self, spread: FloatArray) -> FloatArray:
        """The variance of `on`, given the covariance of each tree's line, or one for all."""
        spread = np.broadcast_to(spread, (self.trees, TERMS, TERMS))
        low, both, high = (spread[self.owner, self.lower + i, self.lower + j] for i, j in ((0, 0), (0, 1), (1, 1)))
        return self.low**2 * low + 2 * self.low * self.high * both + self.high**2 * high

    def variance(self, form: FloatArray, noise: FloatArray) -> FloatArray:
        return self.doubt(form) + self.shares @ noise

    def normal_equations(self, values: FloatArray, noise: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each tree, what its `values` say about its line: the information matrix and vector."""
        place, corner = self.owner * TERMS + self.lower, np.arange(TERMS)

        def summed(terms: FloatArray, step: int) -> Any:
            return np.bincount(place + step, terms / (noise + 1e-8), self.trees * TERMS).reshape(-1, TERMS)

        information = np.zeros((self.trees, TERMS, TERMS))
        information[:, corner, corner] = summed(self.low**2, 0) + summed(self.high**2, 1)
        shared = summed(self.low * self.high, 0)[:, :-1]
        information[:, corner[:-1], corner[1:]] = information[:, corner[1:], corner[:-1]] = shared
        return information, summed(self.low * values, 0) + summed(self.high * values, 1)


@dataclass(frozen=True, eq=False)
class Beyond(Record, kind="beyond"):
    """How fast the error of the mean stem grows outside the fitted sizes. Rows are species, then the pool.

    `least` and `greatest` hold dbh [cm] and height [m]. `rates` are the SDs between trees that a factor of e adds,
    below and above those.
    """

    least: FloatArray
    greatest: FloatArray
    rates: FloatArray

    may_be_infinite = ("least", "greatest")

    def error(self, trees: TreeBatch) -> FloatArray:
        sizes = np.column_stack([trees.dbh, trees.height])
        ratios = self.least[trees.species] / sizes, sizes / self.greatest[trees.species]
        below, above = (np.log(np.maximum(ratio.max(axis=1), 1)) for ratio in ratios)
        return np.hypot(self.rates[trees.species, 0] * below, self.rates[trees.species, 1] * above)


@dataclass(frozen=True, eq=False)
class Variation(Record, kind="variation"):
    """How stems scatter about a model, and how far its mean stem may be off.

    Attributes
    ----------
    form, noise : array
        The covariance of the line's corners between trees, and the variance about the line at each corner.
    scales, size_power, slenderness_power
        Covariances are in units of `scales[species] * dbh**size_power` cm, times that power of slenderness over the
        usual one, which levels off far from it.
    mean_factor, beyond
        These give each tree's leverage. `mean_factor` has a row for each column of `size_design`.
    unseen : array, optional
        The covariance of an error that all trees share, on the parts of the stem that no felled tree has shown. The
        mean stem's covariance is this, plus the leverage times `total`.
    freedom : float
        That of Student's t.
    distrust : float
        Further noise of an extra diameter, as a multiple of the variance between trees at its height.
    keeps_area : bool
        Whether the model gives the diameter of the mean cross-section, which is a little above the mean diameter.
    """

    form: FloatArray
    noise: FloatArray
    scales: FloatArray
    size_power: float
    mean_factor: FloatArray
    freedom: float
    unseen: FloatArray | None = None
    beyond: Beyond | None = None
    distrust: float = 0.0
    keeps_area: bool = False
    slenderness_power: float = 0.0

    may_be_infinite = ("freedom",)

    def scale(self, trees: TreeBatch | Cohort) -> FloatArray:
        scale = self.scales[trees.species] * trees.dbh**self.size_power
        if self.slenderness_power:
            scale = scale * np.exp(self.slenderness_power * slenderness_term(trees.dbh, trees.height))
        return scale

    @cached_property
    def total(self) -> FloatArray:
        return self.form if self.unseen is None else self.form + self.unseen

    def mean_loadings(self, trees: TreeBatch) -> FloatArray:
        loadings = times_size_design(self.mean_factor, trees)
        return loadings if self.beyond is None else np.column_stack([loadings, self.beyond.error(trees)])

    def leverage(self, trees: TreeBatch) -> FloatArray:
        """The variance of the mean stem as a share of that between trees: about 1/trees amid the sample."""
        return np.sum(self.mean_loadings(trees) ** 2, axis=1)

    def mean_share(self, trees: TreeBatch, weights: FloatArray) -> FloatArray:
        """How much of the variance of a weighted sum of each tree's corners is that of the mean stem."""
        own, total = (np.sum(weights @ each * weights, axis=1) for each in (self.form, self.total))
        return 1 - own / np.maximum(total, 1e-300) / (1 + self.leverage(trees))

    def drawn_errors(self, trees: TreeBatch, generator: np.random.Generator) -> tuple[float, FloatArray]:
        """One draw of the bark's error, in SDs, and of the mean stem's [cm] at each tree's corners."""
        loadings = self.mean_loadings(trees)
        shift = loadings @ generator.standard_normal((loadings.shape[1], TERMS)) @ np.linalg.cholesky(self.total).T
        if self.unseen is not None:
            shift += np.linalg.cholesky(self.unseen) @ generator.standard_normal(TERMS)
        return generator.standard_normal(), shift * self.scale(trees)[:, None]

    def variance_of_sum(self, trees: TreeBatch, weights: FloatArray) -> float:
        """That which the mean stem's error gives to a weighted sum of all trees' corners, in units of `scale`."""
        loaded, shared = self.mean_loadings(trees).T @ weights, weights.sum(axis=0)
        return float(np.sum(loaded @ self.total * loaded) + shared @ (self.total - self.form) @ shared)

    def distrust_of_wild(
        self, trees: TreeBatch, position: FloatArray, residual: FloatArray, error: FloatArray
    ) -> FloatArray | float:
        """Further variance [cm2] of extra diameters. None can be called wild until its stand's form is known."""
        return 0.0

    def noise_at(self, position: FloatArray) -> FloatArray:
        return np.interp(position, CORNERS, np.append(self.noise, 0))
