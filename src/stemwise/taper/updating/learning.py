"""The Bayesian update of the mean stem. It is linear, as each tree's own form and each plot's are integrated out.

A first, robust fit finds the wild diameters and how much the trees scatter. It lets the stand, and each species, be
as full or as thin as they say, so that diameters which all contradict the model are not taken for wild.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.taper.geometry.stems import knot_position
from stemwise.taper.prior.general import VOLUME_WEIGHTS, volume_variance
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.fitting import intraclass_correlation
from stemwise.taper.uncertainty.variation import area_excess, hats
from stemwise.taper.updating.contradiction import Witnesses
from stemwise.taper.updating.diameters import Contradiction, Outcome, UpperDiameters
from stemwise.taper.updating.naming import with_species
from stemwise.taper.updating.shape import UpdatedProfile, UpdatedShape
from stemwise.taper.updating.update import FormUpdate
from stemwise.taper.updating.variation import FULLER_STEM, WILD_SDS, wild_variance

NAMED_SDS = 3.5  # a diameter that is this far off is named; one in 2,000 sound ones is
PLOT_SHARE = 0.25  # of the variance of fullness between trees, what those of one plot are taken to share beforehand
_PRIOR_TREES = 10  # the weight of the model's own scatter, and of `PLOT_SHARE`
_ANY_STAND = 0.3  # the SD of relative volume that the robust fit allows
_LEAST_SCATTER, _MOST_SHARE = 0.2, 0.9
_ROUNDS, _SETTLED = 12, 0.02


@dataclass(frozen=True, eq=False)
class _Readings:
    """All in cm. `residual` is from the model before any update, and `design` is what each effect adds to it.

    `corners` weigh a tree's own line, `noise` is the variance about that, and `stated` is that of the instrument and
    of what else is unsure. `fuller` is what a stand adds for each unit of relative volume, and `expected` is the
    model's diameter.
    """

    expected: FloatArray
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
        return cls(expected, d - expected, design, shares @ FULLER_STEM * trees.dbh, corners, noise, stated)


def next_update(
    name: str, before: StemShape, earlier: FormUpdate, diameters: UpperDiameters
) -> tuple[FormUpdate, Outcome]:
    """For the model of this `name`, whose stems were `before` the `earlier` update."""
    counts = diameters["teaches"] & ~np.isin(diameters["digest"], earlier.digests)
    is_wild = np.zeros(len(diameters), bool)
    if not counts.any():
        return earlier, Outcome(counts, is_wild)
    new = diameters.take(np.flatnonzero(counts))
    update, places = with_species(earlier, len(before.extents) - 1, new.trees.species, new.table["species"])
    is_same_stand = not len(earlier.digests) or earlier.usual == new.only_species
    update = replace(update, usual=new.only_species if is_same_stand and new.only_species in update.labels else "")
    new = replace(new, trees=replace(new.trees, species=places))
    update, is_wild[counts], contradictions = _learn(name, UpdatedShape.of(before, update).profile, new)
    return update, Outcome(counts, is_wild, contradictions)


def _learn(
    name: str, profile: UpdatedProfile, diameters: UpperDiameters
) -> tuple[FormUpdate, BoolArray, tuple[Contradiction, ...]]:
    """The profile's update with these diameters too; which of them are wild; and what they contradict."""
    readings, form, earlier = _Readings.of(profile, diameters), profile.variation.form, profile.variation.update
    of_tree, witnesses = np.vecdot(readings.corners @ form, readings.corners) + readings.noise, Witnesses.of(diameters)
    residual, scatter = _robust_fit(readings, of_tree, earlier, diameters["tree_index"].astype(int), witnesses.members)
    variance = scatter * of_tree + readings.stated
    wild = wild_variance(residual, variance)

    fullness = form @ VOLUME_WEIGHTS / np.sqrt(volume_variance(form))  # the line of a tree that is one SD fuller
    of_plot = readings.corners @ fullness * np.sqrt(scatter)
    share = _plot_share(residual / np.sqrt(variance + wild), np.mean(of_plot**2 / variance), diameters)
    fuller = witnesses.members * readings.fuller[:, None]
    columns = np.column_stack([readings.design, fuller, readings.residual, np.sqrt(share) * of_plot])
    within = scatter * (form - share * np.outer(fullness, fullness))
    independent = scatter * readings.noise + readings.stated + wild
    _whiten(columns, diameters["tree_index"].astype(int), readings.corners, within, independent)
    products = _without_plots(columns, diameters["plot_index"].astype(int))

    size, is_wild = len(earlier.effects), residual**2 > NAMED_SDS**2 * variance
    update = earlier.given(products[:size, :size], products[:size, -1])
    update, contradicting = witnesses.judge(products[size:-1], update)
    contradictions = []
    for label, members in contradicting:
        members = members & ~is_wild
        thicker = readings.residual[members].sum() / max(readings.expected[members].sum(), 1e-9)
        contradictions.append(Contradiction(name, label, float(thicker)))
    digests = np.union1d(earlier.digests, diameters["digest"]).astype(np.int64)
    return replace(update, scatter=scatter, digests=digests), is_wild, tuple(contradictions)


def _robust_fit(
    readings: _Readings, of_tree: FloatArray, earlier: FormUpdate, tree: IntArray, members: BoolArray
) -> tuple[FloatArray, float]:
    """Each diameter's residual [cm], and the multiple of `of_tree` that is their variance beside the stated one.

    Each column of `members` marks diameters that are free to be fuller or thinner together.
    """
    of_model = readings.design[:, readings.design.any(axis=0)]
    design = np.column_stack([of_model, _ANY_STAND * members * readings.fuller[:, None]])
    values = readings.residual - readings.design @ earlier.effects
    tree_share, scatter, residual = 1 / np.bincount(tree)[tree], 1.0, values.copy()
    for own in members.T:
        residual[own] -= np.median(residual[own] / readings.fuller[own]) * readings.fuller[own]
    allowance = np.sum(of_model**2, axis=1)  # at first, species and sizes may differ as the model allows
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
