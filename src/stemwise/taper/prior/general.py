"""The stem of a tree of which only dbh and height are known, on either side of the bark."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.taper.geometry.bark import general_bark
from stemwise.taper.geometry.stems import BUTT_SECTIONS, knot_heights, volume_slopes
from stemwise.taper.monotone.form_net import NO_FEATURES, FormNet
from stemwise.taper.prior.figures import StemPrior, stem_prior
from stemwise.taper.prior.species import own_weights
from stemwise.taper.prior.terms import LINEAR_TERMS, PLAIN_STEM, USUAL_DBH, USUAL_SLENDERNESS
from stemwise.taper.uncertainty.variation import AT_KNOTS, CORNERS, area_excess
from stemwise.trees.batch import POOLED

PLAIN_CORNERS = PLAIN_STEM[CORNERS[:-1]]
_USUAL_HEIGHTS = knot_heights(np.array([USUAL_DBH * USUAL_SLENDERNESS]), 1.3)
_SLOPES = volume_slopes(_USUAL_HEIGHTS, PLAIN_STEM[:, None])[:, 0]
VOLUME_WEIGHTS = 2 * _SLOPES @ AT_KNOTS / (_SLOPES @ PLAIN_STEM)  # of each corner, in a usual tree's relative volume


def volume_variance(covariance: FloatArray) -> float:
    """The relative variance of a usual tree's volume, from a covariance of diameter over dbh at the corners."""
    return float(VOLUME_WEIGHTS @ covariance @ VOLUME_WEIGHTS)


def prior_on(side: str) -> StemPrior:
    """The prior over bark; or under it, where bark of unknown thickness adds to the doubt."""
    prior, bark = stem_prior(), general_bark()
    if side == "over":
        return prior
    heights = _USUAL_HEIGHTS[CORNERS[:-1], 0]
    ratio = bark.ratio(heights, USUAL_DBH, _USUAL_HEIGHTS[-1, 0], POOLED)
    mean, change = prior.mean * ratio, PLAIN_CORNERS * ratio * (1 - ratio)
    mean[0] -= PLAIN_CORNERS * (1 - ratio)
    # Bark is thickest low on some species and even on others, so its effect is only partly in step along the stem.
    gaps = np.subtract.outer(heights, heights) / heights[-1]
    of_bark, of_wood = np.outer(change, change) * np.exp(-np.abs(gaps)), np.outer(ratio, ratio)
    return replace(
        prior,
        mean=mean,
        stand=prior.stand * ratio,
        birch=prior.birch * ratio,
        level=prior.level * of_wood + of_bark * (2 * bark.stand_scatter) ** 2,
        slope=prior.slope * of_wood + of_bark * bark.stand_scatter**2,
        form=prior.form * of_wood + of_bark * bark.tree_scatter**2,
    )


def general_profile(breast_height: float, side: str = "over", species: Sequence[str] = ()) -> FormNet:
    """Over bark, its stems pass through dbh."""
    prior = prior_on(side)
    weights = general_weights(prior)
    return FormNet(breast_height, NO_FEATURES, PLAIN_STEM, weights, own_weights(prior, species), weights.size)


def general_weights(prior: StemPrior) -> FloatArray:
    """Of the `size_terms`, where each tree is the only witness of its stand."""
    weights, effect = prior.mean.copy(), prior.stand_effect(1)
    weights[:LINEAR_TERMS] += np.vstack([-prior.centre @ effect, effect])
    excess = area_excess(PLAIN_CORNERS + weights[0], np.diag(prior.form + prior.level))
    weights[0] += excess * (CORNERS[:-1] != BUTT_SECTIONS)
    return weights
