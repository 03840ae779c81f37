"""Extra diameters that were measured on standing trees: reading them, and leaving out those that cannot be right."""

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.core.errors import DataError, warn
from stemwise.core.messages import say, sentences
from stemwise.core.units import Size
from stemwise.tables.any_table import TableLike
from stemwise.tables.checks.faults import MAX_SHARE
from stemwise.tables.side_tables import read_beside
from stemwise.tables.trees import Trees
from stemwise.tables.wording import at_row
from stemwise.trees.batch import Measurements
from stemwise.trees.side_rows import SideRows

MEASURED_COLUMNS = ("tree", "h"), ("error",)  # required, and optional


def read_measured(table: TableLike | None, trees: Trees) -> SideRows | None:
    """`tree`, `h` [m], `d` or `d_ub`, and `error` [cm]."""
    if table is None:
        return None
    read = read_beside(table, trees, *MEASURED_COLUMNS)
    if len(faulty := read.set_aside):
        first = say("The first is row {row}: {reason}.", row=faulty["row"][0], reason=faulty["reason"][0])
        _left_out_or_refused(faulty["row"].n_unique(), len(read.table), first)
    sound = read.table.filter(~pl.col("row").is_in(faulty["row"].implode()))
    return SideRows(sound, trees, say("measured diameters"))


def checked_measurements(
    owner: IntArray, dbh: FloatArray, height: FloatArray, h: FloatArray, d: FloatArray, error: FloatArray
) -> Measurements:
    """Extra diameters, without the missing ones and those that cannot be right."""
    kept = possible_measurements(dbh[owner], height[owner], h, d, error)
    return Measurements.of(owner[kept], len(dbh), h[kept], d[kept], np.nan_to_num(error[kept]))


def possible_measurements(
    dbh: FloatArray, height: FloatArray, h: FloatArray, d: FloatArray, error: FloatArray, rows: IntArray | None = None
) -> BoolArray:
    """Which are given and can be right, with a warning or an error for those that cannot. Each has its tree's sizes."""
    is_given, is_wrong = ~np.isnan(h + d), is_impossible(dbh, height, h, d, error)
    if is_wrong.any():
        at = is_wrong.argmax()
        sizes = {
            "d": Size(d[at], "cm"),
            "h": Size(h[at], "m"),
            "dbh": Size(dbh[at], "cm"),
            "tip": Size(height[at], "m"),
        }
        first = say("The first is {d} at {h}, on a tree of {dbh} and {tip}.", **sizes)
        where = first if rows is None else sentences(at_row(int(rows[at])), first)
        _left_out_or_refused(int(is_wrong.sum()), int(is_given.sum()), where)
    return is_given & ~is_wrong


def is_impossible(dbh: FloatArray, tip: FloatArray, h: FloatArray, d: FloatArray, error: FloatArray) -> BoolArray:
    error = np.nan_to_num(error)
    is_wrong = (h < 0) | (h > tip) | (d < 0) | ((d == 0) & (h < tip)) | (d > 4 * dbh) | (error < 0)
    # No stem is this thick above its butt, or this thin in its lower half: a decimal point has slipped.
    is_wrong |= ((h > 2) & (d - 3 * error > 2 * dbh)) | ((h < tip / 2) & (d + 3 * error < 0.15 * dbh))
    return is_wrong & ~np.isnan(h + d)


def _left_out_or_refused(wrong: int, total: int, where: str) -> None:
    """A few faulty measurements are slips. Many point to a wrong column or unit."""
    problem = say("{wrong} of the {total} measured diameters cannot be right.", wrong=wrong, total=total)
    if wrong > MAX_SHARE * total:
        raise DataError(problem, where, say("Give heights in m, and diameters and their errors in cm."))
    warn(sentences(problem, say("They are left out."), where))
