"""Each standing tree's status, and those of its sizes that contradict each other."""

import numpy as np
import polars as pl

from stemwise.core.messages import say, sentences
from stemwise.tables.any_table import PlainTable
from stemwise.tables.checks.faults import placed, sized
from stemwise.tables.columns.reader import Columns
from stemwise.tables.columns.schema import FLAGS
from stemwise.tables.columns.status import REMOVALS, flag_meanings, loss_words, statuses, unknown_codes_message


def read_status(table: PlainTable, columns: Columns) -> tuple[str, ...]:
    """Adds `status`, and `removal` where the plan allows of one. Gives the status codes that are not known."""
    plan, labels = columns.plan, columns.labels
    if not plan.has_status:
        return ()
    meaning, unknown = _by_codes(table, columns)
    for mark in plan.marks:
        if not mark.is_drop:
            is_open = meaning.eq_missing("live") | meaning.is_null()
            if mark.meaning == "cut":  # many surveys write a felled tree as dead, and give the cause beside it
                is_open |= meaning.eq_missing("dead")
            meaning = meaning.set(mark.rows(table) & is_open, mark.meaning)
    for header, lost in _by_words(table, columns).items():
        answered = [mark for mark in plan.marks if mark.header == header]
        lost = {cell: own for cell, own in lost.items() if not any(mark.matches(cell) for mark in answered)}
        if lost:
            worded = table.labels(header).replace_strict(lost, default=None, return_dtype=pl.String)
            meaning = worded.zip_with(worded.is_not_null() & ~meaning.is_in(REMOVALS).fill_null(False), meaning)
    for mark in plan.marks:
        if mark.is_drop or (mark.meaning == "outside" and mark.header in plan.of_plots):
            meaning = meaning.set(is_dropped := mark.rows(table), "outside")
            if mark.header in plan.plot_headers:
                labels["is_plot_dropped"] = labels.get("is_plot_dropped", is_dropped) | is_dropped
    if unknown:
        codes = labels.get("status_code", labels["status"]).filter(meaning.is_null())
        unknown = tuple(code for code in unknown if code in codes or "status_code" not in labels)
    if unknown:
        columns.notes.append(sentences(*unknown_codes_message(unknown)))
    is_removed = meaning.is_in(REMOVALS).fill_null(False)
    labels["status"], labels["removal"] = meaning.set(is_removed, "missing"), meaning.set(~is_removed, None)
    return unknown


def _by_codes(table: PlainTable, columns: Columns) -> tuple[pl.Series, tuple[str, ...]]:
    if (codes := columns.labels.get("status")) is None:
        return pl.repeat("live", len(table.rows), dtype=pl.String, eager=True), ()
    if codes.name == "status" and "status_code" in table.table.columns:  # an earlier result, with unknown codes
        codes = codes.fill_null(table.labels("status_code"))
    else:
        columns.labels["status_code"] = codes
    return statuses(codes, columns.plan.options.status_codes)


def _by_words(table: PlainTable, columns: Columns) -> dict[str, dict[str, str]]:
    """For each column of flags or of plain words, the cells that say that a tree is not live."""
    plan = columns.plan
    found = {header: loss_words(table.labels(header), sure_only=True) for header in plan.worded}
    for role in filter(plan.columns.__contains__, FLAGS):
        found[plan.header(role)] = flag_meanings(role, table.labels(plan.header(role)))
    return found


def empty_contradictions(columns: Columns) -> None:
    values, faults, plan = columns.values, columns.faults, columns.plan
    if "height" in values and "dbh" in values:
        height = values["height"]
        if (short := (height < plan.breast_height) & (values["dbh"] > 0)).any():
            what = say("{header!r} is under breast height, yet there is a dbh", header=plan.header("height"))
            faults.add(short, what, sized(height, "m"), plan.advice("height"))
            values["height"] = np.where(short, np.nan, height)
    for name in (name for name in ("d", "d_ub") if {name, "h", "height"} <= values.keys()):
        h, tip = values["h"], values["height"]
        above = (h > tip) & (values[name] > 0)
        what = say("{header!r} is measured above the tip", header=plan.header(name))
        faults.add(above, what, placed(h, tip), plan.advice("h", "height"))
        values[name][above | ((values[name] == 0) & (h < tip))] = np.nan
