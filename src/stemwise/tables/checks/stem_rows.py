"""The rows of a file of stems that cannot be right, or that repeat another."""

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, IntArray
from stemwise.core.messages import say
from stemwise.tables.checks.faults import Faults, placed, sized
from stemwise.tables.checks.slipped_sizes import stem_slips
from stemwise.tables.columns.reader import Columns
from stemwise.tables.columns.schema import DIAMETERS
from stemwise.tables.layout.row_groups import last_marked
from stemwise.tables.plan import ReadingPlan
from stemwise.tables.wording import rows_named, slips_note


def check_rows(columns: Columns, stems: IntArray, aside: Faults) -> None:
    values, header, advice = columns.values, columns.plan.header, columns.plan.advice
    h, height = values["h"], values["height"]
    names = [name for name in DIAMETERS if name in values]
    unnamed = columns.labels["tree"].is_null().to_numpy()
    aside.add(unnamed, say("{header!r} is empty", header=header("tree")), hint=advice("tree"))
    if "section_length" not in values:
        aside.add(
            np.isnan(h) & ~(np.isnan(height) & aside.mask()),
            say("{header!r} has no value", header=header("h")),
            hint=advice("h"),
        )
    short = height <= columns.plan.breast_height
    what = say("{header!r} is not above breast height", header=header("height"))
    aside.add(short, what, sized(height, "m"), advice("height"))
    for name in names:
        values[name][(values[name] == 0) & ~(h >= height)] = np.nan
    measured, above = np.any([values[name] > 0 for name in names], axis=0), (h > height) & ~short
    aside.add(above & measured, say("the measurement is above the tip"), placed(h, height), advice("h", "height"))
    if (above & measured).any():  # the rows under a height that lost a digit are no better than those above it
        is_low = np.bincount(stems, measured & (h > 2 * height), len(stems))[stems] >= 2
        aside.add(is_low & ~above, say("the {name} looks like a slip", name="height"), sized(height, "m"))
    # Sheets with fixed heights have empty or zero diameters all the way above short trees, so any number is tolerated.
    aside.add(above & ~measured, say("the height is above the tip"), placed(h, height))
    if len(names) == 2 and (inverted := values["d_ub"] > values["d"]).any():
        under, over = sized(values["d_ub"].copy(), "cm"), sized(values["d"], "cm")
        what = say("{under!r} is larger than {over!r}", under=header("d_ub"), over=header("d"))
        columns.faults.add(inverted, what, lambda at: f"{under(at)} > {over(at)}", advice("d", "d_ub"))
        columns.faults.stop_if_many(len(h))
        values["d_ub"][inverted] = np.nan
    unmeasured = np.all([np.isnan(values[name]) for name in names], axis=0) & ~(h > height)
    hint = advice(names[0]) if 2 * np.count_nonzero(unmeasured) > len(h) else ""
    aside.add(unmeasured, say("{header!r} is empty, or zero under the tip", header=header(names[0])), hint=hint)


def sound_rows_in_order(columns: Columns, stems: IntArray, aside: Faults) -> IntArray:
    """Positions by tree and height, less the rows at fault and those that only repeat another."""
    order = np.flatnonzero(~aside.mask())
    h = columns.values["h"]
    step = np.diff(stems[order])
    if ((step > 0) | ((step == 0) & (np.diff(h[order]) > 0))).all():
        return order
    keys = {"stem": stems, "h": h} | {name: columns.values[name] for name in DIAMETERS if name in columns.values}
    rows = pl.DataFrame({name: key[order] for name, key in keys.items()}).with_columns(at=order)
    order = rows.sort(*keys, maintain_order=True)["at"].to_numpy()
    repeats: BoolArray = np.zeros(len(order), bool)
    pairs = ((key[order][1:], key[order][:-1]) for key in keys.values())
    repeats[1:] = np.all([(this == last) | np.isnan(this) & np.isnan(last) for this, last in pairs], axis=0)
    original = dict(zip(order[repeats].tolist(), aside.rows[order[last_marked(~repeats)][repeats]].tolist()))
    aside.add(order[repeats], say("it repeats an earlier row"), lambda at: rows_named([original[at]]))
    return order[~repeats]


def without_slips(
    frame: pl.DataFrame, order: IntArray, plan: ReadingPlan, aside: Faults
) -> tuple[pl.DataFrame, list[str]]:
    """`order` has the position in the file's table of each row of `frame`."""
    slips = stem_slips(frame, plan.breast_height, plan.options.confirm)
    for fault in slips.found:
        details = {int(order[at]): fault.detail(at) for at in fault.at.tolist()}
        aside.add(order[fault.at], fault.what, details.__getitem__)
    if not slips.found:
        return frame, []
    firsts = {row for fault in slips.found for row in slips.rows[fault.at[np.diff(fault.at, prepend=-2) > 1]].tolist()}
    return frame.filter(~slips.mask()), [slips_note(sorted(firsts))]
