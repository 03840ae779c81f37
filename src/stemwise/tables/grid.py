"""Finding the table in a sheet: under its title, without empty rows, units and totals."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import polars as pl

from stemwise.arrays import IntArray
from stemwise.errors import DataError
from stemwise.tables import limits
from stemwise.tables.cells import is_missing, number_in
from stemwise.tables.headers import distinct, is_known, normalised, split_header, unit_named, vocabulary, words
from stemwise.tables.writing import unguarded

HEAD_ROWS = 60  # the header is looked for among these
_FOOT_ROWS = 20
_LONGEST_SUMMED = 20_000  # longer tables are exports, to which nobody has added totals
_ALSO_CLASSES = ("media", "average", "mean", "mittel")
_TOTALS = ("total", "totals", "totais", "totales", "summe", "gesamt")
_OTHER_UNIT = re.compile(r"(?i)[(\[].*[)\]]|[kmg]?(g|pa|n|hz)|[mµu]?s|m[3³]|t|°c?|years?|a[nñ]os|jahre|\S{1,4}/\S{1,4}")
Row = Sequence[str | None]


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Consecutive rows of a table under their headers, and how they were found."""

    cells: pl.DataFrame
    rows: IntArray
    form: tuple[str, ...] = ()  # such as the separator or the sheet
    notes: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)  # by header, from a row of units
    point_is_usual: bool = True  # as the decimal mark, where no number tells
    is_whole: bool = True


@dataclass(frozen=True, slots=True)
class Heading:
    row: int  # counted from 1
    last_row: int  # of the header or the units under it
    headers: list[str]
    unnamed: list[str]
    units: dict[str, str]

    @property
    def form(self) -> tuple[str, ...]:
        header = (f"header in row {self.row}",) if self.row > 1 else ()
        return header + ((f"units in row {self.last_row}",) if self.units else ())


def find_heading(head: Sequence[Row], source: str) -> Heading:
    """The header is the row that names the most columns, and has numbers somewhere under it."""
    limits.require_few_columns(max(map(len, head), default=0), source)
    filled = [{at: cell.strip() for at, cell in enumerate(row) if cell and cell.strip()} for row in head]
    if not any(filled):
        raise DataError(f"{source} is empty.", hint="Save or export the table again.")
    numeric = [{at for at, cell in row.items() if number_in(cell) is not None} for row in filled]
    names = [{at: c for at, c in row.items() if at not in n and not is_missing(c)} for row, n in zip(filled, numeric)]
    last_numeric = max((i for i, cells in enumerate(numeric) if cells), default=0)

    def is_units(i: int) -> bool:
        if i >= len(head) or numeric[i]:
            return False
        measured = set().union(*numeric[i:])
        units = [at for at, c in names[i].items() if at in measured and (unit_named(c) or _OTHER_UNIT.fullmatch(c))]
        return bool(units) and 2 * len(units) >= len(measured & names[i].keys())

    def merit(i: int) -> tuple[float, bool, int]:
        used_below = set().union(*filled[i + 1 :]) or filled[i].keys()
        named = {cell for at, cell in names[i].items() if at in used_below}
        known = sum(is_known(split_header(cell)[0]) for cell in named) if len(named) < 200 else 0
        tops_numbers = i + 1 < len(head) and bool(numeric[i + 1] or is_units(i + 1))
        return len(named) + known / 2 - len(numeric[i]), tops_numbers, -i

    candidates = [i for i in range(last_numeric or len(head)) if names[i]]
    candidates = [
        i for i in candidates if not (i - 1 in candidates and is_units(i) and len(names[i - 1]) >= len(names[i]))
    ]
    best = max(candidates, key=merit, default=None)
    if best is None or (numeric[0] and best > 0 and all(len(n) >= len(numeric[0]) for n in numeric[: best + 1])):
        raise DataError(f"{source} has no header.", hint="Put the column names in a row above the values.")
    typed = [" ".join(filled[best].get(at, "").split()) for at in range(len(head[best]))]
    typed = unguarded(pl.Series(typed, dtype=pl.String).str.normalize("NFC")).to_list()
    headers = distinct([name or f"column {at + 1}" for at, name in enumerate(typed)])
    unnamed = [header for header, name in zip(headers, typed) if not name]
    units = {headers[at]: c for at, c in names[best + 1].items() if at < len(headers)} if is_units(best + 1) else {}
    under = "".join(filled[best + 1].values()) if best + 1 < len(head) else ""
    is_rule = bool(under) and not under.strip("-\u2013\u2014=_:")
    return Heading(best + 1, best + 1 + bool(units or is_rule), headers, unnamed, units)


def data_rows(cells: pl.DataFrame, first_row: int, is_last: bool) -> tuple[pl.DataFrame, IntArray, tuple[str, ...]]:
    """The rows that hold data, their numbers, and a note on the totals and remarks that were left out."""
    rows = np.arange(first_row, first_row + len(cells))
    blank, other = _blank_and_subtotal_rows(cells)
    if is_last:
        other = np.union1d(other, _footer(cells, np.concatenate([blank, other]))).astype(np.int64)
    if not len(blank) and not len(other):
        return cells, rows, ()
    keep = np.ones(len(cells), bool)
    keep[blank] = keep[other] = False
    notes = (f"Left out as totals, remarks or a repeated header: {rows_named(rows[other])}.",) if len(other) else ()
    return cells.filter(keep), rows[keep], notes


def rows_named(rows: IntArray) -> str:
    listed = ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5:,} more" if len(rows) > 5 else "")
    return f"row{'s' * (len(rows) > 1)} {listed}"


def _blank_and_subtotal_rows(cells: pl.DataFrame) -> tuple[IntArray, IntArray]:
    """Only rows whose first cell hints at it are looked at whole, which keeps large clean files fast."""
    first = cells.to_series()
    hinted = (first < "!") | (first == first.name)  # spaces sort before every other character
    if (first >= "S").any():
        hinted |= first.str.contains("^(?i-u:total|subtotal)")
    at = np.flatnonzero(hinted.fill_null(True).to_numpy())
    if not len(at):
        return at, at
    text = [column.gather(at).str.strip_chars().fill_null("") for column in cells.get_columns()]
    empty = np.array([(column == "").to_numpy() for column in text])
    repeated = np.array([(column == column.name).to_numpy() for column in text])
    subtotal = text[0].str.contains(r"(?i)^(sub)?total\b").to_numpy() & empty.any(axis=0)
    blank = empty.all(axis=0)
    return at[blank], at[~blank & (subtotal | (repeated | empty).all(axis=0))]


def _footer(cells: pl.DataFrame, left_out: IntArray) -> list[int]:
    """The positions of totals and remarks under the data."""
    filled = np.delete(np.arange(len(cells)), left_out)
    footer = []
    for at in map(int, filled[:0:-1][:_FOOT_ROWS]):
        row = {column: cell.strip() for column, cell in enumerate(cells.row(at)) if cell and cell.strip()}
        if row and not (_is_summary(row, cells.head(at)) or _is_remark(row, cells.head(at))):
            break
        footer.append(at)
    return footer


def _is_summary(row: dict[int, str], above: pl.DataFrame) -> bool:
    column, cell = next(iter(row.items()))
    if number_in(cell) is not None:
        return column > 0 and _restates(row, above, math.fsum)  # totals with no label
    is_total = normalised(cell).split("_")[0] in _TOTALS
    if not (is_total or normalised(cell) in map(normalised, words(vocabulary()["summaries"]))) or is_missing(cell):
        return False
    labels = above.to_series(column).drop_nulls().str.strip_chars()
    if cell in labels:
        return False
    # Among other words, and with every cell filled, it may be a class such as 'average'. Then the numbers decide.
    may_be_data = normalised(cell) in _ALSO_CLASSES and len(row) == above.width and labels.str.contains(r"^\p{L}").any()
    return not may_be_data or _restates(row, above, fmean)


def _restates(row: dict[int, str], above: pl.DataFrame, statistic: Callable[[list[float]], float]) -> bool:
    """Whether a statistic of the columns gives all the numbers in the row, but for rounding."""
    stated = {column: value for column, cell in row.items() if (value := number_in(cell)) is not None}
    if not stated or not 3 <= len(above) <= _LONGEST_SUMMED:
        return False
    for column, value in stated.items():
        found = (number_in(cell) for cell in above.to_series(column).drop_nulls())
        numbers = [number for number in found if number is not None and abs(number) < 1e99]
        if len(numbers) < 3 or not math.isclose(statistic(numbers), value, rel_tol=0.005):
            return False
    return True


def _is_remark(row: dict[int, str], above: pl.DataFrame) -> bool:
    """A lone cell of prose. A lone label, such as that of an empty plot, is about as long as those above it."""
    (column, cell), *others = row.items()
    if others or not (len(cell.split()) > 2 or cell.startswith(("#", "*", "```")) or ": " in cell):
        return False
    return cell.startswith("```") or not (above.to_series(column).str.len_chars() + 5 >= len(cell)).any()


def without_empty_margins(cells: pl.DataFrame, heading: Heading) -> list[str]:
    """The headers of all columns but those with neither a name nor values."""
    empty = {name for name in heading.unnamed if not cells[name].str.contains(r"\S").any()}
    return [name for name in heading.headers if name not in empty]
