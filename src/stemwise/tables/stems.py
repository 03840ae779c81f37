"""Felled or scanned stems: diameters at several heights of each tree."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import polars as pl

from stemwise.core.errors import DataError, require_choice
from stemwise.core.messages import AnyOf, Option, say, say_count
from stemwise.tables.any_table import PlainTable, TableLike, tables
from stemwise.tables.asking import in_one_round
from stemwise.tables.checked import CheckedTable
from stemwise.tables.checks.faults import Faults
from stemwise.tables.checks.stem_rows import check_rows, sound_rows_in_order, without_slips
from stemwise.tables.checks.suspects import require_total_heights, shared_faults
from stemwise.tables.checks.tree_numbers import tell_stems_apart
from stemwise.tables.columns.guesses import plan_reading
from stemwise.tables.columns.marks import without_dropped
from stemwise.tables.columns.reader import ColumnReader, Columns
from stemwise.tables.columns.roles import Roles, assign_roles, ignored_headers, missing_column
from stemwise.tables.columns.schema import DIAMETERS
from stemwise.tables.columns.stem_sizes import (
    do_without_heights,
    place_mid_log,
    settle_tree_sizes,
    take_dbh_from_sections,
)
from stemwise.tables.columns.words import header_key, meanings
from stemwise.tables.layout.wide_rows import lengthened, stations_of
from stemwise.tables.options import ReadKeywords, ReadOptions
from stemwise.tables.readings.opening import with_saved_reading
from stemwise.tables.wording import reading_lines, rows_named

_ONE_OF = (("tree",), ("h", "h_percent", "section_length"), ("d", "d_ub", "section_girth"), ("height",))


@dataclass(frozen=True, eq=False)
class Stems(CheckedTable):
    """Checked stems. Each tree's rows are together, with `h` rising, and its label is its own.

    Attributes
    ----------
    table : polars.DataFrame
        `tree`, `dbh` (cm), `height` and `h` (m), `d` or `d_ub` or both (cm), the other columns, and `row`.
    set_aside : polars.DataFrame
        `row`, `tree` and `reason`, for each row that cannot be right.
    reading : tuple of str
        Sentences on how the table was read.
    plan : ReadingPlan
        Which column is which, and in what unit.
    mended : polars.DataFrame
        As `set_aside`, for rows that are kept without a faulty value.
    doubts : tuple of str
        The sentences of `reading` that call for a look at the stems.
    cautions : tuple of str
        Those of them on faults that most stems share. They go with every model of these stems.

    Examples
    --------
    >>> sw.example_stems(20).table["tree"].n_unique()
    20
    """

    mended: pl.DataFrame = field(default_factory=pl.DataFrame)
    doubts: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def require_total_heights(self) -> None:
        """For a fit, which would take a commercial height for the tip."""
        require_total_heights(self.table, self.plan)

    def without(self, trees: Collection[str]) -> "Stems":
        """These stems, with the rows of the `trees` of these labels moved to `set_aside`."""
        if not trees:
            return self
        labels = dict.fromkeys(self.table["tree"].unique(maintain_order=True))
        for tree in trees:
            require_choice(say("tree"), tree, labels)
        if labels.keys() <= set(trees):
            raise DataError(say("Every tree is left out."), hint=say("Keep some."))
        is_out = pl.col("tree").is_in(list(trees))
        reason = pl.lit(str(say("the tree was left out on request")))
        rows = self.table.filter(is_out).select("row", "tree", reason=reason)
        set_aside = pl.concat([self.set_aside, rows], how="vertical_relaxed").sort("row", maintain_order=True)
        return replace(self, table=self.table.filter(~is_out), set_aside=set_aside)


def read_stems(
    table: TableLike,
    *,
    optional: Sequence[str] = (),
    numeric: Sequence[str] = (),
    needs_height: bool = True,
    **reading: Unpack[ReadKeywords],
) -> Stems:
    """Read and check diameters measured along stems.

    Rows that cannot be right are set aside and listed. If many cannot, the error names the cause.

    Parameters
    ----------
    table : path, data frame or Stems
        A row for each measurement, or a row for each tree with the heights in its headers.
    optional, numeric : sequence of str
        As for `read_trees`.
    needs_height : bool
        If not, a stem may lack its total height, as a harvester's do.
    **reading
        See `ReadKeywords`.

    Returns
    -------
    Stems
        Diameters in cm, and heights in m.

    Examples
    --------
    >>> rows = {"tree": [1, 1, 1], "height": [20, 20, 20], "h": [0.3, 1.3, 10], "d": [29, 25, 16]}
    >>> read_stems(rows).table["dbh"].to_list()
    [25.0, 25.0, 25.0]
    """
    if isinstance(table, Stems):
        ReadOptions.of(reading).require_same(table.plan.options, table.source)
        return table.having((), optional, numeric)
    stems = in_one_round(lambda given: _read(table, ReadOptions.of(given), needs_height), reading)
    return stems.having((), optional, numeric)


def _read(table: TableLike, given: ReadOptions, needs_height: bool) -> Stems:
    given = with_saved_reading(table, given)
    [read] = tables(table, given)
    read, roles = _sections(without_dropped(read, given), given, needs_height)
    plan = plan_reading(read, roles, given, are_stems=True)
    reader = ColumnReader(plan, are_stems=True)
    # So far, faults are single values that were emptied. Whether a row can do without one is settled below.
    columns, aside = reader.read(read), Faults(read.rows)
    columns.faults.stop_if_many(len(read.rows))
    stems = tell_stems_apart(columns)
    settle_tree_sizes(columns, stems, aside, needs_height)
    if "h" not in columns.values:
        place_mid_log(columns, stems, aside)
    if "dbh" not in columns.values:
        take_dbh_from_sections(columns, stems, aside)
    if "height" not in columns.values:
        do_without_heights(columns, stems)
    check_rows(columns, stems, aside)
    order = sound_rows_in_order(columns, stems, aside)
    aside.stop_if_many(len(read.rows))
    frame = columns.frame(read)
    frame = frame if len(order) == len(frame) and (order[1:] > order[:-1]).all() else frame[order]
    frame = frame.drop(c.name for c in frame if c.name in (*DIAMETERS, *columns.labels) and not c.count())
    frame, slips = without_slips(frame, order, plan, aside) if len(order) else (frame, [])
    if not len(frame):
        raise aside.error(len(read.rows))
    set_aside, mended = _lists(columns, aside)
    cautions = tuple(shared_faults(frame, plan))
    doubts = (*cautions, *_mended_note(mended), *slips)
    lines = reading_lines(reader.description(read), [*read.notes, *plan.notes, *columns.notes, *doubts])
    return Stems(frame, set_aside, lines, plan, mended, doubts, cautions)


def holds_stems(table: PlainTable, options: ReadOptions) -> bool:
    """Whether a table has diameters at heights along the stem."""
    table = table.head()
    if stations_of(table) or _has_sections(assign_roles(table, options.columns, along_stem=False)):
        return True
    roles = assign_roles(table, options.columns, along_stem=True)
    return _has_sections(roles) and "height" in roles


def _has_sections(roles: Roles) -> bool:
    return all(roles.keys() & set(names) for names in _ONE_OF[1:3])


def _sections(table: PlainTable, options: ReadOptions, needs_height: bool) -> tuple[PlainTable, Roles]:
    """The table with a row for each section, and which column is which."""
    if not len(table.rows):
        raise DataError(say("There are no rows in {source}.", source=table.source))
    stations = stations_of(table)
    roles = assign_roles(table, options.columns, not stations, ignored_headers(table, options))
    if stations and not _has_sections(roles):
        table, roles = lengthened(table, stations, options)
    if "stand" not in options.columns:  # beside strata, it stays a column of the user's own
        roles = {role: headers for role, headers in roles.items() if role not in ("stand", "stand_area")}
    if "tree" not in roles and "stem" in roles:
        roles["tree"] = roles.pop("stem")
    if needs_height and "height" not in roles and "h" in roles and "h" not in options.columns:
        _refuse_lone_heights(table, roles["h"][0])
    for names in _ONE_OF if needs_height or "h_percent" in roles else _ONE_OF[:-1]:
        if not roles.keys() & set(names):
            raise missing_column(names[0], table.source, table.table.columns)
    return table, roles


def _refuse_lone_heights(table: PlainTable, header: str) -> None:
    """A column called 'Height' may be either kind, so it cannot be told which kind is lacking."""
    if header != "h" and header_key(header) in meanings("unsettled_headers"):
        problem = say("Found one column of heights in {source}, {header!r}.", source=table.source, header=header)
        need = say("Stems need two: h (the height of each measurement) and height (the tree's total height).")
        options = AnyOf([Option("columns", {name: "HEADER"}) for name in ("h", "height")])
        raise DataError(problem, need, say("Add the other, or name it with {options}.", options=options))


def _lists(columns: Columns, aside: Faults) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows set aside, each with its faulty values, and the rows that were kept without theirs."""
    trees, mended, gone = columns.labels["tree"], columns.faults, aside.mask()
    causes = Faults(aside.rows, mended.found + aside.found)
    return causes.listed(trees, only=gone), mended.listed(trees, only=~gone)


def _mended_note(mended: pl.DataFrame) -> Iterator[str]:
    if len(mended):
        yield say_count(
            "A faulty value was replaced or left out in {rows}: {reason}.",
            "A faulty value was replaced or left out in {rows}, first: {reason}.",
            count=len(mended),
            rows=rows_named(mended["row"]),
            reason=mended["reason"][0],
        )
