"""Tables that say more about some of the trees, such as their defects or diameters measured on them."""

from collections.abc import Sequence
from typing import NamedTuple

from stemwise.tables.any_table import PlainTable, TableLike, read_table
from stemwise.tables.checked import CheckedTable
from stemwise.tables.columns.schema import TREES
from stemwise.tables.options import IfPresent, ReadKeywords, ReadOptions
from stemwise.tables.trees import Trees, read_trees, tree_blocks


class SideTable(NamedTuple):
    cells: PlainTable
    options: ReadOptions  # those of the run that are about its columns


def open_side_tables(reading: ReadKeywords, *sources: TableLike) -> tuple[ReadKeywords, list[TableLike]]:
    """The keywords for the trees, which need not have a header that a side table has; and the tables, opened."""
    given, opened = ReadOptions.of(reading), list(sources)
    columns, units = dict(given.columns), dict(given.units)
    for place, source in enumerate(sources):
        if source is None or isinstance(source, SideTable) or hasattr(source, "reading"):  # or it was read before
            continue
        cells = read_table(source, decimal=given.decimal, encoding=given.encoding, leading_zeros=given.leading_zeros)
        own = {role: IfPresent(header) for role, header in given.columns.items() if cells.has(header)}
        own_units = {name: unit for name, unit in given.units.items() if name in (*TREES, *own) or cells.find(name)}
        opened[place] = SideTable(cells, ReadOptions(own, own_units, bark_thickness=given.bark_thickness))
        columns |= own
        units = {IfPresent(name) if name in own_units else name: unit for name, unit in units.items()}
    return {**reading, "columns": columns or None, "units": units or None}, opened


def read_beside(table: TableLike, trees: CheckedTable, required: Sequence[str], optional: Sequence[str] = ()) -> Trees:
    """A side table in cm and m. Its columns that name no unit share the feet and inches of `trees`."""
    if isinstance(table, CheckedTable):
        return read_trees(table, required, optional=optional)
    cells, options = table if isinstance(table, SideTable) else (table, ReadOptions())
    [read] = tree_blocks(cells, required, options, beside=trees.units)
    return read.having(required, optional)
