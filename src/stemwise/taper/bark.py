"""The ratio of under-bark to over-bark diameter. It is a logistic, so bark is never negative."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stemwise.arrays import FloatArray
from stemwise.records import Record
from stemwise.taper.sample import Sample

MIN_ROWS = 20
PRIOR_ROWS = 5.0  # a species' own curve is drawn towards the pooled one with the weight of this many rows


@dataclass(frozen=True, eq=False)
class Bark(Record, kind="bark"):
    """`coefficients` has a row for each species, then the pooled one. Dbh is held within the fitted `dbh` range."""

    coefficients: FloatArray
    dbh: tuple[float, float]

    def ratio(self, h: Any, dbh: Any, height: Any, species: Any) -> Any:
        terms = _terms(h / height, np.clip(dbh, *self.dbh))
        return 1 / (1 + np.exp(-sum(weight * term for weight, term in zip(self.coefficients[species].T, terms))))


def fit_bark(sample: Sample) -> Bark | None:
    """None where too few rows have both diameters."""
    if sample.d_ub is None:
        return None
    both = sample.take(sample.below_tip & (sample.d_ub > 0) & (sample.d > 0))
    if len(both) < MIN_ROWS or both.d_ub is None:
        return None
    design = np.column_stack(np.broadcast_arrays(*_terms(both.h / both.rows.height, both.rows.dbh)))
    ratio, weight = np.minimum(both.d_ub / both.d, 1), both.d / both.d.mean()
    pooled = _logistic_fit(design, ratio, weight, np.eye(design.shape[1])[0] * 2.5, 1e-4)
    masks = (both.rows.species == index for index in range(len(sample.species)))
    own = [_logistic_fit(design[rows], ratio[rows], weight[rows], pooled, PRIOR_ROWS / 100) for rows in masks]
    return Bark(np.array([*own, pooled]), (float(both.rows.dbh.min()), float(both.rows.dbh.max())))


def _terms(z: Any, dbh: Any) -> list[Any]:
    x, size = 2 * np.sqrt(z) - 1, np.log(dbh / 25)
    return [1.0, x, x * x, x * x * x, x * x * x * x, size, size * x]


def _logistic_fit(
    design: FloatArray, ratio: FloatArray, weight: FloatArray, prior: FloatArray, penalty: float
) -> FloatArray:
    """Quasi-binomial regression with a ridge towards `prior`, by Newton steps of bounded length."""
    coefficients = prior.copy()
    for _ in range(40):
        fitted = 1 / (1 + np.exp(-design @ coefficients))
        curvature = (design.T * (weight * fitted * (1 - fitted))) @ design + penalty * np.eye(len(prior))
        step = np.linalg.solve(curvature, design.T @ (weight * (ratio - fitted)) - penalty * (coefficients - prior))
        coefficients += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    return coefficients
