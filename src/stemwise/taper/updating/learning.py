"""The Bayesian update of the mean stem. It is linear, as each tree's own form and each plot's are integrated out.

A first, robust fit finds the wild diameters and how much the trees scatter. It lets the stand be as full or as thin as
they say, so that diameters which all contradict the model are not taken for wild.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.taper.geometry.stems import knot_position
from stemwise.taper.prior.general import VOLUME_WEIGHTS, volume_variance
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.fitting import intraclass_correlation
from stemwise.taper.uncertainty.variation import area_excess, hats
from stemwise.taper.updating.diameters import Outcome, UpperDiameters
from stemwise.taper.updating.naming import with_species
from stemwise.taper.updating.shape import UpdatedProfile, UpdatedShape
from stemwise.taper.updating.update import FormUpdate
from stemwise.taper.updating.variation import WILD_SDS, fuller_stem, wild_variance

NAMED_SDS = 3.5  # a diameter that is this far off is named; one in 2,000 sound ones is
CONTRADICTING_SDS = 3.0
PLOT_SHARE = 0.25  # of the variance of fullness between trees, what those of one plot are taken to share beforehand
_PRIOR_TREES = 10  # the weight of the model's own scatter, and of `PLOT_SHARE`
_ANY_STAND = 0.3  # the SD of relative volume that the robust fit allows
_LEAST_SCATTER, _MOST_SHARE = 0.2, 0.9
_ROUNDS, _SETTLED = 12, 0.02


class _Lesson(NamedTuple):
    """`contradiction` is the share by which the diameters alone would move volumes, if the model rules that out."""

    update: FormUpdate
    is_wild: BoolArray
    contradiction: float


@dataclass(frozen=True, eq=False)
class _Readings:
    """All in cm. `residual` is from the model before any update, and `design` is what each effect adds to it.

    `corners` weigh a tree's own line, `noise` is the variance about that, and `stated` is that of the instrument and
    of what else is unsure. `fuller` is what a stand adds for each unit of relative volume.
    """

    residual: FloatArray
    design: FloatArray
    fuller: FloatArray
    corners: FloatArray
    noise: FloatArray
    stated: FloatArray

    @classmethod
    def of(cls, profile: UpdatedProfile, diameters: UpperDiameters) -> Self:
        shape, variation, trees = profile.before, profile.variation, diameters.trees
        h, before = diameters["h"], profile.as_before(trees)
        position, scale = knot_position(h, trees.height, shape.breast_height), variation.scale(trees)
        shares = hats(position)
        corners = shares * scale[:, None]
        own = np.vecdot(corners @ variation.form, corners)
        expected = shape.uncalibrated(h, before)
        stated = diameters["error"] ** 2 + variation.error_beyond(trees) ** 2 * own + 1e-8
        if (step := np.minimum(diameters["height_sd"], trees.height / 2)).any():
            stated += (shape.uncalibrated(h, replace(before, height=trees.height + step)) - expected) ** 2
        d, design = diameters["d"], variation.error.design(trees, corners)
        if shape.bark and (is_under := diameters["is_under"]).any():
            ratio = np.where(is_under, shape.bark_ratio(h, before, "under"), 1)
            d, design[:, 0] = d / ratio, expected * (1 - ratio) * shape.bark.stand_scatter
            stated += (expected * (1 - ratio) * shape.bark.row_scatter) ** 2
        if variation.keeps_area:
            expected = expected - area_excess(expected, own)
        noise = variation.noise_at(position) * scale**2 + variation.distrust * own
        return cls(d - expected, design, shares @ fuller_stem() * trees.dbh, corners, noise, stated)


def next_update(
    name: str, before: StemShape, earlier: FormUpdate, diameters: UpperDiameters
) -> tuple[FormUpdate, Outcome]:
    """For the model of this `name`, whose stems were `before` the `earlier` update."""
    counts = ~diameters["is_assumed"] & ~np.isin(diameters["digest"], earlier.digests)
    is_wild = np.zeros(len(diameters), bool)
    if not counts.any():
        return earlier, Outcome(counts, is_wild)
    new = diameters.take(np.flatnonzero(counts))
    update, places = with_species(
        earlier, len(before.extents) - 1, new.trees.species, new.table["species"], new.is_mixed
    )
    lesson = _learn(UpdatedShape.of(before, update).profile, replace(new, trees=replace(new.trees, species=places)))
    is_wild[counts] = lesson.is_wild
    return lesson.update, Outcome(counts, is_wild, ((name, lesson.contradiction),) if lesson.contradiction else ())


def _learn(profile: UpdatedProfile, diameters: UpperDiameters) -> _Lesson:
    """From diameters on trees of the profile's species, in addition to whatever it has learned already."""
    readings, form, earlier = _Readings.of(profile, diameters), profile.variation.form, profile.variation.update
    of_tree = np.vecdot(readings.corners @ form, readings.corners) + readings.noise
    residual, scatter = _robust_fit(readings, of_tree, earlier, diameters["tree_index"].astype(int))
    variance = scatter * of_tree + readings.stated
    wild = wild_variance(residual, variance)

    fullness = form @ VOLUME_WEIGHTS / np.sqrt(volume_variance(form))  # the line of a tree that is one SD fuller
    of_plot = readings.corners @ fullness * np.sqrt(scatter)
    share = _plot_share(residual / np.sqrt(variance + wild), np.mean(of_plot**2 / variance), diameters)
    columns = np.column_stack([readings.design, readings.fuller, readings.residual, np.sqrt(share) * of_plot])
    within = scatter * (form - share * np.outer(fullness, fullness))
    independent = scatter * readings.noise + readings.stated + wild
    _whiten(columns, diameters["tree_index"].astype(int), readings.corners, within, independent)
    products = _without_plots(columns, diameters["plot_index"].astype(int))

    update = earlier.given(products[:-2, :-2], products[:-2, -1])
    contradiction, disagreement = _contradiction(products, update)
    digests = np.union1d(earlier.digests, diameters["digest"]).astype(np.int64)
    update = replace(update, scatter=scatter, disagreement=disagreement or earlier.disagreement, digests=digests)
    return _Lesson(update, residual**2 > NAMED_SDS**2 * variance, contradiction)


def _robust_fit(
    readings: _Readings, of_tree: FloatArray, earlier: FormUpdate, tree: IntArray
) -> tuple[FloatArray, float]:
    """Each diameter's residual [cm], and the multiple of `of_tree` that is their variance beside the stated one."""
    is_used = readings.design.any(axis=0)
    design = np.column_stack([readings.design[:, is_used], _ANY_STAND * readings.fuller])
    values = readings.residual - readings.design @ earlier.effects
    tree_share, scatter = 1 / np.bincount(tree)[tree], 1.0
    tells = readings.fuller**2 / of_tree
    fuller = np.divide(values, readings.fuller, out=np.zeros(len(values)), where=tells > 0)
    middle = np.quantile(fuller, 0.5, weights=tells + 1e-12, method="inverted_cdf")
    residual = values - middle * readings.fuller
    allowance = np.sum(design[:, :-1] ** 2, axis=1)  # at first, species and sizes may differ as the model allows
    for _ in range(_ROUNDS):
        variance = scatter * of_tree + readings.stated
        weighted = design.T / (variance + wild_variance(residual, variance + allowance))
        fitted = design @ np.linalg.solve(weighted @ design + np.eye(design.shape[1]), weighted @ values)
        change, residual, allowance = np.abs(values - fitted - residual), values - fitted, 0 * allowance
        before, scatter = scatter, _scatter(residual, of_tree, readings.stated, tree_share, variance)
        if abs(scatter / before - 1) < _SETTLED and np.mean(change / np.sqrt(variance)) < _SETTLED:
            break
    return residual, float(scatter)


def _scatter(
    residual: FloatArray, of_tree: FloatArray, stated: FloatArray, tree_share: FloatArray, variance: FloatArray
) -> float:
    """By moments, without the wildest. A tree counts once, and less where the instrument hides its form."""
    weights = tree_share * (residual**2 < (WILD_SDS + 1) ** 2 * variance) * (of_tree / (of_tree + stated)) ** 2
    found = float(weights @ ((residual**2 - stated) / np.maximum(of_tree, 1e-12)))
    return max((_PRIOR_TREES + found) / (_PRIOR_TREES + max(float(weights.sum()) - 1, 0)), _LEAST_SCATTER)


def _plot_share(scores: FloatArray, of_fullness: float, diameters: UpperDiameters) -> float:
    """From standardised residuals, of whose variance the share `of_fullness` is a tree's being full or thin."""
    tree, plot = diameters["tree_index"].astype(int), diameters["plot_index"].astype(int)
    _, first, tree = np.unique(tree, return_index=True, return_inverse=True)
    plot = np.unique(plot[first], return_inverse=True)[1]
    freedom = min(plot.max(), len(plot) - plot.max() - 1)
    if freedom < 2:
        return PLOT_SHARE
    found = intraclass_correlation(np.bincount(tree, scores) / np.bincount(tree), plot) / max(of_fullness, 1e-9)
    return float(min((_PRIOR_TREES * PLOT_SHARE + freedom * found) / (_PRIOR_TREES + freedom), _MOST_SHARE))


def _whiten(columns: FloatArray, tree: IntArray, corners: FloatArray, form: FloatArray, noise: FloatArray) -> None:
    """Mix the rows of each tree, in place, so that their errors are independent and of variance 1."""
    count = np.bincount(tree)[tree]
    alone = np.where(count == 1, np.vecdot(corners @ form, corners) + noise, 1)
    columns /= np.sqrt(alone)[:, None]
    for each in np.unique(count[count > 1]):
        places = np.flatnonzero(count == each)
        rows = places[np.argsort(tree[places], kind="stable")].reshape(-1, each)
        covariance = corners[rows] @ form @ corners[rows].mT + noise[rows][:, None] * np.eye(each)
        columns[rows] = np.linalg.inv(np.linalg.cholesky(covariance)) @ columns[rows]


def _without_plots(columns: FloatArray, plot: IntArray) -> FloatArray:
    """The products of all columns but the last, which is what each plot's own standard normal effect adds."""
    adding = csr_array((columns[:, -1], (plot, np.arange(len(plot)))))
    sums = adding @ columns
    shared = sums[:, :-1] / np.sqrt(1 + sums[:, -1:])
    return (columns.T @ columns)[:-1, :-1] - shared.T @ shared


def _contradiction(products: FloatArray, update: FormUpdate) -> tuple[float, float]:
    """The relative volume by which the stand is fuller than the model allows, before the update and after; or zeros."""
    crossed, square = products[-2, :-2], products[-2, -2]
    unexplained = products[-2, -1] - crossed @ update.effects
    variance = square - crossed @ np.linalg.solve(update.precision, crossed)
    if not unexplained**2 > CONTRADICTING_SDS**2 * variance > 0:
        return 0.0, 0.0
    return float(products[-2, -1] / square), float(abs(unexplained) / square)
