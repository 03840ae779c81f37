"""Why a tree can have no result. Each reason is a message, with the trees that it applies to."""

from collections import Counter
from collections.abc import Mapping
from functools import reduce

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray
from stemwise.core.messages import say
from stemwise.tables.columns.schema import MAX_DBH, MAX_HEIGHT
from stemwise.trees.batch import TreeBatch

Reasons = Mapping[str, BoolArray]
_REASONS = (
    say("dbh is missing"),
    say("height is missing"),
    say("dbh is not that of any tree"),
    say("height is not above breast height"),
    say("height is over that of any tree"),
)


def tree_faults(trees: TreeBatch, breast_height: float) -> Reasons:
    dbh, height = trees.dbh, trees.height
    wrong = (
        np.isnan(dbh),
        np.isnan(height),
        (dbh <= 0.0) | (dbh > MAX_DBH),
        height <= breast_height,
        height > MAX_HEIGHT,
    )
    lacking = {say("{name} is missing", name=name): ~np.isfinite(values) for name, values in trees.covariates.items()}
    return {
        reason: applies for reason, applies in (*zip(_REASONS, wrong), *lacking.items()) if np.count_nonzero(applies)
    }


def faultless(faults: Reasons, count: int) -> BoolArray:
    return ~reduce(np.logical_or, faults.values(), np.zeros(count, bool))


def first_reasons(faults: Reasons, count: int, otherwise: str = "") -> tuple[pl.Series, Counter[str]]:
    """The first reason that applies to each tree, and how many trees have each. Empty text gives null."""
    reasons, first = [*faults, otherwise], np.full(count, len(faults), np.uint32)
    for place, applies in reversed(list(enumerate(faults.values()))):
        first[applies] = place
    counts = Counter(dict(zip(reasons, np.bincount(first).tolist())))
    return pl.Series([reason or None for reason in reasons], dtype=pl.String).gather(first), +counts
