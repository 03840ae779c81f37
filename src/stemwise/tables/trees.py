"""Standing trees: every input row, in input order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from stemwise.errors import DataError
from stemwise.tables.plain import TableLike, read_table

LABELS = ("tree", "plot", "stratum", "species", "status")
MEASURES = ("dbh", "height", "h", "d", "d_ub", "plot_area", "stratum_area")


@dataclass(frozen=True, slots=True, eq=False)
class Trees:
    table: pl.DataFrame
    set_aside: pl.DataFrame
    reading: tuple[str, ...]
    breast_height: float
    source: str


def read_trees(table: TableLike, required: Sequence[str] = ("dbh",), **options: Any) -> Trees:
    if isinstance(table, Trees):
        return table
    plain = read_table(table, **options)
    if absent := [name for name in required if name not in plain.table.columns]:
        raise DataError(f"There is no column for {absent[0]}.")
    frame = plain.table.with_columns(
        *(plain.labels(name) for name in LABELS if name in plain.table.columns),
        *(pl.Series(name, plain.numbers(name), nan_to_null=True) for name in MEASURES if name in plain.table.columns),
        row=pl.Series(plain.rows),
    )
    set_aside = pl.DataFrame(schema={"row": pl.Int64, "tree": pl.String, "reason": pl.String})
    return Trees(frame, set_aside, plain.reading, options.get("breast_height") or 1.3, plain.source)
