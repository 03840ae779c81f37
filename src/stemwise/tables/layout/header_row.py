"""Finding a sheet's header: under any title, in one row or two, and above any row of units."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import say, say_count
from stemwise.tables.columns.cells import is_missing, number_in
from stemwise.tables.columns.words import distinct, header_key, is_known, looks_like_a_unit, meanings, split_header
from stemwise.tables.formats import limits
from stemwise.tables.formats.writing import unguarded
from stemwise.tables.wording import SAVE_AGAIN

HEAD_ROWS = 60  # the header is looked for among these
_MOST_LOOKED_UP = 200  # cells in a row; in a wider one their number decides, and looking them up is slow
Row = Sequence[str | None]
Cells = dict[int, str]  # a row's filled cells, by column


@dataclass(frozen=True, slots=True)
class HeaderRows:
    row: int  # counted from 1
    last_row: int  # of the header or the units under it
    headers: list[str]
    unnamed: list[str]
    units: dict[str, str]
    is_merged: bool  # from two rows

    @property
    def form(self) -> tuple[str, ...]:
        rows = [self.row, self.row + 1] if self.is_merged else [self.row]
        header = say_count("header in row {rows}", "header in rows {rows}", count=len(rows), rows=rows)
        form = [] if rows == [1] else [header]
        if self.units:
            form.append(say("units in row {row}", row=self.last_row))
        return tuple(form)


def find_header_rows(head: Sequence[Row], source: str) -> HeaderRows:
    """The header is the row that names the most columns, and has numbers somewhere under it."""
    limits.require_few_columns(max(map(len, head), default=0), source)
    filled = [{at: cell.strip() for at, cell in enumerate(row) if cell and cell.strip()} for row in head]
    if not any(filled):
        raise DataError(say("{source} is empty.", source=source), hint=SAVE_AGAIN)
    numeric = [{at for at, cell in row.items() if number_in(cell) is not None} for row in filled]
    names = [{at: c for at, c in row.items() if at not in n and not is_missing(c)} for row, n in zip(filled, numeric)]
    last_numeric = max((i for i, cells in enumerate(numeric) if cells), default=0)

    def is_units(i: int) -> bool:
        if i >= len(head) or numeric[i]:
            return False
        measured = set().union(*numeric[i:])
        units = [at for at, c in names[i].items() if at in measured and looks_like_a_unit(c)]
        return bool(units) and 2 * len(units) >= len(measured & names[i].keys())

    def merit(i: int) -> tuple[float, bool, int]:
        used_below = set().union(*filled[i + 1 :]) or filled[i].keys()
        named = {cell for at, cell in names[i].items() if at in used_below}
        known = sum(is_known(split_header(cell)[0]) for cell in named) if len(named) < _MOST_LOOKED_UP else 0
        tops_numbers = i + 1 < len(head) and bool(numeric[i + 1] or is_units(i + 1))
        return len(named) + known / 2 - len(numeric[i]), tops_numbers, -i

    candidates = [i for i in range(last_numeric or len(head)) if names[i]]
    candidates = [
        i for i in candidates if not (i - 1 in candidates and is_units(i) and len(names[i - 1]) >= len(names[i]))
    ]
    best = max(candidates, key=merit, default=None)
    if best is None or (numeric[0] and best > 0 and all(len(n) >= len(numeric[0]) for n in numeric[: best + 1])):
        problem = say("{source} has no header.", source=source)
        raise DataError(problem, hint=say("Put the column names in a row above the values."))
    first, last, cells = best, best, filled[best]
    for top in (best, best - 1):
        may_be_two = 0 <= top < len(head) - 2 and len(names[top]) > 1 and not is_units(top + 1)
        if may_be_two and _is_merged_over(filled[top], filled[top + 1], filled[top + 2 :]):
            first, last, cells = top, top + 1, _joined(filled[top], filled[top + 1])
            break
    typed = [" ".join(cells.get(at, "").split()) for at in range(max(len(head[first]), len(head[last])))]
    typed = unguarded(pl.Series(typed, dtype=pl.String).str.normalize("NFC")).to_list()
    headers = distinct([name or f"column {at + 1}" for at, name in enumerate(typed)])
    unnamed = [header for header, name in zip(headers, typed) if not name]
    units = {headers[at]: c for at, c in names[last + 1].items() if at < len(headers)} if is_units(last + 1) else {}
    under = "".join(filled[last + 1].values()) if last + 1 < len(head) else ""
    is_rule = bool(under) and not under.strip("-\u2013\u2014=_:")
    return HeaderRows(first + 1, last + 1 + bool(units or is_rule), headers, unnamed, units, is_merged=last > first)


def without_empty_margins(cells: pl.DataFrame, heading: HeaderRows) -> list[str]:
    """The headers of all columns but those with neither a name nor values."""
    empty = {name for name in heading.unnamed if not cells[name].str.contains(r"\S").any()}
    return [name for name in heading.headers if name not in empty]


def _is_merged_over(top: Cells, under: Cells, data: list[Cells]) -> bool:
    """Whether two rows are one header, with merged cells such as 'Height' over 'Merchantable' and 'Total'."""
    used = set().union(*data)
    spanned = {at for at in used - top.keys() if at > min(top, default=at)}
    lone = {at for at in used & top.keys() if at + 1 not in spanned}
    if not spanned or not spanned | {at - 1 for at in spanned} <= under.keys() or not lone - under.keys():
        return False
    measured = {at for row in data for at, cell in row.items() if number_in(cell) is not None}
    named = {at for at, cell in under.items() if number_in(cell) is None and not is_missing(cell)}
    if named == under.keys():
        return bool(named & measured)
    return not lone & under.keys()  # numbered columns, unless it is a first row of data


def _joined(top: Cells, under: Cells) -> Cells:
    """Both rows' words, unless only the lower ones name a standard column."""
    joined = dict(top)
    for at, own in under.items():
        both = f"{top[max(starts)]} {own}" if (starts := [start for start in top if start <= at]) else own
        says_it_all = header_key(own) in meanings("headers") and not is_known(split_header(both)[0])
        if says_it_all and (unit := split_header(both.removesuffix(own))[1]) and not split_header(own)[1]:
            own = f"{own} ({unit})"
        joined[at] = own if says_it_all else both
    return joined
