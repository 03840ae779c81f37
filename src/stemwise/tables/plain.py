"""Any table, under the user's own headers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stemwise.arrays import FloatArray, IntArray
from stemwise.errors import DataError, did_you_mean
from stemwise.tables.options import ReadOptions

TableLike = Any  # a path, or a polars or pandas frame


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    table: pl.DataFrame
    rows: IntArray
    reading: tuple[str, ...]
    source: str

    def numbers(self, column: str) -> FloatArray:
        return self._column(column).cast(pl.Float64, strict=False).to_numpy()

    def labels(self, column: str) -> pl.Series:
        return self._column(column).cast(pl.String)

    def is_numeric(self, column: str) -> bool:
        cells = self._column(column)
        return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()

    def _column(self, column: str) -> pl.Series:
        if column not in self.table.columns:
            raise DataError(f"There is no column {column!r}.", hint=did_you_mean(column, self.table.columns))
        return self.table[column]


def read_table(table: TableLike, **options: Any) -> Table:
    if isinstance(table, Table):
        return table
    given = ReadOptions.of(options)
    if isinstance(table, str | Path):
        frame, first, source = pl.read_csv(table, infer_schema=False, glob=False), 2, Path(table).name
    else:
        frame = table if isinstance(table, pl.DataFrame) else pl.DataFrame({c: table[c].to_list() for c in table})
        first, source = 1, "the data frame"
    frame = frame.rename({theirs: standard for standard, theirs in given.columns.items()})
    return Table(frame, np.arange(len(frame)) + first, (f"Read {len(frame):,} rows from {source}.",), source)
