"""Each stem's one dbh and height, and the heights of its sections, where a file gives them unevenly or not at all."""

from dataclasses import replace

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, IntArray
from stemwise.core.messages import Option, say, sentences
from stemwise.core.units import Size
from stemwise.tables.checks.faults import Faults
from stemwise.tables.checks.likely_units import require_plausible
from stemwise.tables.checks.profiles import AT_BREAST_HEIGHT
from stemwise.tables.checks.tree_numbers import agreed_value, in_stems_with
from stemwise.tables.columns.reader import Columns
from stemwise.tables.columns.roles import missing_column
from stemwise.tables.layout.row_groups import last_marked

_OWN_NUMBERS = say("Give each tree a number of its own.")
_OUT_OF_ROUND = 0.1  # how far crossed diameters may be from their mean


def settle_tree_sizes(columns: Columns, stems: IntArray, aside: Faults, needs_height: bool) -> None:
    """A stray dbh or height is a slip, and is mended, unless its row seems to have been measured on another tree."""
    plan = columns.plan

    def settle(name: str, unit: str) -> BoolArray:
        def replaced(at: int) -> str:
            return say("{own:g} was replaced by their {new:g}", own=Size(written[at], unit), new=Size(agreed[at], unit))

        written, header = columns.values[name], plan.header(name)
        agreed, undecided = agreed_value(written, stems)
        columns.values[name], strays = agreed, np.abs(written - agreed) > 0
        what = say("{header!r} changes from row to row within the tree", header=header)
        aside.add(undecided, what, hint=plan.advice(name, "tree"))
        what = say("the tree has no {header!r}", header=header)
        aside.add(np.isnan(agreed) & ~undecided & (needs_height or name == "dbh"), what, hint=plan.advice(name))
        columns.faults.add(strays, say("{header!r} differs from the tree's other rows", header=header), replaced)
        return strays

    strays = [settle(name, unit) for name, unit in (("height", "m"), ("dbh", "cm")) if name in columns.values]
    if strays and (is_stray := np.any(strays, axis=0)).any():
        is_foreign = np.sum(strays, axis=0) == 2
        if "h" in columns.values:
            is_foreign |= is_stray & pl.DataFrame({"stem": stems, "h": columns.values["h"]}).is_duplicated().to_numpy()
        tree = plan.header("tree")
        what = say("the row seems to be of another tree, as its sizes are not those of this {header!r}", header=tree)
        aside.add(is_foreign, what, hint=_OWN_NUMBERS)


def place_mid_log(columns: Columns, stems: IntArray, aside: Faults) -> None:
    """Heights of diameters taken at the middle of logs that follow each other from the ground."""
    values = columns.values
    section = values.get("section", np.zeros(len(stems)))
    order = np.lexsort((section, stems))
    length, is_butt = values["section_length"][order], np.diff(stems[order], prepend=-1) != 0
    breaks = np.isnan(length)
    if "section" in values:
        breaks |= np.where(is_butt, ~(section[order] <= 1), np.diff(section[order], prepend=0) != 1)
    butt, length = last_marked(is_butt), np.nan_to_num(length)
    below = np.cumsum(length) - length
    lost = np.cumsum(breaks) - (np.cumsum(breaks) - breaks)[butt] > 0
    values["h"] = np.empty(len(stems))
    middle = np.where(lost, np.nan, below - below[butt] + length / 2)
    if "section" in values:  # where a stem's logs are all of one length, a log's number places it despite any gap
        is_even = ~in_stems_with(length != length[butt], butt) & (length > 0) & (section[order] >= 1)
        middle = np.where(lost & is_even, (section[order] - 0.5) * length, middle)
    values["h"][order] = np.round(middle, 6)
    hint = say("Give every log a length, or give the heights with {option}.", option=Option("columns", {"h": "HEADER"}))
    aside.add(np.isnan(values["h"]), say("this log or one below it is missing, repeated or has no length"), hint=hint)
    columns.notes.append(say("Diameters are taken as mid-log, with the first log starting at the ground."))


def take_dbh_from_sections(columns: Columns, stems: IntArray, aside: Faults) -> None:
    values, plan, level = columns.values, columns.plan, columns.plan.breast_height
    d = values.get("d", np.full(len(stems), np.nan))
    at = np.flatnonzero((np.abs(values["h"] - level) <= AT_BREAST_HEIGHT) & (d > 0))
    if not len(at):
        option = Option("breast_height")
        also = say("Or give each tree a diameter over bark at {level:g} m (see {option}).", level=level, option=option)
        raise missing_column("dbh", plan.source, plan.all_headers, also)
    count = np.bincount(stems[at], minlength=len(stems))
    values["dbh"] = (np.bincount(stems[at], d[at], len(stems)) / np.where(count, count, np.nan))[stems]
    disagrees = np.zeros(len(stems), bool)
    disagrees[at] = np.abs(d[at] / values["dbh"][at] - 1) > _OUT_OF_ROUND
    what = say("the tree has very different diameters at {level:g} m, as if two had one number", level=level)
    hint = say("Add a column with each tree's dbh.")
    aside.add(in_stems_with(disagrees, stems), what, hint=sentences(_OWN_NUMBERS, hint))
    aside.add(np.isnan(values["dbh"]), say("the tree has no diameter at {level:g} m", level=level), hint=hint)
    columns.notes.append(say("dbh is the diameter at {level:g} m.", level=level))
    require_plausible(values, plan, are_stems=True)


def do_without_heights(columns: Columns, stems: IntArray) -> None:
    """The highest measurements then show whether the units are likely."""
    values, tops = columns.values, np.zeros(len(stems))
    np.fmax.at(tops, stems, values.get("h", tops))
    plan = columns.plan
    if "h" in plan.columns:
        plan = replace(plan, columns={**plan.columns, "height": plan.columns["h"]})
        require_plausible(values | {"height": tops[stems]}, plan, are_stems=True)
    values["height"] = np.full(len(stems), np.nan)
