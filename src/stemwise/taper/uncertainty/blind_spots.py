"""The error of a model where its sample says nothing: beyond the fitted sizes, and on unmeasured parts of the stem.

There the general model is the only witness. Its own error counts, and so does the model's departure from its course.
"""

from dataclasses import replace

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.taper.geometry.extent import Extent
from stemwise.taper.geometry.knot_profile import KnotProfile
from stemwise.taper.geometry.stems import STUMP, knot_heights
from stemwise.taper.prior.general import general_profile, prior_on
from stemwise.taper.sample import Sample
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.fitting import tree_volume_sd
from stemwise.taper.uncertainty.variation import CORNERS, Beyond, CornerRows, Variation
from stemwise.trees.batch import POOLED, Cohort, TreeBatch

LEAST_RATE = 1.0  # SDs between trees, for a factor of e in size
TRIAL_TREES = 200


def with_blind_spots(variation: Variation, shape: StemShape, sample: Sample) -> Variation:
    relative_sd = tree_volume_sd(variation, sample)
    drifts = np.abs(np.column_stack([drift(shape, sample, 0.5, 0.7), drift(shape, sample, 2, 1.4)]))
    rates = np.hypot(LEAST_RATE, np.minimum(drifts, 3) / np.log(2) / relative_sd)
    return replace(variation, unseen=_unseen(variation, shape, sample), beyond=beyond_extents(shape.extents, rates))


def beyond_extents(extents: tuple[Extent, ...], rates: FloatArray | float = LEAST_RATE) -> Beyond:
    sizes = np.array([[extent.dbh, extent.height] for extent in extents], dtype=float)
    return Beyond(sizes[..., 0], sizes[..., 1], rates * np.ones((len(extents), 2)))


def drift(shape: StemShape, sample: Sample, thicker: float, taller: float) -> FloatArray:
    """How the logarithm of volume over the general model's changes from the sample's edge to so many times its sizes.

    There is one for each species, then the pool's. The edge is the thickest tree, or the thinnest for smaller sizes.
    """
    extents, end = shape.extents, int(thicker > 1)
    dbh, height = np.array([[extent.dbh[end], extent.height[end]] for extent in extents]).T
    dbh, height = np.append(dbh, thicker * dbh), np.append(height, taller * height)
    species = np.tile([*range(len(extents) - 1), POOLED], 2)
    covariates = {name: np.full(len(dbh), np.median(values)) for name, values in sample.trees.covariates.items()}
    trees = TreeBatch(dbh, np.maximum(height, 2 * shape.breast_height), species, covariates)
    general = general_profile(shape.breast_height).stems(Cohort(trees.dbh, trees.height, POOLED))
    own, usual = (stems.volume(STUMP, trees.height) for stems in (shape.stems(trees), general))
    at_edge, beyond = np.log(np.maximum(own / usual, 1e-9)).reshape(2, -1)
    return beyond - at_edge


def _unseen(variation: Variation, shape: StemShape, sample: Sample) -> FloatArray:
    sample = sample.take(sample.below_tip)
    trees, position, corners = sample.trees, CornerRows.of(sample).position, CORNERS[:-1]
    lowest, highest = (each.reduceat(position, sample.starts)[:, None] for each in (np.minimum, np.maximum))
    seen = np.average((lowest - 1 <= corners) & (corners <= highest + 1), axis=0, weights=trees.dbh**2)
    scale = variation.scale(trees)
    # Leverage takes every tree to show every corner. This is what remains where only the share `seen` do.
    information = len(trees) * seen / (1.001 - seen) / np.diag(variation.form)
    level = prior_on(sample.bark).level / np.mean((scale / trees.dbh) ** 2)
    unseen = np.linalg.inv(np.linalg.inv(level) + np.diag(information))
    if not isinstance(shape.profile, KnotProfile):  # which takes its course there from the prior
        step = -(-len(trees) // TRIAL_TREES)
        trees, scale = trees.take(slice(None, None, step)), scale[::step]
        general = general_profile(shape.breast_height, sample.bark).knot_diameters(
            Cohort(trees.dbh, trees.height, POOLED)
        )
        own = shape.uncalibrated(knot_heights(trees.height, shape.breast_height)[corners], trees)
        gaps = (own - general[corners]) / scale * (1 - seen[:, None]) ** 2
        unseen += gaps @ gaps.T / len(trees)
    return (unseen + unseen.T) / 2
