"""A table of plots beside the trees. Its columns are joined to their rows, and a plot with no trees gets a row."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import say
from stemwise.tables.any_table import PlainTable, TableLike, tables
from stemwise.tables.columns.cells import NumberReader, as_text
from stemwise.tables.columns.header_kinds import OF_A_TIME, header_kind, of_kinds
from stemwise.tables.columns.labels import LEADING_ZEROS
from stemwise.tables.columns.marks import marks_of
from stemwise.tables.columns.roles import Roles, further_roles, missing_column
from stemwise.tables.columns.schema import PLOT_KEY, TREES
from stemwise.tables.columns.tree_roles import free_headers, tree_roles
from stemwise.tables.columns.words import squeezed
from stemwise.tables.design.treeless import require_measured
from stemwise.tables.layout.row_groups import changes, is_written_once
from stemwise.tables.options import IfPresent, ReadOptions

Key = list[tuple[str, str]]  # pairs of headers: the trees', and the plots'
_OF_TREES = {"tree", "stem", "dbh", "girth", "height", "h", "d", "count", "status", "dead", "live", "broken_height"}
_ROUNDING = 1.01  # of shares that add up to a whole plot


def with_plots(blocks: Iterable[PlainTable], source: TableLike, options: ReadOptions) -> Iterator[PlainTable]:
    """The trees' blocks with the plots' columns. The rows of treeless plots come last."""
    join = None
    for trees in blocks:
        join = join or _Join(trees, source, options)
        last = join.joined(trees)
        if last.is_whole:
            yield join.with_treeless(last, last.table)
            return
        yield last
    if join and len((treeless := join.with_treeless(last, last.table.clear())).rows):
        yield treeless


class _Join:
    def __init__(self, trees: PlainTable, source: TableLike, options: ReadOptions) -> None:
        [plots] = tables(source, ReadOptions(leading_zeros=options.leading_zeros))
        self.plots, self._options = plots, _for_either_table(options)
        own, theirs = _roles(trees.head(), self._options), _roles(plots, self._options)
        if "cluster" in own and "cluster" not in theirs and of_kinds(theirs.get("plot", ()), "cluster"):
            theirs["cluster"] = theirs.pop("plot")  # it lists clusters, and not their plots
        lower = (own[role][-1] for role in ("plot", "subplot") if role in own and role not in theirs)
        self._first_parts = {header: trees.labels(header).drop_nulls().first() for header in lower}
        self._key = self._shared_key(trees.head(), own, theirs)
        self._part = list(zip(own["part"], theirs["part"])) if "part" in own and "part" in theirs else []
        self._has_parts = "part" in theirs or self._plot_labels(self._key).is_duplicated().any()
        if self._has_parts and "forest_share" not in theirs:
            self._refuse_repeats(self._plot_labels(self._key + self._part))
        self._labels, self._above = self._plot_labels(self._key), dict[str, str | None]()
        self._once = [header for header, _ in self._key if _is_written_once(trees.labels(header))]
        self._is_out = pl.repeat(False, len(plots.rows), eager=True)
        for mark in marks_of(plots, self._options):
            if mark.meaning == "outside":
                self._is_out |= mark.rows(plots)
        keys = {theirs for _, theirs in self._key + self._part}
        known = {squeezed(header) for header in trees.table.columns}
        self._new = [header for header in plots.table.columns if header not in keys and squeezed(header) not in known]
        self._shared = [(h, plots.header(h)) for h in trees.table.columns if h in plots.table and h not in keys]
        of_trees = [header for role in theirs.keys() & _OF_TREES for header in theirs[role]]
        self._not_of_trees = [h for h in self._new if h in of_trees or header_kind(h) in ("remarks", "dead", "live")]
        with_roles = {header for role in theirs.keys() - _OF_TREES for header in theirs[role]}
        self._telling = _telling_headers(
            self._shared, self._key, [h for h in self._new if h not in with_roles], options
        )
        self._cells, self._met = self._in_numbers(theirs), np.zeros(len(plots.rows), bool)

    def joined(self, trees: PlainTable) -> PlainTable:
        labels = self._tree_labels(trees, self._key)
        places = self._places(labels, self._labels)
        if len(unknown := np.flatnonzero((places.is_null() & labels.is_not_null()).to_numpy())):
            plot = "/".join(str(trees.labels(header)[int(unknown[0])] or "") for header, _ in self._key)
            raise DataError(
                say("{source} has no row for plot {plot!r}.", source=self.plots.source, plot=plot),
                trees.where(unknown[0]),
                say("Write each plot's label alike in both tables."),
            )
        self._met |= self._labels.is_in(labels.unique().implode()).to_numpy()
        if self._part:
            key = self._key + self._part
            places = self._places(self._tree_labels(trees, key), self._plot_labels(key)).fill_null(places)
        cells = trees.table.hstack(self._cells[self._new].select(pl.all().gather(places)) if self._new else [])
        units = {**trees.units, **{header: unit for header in self._new if (unit := self.plots.stated_unit(header))}}
        origin = "of_parts" if self._has_parts else "of_plots"
        note = say("The plots' own columns come from {source}.", source=self.plots.source)
        not_of_trees = (*trees.not_of_trees, *self._not_of_trees)
        joined = replace(trees, table=cells, units=units, notes=(*trees.notes, note), not_of_trees=not_of_trees)
        return replace(joined, **{origin: (*getattr(trees, origin), *self._new)})  # type: ignore[arg-type]

    def with_treeless(self, last: PlainTable, cells: pl.DataFrame) -> PlainTable:
        """`cells`, which are the last block's or none, and then a row for each plot that had no trees."""
        places = self._places(self._labels.filter(~self._met).unique(maintain_order=True).drop_nulls(), self._labels)
        if not self._keeps_treeless(places):
            places = places.clear()
        own = {header: as_text(self.plots.table[theirs]) for header, theirs in self._key + self._part}
        own |= {header: self._cells[theirs] for header, theirs in self._shared if header_kind(header) in OF_A_TIME}
        own |= {
            header: self.plots.labels(theirs) for header, theirs in self._shared if not self.plots.is_numeric(theirs)
        }
        own |= {header: self._cells[header] for header in self._new}
        for header, theirs in self._shared:
            own.setdefault(header, _respelled(self.plots, theirs, last.number_reader))
        treeless = pl.DataFrame(own)[places].with_columns(
            pl.lit(label, pl.String).alias(header) for header, label in self._first_parts.items()
        )
        after = (last.rows[-1] if len(last.rows) else 0) + 1 + np.arange(len(places))
        rows = np.concatenate([last.rows[: len(cells)], after])
        if len(places):
            cells = _stacked(cells, treeless)
        return replace(last, table=cells, rows=rows)

    def _keeps_treeless(self, places: pl.Series) -> bool:
        if self._options.treeless is None:
            is_empty = pl.Series(np.isin(np.arange(len(self._met)), places.to_numpy())) & ~self._is_out
            measured = self._labels.filter(~self._is_out).n_unique()
            require_measured(self.plots, is_empty, pl.Series(self._met), measured, self._telling)
        return self._options.treeless != "skip"

    def _shared_key(self, trees: PlainTable, own: Roles, theirs: Roles) -> Key:
        """The labels that both tables have; and their places and times, as far as those tell its rows apart."""
        for table, roles in ((trees, own), (self.plots, theirs)):
            if not roles.keys() & {"plot", "cluster"}:
                raise missing_column("plot", table.source, table.table.columns)
        key = [pair for role in PLOT_KEY for pair in zip(own.get(role, ())[::-1], theirs.get(role, ())[::-1])]
        free = free_headers(trees, own, self._options), free_headers(self.plots, theirs, self._options)
        alike = [(header, found) for header in free[0] if (found := self.plots.find(header)) in free[1]]
        pairs = [(header, found) for header, found in alike if header_kind(header) in ("place", "scope")]
        for kind in ("occasion", "year", "date", "age"):
            pairs += list(zip(of_kinds(free[0], kind), of_kinds(free[1], kind)))
        for pair in pairs:
            if self._plot_labels([*key, pair]).n_unique() > self._plot_labels(key).n_unique():
                key.append(pair)
        return key

    def _refuse_repeats(self, labels: pl.Series) -> None:
        if len(again := (~labels.is_first_distinct()).arg_true()):
            raise DataError(
                say("{source} has more than one row for a plot.", source=self.plots.source),
                self.plots.where(again[0]),
                say("Give both tables the visit or stratum that tells them apart, or give each part its forest_share."),
            )

    def _in_numbers(self, roles: Roles) -> pl.DataFrame:
        """Its cells, with sizes read by its own decimal mark, and with each whole plot's share of forest."""
        sizes = [headers[0] for role, headers in roles.items() if not TREES[role].is_text]
        cells = self.plots.table.with_columns(pl.Series(h, self.plots.numbers(h), nan_to_null=True) for h in sizes)
        if "forest_share" not in roles:
            return cells
        [header] = roles["forest_share"]
        all_of_it = 100 if self.plots.unit(header) == "%" else 1
        cells = cells.with_columns(pl.col(header) / all_of_it)
        if len(lacking := (cells[header].is_null() & ~self._is_out).arg_true()):
            problem = say("A plot has no {header!r}.", header=header)
            raise DataError(problem, self.plots.where(lacking[0]), say("Fill it in, or remove the row."))
        parts = pl.DataFrame({"plot": self._labels, "share": cells[header].set(self._is_out, 0.0)})
        whole = parts.select(pl.col("share").sum().over("plot")).to_series()
        cells = cells.with_columns(whole.set(whole.is_between(1, _ROUNDING), 1.0).alias(header))
        if len(wrong := (~cells[header].is_between(0, 1)).arg_true()):
            problem = say("A plot's {header!r} must add up to a share from 0 to 1.", header=header)
            raise DataError(problem, self.plots.where(wrong[0]), say("Write 0.5 for half, and list each part once."))
        return cells.with_columns(pl.col(header) * all_of_it)

    def _places(self, labels: pl.Series, among: pl.Series) -> pl.Series:
        """For each label, its row of the plots: one that is in the sample, if any is."""
        rows = pl.DataFrame({"label": among, "is_out": self._is_out}).with_row_index().drop_nulls()
        rows = rows.sort("is_out", maintain_order=True).unique("label", keep="first")
        return labels.replace_strict(rows["label"], rows["index"], default=None, return_dtype=pl.UInt32)

    def _plot_labels(self, key: Key) -> pl.Series:
        return self._as_one([self.plots.labels(header) for _, header in key], key)

    def _tree_labels(self, trees: PlainTable, key: Key) -> pl.Series:
        columns = []
        for header, _ in key:
            cells = trees.labels(header)
            if header in self._once and len(cells):
                cells = cells.forward_fill().fill_null(self._above.get(header) or "")
                self._above[header] = cells[-1]
            columns.append(cells)
        return self._as_one(columns, key)

    def _as_one(self, columns: list[pl.Series], key: Key) -> pl.Series:
        """Whatever their letter case, and their leading zeros unless those tell the table's own labels apart."""
        labels = []
        for place, (cells, (_, header)) in enumerate(zip(columns, key)):
            listed = self.plots.labels(header)
            label = pl.lit(cells.alias(str(place))).str.to_lowercase()
            if listed.str.replace_all(LEADING_ZEROS, "$1$2").n_unique() == listed.n_unique():
                label = label.str.replace_all(LEADING_ZEROS, "$1$2")
            labels.append(label)
        return pl.select(pl.concat_str(labels, separator="\x1f")).to_series()


def _for_either_table(options: ReadOptions) -> ReadOptions:
    """Each entry applies to whichever table has its header."""

    def keyed(entries: Mapping[str, str]) -> dict[str, str]:
        return {IfPresent(key): value for key, value in entries.items()}

    return replace(
        options,
        columns={role: header and IfPresent(header) for role, header in options.columns.items()},
        status_codes=keyed(options.status_codes),
        ignore=[*map(IfPresent, options.ignore)],
        drop=[*map(IfPresent, options.drop)],
        visit=(),
    )


def _roles(table: PlainTable, options: ReadOptions) -> Roles:
    roles = tree_roles(table, (), options)
    return further_roles(table, roles, options) | roles


def _telling_headers(shared: Key, key: Key, spare: list[str], options: ReadOptions) -> list[str]:
    """The plots' columns that may show that those with no trees were not measured, or are of another survey."""
    in_both = of_kinds([header for _, header in (*key, *shared)], "visit", "occasion", "year", "place", "scope")
    if options.ignore_rest:
        return list(dict.fromkeys(in_both))
    answered = {*options.ignore, *options.harmless}
    own = [header for header in spare if header_kind(header) in (None, "remarks") and header not in answered]
    return list(dict.fromkeys(in_both + own))


def _stacked(trees: pl.DataFrame, treeless: pl.DataFrame) -> pl.DataFrame:
    """A data frame's dates and flags become text, as the plots' are."""
    types = {name: trees.schema[name] for name in treeless.columns if trees.schema[name] != treeless.schema[name]}
    worded = [name for name, kind in types.items() if not kind.is_numeric()]
    trees, treeless = (table.with_columns(as_text(table[name]) for name in worded) for table in (trees, treeless))
    numeric = {name: kind for name, kind in types.items() if kind.is_numeric()}
    return pl.concat([trees, treeless.cast(pl.Schema(numeric), strict=False)], how="diagonal")


def _is_written_once(labels: pl.Series) -> bool:
    return labels.has_nulls() and is_written_once(labels.is_not_null().to_numpy(), changes(labels))


def _respelled(plots: PlainTable, header: str, reader: NumberReader) -> pl.Series:
    """Numbers as the trees' file writes them."""
    text = as_text(pl.Series(plots.numbers_and_faults(header)[0]))
    return text.str.replace(".", reader.decimal or ".", literal=True)
