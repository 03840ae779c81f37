"""A user's own height formula."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import FormulaError
from stemwise.core.messages import say
from stemwise.curve.fitting import fit_observations, observe
from stemwise.curve.model import CurveModel
from stemwise.curve.relation import Relation
from stemwise.formula.listing import Listing
from stemwise.formula.vectors import constants
from stemwise.height.catalogue import STAND_INPUTS
from stemwise.height.predictors import Predictor
from stemwise.height.rows import is_measured
from stemwise.height.stand_inputs import with_stand_inputs
from stemwise.solve.hypotheses.nesting import FittedFormula
from stemwise.solve.results import Fit
from stemwise.trees.standing import numbers


@dataclass(frozen=True, eq=False)
class TypedCurve(Predictor, kind="height_typed"):
    curve: CurveModel

    def prepared(self, rows: pl.DataFrame, breast_height: float) -> pl.DataFrame:
        return with_stand_inputs(rows, self.inputs, breast_height)

    def heights(self, rows: pl.DataFrame) -> FloatArray:
        return self.curve.at({name: numbers(rows, name) for name in self.inputs})

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.curve.relation.inputs

    @property
    def parameters(self) -> int:
        return len(self.curve.coefficients)

    @property
    def equation(self) -> tuple[list[str], Fit]:
        return self.curve.relation.lines(), self.curve.fit

    def fitted_formulas(self) -> list[FittedFormula]:
        return self.curve.fitted_formulas()

    def likelihood(self, rows: pl.DataFrame) -> tuple[float, int] | None:
        """Errors are normal on the left side, such as log(height). Its slope takes their density to that of heights."""
        left, own = self.curve.relation.left, self.curve.fit.likelihood
        if own is None or not self.curve.relation.is_transformed:
            return None
        slopes = replace(left, coefficients=("height",)).slopes({name: numbers(rows, name) for name in left.inputs})
        return own.log_likelihood + float(np.log(abs(slopes)).sum()) if own.rows == len(
            rows
        ) else np.nan, own.parameters

    def traced(self, listing: Listing, values: dict[str, Any]) -> Any:
        return self.curve.relation.traced(values | constants(self.curve.fit.coefficients), self.curve.variance)


def height_relation(text: str, columns: list[str]) -> Relation:
    """The formula may use dbh, the generalized curves' stand inputs, and any further column."""
    relation = Relation.typed(text, [*columns, *STAND_INPUTS], (), {}, {})
    if relation.response != "height" or "dbh" not in relation.inputs:
        hint = say("Write it as in {example!r}.", example="height ~ 1.3 + a*dbh^b")
        raise FormulaError(say("A height formula gives the height from dbh."), hint=hint)
    return relation


def fit_typed(text: str, rows: pl.DataFrame, breast_height: float, seed: int) -> TypedCurve:
    inputs = height_relation(text, rows.columns).inputs
    rows = with_stand_inputs(rows, inputs, breast_height).filter(is_measured(breast_height))
    # Rows that lack an input go here, as the curve's own row numbers would not be those of the file.
    table = pl.DataFrame({name: numbers(rows, name) for name in ("height", *inputs)}).drop_nans()
    curve = fit_observations(observe(text, table), loss="squared", method="search", seed=seed)
    assert isinstance(curve, CurveModel)
    return TypedCurve(curve)
