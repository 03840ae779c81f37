"""The margin of an estimate whose variance has several independent sources."""

from typing import NamedTuple

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.modelling.intervals import t_quantile


class Variance(NamedTuple):
    """With its degrees of freedom. NaN is unknown."""

    value: FloatArray
    dof: FloatArray | float


def summed(*parts: Variance) -> Variance:
    """With Satterthwaite's degrees of freedom."""
    variance = np.asarray(sum(part.value for part in parts))
    satterthwaite_denominator = sum(part.value**2 / np.nan_to_num(part.dof, nan=1) for part in parts)
    return Variance(
        variance, np.clip(np.nan_to_num(variance**2 / np.maximum(satterthwaite_denominator, 1e-200)), 1, 1e9)
    )


def margin(level: float, sampling: Variance, *models: Variance) -> FloatArray:
    """Half the width of the limits, by Student's t. A model's variance that is unknown is left out."""
    of_sampling = np.sqrt(sampling.value) * t_quantile(level, np.nan_to_num(sampling.dof, nan=1))
    if not models:
        return of_sampling
    whole = summed(sampling, *(Variance(np.nan_to_num(each.value), each.dof) for each in models))
    # A small model error adds more degrees of freedom than variance, yet it cannot narrow the limits.
    return np.maximum(np.sqrt(whole.value) * t_quantile(level, whole.dof), of_sampling)
