"""Whether one fitted formula is a special case of another.

Formulas are not compared as text, since a special case is often written in other coefficients. The fuller formula is
fitted to the simpler one's curve, and contains it if it follows that curve exactly.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import FitError
from stemwise.formula.equation import Formula
from stemwise.solve.hypotheses.likelihood import RESPONSE, Likelihood
from stemwise.solve.least_squares import fit_formula
from stemwise.solve.results import Fit

_TRIED_POINTS, _POINTS = 2000, 120
_EXACT = 1e-8  # of the curve's own size
_LOST = 1e-4  # of how well the fitted coefficients are told apart


@dataclass(frozen=True, eq=False)
class FittedFormula:
    """A fit with what it assumes of its errors: `correlation` and `variance` by name, and the `effects` by level."""

    formula: Formula
    fit: Fit
    likelihood: Likelihood
    correlation: str | None = None
    variance: str | None = None
    effects: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def listed(cls, formula: Formula, fit: Fit | None) -> list["FittedFormula"]:
        """The fit with independent errors, or nothing if it has no likelihood."""
        return [cls(formula, fit, fit.likelihood)] if fit and fit.likelihood else []

    @property
    def ignores_clusters(self) -> bool:
        """Whether its rows came in trees or plots, which its standard errors allow for and its likelihood does not."""
        is_clustered = self.fit.freedom < self.fit.rows - len(self.fit.coefficients)
        return is_clustered and not (self.correlation or self.effects)


@dataclass(frozen=True)
class Nesting:
    """`on_boundary`: the simpler fit lies on an edge of what the fuller allows, as a variance of 0 does.

    `is_regular` is false if some of the fuller formula's coefficients lose their meaning there.
    """

    on_boundary: bool
    is_regular: bool


def nesting(simpler: FittedFormula, fuller: FittedFormula) -> Nesting | None:
    """How `simpler` lies within `fuller`, formula and errors both; None if it does not."""
    if (
        simpler.correlation not in (None, fuller.correlation)
        or simpler.variance not in (None, fuller.variance)
        or any({*names} - {*fuller.effects.get(level, ())} for level, names in simpler.effects.items())
        or len(simpler.formula.coefficients) > len(fuller.formula.coefficients)
    ):
        return None
    counts = [sum(map(len, each.effects.values())) for each in (simpler, fuller)]
    on_boundary = simpler.correlation != fuller.correlation or counts[0] < counts[1]
    if simpler.formula.text == fuller.formula.text:
        return Nesting(on_boundary, is_regular=True)
    inputs = _points(simpler, fuller)
    if (place := _place_in(simpler, fuller, inputs)) is None:
        return None
    own = dict(zip(simpler.formula.coefficients, _slopes(simpler, inputs, simpler.fit.coefficients)))
    slopes = dict(zip(place, _slopes(fuller, inputs, place)))
    for name in {name for names in simpler.effects.values() for name in names}:  # one name, but perhaps not one role
        if not np.allclose(own[name], slopes[name], rtol=1e-4, atol=1e-6 * abs(own[name]).max()):
            return None
    fitted = fuller.fit.coefficients
    for name, bounds in fuller.formula.bounds.items():
        on_boundary |= any(abs(place[name] - bound) <= 1e-6 * abs(place[name] - fitted[name]) for bound in bounds)
    at_fit, at_place = _slopes(fuller, inputs, fitted), np.array([*slopes.values()])
    with np.errstate(over="ignore"):  # an infinite length means that the fit is not regular
        lengths = np.maximum(np.linalg.norm(at_fit, axis=1, keepdims=True), 1e-300)
    least = [np.linalg.svd(each / lengths, compute_uv=False)[-1] for each in (at_place, at_fit)]
    return Nesting(on_boundary, is_regular=bool(least[0] > _LOST * least[1]))


def _points(simpler: FittedFormula, fuller: FittedFormula) -> dict[str, FloatArray]:
    """Inputs within the fitted ranges, at which both curves are within the range of the response."""
    columns, rng = {**fuller.likelihood.columns, **simpler.likelihood.columns}, np.random.default_rng(0)
    names = sorted({*simpler.formula.inputs, *fuller.formula.inputs})
    inputs = {name: rng.uniform(*columns[name][:2], _TRIED_POINTS) for name in names}
    curves = np.array([each.formula({**inputs, **each.fit.coefficients}) for each in (simpler, fuller)])
    low, high, _ = columns[RESPONSE]
    kept = np.flatnonzero(((curves > low) & (curves < high)).all(axis=0))[:_POINTS]
    return {name: values[kept] for name, values in inputs.items()}


def _place_in(
    simpler: FittedFormula, fuller: FittedFormula, inputs: Mapping[str, FloatArray]
) -> Mapping[str, float] | None:
    """The coefficients at which the fuller formula is the simpler curve."""
    curve = simpler.formula({**inputs, **simpler.fit.coefficients})
    if len(curve) < 2 * len(fuller.formula.coefficients):
        return None
    for start in (fuller.fit.coefficients, None):
        try:
            found = fit_formula(fuller.formula, inputs, curve, start=start, screened=True)
        except FitError:
            continue
        if found.sse <= _EXACT**2 * (curve @ curve):
            return found.coefficients
    return None


def _slopes(fitted: FittedFormula, inputs: Mapping[str, FloatArray], at: Mapping[str, float]) -> FloatArray:
    return fitted.formula.slopes({**inputs, **at})
