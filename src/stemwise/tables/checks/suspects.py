"""Stems and trees that look wrong but could be right. They are flagged and kept."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.core.units import Size
from stemwise.tables.checks.faults import Faults, sized
from stemwise.tables.checks.profiles import AT_BREAST_HEIGHT, Profiles
from stemwise.tables.checks.slipped_sizes import doubted, tree_sizes
from stemwise.tables.columns.schema import tree_key
from stemwise.tables.design.spare_cells import are_distinct, tree_hashes
from stemwise.tables.plan import ReadingPlan
from stemwise.tables.wording import at_row

# A share of the diameter, and cm. A difference must pass both, which spares rounding and knots.
_SWELLING, _DBH_GAP, _PROFILE_GAP = (0.05, 1.0), (0.05, 0.5), (0.12, 1.0)
_THIN_BUTT = 0.98  # of dbh; a butt is thicker than that even when both were rounded
_THICK_TIP = 0.1  # of dbh; a leading shoot is far thinner
_NEAR_THE_TIP = 2.0  # m
# A top is blunt if it is over this share of dbh, and this many times as thick as a paraboloid, the fullest usual form.
_BLUNT_SHARE, _BLUNT_FACTOR = 0.25, 1.5
_JUDGED_ROWS = 20_000


def suspicious_sections(table: pl.DataFrame, breast_height: float) -> pl.DataFrame:
    """The columns `row`, `tree` and `reason`, for the table of a `Stems`."""
    return _suspicions(Profiles(table, breast_height)).listed(table["tree"])


def _suspicions(stems: Profiles) -> Faults:
    found, h, d, dbh = Faults(stems.table["row"].to_numpy()), stems.h, stems.d, stems.dbh

    def swelling(at: int) -> str:
        return say("from {below} to {d} at {h}", below=Size(below[at], "cm"), d=Size(d[at], "cm"), h=Size(h[at], "m"))

    below, h_below = stems.beside(d, 1), stems.beside(h, 1)
    found.add((h > h_below) & _exceeds(d - below, below, _SWELLING), say("the stem swells"), swelling)
    found.add(h == h_below, say("the height is measured twice"), sized(h, "m"))
    if "d" in stems.table:
        is_at = np.abs(h - stems.breast_height) <= AT_BREAST_HEIGHT
        disagrees = is_at & _exceeds(np.abs(d - dbh), dbh, _DBH_GAP)
        at, nearest = stems.around_breast_height(d)
        disagrees[at] |= _exceeds(np.abs(nearest - dbh[at]), dbh[at], _PROFILE_GAP)
        found.add(disagrees, say("dbh disagrees with the diameters around breast height"), stems.sizes)
        butts = stems.first[h[stems.first] < stems.breast_height / 2]
        found.add(butts[d[butts] < _THIN_BUTT * dbh[butts]], say("the butt is thinner than dbh"), stems.sizes)
    is_thick = (h == stems.height) & (d > _THICK_TIP * dbh)
    found.add(is_thick, say("the stem is thick at its tip, so the height may not be total"), stems.sizes)
    return found


def shared_faults(table: pl.DataFrame, plan: ReadingPlan) -> Iterator[str]:
    """Sentences on what looks wrong in most stems, which is then no slip but a way of measuring or a wrong column."""
    stems = Profiles(table.head(_JUDGED_ROWS), plan.breast_height)
    if len(blunt := _blunt_tops(stems)):
        yield _commercial(stems, blunt, plan)
    for fault in _suspicions(stems).found:
        share = len(np.unique(stems.stem_of(fault.at))) / len(stems.first)
        if 2 * share > 1:
            found = {"share": share, "fault": fault.what, "row": int(table["row"][int(fault.at[0])])}
            yield say("In {share:.0%} of the stems, {fault}, first on row {row}.", **found)


def require_total_heights(table: pl.DataFrame, plan: ReadingPlan) -> None:
    """Stop if most stems end so bluntly that `height` cannot be a tip, unless one of those ends was confirmed."""
    stems = Profiles(table.head(_JUDGED_ROWS), plan.breast_height)
    blunt = _blunt_tops(stems)
    if len(blunt) and not table["row"].gather(blunt).is_in(list(plan.options.confirm)).any():
        row = table["row"][int(blunt[0])]
        same = Answer(say("The trees to predict for have such heights too."), Option("confirm", [row]))
        raise Question(_commercial(stems, blunt, plan), at_row(row), answers=[same])


def _blunt_tops(stems: Profiles) -> IntArray:
    """The rows that are too thick to be so near a tip, if most stems end in one."""
    top = stems.last - ((stems.d[stems.last] == 0) & (stems.last > stems.first))  # a tip of 0 was only written in
    left, share = stems.height[top] - stems.h[top], stems.d[top] / stems.dbh[top]
    paraboloid = np.sqrt(left / (stems.height[top] - stems.breast_height))
    is_blunt = (left <= _NEAR_THE_TIP) & (share > np.maximum(_BLUNT_SHARE, _BLUNT_FACTOR * paraboloid))
    return top[is_blunt] if 2 * is_blunt.sum() > len(top) else top[:0]


def _commercial(stems: Profiles, tops: IntArray, plan: ReadingPlan) -> str:
    return say(
        "{header!r} looks like a commercial height, not a total one: most stems are still about {share:.0%} of "
        "their dbh thick near it. Given total heights, a model of these stems overstates volumes. If the file "
        "has total heights, name them with {option}.",
        option=Option("columns", {"height": "HEADER"}),
        header=plan.header("height"),
        share=float(np.median(stems.d[tops] / stems.dbh[tops])),
    )


def suspicious_trees(table: pl.DataFrame, confirmed: Sequence[int] = ()) -> pl.DataFrame:
    """The columns `row`, `tree` and `reason`, for the table of a `Trees`."""
    found, odd = Faults(table["row"].to_numpy()), doubted(table, confirmed)
    for what, rows in (
        (say("the dbh or height looks like a slip"), odd.filter("is_slip")),
        (say("the tree is very short for its dbh"), odd.filter(is_slip=False)),
    ):
        found.add(np.isin(found.rows, rows["row"]), what, partial(tree_sizes, table))
    if "tree" in table.columns and "h" not in table.columns and not are_distinct(tree_hashes(table)):
        repeats = ~pl.struct(tree_key(table)).is_first_distinct() & pl.col("tree").is_not_null()
        found.add(table.select(repeats).to_series().to_numpy(), say("the tree's number was used before"))
    return found.listed(table.get_column("tree", default=None))


def _exceeds(gap: FloatArray, size: FloatArray, limits: tuple[float, float]) -> BoolArray:
    return gap > np.maximum(limits[0] * size, limits[1])
