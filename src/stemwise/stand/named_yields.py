"""A model's `Yields` as an inventory sums them: under their final names, and with the amounts that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.results.amounts import Amount
from stemwise.core.results.glossary import AMOUNTS
from stemwise.core.units import conversion
from stemwise.stand.inputs import for_models
from stemwise.stand.yields import TreeValues, Variable, Yields
from stemwise.trees.responses import Responses

VOLUME, TAPER_VOLUME = Variable("volume"), Variable("taper_volume")


@dataclass(frozen=True, eq=False)
class NamedYields:
    """Each of the `variables` is its `factors` entry times the model's own variable at its entry of `sources`."""

    model: Yields
    variables: list[Variable]
    sources: list[int]
    factors: FloatArray

    @classmethod
    def of(cls, model: Yields, gives_way: bool = False) -> Self:
        """A taper model `gives_way` to a volume equation, which then takes the name `volume`."""
        variables = [TAPER_VOLUME if gives_way and each == VOLUME else each for each in model.variables]
        sources, factors = list(range(len(variables))), [1.0] * len(variables)
        for amount in AMOUNTS.values():
            if Variable(amount.follows_from) in variables and Variable(amount.name) not in variables:
                parent = variables.index(Variable(amount.follows_from))
                variables.append(Variable(amount.name))
                sources.append(sources[parent])
                factors.append(factors[parent] * amount.ratio * to_tree_unit(AMOUNTS[amount.follows_from]))
                factors[-1] /= to_tree_unit(amount)
        return cls(model, variables, sources, np.array(factors))

    @property
    def main(self) -> Variable:
        return self.variables[self.model.variables.index(self.model.main)]

    @property
    def drawn(self) -> list[Variable]:
        own, drawn = self.model.variables, self.model.drawn
        return [variable for variable, source in zip(self.variables, self.sources) if own[source] in drawn]

    @property
    def status(self) -> str:
        return self.model.status

    @property
    def breast_height(self) -> float:
        return self.model.breast_height

    def column(self, values: FloatArray, variable: Variable) -> FloatArray:
        return values[:, self.variables.index(variable)]

    def tree_values(self, rows: pl.DataFrame) -> TreeValues:
        own = self.model.tree_values(for_models(rows))
        return own._replace(values=self._extended(own.values))

    def responses(self, rows: pl.DataFrame) -> Responses:
        own = self.model.responses(for_models(rows))
        found = own._replace(to_height=self._extended(own.to_height))
        if own.to_model is None or own.scatter is None:
            return found
        return found._replace(to_model=self._extended(own.to_model), scatter=self._extended(own.scatter, power=2))

    def _extended(self, values: FloatArray, power: int = 1) -> FloatArray:
        if values.shape[-1] == len(self.variables):
            return values
        return values[..., self.sources] * self.factors**power


def named_yields(stems: Yields | None, equations: Sequence[Yields]) -> tuple[NamedYields, ...]:
    named = tuple(NamedYields.of(each) for each in equations)
    if stems is None:
        return named
    return (NamedYields.of(stems, gives_way=any(each.main == VOLUME for each in equations)), *named)


def to_tree_unit(amount: Amount) -> float:
    """What turns a value in a stand's unit into a tree's, such as 1,000 for tonnes of biomass."""
    return conversion(amount.unit, amount.tree_unit or amount.unit)
