"""The cells of the columns that a table of trees only carries along."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stemwise.tables.columns.cells import as_labels, as_text, missing_spellings
from stemwise.tables.columns.header_kinds import OF_A_PLACE, OF_A_TIME, header_kind, of_kinds
from stemwise.tables.columns.schema import tree_key
from stemwise.tables.plan import ReadingPlan

_MIXER = np.uint64(1_000_003)


class SpareCells:
    """Goes through the batches of a `Trees` table in order."""

    def __init__(self) -> None:
        self._above: dict[str, str | None] = {}

    def of(self, table: pl.DataFrame, header: str) -> pl.Series:
        """As text that is null where empty. A place that is written once holds for the rows below it."""
        column = table[f"{header}_original" if f"{header}_original" in table else header]
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            return pl.repeat(None, len(table), dtype=pl.String, eager=True)
        column = as_text(column)
        written = column.unique()
        labels = as_labels(written)
        labels = labels.set(labels.str.to_lowercase().is_in(list(missing_spellings())).fill_null(False), None)
        first = pl.DataFrame({"label": labels}).select(pl.col("label").min().over(pl.col("label").str.to_lowercase()))
        cells = (
            column
            if first["label"].equals(written)
            else column.replace_strict(written, first["label"], return_dtype=pl.String)
        )
        if header_kind(header) in ("place", "scope") and len(cells):
            cells = pl.concat([pl.Series([self._above.get(header)], dtype=pl.String), cells]).forward_fill()[1:]
            self._above[header] = cells[-1]
        return cells


def spare_headers(plan: ReadingPlan) -> list[str]:
    """Those that nothing uses, and that the user has not said to ignore. An age may still be a visit."""
    named = {column.header for name, column in plan.further.items() if name != "age"}
    # The rows that are left when one year or farm is dropped may still be of several.
    marked = of_kinds([mark.header for mark in plan.marks], *OF_A_TIME, *OF_A_PLACE)
    read = {header for role in plan.columns for header in plan.role_headers(role)}
    spare = {*plan.unused, *marked} - named - read - set(plan.ignored)
    return [header for header in plan.all_headers if header in spare]


def hashed(columns: Sequence[pl.Series], length: int) -> pl.Series:
    """One number for each row's labels, which is the same in every batch."""
    hashes = np.zeros(length, np.uint64)
    for seed, column in enumerate(columns):
        hashes = hashes * _MIXER + column.hash(seed).to_numpy()
    return pl.Series(hashes)


def tree_hashes(rows: pl.DataFrame) -> pl.Series:
    """One number for each tree of a batch. A label that the whole batch lacks plays no part."""
    return hashed([rows[name] for name in tree_key(rows) if rows[name].count()], len(rows))


def are_distinct(hashes: pl.Series) -> bool:
    """Sorting tells this several times faster than grouping does."""
    return bool(np.diff(np.sort(hashes.to_numpy())).all())
