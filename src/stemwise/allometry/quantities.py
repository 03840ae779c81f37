"""What a column of trees' amounts holds, by its header and by its size beside the trees' own."""

from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import DataError
from stemwise.core.messages import say
from stemwise.core.results.glossary import AMOUNTS
from stemwise.core.units import UNITS, measures, symbol
from stemwise.tables.checks.likely_units import usual_height
from stemwise.tables.columns.words import normalised, telling_words, vocabulary, words
from stemwise.trees.sections import AREA_PER_SQUARED_CM
from stemwise.trees.standing import numbers

_OF_EQUATIONS = {name: amount for name, amount in AMOUNTS.items() if amount.plausible}
UNIT = {name: amount.tree_unit for name, amount in _OF_EQUATIONS.items()}
PLAUSIBLE = {name: amount.plausible for name, amount in _OF_EQUATIONS.items() if amount.plausible}
QUANTITY = {unit: name for name, own in UNIT.items() for unit in UNITS[measures(own)[0]]}


def header_unit(header: str) -> str:
    """The unit of volume or mass that ends a header, or that of one of FIA's columns, or ""."""
    for unit, patterns in vocabulary(__package__)["standard_headers"].items():
        if any(fnmatchcase(header, pattern) for pattern in words(patterns)):
            return str(unit)
    *before, last = normalised(header).split("_")
    unit = vocabulary(__package__)["units"].get(last, last)
    return unit if before and unit in QUANTITY and before[-1] not in QUANTITY else ""


def header_quantity(header: str) -> str:
    """ "volume" or "biomass" if a header says so by its unit or its words, or else ""."""
    if _says(header, "marks", "not_of_a_tree"):
        return ""
    worded = (name for name in UNIT if _says(header, "amounts", name))
    return QUANTITY.get(header_unit(header)) or next(worded, "")


def is_dry_mass(header: str) -> bool:
    """Whether a mass may be `biomass`, which is dry and above ground. Carbon, green weights and roots are not."""
    return not (_says(header, "marks", "not_dry") or is_below_ground(header))


def is_below_ground(header: str) -> bool:
    """Whether a header names roots, or an amount that includes them."""
    return _says(header, "marks", "below_ground") and not _says(header, "marks", "without")


def is_net(header: str) -> bool:
    """Whether a header says that defect is taken off already."""
    return _says(header, "marks", "net")


def _says(header: str, topic: str, name: str) -> bool:
    """Whether one of the header's words is in that list of the vocabulary."""
    own = {*normalised(header).split("_"), *telling_words(header)}
    return any(fnmatchcase(word, pattern) for word in own for pattern in words(vocabulary(__package__)[topic][name]))


def cylinder_share(rows: pl.DataFrame, values: FloatArray, least_trees: int = 1) -> float:
    """The values' total over that of the trees' cylinders, which is NaN if too few are of a size to tell."""
    if "dbh" not in rows:
        return np.nan
    dbh = numbers(rows, "dbh")
    usual = usual_height(dbh)
    height = numbers(rows, "height") if "height" in rows else usual
    cylinders = AREA_PER_SQUARED_CM * dbh**2 * np.where(np.isnan(height), usual, height)
    told = (dbh >= 8) & (values > 0)
    return float(values[told].sum() / cylinders[told].sum()) if told.sum() >= least_trees else np.nan


def require_likely_amounts(name: str, quantity: str, share: float, where: str = "") -> None:
    """`share` is a `cylinder_share`."""
    low, high = PLAUSIBLE[quantity]
    if share < low or share > high:
        raise DataError(
            say(
                "{name!r} gives about {times:.2g} times what a usual tree has, if its values are in {unit}.",
                name=name,
                times=share / AMOUNTS[quantity].usual,
                unit=symbol(UNIT[quantity]),
            ),
            where,
            say(
                "A formula takes dbh in cm and height in m, and gives m3 or kg. Multiply it by the factor between the "
                "units, put a column's unit after it, as in 'volume:ft3', or use an imperial sheet."
            ),
        )
