"""Fitting a formula to amounts whose scatter grows with their size, so that their total comes out right."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.errors import FitError
from stemwise.core.messages import say
from stemwise.formula.equation import Formula
from stemwise.modelling.statistics import mean_squares
from stemwise.solve.least_squares import fit_formula
from stemwise.solve.results import Fit

_STEPS = 30


class Balanced(NamedTuple):
    """`influence` (coefficients, trees) is how each coefficient moves with each tree's amount."""

    fit: Fit
    influence: FloatArray
    fitted: FloatArray

    def with_errors(self, sds: FloatArray, site_sd: float, sites: IntArray) -> Fit:
        """The fit with its covariance, for trees with their own `sds` and a relative error shared within `sites`."""
        if self.fit.covariance is None:
            return self.fit
        by_site = np.array([np.bincount(sites, row * self.fitted * site_sd) for row in self.influence])
        covariance = (self.influence * sds**2) @ self.influence.T + by_site @ by_site.T
        errors = dict(zip(self.fit.coefficients, np.sqrt(covariance.diagonal()).tolist()))
        return replace(self.fit, covariance=covariance, standard_errors=errors)


def scatter_weights(sizes: list[FloatArray], y: FloatArray) -> tuple[FloatArray, float]:
    """Weights, and the power of the amount to which its SD is proportional, from a regression in logarithms.

    A few trees cannot tell the power, so it is drawn towards 1.
    """
    terms = np.column_stack([np.ones(len(y)), *map(np.log, sizes)])
    has_some = y > 0
    usual = terms @ np.linalg.lstsq(terms[has_some], np.log(y[has_some]))[0]
    misses, centred = np.abs(np.log(y[has_some]) - usual[has_some]), usual[has_some] - usual[has_some].mean()
    slope = centred @ np.log(misses + 0.1 * misses.mean() + 1e-12) / max(centred @ centred, 1e-12)
    power = float(np.clip(1 + slope * len(misses) / (len(misses) + 100), 0.7, 1))
    # Trees that have 0 for being small would otherwise outweigh all the others.
    usual = np.maximum(usual, usual[has_some].min())
    return np.exp(-2 * power * (usual - usual[has_some].mean())), power


def balanced_fit(
    formula: Formula,
    inputs: Mapping[str, FloatArray],
    y: FloatArray,
    weights: FloatArray,
    start: Mapping[str, float] | None,
    seed: int,
) -> Balanced:
    """Weighted least squares, restricted so that the fitted amounts add up to the observed ones.

    Weights alone leave the total a few percent out wherever the form misses the largest trees. The restriction mends
    that within the coefficients, so no correction factor has to go with them.
    """
    fit = fit_formula(formula, inputs, y, weights=weights, start=start, seed=seed)
    point, root = np.array(list(fit.coefficients.values())), np.sqrt(weights)
    for _ in range(_STEPS):
        values = {**inputs, **dict(zip(formula.coefficients, point.tolist()))}
        if not np.isfinite(residuals := y - formula(values)).all():
            break
        slopes = formula.slopes(values).T
        scale = np.linalg.norm(slopes * root[:, None], axis=0).clip(1e-150)
        inverse = np.linalg.pinv(slopes * root[:, None] / scale, rcond=1e-10) / scale[:, None]
        through = slopes.sum(axis=0) @ inverse  # how the fitted total moves with each weighted amount
        influence = inverse * root + np.outer(inverse @ through, 1 - through * root) / max(through @ through, 1e-300)
        step = influence @ residuals
        if np.abs(slopes @ step).sum() < 1e-7 * y.sum() and abs(residuals.sum()) < 1e-6 * y.sum():
            coefficients = dict(zip(formula.coefficients, point.tolist()))
            sse = float(weights @ residuals**2)
            return Balanced(replace(fit, coefficients=coefficients, sse=sse, likelihood=None), influence, y - residuals)
        point = point + step / max(1, 2 * np.abs(slopes @ step).sum() / y.sum())
    raise FitError(say("No coefficients of this equation give the trees' total."))


def between_groups(values: FloatArray, groups: IntArray) -> tuple[float, float]:
    """The variances between and within groups, by one-way analysis of variance."""
    labels, groups = np.unique(groups, return_inverse=True)
    if not 1 < len(labels) < len(values):
        return 0.0, float(values.var())
    between, within, usual_size = mean_squares(values, groups)
    return float(max(between - within, 0) / usual_size), float(within)
