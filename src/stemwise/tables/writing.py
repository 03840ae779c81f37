"""The one way to write a table: CSV or Parquet, whole or in batches."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from stemwise.errors import OptionError
from stemwise.files import PathLike, output_file

# A spreadsheet runs a cell that starts with one of these. A leading apostrophe stops it, and the reader takes it off.
_RUNS = r"'*[=+\-@\t\r]"
_NUMBER = r"^[+\-]?[\d.,]+([eE][+\-]?\d+)?$"


def write_table(table: pl.DataFrame, path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Write CSV or Parquet, by the path's suffix: whole or not at all, and never over one of `inputs`."""
    write_batches([table], path, inputs)


def write_batches(batches: Iterable[pl.DataFrame], path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Write frames with the same columns as one table, holding one at a time."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise OptionError(f"Cannot write a table to {Path(path).name}.", hint="End the name in .csv or .parquet.")
    with output_file(path, inputs) as scratch:
        (_write_csv if suffix == ".csv" else _write_parquet)(batches, scratch)


def csv_text(table: pl.DataFrame) -> str:
    """The table as `write_table` would write it to a CSV file."""
    return _guarded(table).write_csv()


def _guarded(table: pl.DataFrame) -> pl.DataFrame:
    def guard(text: pl.Expr) -> pl.Expr:
        return pl.when(text.str.contains(f"^{_RUNS}") & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text)

    labels = [name for name, kind in table.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    table = table.with_columns(
        guard(pl.nth(table.get_column_index(name)).cast(pl.String)).alias(name) for name in labels
    )
    table.columns = pl.select(guard(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series().to_list()
    return table


def unguarded(text: pl.Series) -> pl.Series:
    """Labels as they were before a CSV writer protected them from spreadsheets."""
    return text.str.replace(f"^'({_RUNS})", "$1") if text.str.starts_with("'").any() else text


def _write_csv(batches: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, batch in enumerate(batches):
            _guarded(batch).write_csv(file, include_header=number == 0)


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to Parquet, so the batches wait on disk and are then streamed into one file."""
    parts = []
    for number, batch in enumerate(batches):
        parts.append(path.with_name(f"{path.name}.{number}"))
        batch.write_parquet(parts[-1], compression="lz4")
    if len(parts) == 1:
        parts[0].replace(path)
        return
    (pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(path, compression="lz4")
    for part in parts:
        part.unlink()
