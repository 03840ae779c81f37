"""The one way to write a table: CSV, Parquet or a workbook, whole or in batches."""

import codecs
import io
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from stemwise.core.errors import DataError, OptionError
from stemwise.core.files import PathLike, output_file
from stemwise.core.messages import say

Write = Callable[[pl.DataFrame], None]
SHEET_ROWS = 1_048_575  # all that Excel holds under a header
_SIXTEEN_DIGITS = 1e15  # Excel keeps 15

# A spreadsheet runs a cell that starts with one of these. A leading apostrophe stops it, and the reader takes it off.
_RUNS = r"'*[=+\-@\t\r]"
_NUMBER = r"^[+\-]?[\d.,]+([eE][+\-]?\d+)?$"


def write_table(table: pl.DataFrame, path: PathLike) -> None:
    """Write CSV, Parquet or xlsx, by the path's suffix: whole or not at all."""
    write_batches([table], path)


def write_batches(batches: Iterable[pl.DataFrame], path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Write frames with the same columns as one table, holding one at a time."""
    with table_writer(path, inputs) as write:
        for batch in batches:
            write(batch)


@contextmanager
def table_writer(path: PathLike, inputs: Iterable[object] = ()) -> Iterator[Write]:
    """A function that adds a frame to the table at `path`. The file appears once the block ends without error."""
    writers = {".csv": _csv_writer, ".parquet": _parquet_writer, ".xlsx": _sheet_writer}
    if not (writer := writers.get(Path(path).suffix.lower())):
        problem = say("Cannot write a table to {name}.", name=Path(path).name)
        raise OptionError(problem, hint=say("End the name in .csv, .xlsx or .parquet."))
    with output_file(path, inputs) as scratch, writer(scratch) as write:
        yield write


def csv_text(table: pl.DataFrame) -> str:
    """The table as `write_table` would write it to a CSV file."""
    return _guarded(table).write_csv()


def _guarded(table: pl.DataFrame) -> pl.DataFrame:
    def guard(text: pl.Expr) -> pl.Expr:
        return pl.when(text.str.contains(f"^{_RUNS}") & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text)

    table = _flat(table)
    labels = [name for name, kind in table.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    table = table.with_columns(
        guard(pl.nth(table.get_column_index(name)).cast(pl.String)).alias(name) for name in labels
    )
    table.columns = pl.select(guard(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series().to_list()
    return table


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    simple = (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null, pl.Date, pl.Datetime, pl.Time)
    columns = table.get_columns()
    return table.with_columns(
        spelled(each) for each in columns if not (each.dtype.is_numeric() or each.dtype in simple)
    )


def spelled(column: pl.Series) -> pl.Series:
    """Bytes, such as a GeoParquet's geometry, as hexadecimal text, and lists and the like as JSON."""

    def plain(value: object) -> str:
        return value.hex() if isinstance(value, bytes) else str(value)

    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, default=plain) if isinstance(value, list | dict) else plain(value)

    return pl.Series(column.name, [None if cell is None else text(cell) for cell in column.to_list()], pl.String)


def unguarded(text: pl.Series) -> pl.Series:
    """Labels as they were before a CSV writer protected them from spreadsheets."""
    return text.str.replace(f"^'({_RUNS})", "$1") if text.str.starts_with("'").any() else text


@contextmanager
def _csv_writer(path: Path) -> Iterator[Write]:
    """Excel reads accents only after a byte order mark. Plain ASCII gets none, since some programs stumble on it."""
    is_ascii = True

    def write(batch: pl.DataFrame) -> None:
        nonlocal is_ascii
        _guarded(batch).write_csv(content := io.BytesIO(), include_header=file.tell() == 0)
        is_ascii &= content.getvalue().isascii()
        file.write(content.getvalue())

    with path.open("wb") as file:
        yield write
    if not is_ascii:
        unmarked = path.replace(path.with_suffix(".unmarked"))
        with unmarked.open("rb") as source, path.open("wb") as marked:
            marked.write(codecs.BOM_UTF8)
            shutil.copyfileobj(source, marked)


@contextmanager
def _sheet_writer(path: Path) -> Iterator[Write]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    book, written = Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}), 0
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)

    def write(batch: pl.DataFrame) -> None:
        nonlocal written
        if written + len(batch) > SHEET_ROWS:
            problem = say("{name} would have more rows than a spreadsheet holds.", name=path.name)
            raise DataError(problem, hint=say("Write it as CSV or Parquet."))
        for place, header in enumerate(batch.columns if not written else ()):
            sheet.write_string(0, place, header)
        cells = [_sheet_cells(column) for column in _flat(batch).get_columns()]
        writers = [sheet.write_string if column.dtype == pl.String else sheet.write_number for column in cells]
        for row, values in enumerate(pl.DataFrame(cells).iter_rows(), written + 1):
            for place, value in enumerate(values):
                if value is not None:
                    writers[place](row, place, value)
        written += len(batch)

    try:
        with book:
            yield write
    except FileCreateError as error:
        raise error.args[0] from None


def _sheet_cells(column: pl.Series) -> pl.Series:
    """Numbers, or else text that a spreadsheet will not run. It keeps 15 digits, so longer whole numbers are text."""
    if not column.dtype.is_numeric():
        return column.cast(pl.String)
    numbers = column.cast(pl.Float64)
    if column.dtype.is_integer() and (numbers.abs() >= _SIXTEEN_DIGITS).any():
        return column.cast(pl.String)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Write]:
    """Polars cannot append to Parquet, so the batches wait on disk and are then streamed into one file."""
    parts: list[Path] = []

    def write(batch: pl.DataFrame) -> None:
        parts.append(path.with_name(f"{path.name}.{len(parts)}"))
        with _disk_errors():
            batch.write_parquet(parts[-1], compression="lz4")

    yield write
    if len(parts) == 1:
        parts[0].replace(path)
        return
    with _disk_errors():
        (pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(path, compression="lz4")
    for part in parts:
        part.unlink()


@contextmanager
def _disk_errors() -> Iterator[None]:
    """Polars reports a full disk under Parquet as an error of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error)) from error
