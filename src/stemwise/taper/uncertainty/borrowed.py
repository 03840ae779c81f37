"""`Variation` for a model that was not fitted here, from how stems vary in and between other populations."""

import numpy as np
from numpy.typing import ArrayLike

from stemwise.taper.prior.general import prior_on, volume_variance
from stemwise.taper.prior.terms import SIZE_POWER, USUAL_DBH, USUAL_SLENDERNESS
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.blind_spots import beyond_extents
from stemwise.taper.uncertainty.fitting import FREEDOM
from stemwise.taper.uncertainty.variation import Variation


def variation_for_totals(shape: StemShape) -> Variation | None:
    """The model's own, or else a borrowed one. Volumes that do not come from diameters can have neither."""
    if not shape.profile.is_solid:
        return None
    return own_or_borrowed(shape)


def own_or_borrowed(shape: StemShape) -> Variation:
    shape.profile.require_solid()
    return shape.variation or borrowed_variation(shape)


def borrowed_variation(shape: StemShape, volume_error: ArrayLike | None = None) -> Variation:
    """The general model's errors about these stems. The part between populations is shared by all trees of a stand.

    `volume_error` is the stated relative SD of one tree's volume, to which the errors are then scaled: one number, or
    one for each of `shape.extents`, with NaN where none is stated.
    """
    prior, count = prior_on(shape.basis), len(shape.extents)
    total = volume_variance(prior.form + prior.level)
    stated = np.broadcast_to(np.asarray(np.nan if volume_error is None else volume_error, dtype=float), count)
    scales = np.where(stated > 0, stated / np.sqrt(total), 1) * USUAL_DBH ** (1 - SIZE_POWER)
    # Populations also differ in how form changes with size and slenderness, which counts away from the usual tree.
    usual = -np.log([USUAL_DBH, USUAL_SLENDERNESS])
    slopes = np.sqrt(volume_variance(prior.slope) / total) * np.vstack([*[usual] * count, [1, -1], [0, 1]])
    beyond = beyond_extents(shape.extents)
    return Variation(prior.form, prior.noise, scales, SIZE_POWER, slopes, FREEDOM, prior.level, beyond, keeps_area=True)
