"""Standing trees, and rows to predict for: every input row, in input order."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self, Unpack

import polars as pl

from stemwise.core.errors import DataError, OptionError
from stemwise.core.messages import say, say_count
from stemwise.tables.any_table import TableLike, read_table
from stemwise.tables.asking import ask, in_one_round
from stemwise.tables.checked import CheckedTable
from stemwise.tables.checks.faults import ALWAYS_FEW, MAX_SHARE, Faults, placed
from stemwise.tables.columns.guesses import OF_STANDING_TREES
from stemwise.tables.columns.schema import TREE_LABELS
from stemwise.tables.columns.status import code_question, unknown_codes_message
from stemwise.tables.columns.words import header_key, meanings
from stemwise.tables.options import OF_THE_SURVEY, ReadKeywords, ReadOptions
from stemwise.tables.plain_table import PLANNED_ROWS
from stemwise.tables.tree_file import TreeFile

_MOST_CODES = 20  # with more unknown ones, the column is no status
ABOVE_THE_TIP = 1.1  # times the height, which was itself measured with some error
_ALONG_STEM = ("h", "section_length"), ("d", "d_ub")


@dataclass(frozen=True, eq=False)
class Trees(CheckedTable):
    """Checked trees: every row of the input, in its order.

    Attributes
    ----------
    table : polars.DataFrame
        The standard columns that were found, in cm, m, m2 and ha; the other columns; and `row`, the row in the file.
    set_aside : polars.DataFrame
        `row`, `tree` and `reason`, for each value that cannot be right. It is null in `table`.
    reading : tuple of str
        Sentences on how the table was read.
    plan : ReadingPlan
        Which column is which, and in what unit.
    unknown_codes : tuple of str
        Status codes that are not known. Their rows have a null `status`.
    unsized : mapping
        The rows that have a 0 or a word in place of a dbh, by what they have, unless an option says what it means.
    is_sifted : bool
        Whether sizes that look like slips have been set aside, as they are for a fit.

    Examples
    --------
    >>> sw.read_trees({"dbh_mm": [250]}).table["dbh"].to_list()
    [25.0]
    """

    unknown_codes: tuple[str, ...] = ()
    unsized: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    is_sifted: bool = False

    def having(self, required: Collection[str], optional: Collection[str] = (), numeric: Collection[str] = ()) -> Self:
        """A few commercial heights above the tip are set aside. Many have one cause, which is left to stop the run."""
        if "broken_height" in optional and "actual_height" in self.plan.further:
            return self._with_breaks().having(required, optional, numeric)
        read = CheckedTable.having(self, required, optional, numeric)
        table, new = read.table, read.headers.keys() - self.headers.keys()
        if "height" not in table:
            return read
        if "commercial_height" in new:
            above = (table["commercial_height"] > ABOVE_THE_TIP * table["height"]).fill_null(False)
            given = table["commercial_height"].count()
            if 0 < above.sum() <= max(min(ALWAYS_FEW, given / 2), MAX_SHARE * given):
                faults, what = Faults(table["row"].to_numpy()), read.headers["commercial_height"]
                detail = placed(*(table[name].to_numpy() for name in ("commercial_height", "height")))
                faults.add(above.to_numpy(), say("{header!r} is above the tip", header=what), detail)
                read = read.listing(faults)
                table = table.with_columns(pl.when(~above).then("commercial_height"))
        return read if table is read.table else replace(read, table=table)

    def _with_breaks(self) -> Self:
        """An actual height that is under the tree's height is that of a break."""
        read = CheckedTable.having(self, (), ["actual_height"])
        is_whole = pl.col("actual_height") >= pl.col("height") if "height" in read.table else pl.lit(True)
        table = read.table.with_columns(pl.when(~is_whole).then("actual_height"))
        columns = {"broken_height" if name == "actual_height" else name: c for name, c in read.plan.columns.items()}
        table = table.drop("broken_height", strict=False).rename({"actual_height": "broken_height"})
        return replace(read, table=table, plan=replace(read.plan, columns=columns))

    def require_known_status(self) -> None:
        """For work whose result depends on which trees are alive."""
        if len(self.unknown_codes) > _MOST_CODES:
            problem, hint = unknown_codes_message(self.unknown_codes)
            raise DataError(problem, say("Column {header!r}.", header=self.headers["status"]), hint)
        ask([code_question(self.headers["status"], code) for code in self.unknown_codes])

    def require_one_row_a_tree(self, hint: str = "") -> None:
        """For work that would count a felled tree once for each of its sections."""
        if (count := len(self.one_row_a_tree().table)) < len(self.table):
            problem = say("{source} is a file of stem sections, with several rows a tree.", source=self.source)
            trees = say_count("{count:,} tree", "{count:,} trees", count=count)
            where = say("Its {rows:,} rows are of {trees}.", rows=len(self.table), trees=trees)
            raise DataError(problem, where, hint or say("Give a file with one row for each tree."))

    def one_row_a_tree(self) -> "Trees":
        """A table of stem sections with each tree once, and any other table as it is."""
        table = self.table
        roles = {name: meanings("headers").get(header_key(name), name) for name in table.columns}
        places, diameters = ([name for name in roles if roles[name] in kinds] for kinds in _ALONG_STEM)
        if not places or not diameters or "tree" not in table:
            return self
        labels = [name for name in TREE_LABELS if name in table]
        sizes = pl.struct(*labels, *(name for name in ("dbh", "height") if name in table))
        # Sizes on one row alone, among a tree's many, are a slip.
        alike = table.select(*labels, sections=pl.len().over(sizes))
        is_slip = alike.select((pl.col("sections") == 1) & (pl.col("sections").max().over(labels) > 2)).to_series()
        kept = table.filter(sizes.is_first_distinct(), ~is_slip)
        if len(kept) == len(table):
            return self
        note = say("The rows are sections of stems, so each of the {count:,} trees counts once.", count=len(kept))
        return replace(self, table=kept.drop(*places, *diameters), reading=(*self.reading, note))


def read_trees(
    table: TableLike,
    required: Sequence[str] = ("dbh",),
    *,
    optional: Sequence[str] = (),
    numeric: Sequence[str] = (),
    **reading: Unpack[ReadKeywords],
) -> Trees:
    """Read and check a table with a row for each tree.

    Parameters
    ----------
    table : path, data frame, Trees or Stems
        One that was read before is not checked again, and takes no other reading options.
    required : sequence of str
        The standard columns that it must have.
    optional : sequence of str
        Further standard columns to read if it has them, such as `count` or `commercial_height` (m).
    numeric : sequence of str
        Columns of the user's own that must hold numbers. They are not converted.
    **reading
        See `ReadKeywords`.

    Returns
    -------
    Trees
        Diameters in cm, heights in m, `plot_area` in m2 and `stratum_area` in ha.

    Examples
    --------
    >>> read_trees({"DAP (mm)": [215, 180]}).table["dbh"].to_list()
    [21.5, 18.0]
    """
    [trees] = in_one_round(lambda given: list(tree_blocks(table, required, ReadOptions.of(given))), reading)
    labels = [
        name for name in TREE_LABELS[:-1] if name in trees.headers and name in trees.table and name not in required
    ]
    # A label column with nothing in it is no column.
    if empty := [name for name in labels if 0 < trees.table[name].null_count() == len(trees.table)]:
        trees = replace(trees, table=trees.table.drop(empty))
    return trees.having(required, optional, numeric)


def stream_trees(
    table: TableLike,
    required: Sequence[str] = ("dbh",),
    *,
    optional: Sequence[str] = (),
    numeric: Sequence[str] = (),
    batch_rows: int = 500_000,
    **reading: Unpack[ReadKeywords],
) -> Iterator[Trees]:
    """Read trees in batches, so that a CSV or Parquet file may be of any length.

    Parameters
    ----------
    table, required, optional, numeric, **reading
        As for `read_trees`.
    batch_rows : int
        The most rows in a batch.

    Yields
    ------
    Trees
        All read by one plan, which is made from the start of the file. Each lists its own rows set aside.

    Examples
    --------
    >>> [len(batch.table) for batch in stream_trees({"dbh": [21.5, 18.0, 25.1]}, batch_rows=2)]
    [2, 1]
    """
    if batch_rows < 1:
        raise OptionError(say("A batch needs at least one row, and not {count}.", count=batch_rows))

    def started(given: ReadKeywords) -> Iterator[Trees]:
        blocks = iter(tree_blocks(table, required, ReadOptions.of(given), max(batch_rows, PLANNED_ROWS)))
        return chain([next(blocks)], blocks)

    for block in in_one_round(started, reading):
        yield from in_batches(block.having(required, optional, numeric), batch_rows)


def in_batches(trees: Trees, most_rows: int) -> Iterator[Trees]:
    """Of equal size, with no small remainder. The stems that were written on one row stay together."""
    length, rows = trees.table.height, trees.table["row"]
    if length <= most_rows:
        yield trees
        return
    size, start = math.ceil(length / math.ceil(length / most_rows)), 0
    while start < length:
        end = min(start + size, length)
        while end < length and rows[end] == rows[end - 1]:
            end += 1
        batch = trees.table.slice(start, end - start)
        listed = trees.set_aside.filter(pl.col("row").is_between(batch["row"].min(), batch["row"].max()))
        yield replace(trees, table=batch, set_aside=listed)
        start = end


def tree_blocks(
    source: TableLike,
    required: Sequence[str],
    options: ReadOptions,
    block_rows: int | None = None,
    beside: Mapping[str, str] | None = None,
    survey: bool = False,
) -> Iterable[Trees]:
    """The table without its further columns, to be gone through any number of times. See `TreeFile`."""
    if not isinstance(source, CheckedTable):
        return _Blocks(TreeFile(source, required, options, block_rows, beside, survey))
    options.require_same(source.plan.options, source.source)
    trees = source if isinstance(source, Trees) else _as_trees(source)
    if late := {name: value for name, value in options.given.items() if name in OF_THE_SURVEY}:
        plan, given = trees.plan, ReadOptions(**late)
        trees = replace(trees, plan=replace(plan, options=given.over(plan.options), answers=given.over(plan.answers)))
    return [trees]


@dataclass(frozen=True)
class _Blocks:
    file: TreeFile

    def __iter__(self) -> Iterator[Trees]:
        return (Trees(*block) for block in self.file)


def _as_trees(stems: CheckedTable) -> Trees:
    """Stems are read without their status and areas, so a table that has those is read again for them."""
    if not (lacking := {name: c for name, c in stems.plan.further.items() if name in OF_STANDING_TREES}):
        return Trees(stems.table, stems.set_aside, stems.reading, stems.plan)
    units = {"diameters": "cm", "heights": "m"} | {name: c.unit for name, c in lacking.items() if c.is_confirmed}
    named = {name: column.header for name, column in lacking.items() if column.header in stems.table}
    options = replace(stems.plan.options, columns=named, units=units, bark_thickness=None, drop=(), saved_reading=None)
    [trees] = tree_blocks(read_table(stems), (), options)
    plan = replace(stems.plan, columns={**trees.plan.columns, **stems.plan.columns})
    return replace(trees, set_aside=stems.set_aside, reading=stems.reading, plan=plan)
