"""Fitting a formula by least squares, with no starting values."""

from collections.abc import Mapping

import numpy as np

from stemwise.arrays import FloatArray, IntArray
from stemwise.errors import FitError
from stemwise.formula.derivatives import derivative
from stemwise.formula.equation import Formula
from stemwise.formula.expression import substitute
from stemwise.formula.program import Program
from stemwise.solve.levenberg import levenberg_marquardt
from stemwise.solve.results import Fit


def fit_formula(
    formula: Formula,
    inputs: Mapping[str, FloatArray],
    y: FloatArray,
    *,
    weights: FloatArray | None = None,
    start: Mapping[str, float] | None = None,
    clusters: IntArray | None = None,
    seed: int = 0,
) -> Fit:
    """The coefficients that minimise the sum of `weights * (y - formula)^2`."""
    names = formula.coefficients
    low, high = np.array([formula.bounds.get(name, (-np.inf, np.inf)) for name in names]).T
    rng = np.random.default_rng(seed)
    draws = rng.choice([-1, 1, 1], (300, len(names))) * 10 ** rng.uniform(-3, 1.5, (300, len(names)))
    draws = np.where(low == 0, abs(draws), draws)
    span = np.where(np.isfinite(high - low), high - low, np.nan)
    draws = np.where(np.isfinite(span), low + rng.random(draws.shape) * span, draws)
    values = formula({**inputs, **dict(zip(names, draws.T[:, :, None]))})
    used = np.isfinite(values).any(axis=0)
    root = np.sqrt(weights[used]) if weights is not None else np.ones(used.sum())
    y, known = y[used], {name: inputs[name][used] for name in formula.inputs}
    expression = substitute(formula.expression, {}, keep_names=False)
    value, slopes = Program([expression], known), Program([derivative(expression, name) for name in names], known)
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(((values[:, used] - y) ** 2).sum(axis=1), nan=np.inf)
        starts = [np.array([start[name] for name in names])] if start else draws[np.argsort(errors)[:6]]

        def jacobian(point: FloatArray) -> FloatArray:
            columns = [root * column for column in slopes(dict(zip(names, point)))]
            return np.nan_to_num(np.array(columns).T, posinf=0, neginf=0)

        found = [
            levenberg_marquardt(
                lambda point: root * (value(dict(zip(names, point)))[0] - y), jacobian, each, low=low, high=high
            )
            for each in starts
        ]
        best = min(found, key=lambda each: np.nan_to_num(each.sse, nan=np.inf))
        if not np.isfinite(best.sse):
            raise FitError("The formula could not be fitted to these data.")
        matrix, freedom = jacobian(best.point), len(y) - len(names)
        covariance = np.linalg.pinv(matrix.T @ matrix) * best.sse / freedom
        spread = np.sqrt(np.diag(covariance)).tolist()
    return Fit(dict(zip(names, best.point.tolist())), dict(zip(names, spread)), covariance, best.sse, len(y), freedom)
