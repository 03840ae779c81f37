"""A user's sheet of taper coefficients as a model."""

from dataclasses import replace

import numpy as np

from stemwise.allometry.catalogue import EQUATIONS as ALLOMETRIES
from stemwise.core.errors import DataError, OptionError
from stemwise.core.messages import AnyOf, Option, say
from stemwise.core.results.glossary import BARK
from stemwise.core.units import Size
from stemwise.formula.equation import Formula
from stemwise.modelling.sheets import SheetRow, read_sheet
from stemwise.ready_made.coefficients import checked_coefficients, reach_of
from stemwise.ready_made.joined import ListedModel
from stemwise.ready_made.national.us import BREAST_HEIGHT
from stemwise.tables.any_table import TableLike, read_table
from stemwise.tables.columns.cells import as_labels
from stemwise.taper.equations.catalogue import EQUATIONS, LAASASENAHO_POWERS
from stemwise.taper.equations.fitting import stated_bark, typed_equation
from stemwise.taper.equations.profile import EquationProfile, SpeciesEquation
from stemwise.taper.geometry.extent import Extent
from stemwise.taper.model import TaperModel
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.borrowed import borrowed_variation

_UNITS = {"h": "m", "dbh": "cm", "height": "m", "breast_height": "m"}
_METRIC_ONLY = ("fang_2000", "clark_1991")  # which hold a metric constant
_AT_BREAST_HEIGHT = (0.6, 1.3)  # the diameter there, as a share of dbh, that a sound row can give


def sheet_model(table: TableLike, *words: str) -> TaperModel:
    """See `read_sheet`. Breast height is 1.3 m, or 4.5 ft for imperial coefficients."""
    read = read_table(table)
    cells = as_labels(read.table[header]).drop_nulls()[:1] if (header := read.find("equation")) else ()
    if allometries := [name for name in (*words, *cells) if name.lower() in ALLOMETRIES]:
        options = AnyOf([Option("volume"), Option("biomass"), Option("quantity")])
        problem = say("{name} is no equation for {option}.", name=allometries[0], option=Option("taper"))
        raise OptionError(problem, hint=say("A sheet of tree volumes or weights needs {options}.", options=options))
    sheet = read_sheet(read, *words, formula_of=_formula, equations=EQUATIONS, choices={"bark": BARK})
    first = sheet.rows[0]
    breast_height = BREAST_HEIGHT if first.stated["units"] == "imperial" else 1.3
    for row in sheet.rows:
        if row.stated["bark"] != first.stated["bark"] or stated_bark(row.equation) not in (None, row.stated["bark"]):
            raise DataError(say("All of a sheet's equations must be on one side of the bark."), row.where)
    own = tuple(_equation(row, breast_height) for row in sheet.rows)
    extents = [Extent(reach_of(each, breast_height), row.dbh, row.height) for each, row in zip(own, sheet.rows)]
    count = len(sheet.naming.species)
    shape = StemShape(EquationProfile(own[0], own[:count]), first.stated["bark"], (*extents[:count], extents[0]))
    shape = replace(shape, variation=borrowed_variation(shape, [row.error for row in (*sheet.rows[:count], first)]))
    stated = {name: list(dict.fromkeys(row.stated[name] for row in sheet.rows)) for name in ("equation", "units")}
    source = say("your own coefficients for {equation}, in {units} units", **stated)
    kind, naming = (ListedModel, sheet.naming) if count else (TaperModel, None)
    return kind(str(sheet.source), shape, sheet.naming.species, source=source, cautions=sheet.notes, naming=naming)


def _formula(equation: str) -> Formula:
    if equation == "laasasenaho_1982":  # it is published with the b1 that a fit leaves out
        powers = list(enumerate(LAASASENAHO_POWERS, 1))
        top, foot = (" + ".join(f"b{i}*{x}^{power}" for i, power in powers) for x in ("x", "x0"))
        text = f"x = 1 - h/height; x0 = 1 - breast_height/height; dbh*({top})/({foot})"
        return Formula.typed(text, _UNITS)
    return (typed_equation(equation) if "~" in equation else EQUATIONS[equation]).formula


def _equation(row: SheetRow, breast_height: float) -> SpeciesEquation:
    if row.equation in _METRIC_ONLY and row.stated["units"] == "imperial":
        problem = say("{name} is declared for metric coefficients only.", name=row.equation)
        raise DataError(problem, row.where, say("Type the formula in its place."))
    try:
        coefficients = checked_coefficients(row.formula, row.coefficients)
    except OptionError as error:
        raise DataError(error.problem, row.where) from error
    formula = row.metric(_UNITS, "cm").fixing({"breast_height": breast_height})
    dbh, height = float(np.clip(25, *row.dbh)), float(np.clip(20, *row.height))
    d = float(formula({**coefficients, "h": np.array([breast_height]), "dbh": dbh, "height": height})[0])
    if not _AT_BREAST_HEIGHT[0] <= d / dbh <= _AT_BREAST_HEIGHT[1]:
        sizes = {"d": Size(d, "cm"), "dbh": Size(dbh, "cm")}
        problem = say("These coefficients give {d} at breast height for a dbh of {dbh}.", **sizes)
        raise DataError(problem, row.where, say("Check them, their equation and their units."))
    return SpeciesEquation(formula, coefficients)
