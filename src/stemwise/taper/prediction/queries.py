"""The questions that a taper model answers, each for one batch of checked trees."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import require_choice
from stemwise.core.messages import say
from stemwise.modelling.intervals import t_quantile
from stemwise.taper.geometry.stems import STUMP, StemBatch, knot_heights, knot_position, volume_slopes
from stemwise.taper.geometry.volumes import section_volume
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.variation import AT_KNOTS, hats
from stemwise.trees.batch import POOLED, TreeBatch
from stemwise.trees.sections import AREA_PER_SQUARED_CM


def diameter(shape: StemShape, trees: TreeBatch, h: FloatArray, bark: str | None) -> FloatArray:
    return shape.stems(trees, bark).diameter(np.minimum(h, trees.height))


def height_at(shape: StemShape, trees: TreeBatch, diameter: FloatArray, bark: str | None) -> FloatArray:
    # Below the stump, only a profile that was fitted there can be believed.
    reach = shape.extents[POOLED].reach
    return shape.stems(trees, bark).height_at(diameter, min(reach.lowest, STUMP) if reach.highest < 1 else STUMP)


def section_ends(bottom: Any, top: Any, top_diameter: Any) -> dict[str, Any]:
    """The arguments of `volume` that say which part of the stem is meant."""
    ends = {"bottom": bottom, "top": np.inf if top is None else top}
    return ends if top_diameter is None else {**ends, "top_diameter": top_diameter}


def volume(shape: StemShape, trees: TreeBatch, bark: str | None, **section: Any) -> FloatArray:
    return section_volume(shape.stems(trees, bark), **section)[0]


def diameter_interval(
    shape: StemShape, trees: TreeBatch, h: FloatArray, height_sd: FloatArray, bark: str | None, level: float, of: str
) -> FloatArray:
    """Estimate, low and high [cm], stacked. A tree's interval is that of a diameter measured on it."""
    variation = shape.required_variation()
    position = knot_position(h, trees.height, shape.breast_height)
    variance = _form_variance(shape, trees, hats(position), of)
    if of == "tree":
        variance = variance + variation.noise_at(position) * variation.scale(trees) ** 2

    estimate = diameter(shape, trees, h, bark)
    ratio = shape.bark_ratio(h, trees, bark)
    variance = variance * ratio**2
    if shape.bark:
        variance += (estimate * (1 - ratio)) ** 2 * (
            shape.bark.stand_scatter**2 + (of == "tree") * shape.bark.row_scatter**2
        )
    variance += _height_variance(lambda some: diameter(shape, some, h, bark), shape, trees, height_sd)
    margin = t_quantile(level, variation.freedom) * np.sqrt(variance)
    return np.stack([estimate, np.maximum(estimate - margin, 0), estimate + margin])


def volume_interval(
    shape: StemShape, trees: TreeBatch, height_sd: FloatArray, bark: str | None, level: float, of: str, **ends: Any
) -> FloatArray:
    """Estimate, low and high [m3], stacked."""
    variation, stems = shape.required_variation(), shape.stems(trees, bark)
    estimate, bottom, top = section_volume(stems, **ends)
    heights = knot_heights(trees.height, shape.breast_height)
    diameters = stems.diameter(heights)
    slopes = volume_slopes(heights, diameters, bottom, top)
    ratios = shape.bark_ratio(heights, trees, bark)
    weights = (slopes * ratios).T @ AT_KNOTS
    if "top_diameter" in ends:
        weights += _moving_top(shape, trees, stems, top, bark) * ((bottom < top) & (top < ends["top"]))[:, None]
    variance = _form_variance(shape, trees, weights, of)
    if of == "tree":  # bumps about the line, taken as independent from one corner to the next
        variance = variance + weights**2 @ variation.noise * variation.scale(trees) ** 2
    if shape.bark and shape.side(bark) == "under":
        scatter = shape.bark.stand_scatter**2 + (of == "tree") * shape.bark.tree_scatter**2
        variance += np.sum(slopes * diameters * (1 - ratios), axis=0) ** 2 * scatter
    variance = variance + _height_variance(lambda some: volume(shape, some, bark, **ends), shape, trees, height_sd)
    # Symmetric in the square root, as a volume is a squared diameter.
    root = np.sqrt(estimate)
    margin = t_quantile(level, variation.freedom) * np.sqrt(variance) / np.maximum(2 * root, variance**0.25 + 1e-12)
    return np.stack([estimate, np.maximum(root - margin, 0) ** 2, (root + margin) ** 2])


def _moving_top(shape: StemShape, trees: TreeBatch, stems: StemBatch, top: FloatArray, bark: str | None) -> FloatArray:
    """A thicker stem reaches its top diameter higher up, which adds volume of its own."""
    step = 0.05 * trees.height
    ends = np.stack([np.maximum(top - step, 0), top, np.minimum(top + step, trees.height)])
    below, at, above = stems.diameter(ends)
    taper = np.maximum((below - above) / (ends[2] - ends[0]), 0.2 * trees.dbh / trees.height)
    gain = AREA_PER_SQUARED_CM * at**2 / taper * shape.bark_ratio(top, trees, bark)
    return gain[:, None] * hats(knot_position(top, trees.height, shape.breast_height))


def _form_variance(shape: StemShape, trees: TreeBatch, weights: FloatArray, of: str) -> FloatArray:
    require_choice(say("kind of interval"), of, ("tree", "mean"))
    variance = shape.form_of(trees).variance(weights)
    return variance if of == "tree" else variance * shape.required_variation().mean_share(trees, weights)


def _height_variance(
    result: Callable[[TreeBatch], FloatArray], shape: StemShape, trees: TreeBatch, height_sd: FloatArray
) -> FloatArray | float:
    if not height_sd.any():
        return 0.0
    step = np.minimum(height_sd, (trees.height - shape.breast_height) / 2)
    taller, shorter = (result(replace(trees, height=trees.height + sign * step)) for sign in (1, -1))
    return ((taller - shorter) * height_sd / np.maximum(2 * step, 1e-12)) ** 2
