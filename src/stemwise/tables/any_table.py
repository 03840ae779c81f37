"""Reading any table as it stands, whole or in blocks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from stemwise.core.errors import DataError
from stemwise.core.messages import say
from stemwise.tables.columns.cells import NumberReader
from stemwise.tables.columns.labels import Spellings, without_dittos
from stemwise.tables.columns.marks import without_dropped
from stemwise.tables.columns.schema import checked_unit
from stemwise.tables.columns.words import distinct, unit_named
from stemwise.tables.formats.sources import TableLike, blocks, is_path, source_name
from stemwise.tables.options import IfPresent, ReadKeywords, ReadOptions
from stemwise.tables.plain_table import PlainTable
from stemwise.tables.readings.opening import with_saved_reading
from stemwise.tables.wording import SAVE_AGAIN

__all__ = ["PlainTable", "TableLike", "read_table", "tables"]


def read_table(table: TableLike, **reading: Unpack[ReadKeywords]) -> PlainTable:
    """Read any table as it stands. No value is converted or checked until it is asked for.

    Parameters
    ----------
    table : path or data frame
        A CSV, text, workbook or Parquet file, or a polars or pandas frame.
    **reading
        See `ReadKeywords`. Here ``columns={"x": "Their header"}`` renames any column.

    Returns
    -------
    PlainTable

    Examples
    --------
    >>> read_table({"length (cm)": ["250", "310"]}).measures("length", "m")
    array([2.5, 3.1])
    """
    given = ReadOptions.of(reading)
    if given.saved_reading:
        given = with_saved_reading(table, given)
    [read] = tables(table, given)
    if read.options == given:
        return read
    if given.drop and not (read.options and read.options.drop == given.drop):
        read = replace(without_dropped(read, given), options=ReadOptions(drop=given.drop))
    if not given.columns and not given.units:
        return read
    named = {name: h for name, h in given.columns.items() if not isinstance(h, IfPresent) or read.find(h)}
    renamed = {read.header(theirs): standard for standard, theirs in named.items()}
    names = [renamed.get(h) or (f"{h}_original" if h in named else h) for h in read.table.columns]
    new_name = dict(zip(read.table.columns, distinct(names)))
    units = {new_name[header]: unit for header in new_name if (unit := read.unit(header))}
    frame = read.table.rename(new_name)
    result = replace(read, table=frame, number_reader=read.number_reader.for_table(frame))
    for name, unit in given.units.items():
        if isinstance(name, IfPresent) and not (unit_named(unit) and (result.find(name) or read.find(name))):
            continue
        units[result.find(name) or new_name[read.header(name)]] = checked_unit(unit)
    return replace(result, units=units, options=given)


def tables(table: TableLike, options: ReadOptions, block_rows: int | None = None) -> Iterator[PlainTable]:
    """The table whole or, given `block_rows`, in parts that are all read by the rules settled on the first."""
    if isinstance(table, PlainTable):
        yield table
        return
    source, number_reader, above, spellings = source_name(table), None, None, Spellings(options.leading_zeros)
    for block in blocks(table, options, block_rows):
        if len(block.rows) or not is_path(table):
            cells, notes = (block.cells, ()) if hasattr(table, "set_aside") else without_dittos(block.cells, above)
            above, notes = cells.tail(1), block.notes + notes
            number_reader = number_reader or NumberReader(cells, options.decimal, block.point_is_usual)
            found = (
                cells,
                block.rows,
                source,
                number_reader,
                block.form,
                notes,
                block.units,
                block.is_whole,
                spellings,
            )
            yield PlainTable(*found, path=Path(table).expanduser() if is_path(table) else None)
    if number_reader is None:
        raise DataError(say("{source} has a header but no rows of data.", source=source), hint=SAVE_AGAIN)
