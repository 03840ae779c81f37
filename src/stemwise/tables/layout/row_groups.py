"""Rows that belong together: by equal labels, or under a value that is written only once."""

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, IntArray

_SHORTEST_PAGE = 5  # runs on a printed page, at whose top a value is written again


def changes(*keys: pl.Series) -> BoolArray:
    """Whether each row differs from the one above it in any key."""
    changed = np.zeros(len(keys[0]), bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key.slice(1).ne_missing(key.slice(0, max(len(key) - 1, 0))).to_numpy()
    return changed


def last_marked(marks: BoolArray) -> IntArray:
    """For each row, the position of the nearest marked row at or above it; 0 if there is none."""
    return np.maximum.accumulate(np.where(marks, np.arange(len(marks)), 0))


def first_rows(*keys: pl.Series) -> IntArray:
    """For each row, the position of the first row with the same keys. This numbers groups in order of appearance."""
    starts = np.flatnonzero(changes(*keys))
    heads = pl.DataFrame([key.gather(starts).alias(str(number)) for number, key in enumerate(keys)])
    first = starts
    if heads.to_series().n_unique() < len(starts):
        first = (
            heads.with_columns(start=starts).select(pl.col("start").min().over(heads.columns)).to_series().to_numpy()
        )
    return np.repeat(first, np.diff(starts, append=len(keys[0])))


def is_written_once(filled: BoolArray, starts: BoolArray) -> bool:
    """Whether a column is filled only on the first row of each run, as where merged cells were saved.

    A few values may be written again, as at the top of a new page.
    """
    written, again = np.count_nonzero(filled), np.count_nonzero(filled & ~starts)
    return bool(len(filled) > 2 and len(filled) >= 2 * written and filled[0] and _SHORTEST_PAGE * again <= written)


def label_codes(labels: pl.Series) -> IntArray:
    """0, 1, 2, ... by label, and a code of its own for each row that has none."""
    codes = labels.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    return np.where(codes < 0, codes.max(initial=-1) + np.cumsum(codes < 0), codes)
