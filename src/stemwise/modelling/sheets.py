"""A user's sheet of coefficients, a row for each species or each species and zone, for any kind of equation."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from stemwise.core.errors import DataError, OptionError, did_you_mean
from stemwise.core.messages import AnyOf, say, sentences
from stemwise.core.species import species_key
from stemwise.core.units import conversion, imperial_unit
from stemwise.formula.equation import Formula
from stemwise.formula.expression import substitute, symbol
from stemwise.formula.printing import steps
from stemwise.tables.any_table import PlainTable, TableLike, read_table
from stemwise.tables.columns.cells import NumberReader, as_labels
from stemwise.tables.columns.schema import column_conversion
from stemwise.tables.columns.words import header_key, matching, meanings, squeezed, vocabulary
from stemwise.tables.columns.words import words as listed
from stemwise.trees.species import Naming, in_zone

MAX_ROWS = 20_000
FACTORS = (0.8, 1.25)
_SIZES = {"dbh": "cm", "height": "m"}


@dataclass(frozen=True)
class SheetRow:
    """`stated` has its `units` and the other choices. Sizes are in cm and m, and `error` is a relative SD or NaN."""

    where: str
    equation: str
    formula: Formula
    coefficients: Mapping[str, float]
    factor: float
    stated: Mapping[str, str]
    dbh: tuple[float, float]
    height: tuple[float, float]
    error: float

    def metric(self, inputs: Mapping[str, str], result: str) -> Formula:
        """The formula times its factor, taking and giving these metric units."""

        def scale(unit: str) -> float:
            return conversion(imperial_unit(unit), unit) if self.stated["units"] == "imperial" else 1.0

        own = substitute(self.formula.expression, {name: symbol(name) / scale(unit) for name, unit in inputs.items()})
        return replace(self.formula, text="; ".join(steps(own * (self.factor * scale(result)))))


@dataclass(frozen=True)
class CoefficientSheet:
    """A row for each of `naming.species`, or one row for all trees. `notes` say how it was read."""

    source: str
    naming: Naming
    rows: tuple[SheetRow, ...]
    notes: tuple[str, ...]


def species_header(table: PlainTable) -> str | None:
    """Of any sheet by species, found by the words of a tree file."""
    found = matching({header: header_key(header) for header in table.table.columns}, meanings("headers"))
    return found["species"][0] if "species" in found else None


def _cell_meaning(topic: str, cell: str) -> str | None:
    """What a cell says of the `bark` or the `units`, in any language."""
    return meanings(topic, __package__).get(squeezed(cell)) if topic in vocabulary(__package__) else None


def _headers(name: str) -> list[str]:
    return listed(vocabulary(__package__)["headers"][name])


def read_sheet(
    table: TableLike,
    *words: str,
    formula_of: Callable[[str], Formula],
    equations: Collection[str],
    choices: Mapping[str, Collection[str]],
) -> CoefficientSheet:
    """The equation, the units and each of `choices` come from a column or one of the `words`, and are never guessed.

    An equation is one of the names in `equations`, or is typed with a "~". Any other word picks one zone.
    """
    read, choices = read_table(table), {"equation": equations, **choices, "units": ("metric", "imperial")}
    if len(read.rows) > MAX_ROWS:
        raise DataError(say("{source} has over {most:,} rows of coefficients.", source=read.source, most=MAX_ROWS))
    if not read.number_reader.decimal:  # coefficients have no thousands marks, so -9,903 is no question
        has_comma = any(as_labels(cells).str.contains(r"^[+-]?\d+,\d{3}$").any() for cells in read.table)
        read = replace(read, number_reader=NumberReader(read.table, "," if has_comma else "."))
    species = species_header(read)
    used, words_left = [species], list(words)

    def header(*names: str) -> str | None:
        used.append(read.find(*names))
        return used[-1]

    def column(*names: str, unit: str = "", absent: float = np.nan) -> np.ndarray:
        if not (found := header(*names)):
            return np.full(len(read.rows), absent)
        values = read.numbers(found)
        if unit:
            own = [
                read.unit(found) or (imperial_unit(unit) if each == "imperial" else unit) for each in stated["units"]
            ]
            values *= [column_conversion(found, each, unit) for each in own]
        return np.where(np.isnan(values), absent, values)

    zone = header(*_headers("zone"))
    stated = {
        name: _stated(read, header(*_headers(name)), name, allowed, words_left) for name, allowed in choices.items()
    }
    if absent := [name for name, cells in stated.items() if not all(cells)]:
        raise _unstated(read, absent, choices, formula_of)
    kept, names = _names(read, species, zone, words_left)
    factor_header, factors = header(*_headers("factor")), column(*_headers("factor"), absent=1)
    ends = {
        name: (
            column(*_headers(f"min_{name}"), unit=unit, absent=0),
            column(*_headers(f"max_{name}"), unit=unit, absent=np.inf),
        )
        for name, unit in _SIZES.items()
    }
    in_percent = [name for name in read.table.columns if read.unit(name) == "%"]
    error_headers = [name for name in in_percent if f"{header_key(name)} percent" in _headers("error")]
    errors = column(*_headers("error"), *error_headers) / 100
    formulas = {}
    rows = []
    for at in kept:
        where = read.where(at)
        if (equation := stated["equation"][at]) not in formulas:
            formula = formula_of(equation)
            formulas[equation] = formula, {name: column(read.header(name)) for name in formula.coefficients}
        formula, columns = formulas[equation]
        coefficients = {name: float(values[at]) for name, values in columns.items()}
        if empty := [name for name, value in coefficients.items() if not np.isfinite(value)]:
            raise DataError(say("The equation also needs {names}.", names=empty), where)
        if not FACTORS[0] <= factors[at] <= FACTORS[1]:
            sizes = {"header": factor_header, "low": FACTORS[0], "high": FACTORS[1]}
            problem = say("{header!r} multiplies the equation, so it must be from {low} to {high}.", **sizes)
            raise DataError(problem, where, say("Rename the column if it means something else."))
        dbh, height = ((float(least[at]), float(most[at])) for least, most in ends.values())
        own = {name: cells[at] for name, cells in stated.items()}
        rows.append(SheetRow(where, equation, formula, coefficients, float(factors[at]), own, dbh, height, errors[at]))
    unused = [name for name in read.table.columns if name not in used]
    statistics = listed(vocabulary(__package__)["statistics"])
    if spare := [name for name in unused if re.fullmatch(r"[^\W\d_]\d*", name) and name.lower() not in statistics]:
        problem = say("The equation has no place for the coefficients {names}.", names=spare)
        raise DataError(problem, str(read.source), say("Check the equation, or remove those columns."))
    notes: list[str] = []
    if factor_header:
        notes.append(say("The equation is multiplied by the column {header!r}.", header=factor_header))
    if unused:
        notes.append(say("Columns of {source} that are not used: {names}.", source=read.source, names=unused))
    naming = Naming(tuple(names) if species else (), zone=zone if zone and not words_left else "", name=read.source)
    return CoefficientSheet(read.source, naming, tuple(rows), tuple(notes))


def _stated(read: PlainTable, header: str | None, name: str, allowed: Collection[str], words: list[str]) -> list[str]:
    """Each row's choice, or "". The word that gives it is taken out of `words`, and must agree with any cell."""

    def choice(text: str) -> str:
        key = text.strip().lower().removesuffix(" bark")
        return text if name == "equation" and "~" in text else key if key in allowed else ""

    word = next((each for each in words if choice(each)), "")
    words[:] = [each for each in words if each != word]
    cells = as_labels(read.table[header]).fill_null("").to_list() if header else [""] * len(read.rows)
    cells = [_cell_meaning(name, cell) or cell for cell in cells]  # not the words, among which SC may be a zone
    for at, cell in enumerate(cells):
        where = read.where(at)
        if cell and not choice(cell):
            problem = say("Unknown {what} {value!r}.", what=header, value=cell)
            raise DataError(problem, where, did_you_mean(cell, allowed))
        if cell and word and choice(cell) != choice(word):
            raise DataError(say("The sheet says {cell!r}, and you gave {word!r}.", cell=cell, word=word), where)
    return [choice(cell or word) for cell in cells]


def _unstated(
    read: PlainTable, absent: list[str], choices: Mapping[str, Collection[str]], formula_of: Callable[[str], Formula]
) -> DataError:
    fitting = {
        name: len(own) for name in choices["equation"] if all(map(read.find, own := formula_of(name).coefficients))
    }
    likely = [name for name, count in fitting.items() if count == max(fitting.values())]
    offered = {**choices, "equation": [*likely, "y ~ formula"]}
    parts = [say("{name} ({choices})", name=name, choices=AnyOf(list(offered[name]))) for name in absent]
    example = ":".join(
        [str(read.source), *(likely[0] if name == "equation" and len(likely) == 1 else name.upper() for name in absent)]
    )
    named = {"source": read.source, "names": parts}
    problem = say("The sheet of coefficients {source} does not state {names}.", **named)
    hint = say("Add a column for each, or write them after its name: {example}", example=example)
    if not likely and "equation" in absent:
        problem = say("{source} is not a stemwise model, nor a sheet of coefficients that states {names}.", **named)
        hint = sentences(say("Give a model.json that stemwise saved, before any table."), hint)
    return DataError(problem, hint=hint)


def _names(read: PlainTable, species: str | None, zone: str | None, words: list[str]) -> tuple[list[int], list[str]]:
    """The rows to use, which are one zone's if a word names it, and the name of each."""
    labels, zones = (
        as_labels(read.table[each]).fill_null("") if each else [""] * len(read.rows) for each in (species, zone)
    )
    for number, word in enumerate(words):
        if number or species_key(word) not in map(species_key, zones):
            problem = say(
                "{word!r} is not an equation, a system of units, a side of the bark or a zone of {source}.",
                word=word,
                source=read.source,
            )
            raise OptionError(problem, hint=did_you_mean(word, sorted(set(zones) - {""})))
    found: dict[tuple[str, str], int] = {}
    for at, (label, place) in enumerate(zip(labels, zones)):
        where = read.where(at)
        if not label and (species or len(read.rows) > 1):
            raise DataError(say("Each row of coefficients needs its species, in a column `species`."), where)
        if found.setdefault((species_key(label), species_key(place)), at) != at:
            hint = say("Keep one, or tell them apart in a column `zone`.")
            raise DataError(say("{name!r} has two rows of coefficients.", name=in_zone(label, place)), where, hint)
    if not words:
        return list(found.values()), [in_zone(labels[at], zones[at]) for at in found.values()]
    chosen = {
        label: at for wanted in ("", species_key(words[0])) for (label, place), at in found.items() if place == wanted
    }
    return list(chosen.values()), [labels[at] for at in chosen.values()]
