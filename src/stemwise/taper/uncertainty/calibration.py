"""What is known about each tree's own form, given the model and any extra diameters measured on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stemwise.core.arrays import BoolArray, FloatArray
from stemwise.taper.geometry.stems import BUTT_SECTIONS, KnotStems, knot_position, never_rising
from stemwise.taper.uncertainty.variation import AT_KNOTS, TERMS, CornerRows, Variation, hats
from stemwise.trees.batch import TreeBatch

LEAST_SHARE, GREATEST_SHARE = 0.2, 3.0  # how far a correction may move a diameter from the model's
DOUBTFUL_SDS = 5.0


@dataclass(frozen=True, eq=False)
class FormEstimate:
    """Each tree's departure from the model at the corners: `mean` [cm], and its covariance, `scale**2 * spread`."""

    mean: FloatArray
    spread: FloatArray
    scale: FloatArray

    def variance(self, weights: FloatArray) -> FloatArray:
        """Of a weighted sum of each tree's corners."""
        return self.scale**2 * np.einsum("ti,ti->t", np.matmul(weights[:, None], self.spread)[:, 0], weights)

    def corner_variances(self) -> FloatArray:
        return self.scale[:, None] ** 2 * np.diagonal(self.spread, axis1=-2, axis2=-1)

    def drawn(self, generator: np.random.Generator) -> FloatArray:
        normal = generator.standard_normal((len(self.mean), TERMS, 1))
        return self.mean + self.scale[:, None] * np.matmul(np.linalg.cholesky(self.spread), normal)[..., 0]


def estimate_form(
    variation: Variation,
    trees: TreeBatch,
    predict: Callable[[FloatArray, TreeBatch], FloatArray],
    breast_height: float,
    mean_error: bool = True,
) -> FormEstimate:
    """The best linear unbiased prediction. `predict(h, trees)` gives the model's own diameters."""
    scale = _tree_scale(variation, trees, mean_error)
    form = variation.total if mean_error else variation.form
    if trees.measured is None or not trees.measured.count.any():
        return FormEstimate(np.zeros((len(trees), TERMS)), form, scale)
    rows, residual, noise = _scaled_residuals(variation, trees, scale, predict, breast_height)
    information, evidence = rows.normal_equations(residual, noise)
    spread = np.linalg.inv(information + np.linalg.inv(form))
    return FormEstimate(scale[:, None] * np.einsum("tij,tj->ti", spread, evidence), spread, scale)


def expected_departure(
    variation: Variation,
    trees: TreeBatch,
    predict: Callable[[FloatArray, TreeBatch], FloatArray],
    breast_height: float,
    mean_error: bool = True,
) -> FloatArray:
    """The `mean` of `estimate_form`, which needs no matrix inverted where no tree has a second diameter."""
    departure = np.zeros((len(trees), TERMS))
    if trees.measured is None or not trees.measured.count.any():
        return departure
    if trees.measured.count.max() > 1:
        return estimate_form(variation, trees, predict, breast_height, mean_error).mean
    scale = _tree_scale(variation, trees, mean_error)
    rows, residual, noise = _scaled_residuals(variation, trees, scale, predict, breast_height)
    weights = hats(rows.position)
    covariances = weights @ (variation.total if mean_error else variation.form)
    gain = scale[rows.owner] * residual / (np.vecdot(covariances, weights) + noise + 1e-8)
    departure[rows.owner] = gain[:, None] * covariances
    return departure


def _tree_scale(variation: Variation, trees: TreeBatch, mean_error: bool) -> FloatArray:
    scale = variation.scale(trees)
    return scale * np.sqrt(1 + variation.leverage(trees)) if mean_error else scale


def _scaled_residuals(
    variation: Variation,
    trees: TreeBatch,
    scale: FloatArray,
    predict: Callable[[FloatArray, TreeBatch], FloatArray],
    breast_height: float,
) -> tuple[CornerRows, FloatArray, FloatArray]:
    """The extra diameters' places, residuals and noise, in units of their trees' `scale`."""
    assert trees.measured
    owner, h, d, error = trees.measured.entries()
    owners = trees.take(owner)
    h = np.minimum(h, owners.height)  # intervals try shorter trees than the one measured
    position, residual = knot_position(h, owners.height, breast_height), d - predict(h, owners)
    rows = CornerRows(owner, len(trees), position)
    noise = variation.noise_at(position) + variation.distrust * rows.doubt(variation.form)
    noise = (
        noise * variation.scale(owners) ** 2 + error**2 + variation.distrust_of_wild(owners, position, residual, error)
    )
    return rows, residual / scale[owner], noise / scale[owner] ** 2


def is_doubtful(
    variation: Variation, trees: TreeBatch, predict: Callable[[FloatArray, TreeBatch], FloatArray], breast_height: float
) -> BoolArray:
    """Which trees have measurements so far from the model's stem that a slip is likelier than such a tree."""
    if trees.measured is None or not trees.measured.count.any():
        return np.zeros(len(trees), dtype=bool)
    owner, h, d, error = trees.measured.entries()
    rows = trees.take(owner)
    position = knot_position(h, rows.height, breast_height)
    weights = hats(position)
    line = np.sum(weights @ variation.total * weights, axis=1) * (1 + variation.leverage(rows))
    variance = (line + variation.noise_at(position)) * variation.scale(rows) ** 2 + error**2
    squares = np.bincount(owner, (d - predict(h, rows)) ** 2 / (variance + 1e-8), len(trees))
    return squares > DOUBTFUL_SDS**2 * trees.measured.count


def corrected(
    base: FloatArray, height: FloatArray, departure: FloatArray, breast_height: float, is_drawn: bool
) -> KnotStems:
    """Stems of `base` diameters at the knots, moved by `departure` [cm] at the corners. They stay sane."""
    moved = AT_KNOTS @ departure.T
    moved += base
    np.maximum(moved, LEAST_SHARE * base, out=moved)
    np.minimum(moved, GREATEST_SHARE * base, out=moved)
    if is_drawn:  # a butt that came out too thin would be levelled by shaving the whole stem above it
        moved[:BUTT_SECTIONS] = np.maximum(
            moved[:BUTT_SECTIONS], np.minimum(base[:BUTT_SECTIONS], moved[BUTT_SECTIONS])
        )
    return KnotStems(height, breast_height, never_rising(moved))
