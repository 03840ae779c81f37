"""Felled or scanned stems: diameters at several heights of each tree."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from stemwise.tables.plain import TableLike
from stemwise.tables.trees import read_trees


@dataclass(frozen=True, slots=True, eq=False)
class Stems:
    table: pl.DataFrame
    set_aside: pl.DataFrame
    reading: tuple[str, ...]
    breast_height: float
    source: str


def read_stems(table: TableLike, **options: Any) -> Stems:
    if isinstance(table, Stems):
        return table
    trees = read_trees(table, required=("tree", "dbh", "height", "h"), **options)
    diameters = [name for name in ("d", "d_ub") if name in trees.table.columns]
    frame = trees.table.with_columns(
        *(pl.when((pl.col(name) > 0) | (pl.col("h") == pl.col("height"))).then(name) for name in diameters),
        *(pl.col(name).median().over("tree") for name in ("dbh", "height")),
    )
    sound = (pl.col("h") <= pl.col("height")) & pl.any_horizontal(pl.col(diameters).is_not_null())
    aside = frame.filter(~sound).select("row", "tree", reason=pl.lit("cannot be right"))
    kept = frame.filter(sound).sort(pl.col("row").min().over("tree"), "h", maintain_order=True)
    return Stems(kept, aside, trees.reading, trees.breast_height, trees.source)
