"""The rows of a sheet that hold data: not the empty ones, totals or remarks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import polars as pl

from stemwise.core.arrays import IntArray
from stemwise.core.messages import say
from stemwise.tables.columns.cells import is_missing, number_in
from stemwise.tables.columns.words import normalised, vocabulary, words
from stemwise.tables.wording import rows_named

_FOOT_ROWS = 20
_LONGEST_SUMMED = 20_000  # longer tables are exports, to which nobody has added totals
_FEWEST_SUMMED = 3  # one or two numbers can add up to the next by chance
_LARGEST_SUMMED = 1e99  # sums of larger numbers could overflow
_MOSTLY = 0.9  # of a column's cells; a column of numbers may hold a few words
_LONGER_LABEL = 5  # characters by which a label may exceed those above it
_LABEL_COLUMNS = 4  # a summary between the data is named in one of the first few


@dataclass(frozen=True, slots=True, eq=False)
class CellBlock:
    """Consecutive rows of a table under their headers, and how they were found."""

    cells: pl.DataFrame
    rows: IntArray
    form: tuple[str, ...] = ()  # such as the separator or the sheet
    notes: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)  # by header, from a row of units
    point_is_usual: bool = True  # as the decimal mark, where no number tells
    is_whole: bool = True


def data_rows(cells: pl.DataFrame, first_row: int, is_last: bool) -> tuple[pl.DataFrame, IntArray, tuple[str, ...]]:
    """The rows that hold data, their numbers, and a note on the totals and remarks that were left out."""
    rows = np.arange(first_row, first_row + len(cells))
    blank, other = _blank_and_subtotal_rows(cells)
    if len(cells) <= _LONGEST_SUMMED:
        other = np.union1d(other, _summaries_between(cells)).astype(np.int64)
    if is_last:
        other = np.union1d(other, _footer(cells, np.concatenate([blank, other]))).astype(np.int64)
    if not len(blank) and not len(other):
        return cells, rows, ()
    keep = np.ones(len(cells), bool)
    keep[blank] = keep[other] = False
    note = say("Left out as totals, remarks or a repeated header: {rows}.", rows=rows_named(rows[other]))
    return cells.filter(keep), rows[keep], (note,) if len(other) else ()


def _listed(topic: str) -> set[str]:
    return {normalised(word) for word in words(vocabulary()[topic])}


def _blank_and_subtotal_rows(cells: pl.DataFrame) -> tuple[IntArray, IntArray]:
    """Only rows whose first cell hints at it are looked at whole, which keeps large clean files fast."""
    first = cells.to_series()
    hinted = (first < "!") | (first == first.name)  # spaces sort before every other character
    subtotals = "|".join(sorted(_listed("subtotals")))
    if (first >= subtotals[0].upper()).any():
        hinted |= first.str.contains(f"^(?i-u:{subtotals})")
    at = np.flatnonzero(hinted.fill_null(True).to_numpy())
    if not len(at):
        return at, at
    text = [column.gather(at).str.strip_chars().fill_null("") for column in cells.get_columns()]
    empty = np.array([(column == "").to_numpy() for column in text])
    repeated = np.array([(column == column.name).to_numpy() for column in text])
    subtotal = text[0].str.contains(rf"(?i)^({subtotals})\b").to_numpy() & empty.any(axis=0)
    blank = empty.all(axis=0)
    return at[blank], at[~blank & (subtotal | (repeated | empty).all(axis=0))]


def _summaries_between(cells: pl.DataFrame) -> list[int]:
    """Rows such as '3 Total' or 'Mean' under each plot, which would otherwise be read as one more tree."""
    summaries = {word for word in words(vocabulary()["summaries"]) if not is_missing(word)}
    found = []
    for place, column in enumerate(cells.get_columns()[:_LABEL_COLUMNS]):
        plain = column.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.strip_chars().str.to_lowercase()
        is_named = plain.str.contains(f"^({'|'.join(summaries)})\\b|\\s({'|'.join(summaries)})$").fill_null(False)
        if not is_named.any():
            continue
        is_number = plain.filter(~is_named).str.contains(r"^\d[\d.,]*$").drop_nulls()
        among_numbers = is_number.sum() > _MOSTLY * len(is_number)
        for at in is_named.arg_true():
            row = [(cell or "").strip() for cell in cells.row(at)]
            is_total = (
                bool({*normalised(row[place]).split("_")} & _listed("totals")) and not any(row[:place]) and "" in row
            )
            # The rows of a plot or class of that name would follow each other.
            is_alone = row[place] not in (column[max(at - 1, 0) : at].to_list() + column[at + 1 : at + 2].to_list())
            if is_alone and (is_total or (among_numbers and sum(map(bool, row[:place])) < _LABEL_COLUMNS - 1)):
                found.append(at)
    return found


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
    is_total = normalised(cell).split("_")[0] in _listed("totals")
    if not (is_total or normalised(cell) in _listed("summaries")) or is_missing(cell):
        return False
    labels = above.to_series(column).drop_nulls().str.strip_chars()
    if cell in labels:
        return False
    # Among other words, and with every cell filled, it may be a class such as 'average'. Then the numbers decide.
    may_be_data = (
        normalised(cell) in _listed("summaries_or_classes")
        and len(row) == above.width
        and labels.str.contains(r"^\p{L}").any()
    )
    return not may_be_data or _restates(row, above, fmean)


def _restates(row: dict[int, str], above: pl.DataFrame, statistic: Callable[[list[float]], float]) -> bool:
    """Whether a statistic of the columns gives all the numbers in the row, but for rounding."""
    stated = {column: value for column, cell in row.items() if (value := number_in(cell)) is not None}
    if not stated or not _FEWEST_SUMMED <= len(above) <= _LONGEST_SUMMED:
        return False
    for column, value in stated.items():
        found = (number_in(cell) for cell in above.to_series(column).drop_nulls())
        numbers = [number for number in found if number is not None and abs(number) < _LARGEST_SUMMED]
        if len(numbers) < _FEWEST_SUMMED or not math.isclose(statistic(numbers), value, rel_tol=0.005):
            return False
    return True


def _is_remark(row: dict[int, str], above: pl.DataFrame) -> bool:
    """A lone cell of prose. A lone label, such as that of an empty plot, is about as long as those above it."""
    (column, cell), *others = row.items()
    if others or not (len(cell.split()) > 2 or cell.startswith(("#", "*", "```")) or ": " in cell):
        return False
    return cell.startswith("```") or not (above.to_series(column).str.len_chars() + _LONGER_LABEL >= len(cell)).any()
