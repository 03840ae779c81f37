"""Standing trees, and rows to predict for: every input row, in input order."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, Unpack

import polars as pl

from stemwise.core.errors import DataError, OptionError
from stemwise.core.messages import say, say_count
from stemwise.tables.any_table import PlainTable, TableLike, read_table, tables
from stemwise.tables.checked import CheckedTable
from stemwise.tables.checks.faults import ALWAYS_FEW, MAX_SHARE, Faults, placed
from stemwise.tables.checks.slipped_sizes import slip_notes
from stemwise.tables.checks.tree_rows import add_flags, empty_contradictions, read_status
from stemwise.tables.columns.guesses import OF_STANDING_TREES, plan_reading
from stemwise.tables.columns.reader import ColumnReader
from stemwise.tables.columns.roles import Roles, assign_roles, ignored_headers, missing_column
from stemwise.tables.columns.schema import FURTHER, TREE_LABELS
from stemwise.tables.columns.status import unknown_codes_message
from stemwise.tables.columns.words import header_key, meanings, squeezed
from stemwise.tables.design.fia import fia_options, is_fia
from stemwise.tables.design.findings import Finding
from stemwise.tables.design.headers import header_kind
from stemwise.tables.design.judging import is_open, next_finding
from stemwise.tables.design.sample import Sampler
from stemwise.tables.options import ReadKeywords, ReadOptions
from stemwise.tables.wording import reading_lines

_SETTLING_ROWS = 50_000  # however small the batches, the reading is settled on about this many rows or more
_JUDGED_ROWS = 2_000  # an inventory goes on to judge more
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
    is_sifted : bool
        Whether sizes that look like slips have been set aside, as they are for a fit.

    Examples
    --------
    >>> sw.read_trees({"dbh_mm": [250]}).table["dbh"].to_list()
    [25.0]
    """

    unknown_codes: tuple[str, ...] = ()
    is_sifted: bool = False

    def having(self, required: Collection[str], optional: Collection[str] = (), numeric: Collection[str] = ()) -> Self:
        """A few commercial heights above the tip are set aside. Many have one cause, which is left to stop the run."""
        read = CheckedTable.having(self, required, optional, numeric)
        table, new = read.table, read.headers.keys() - self.headers.keys()
        if "height" not in table:
            return read
        if "broken_height" in new and read.plan.is_fia:  # there, a whole tree's actual height is its height
            table = table.with_columns(pl.when(pl.col("broken_height") < pl.col("height")).then("broken_height"))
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

    def require_known_status(self) -> None:
        """For work whose result depends on which trees are alive."""
        if self.unknown_codes:
            problem, hint = unknown_codes_message(self.unknown_codes)
            raise DataError(problem, say("Column {header!r}.", header=self.headers["status"]), hint)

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
    [trees] = tree_batches(table, required, ReadOptions.of(reading))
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
    for block in tree_batches(table, required, ReadOptions.of(reading), max(batch_rows, _SETTLING_ROWS)):
        trees = block.having(required, optional, numeric)
        length = trees.table.height
        size = -(-length // -(-length // batch_rows)) if length else 1  # equal batches, with no small remainder
        for start in range(0, length or 1, size):
            batch = trees.table.slice(start, size)
            listed = trees.set_aside.filter(pl.col("row").is_between(batch["row"].min(), batch["row"].max()))
            yield replace(trees, table=batch, set_aside=listed)


def tree_batches(
    source: TableLike,
    required: Sequence[str],
    options: ReadOptions,
    block_rows: int | None = None,
    beside: Mapping[str, str] | None = None,
) -> Iterator[Trees]:
    """The table whole or in blocks, without its further columns. For `beside`, see `plan_reading`."""
    if isinstance(source, CheckedTable):
        options.require_same(source.plan.options, source.source)
        yield source if isinstance(source, Trees) else _as_trees(source)
        return
    reader, description = None, ""
    for table in tables(source, options, block_rows):
        if reader is not None:
            yield _read(table, reader, required, description)
            continue
        settled = fia_options(table, options) if is_fia(table) else options
        roles = _tree_roles(table, required, settled)
        while True:  # a column that is found to matter is read too, and then the others are judged again
            plan = replace(plan_reading(table, roles, settled, False, beside), is_fia=is_fia(table))
            reader = ColumnReader(plan, are_stems=False)
            trees = _read(table, reader, required, description := reader.description(table))
            if beside is not None or not (found := _plain_finding(trees)):
                break
            roles = {**roles, **found.roles}
        yield trees


def _read(table: PlainTable, reader: ColumnReader, required: Sequence[str], description: str) -> Trees:
    columns, plan = reader.read(table), reader.plan
    for name in required:
        if name not in (*columns.labels, *columns.values, *FURTHER):
            raise missing_column(name, plan.source, plan.all_headers)
    empty_contradictions(columns)
    columns.faults.stop_if_many(reader.rows_read)
    unknown = read_status(table, columns, plan.options)
    add_flags(table, columns)
    columns.notes.extend(slip_notes(columns.values, table.rows, plan))
    reading = reading_lines(description, [*table.notes, *plan.notes, *columns.notes])
    return Trees(columns.frame(table), columns.faults.listed(columns.labels.get("tree")), reading, plan, unknown)


def _plain_finding(trees: Trees) -> Finding | None:
    """Doubts are left to an inventory, whose totals they change. But plots that are mixed up spoil any work."""
    if not is_open(trees.plan):
        return None
    (sampler := Sampler(trees.plan, _JUDGED_ROWS)).add(trees.table)
    found = next_finding(sampler.sample())
    if not found or found.is_plain:
        return found
    if "plot" in found.roles.keys() & trees.headers and header_kind(found.header) in ("place", "scope", "cluster"):
        raise found.question()
    return None


def _as_trees(stems: CheckedTable) -> Trees:
    """Stems are read without their status and areas, so a table that has those is read again for them."""
    if not (lacking := {name: c for name, c in stems.plan.further.items() if name in OF_STANDING_TREES}):
        return Trees(stems.table, stems.set_aside, stems.reading, stems.plan)
    units = {"diameters": "cm", "heights": "m"} | {name: c.unit for name, c in lacking.items() if c.is_confirmed}
    named = {name: column.header for name, column in lacking.items() if column.header in stems.table}
    options = replace(stems.plan.options, columns=named, units=units, bark_thickness=None)
    [trees] = tree_batches(read_table(stems), (), options)
    plan = replace(stems.plan, columns={**trees.plan.columns, **stems.plan.columns})
    return replace(trees, set_aside=stems.set_aside, reading=stems.reading, plan=plan)


def _tree_roles(table: PlainTable, required: Sequence[str], options: ReadOptions) -> Roles:
    roles = assign_roles(table, options.columns, "h" in required, ignored_headers(table, options))
    unused = {"section", "section_length"}
    if not roles.keys() & {"h", "h_percent"}:  # with no heights on the stem, a column such as 'CI' is something else
        unused |= {"d", "d_ub", "section_girth", "bark", "single_bark", "double_bark"} - {*required, *options.columns}
    roles = {role: headers for role, headers in roles.items() if role not in unused}
    header = roles.get("status", ("status",))[0]
    is_guess = meanings("weak_headers").get(squeezed(header)) == "status"
    if is_guess and "status" not in options.columns and not options.status_codes:
        codes = table.labels(header).drop_nulls().unique()
        if not any(squeezed(code) in meanings("status") for code in codes):  # 'estado' may be a state of Brazil
            del roles["status"]
    return roles
