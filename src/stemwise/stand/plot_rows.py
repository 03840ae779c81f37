"""A batch of a plot file with every column that an inventory reads, whether or not the file has it."""

from dataclasses import replace

import numpy as np
import polars as pl

from stemwise.errors import DataError
from stemwise.tables.plain import read_table
from stemwise.tables.trees import Trees

_OPTIONAL = {
    **dict.fromkeys(("plot", "stratum", "species"), pl.String),
    **dict.fromkeys(("height", "plot_area", "stratum_area"), pl.Float64),
}
_TALLY_HEADERS = "count tree_count stem_count n_trees number_of_trees tally frequency freq frequencia frecuencia anzahl"
_BROKEN_CODES = ["quebrada", "quebrado"]  # under "broken top", crews usually estimate the height before the break


def plot_rows(read: Trees, rows: pl.DataFrame) -> pl.DataFrame:
    """The `rows` of a batch with every optional column, the `tally` of stems on each, and if it `is_set_aside`."""
    absent = (pl.lit(None, kind).alias(name) for name, kind in _OPTIONAL.items() if name not in rows)
    return _with_breaks(read, rows).with_columns(
        *absent,
        status=pl.col("status") if "status" in rows else pl.lit("live"),
        tally=_tallies(read),
        is_set_aside=pl.col("row").is_in(read.set_aside["row"].cast(rows["row"].dtype).implode()),
    )


def _with_breaks(read: Trees, rows: pl.DataFrame) -> pl.DataFrame:
    """The height of a tree coded as broken is its break's. As a total height, it would pull the height curve down."""
    if "broken_height" in rows or "height" not in rows or "status_code" not in read.table:
        return rows
    is_broken = read.table["status_code"].str.to_lowercase().is_in(_BROKEN_CODES).fill_null(False)
    return rows.with_columns(broken_height=pl.when(is_broken).then("height"), height=pl.when(~is_broken).then("height"))


def _tally_header(read: Trees) -> str | None:
    return read_table(read.table.head(1)).find(*_TALLY_HEADERS.split())


def tally_lines(read: Trees) -> list[str]:
    return [f"Each row counts for the number of stems in {header!r}."] if (header := _tally_header(read)) else []


def _tallies(read: Trees) -> pl.Series | float:
    if (header := _tally_header(read)) is None:
        return 1.0
    table = replace(read_table(read.table.select(header)), rows=read.table["row"].to_numpy())
    counts = np.nan_to_num(table.numbers(header), nan=1)
    if (wrong := (counts < 0) | (counts % 1 > 0)).any():
        where, hint = f"Row {table.rows[wrong.argmax()]}.", "If it does not count the row's stems, rename it."
        raise DataError(f"{header!r} is not a whole number of stems.", where, hint)
    return pl.Series(counts)
