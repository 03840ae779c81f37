"""Random numbers that belong to a tree, plot or species, so that they are the same in every batch."""

import zlib
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.parallel import seed_for


def label_keys(labels: pl.Series, row: IntArray) -> IntArray:
    """A positive number for each label, the same in any batch. A row with no label stands alone."""
    keys = {label: 1 + zlib.crc32(label.encode()) for label in labels.drop_nulls().unique()}
    known = labels.replace_strict(keys, default=0, return_dtype=pl.Int64).to_numpy()
    return np.where(known > 0, known, 2**33 + row)


def combined_keys(first: IntArray, labels: pl.DataFrame) -> IntArray:
    """A positive number for each combination of a key with some labels."""
    keys = _mixed(first.astype(np.uint64))
    for column in labels:
        text = column.cast(pl.String).fill_null("")
        numbers = text.cast(pl.Int64, strict=False)  # far quicker than a checksum, and most trees are numbered
        codes, is_word = numbers.fill_null(0).to_numpy(writable=True), numbers.is_null().to_numpy()
        if is_word.any():
            codes[is_word] = label_keys(text.filter(is_word), first[is_word])
        keys = _mixed(keys + codes.astype(np.uint64))
    return np.asarray(keys >> 2, np.int64) + 1


def normals(seed: int, stream: str, keys: IntArray, count: int) -> FloatArray:
    """(keys, count) standard normal values that depend on each key alone, by the SplitMix64 generator."""
    starts = _mixed(_mixed(keys.astype(np.uint64)) + seed_for(seed, stream))
    bits = _mixed(starts[:, None] + np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15)
    return ndtri(((bits >> 12) + 0.5) / 2**52)


def _mixed(state: Any) -> Any:
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return state ^ (state >> 31)
