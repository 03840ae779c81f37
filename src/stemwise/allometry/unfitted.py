"""Allometries that are not fitted here: published, typed with numbers, in a sheet, or held in a column."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from stemwise.allometry.catalogue import EQUATIONS, typed_formula
from stemwise.allometry.equations import Allometry, TreeFormula
from stemwise.allometry.quantities import QUANTITY, UNIT, cylinder_share, header_unit, require_likely_amounts
from stemwise.core.errors import FormulaError, OptionError
from stemwise.core.messages import say
from stemwise.core.units import conversion
from stemwise.formula.equation import Formula
from stemwise.modelling.sheets import read_sheet
from stemwise.tables.any_table import TableLike, read_table
from stemwise.tables.columns.words import vocabulary
from stemwise.tables.columns.words import words as listed

_USUAL_TREE = {"dbh": 25.0, "height": 20.0, "wood_density": 0.55}
_FORM_FACTORS = (0.2, 1.0)
_FORM_FACTOR = listed(vocabulary(__package__)["columns"]["form_factor"])
_SITE_SHARE = 0.25  # of a tree's variance, much as in both the general and the pantropical model


def pantropical(*words: str) -> Allometry:
    """Chave and others (2014), equation 4. Its SD in logarithms is 0.357, of which 0.18 lies between sites."""
    if words:
        raise OptionError(say("The model {name} takes no {word!r}.", name="pantropical", word=words[0]))
    variance, between = np.expm1(0.357**2), np.expm1(0.18**2)
    sizes = {"dbh": (5.0, 212.0), "height": (1.3, 71.0)}
    equation = TreeFormula(EQUATIONS["chave"], {"b0": 0.0673, "b1": 0.976}, sizes, float(np.sqrt(variance)))
    basis = say("It is the dry weight above ground of tropical trees, after Chave and others (2014).")
    share = float(between / variance)
    return Allometry("pantropical", "biomass", (equation,), basis=(basis,), site_share=share, sites=58)


def form_factor(factor: float, quantity: str) -> Allometry:
    if quantity != "volume" or not _FORM_FACTORS[0] <= factor <= _FORM_FACTORS[1]:
        low, high = _FORM_FACTORS
        problem = say("A number alone is a form factor for volume, from {low} to {high}.", low=low, high=high)
        raise OptionError(problem, hint=say("It is a tree's volume over its basal area times its height."))
    name = say("a form factor of {factor:g}", factor=factor)
    return _unknown_error(Allometry(name, quantity, (TreeFormula(EQUATIONS["form_factor"], {"f": float(factor)}),)))


def typed(text: str, quantity: str) -> Allometry:
    formula = typed_formula(text)
    if formula.coefficients or not formula.inputs:
        problem = say("The formula needs a number for each coefficient, and the trees' sizes as dbh and height.")
        raise FormulaError(problem, hint=say("Write it as in {example!r}.", example="0.00004*dbh^2*height"))
    return _unknown_error(Allometry(text, quantity, (_tried(TreeFormula(formula), text, quantity),)))


def column(text: str, quantity: str) -> Allometry:
    """Its values are in the unit after a colon, or in that which ends its header, or else in m3 or kg."""
    header, _, stated = text.rpartition(":")
    if stated not in QUANTITY or not header:
        header, stated = text, header_unit(text)
    unit = stated or UNIT[quantity]
    if QUANTITY[unit] != quantity:
        raise OptionError(say("Column {header!r} cannot be in {unit!r}.", header=header, unit=UNIT[quantity]))
    equation = TreeFormula(Formula(f"`{header}`", (header,), ()), factor=conversion(unit, UNIT[quantity]))
    name = say("the column {header!r}", header=header)
    return _unknown_error(Allometry(name, quantity, (equation,), is_unit_assumed=not stated))


def sheet(quantity: str, table: TableLike, *words: str) -> Allometry:
    """A row for each species: a form factor, or an equation and its coefficients. See `read_sheet`."""
    read = read_table(table)
    if not read.find("equation") and (header := read.find(*_FORM_FACTOR)):  # it has no units to state
        read, words = read_table(read, columns={"f": header}), (*words, "form_factor", "metric")
    found = read_sheet(read, *words, formula_of=_formula_of, equations=EQUATIONS, choices={})
    equations = []
    for row in found.rows:
        if row.equation == "form_factor":
            formula = replace(row, stated={"units": "metric"}).metric({}, UNIT[quantity])
        else:
            formula = row.metric({"dbh": "cm", "height": "m"}, UNIT[quantity])
        ranges = {name: ends for name, ends in (("dbh", row.dbh), ("height", row.height)) if ends != (0, np.inf)}
        ranges = {name: (low, min(high, 1e6)) for name, (low, high) in ranges.items()}
        scatter = float(row.error) if row.error > 0 else 0.0
        equations.append(
            _tried(TreeFormula(formula, row.coefficients, ranges, scatter), row.formula.text, quantity, row.where)
        )
    model = Allometry(found.source, quantity, tuple(equations), found.naming, basis=found.notes)
    if not all(each.scatter for each in equations):
        return _unknown_error(model)
    shared = say(
        "Of the variance that the sheet states, {share:.0%} is taken to be shared by a stand.", share=_SITE_SHARE
    )
    return replace(model, basis=(*model.basis, shared), site_share=_SITE_SHARE)


def is_formula(text: str) -> bool:
    return bool(re.search(r"[*^~=+]|/\s*\d|^\s*exp\(", text))


def _formula_of(text: str) -> Formula:
    return EQUATIONS.get(text) or typed_formula(text)


def _tried(equation: TreeFormula, name: str, quantity: str, where: str = "") -> TreeFormula:
    """A formula in other units than cm, m, m3 and kg is far out for a usual tree of its sizes."""
    if set(equation.formula.inputs) <= _USUAL_TREE.keys():
        dbh = float(np.clip(_USUAL_TREE["dbh"], *equation.ranges.get("dbh", (0, np.inf))))
        tree = pl.DataFrame(_USUAL_TREE | {"dbh": dbh, "height": 20 * (dbh / 25) ** 0.6})
        value = equation({name: tree[name].to_numpy() for name in tree.columns})
        require_likely_amounts(name, quantity, cylinder_share(tree, value) if value[0] > 0 else 0.0, where)
    return equation


def _unknown_error(model: Allometry) -> Allometry:
    caution = say("The error of {name} is not known, so the limits leave it out.", name=model.name)
    return replace(model, cautions=(caution,))
