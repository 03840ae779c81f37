"""What labels that recur prove, under headers that plainly name a place or a time.

A plot lies in one place, so a label that is met in two farms names two plots. A tree is measured once at a visit, so
a time at which the same trees are met again names a visit. Whatever falls short of that is left to be asked.
"""

import polars as pl

from stemwise.tables.columns.header_kinds import of_kinds
from stemwise.tables.columns.roles import Roles
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.columns.words import meanings, squeezed
from stemwise.tables.design.spare_cells import SpareCells, hashed, spare_headers
from stemwise.tables.plan import ReadingPlan

_KEPT_ROWS = 200_000  # of a longer file, the trees whose labels have the lowest hashes
_MET_AGAIN = 0.25  # of the trees. A few labels may recur by a slip, or as the stems of forks
_ALIKE = 0.5  # the correlation of a label's sizes, under which it may name other trees each time


class RecurringLabels:
    def __init__(self, plan: ReadingPlan) -> None:
        spare, self._plan, self._cells = spare_headers(plan), plan, SpareCells()
        self._places = of_kinds(spare, "place") if plan.columns.keys() & {"plot", "stratum"} else []
        self._row_and_pit = [*of_kinds(spare, "row")[:1], *of_kinds(spare, "pit")[:1]]
        if "tree" in plan.columns or len(self._row_and_pit) < 2:
            self._row_and_pit = []
        are_plots = "plot" in plan.columns and "dbh" not in plan.assumed  # a row is then a plot, met again as a tree is
        has_labels = "tree" in plan.columns or self._row_and_pit or are_plots
        self._times = (
            of_kinds(spare, "occasion", "year", "date", "age") if has_labels and "visit" not in plan.columns else []
        )
        self._plots, self._trees = list[pl.DataFrame](), list[pl.DataFrame]()

    @property
    def needs_rows(self) -> bool:
        return bool(self._places or self._times)

    def add(self, table: pl.DataFrame) -> None:
        places = {f"place {header}": self._cells.of(table, header) for header in self._places}
        plots = table.select(*plot_key(table, across_visits=True), "row").drop("row").hstack(pl.DataFrame(places))
        if places:
            self._plots.append(plots.unique())
        if not self._times:
            return
        labels = [table[name] for name in ("tree", "stem") if name in table]
        labels += [self._cells.of(table, header) for header in self._row_and_pit]
        plot = hashed(plots.get_columns(), len(table))
        times = {f"time {header}": self._cells.of(table, header) for header in self._times}
        trees = pl.DataFrame({"plot": plot, "tree": hashed([plot, *labels], len(table)), **times}).with_columns(
            # A time may be written only where it changes.
            pl.col(list(times)).forward_fill(),
            dbh=table.get_column("dbh", default=pl.Series([None] * len(table), dtype=pl.Float64)),
        )
        trees = pl.concat([*self._trees, trees.filter(labels[0].is_not_null()) if labels else trees])
        if len(trees) > _KEPT_ROWS:
            trees = trees.filter(pl.col("tree") <= pl.col("tree").bottom_k(_KEPT_ROWS).max())
        self._trees = [trees]

    def roles(self) -> Roles:
        """The standard columns that change."""
        roles = self._within_places() if self._plots else {}
        if visit := self._visit():
            roles["visit"] = (visit,)
        if self._row_and_pit and (visit or "visit" in self._plan.columns):
            roles["tree"] = tuple(self._row_and_pit)
        return roles

    def _within_places(self) -> Roles:
        plan, plots, roles = self._plan, pl.concat(self._plots), Roles()
        key = plot_key(plots)
        stand = "stand" if "stand" in key else "stratum" if plan.is_stand else None
        unit = next((name for name in ("cluster", "plot") if name in key), None)
        for header in self._places:
            place = f"place {header}"
            if all(squeezed(cell) in meanings("flags") and not cell.isdigit() for cell in plots[place].drop_nulls()):
                continue
            for role in filter(None, (stand, unit)):
                within = [name for name in key if name not in ("plot", "subplot", "cluster") or role in (name, "plot")]
                if role not in plan.options.columns and plots.n_unique([*within, place]) > plots.n_unique(within):
                    roles[role] = (header, *roles.get(role, plan.role_headers(role)))
                    key.append(place)
                    break
        return roles

    def _visit(self) -> str | None:
        """Of the times at which the trees are met again, the first that tells the most rows apart."""
        if not self._trees or not len(trees := self._trees[0]):
            return None
        header = max(self._times, key=lambda header: trees.n_unique(["tree", f"time {header}"]))
        met = trees.group_by("tree", time=f"time {header}", maintain_order=True).agg(
            pl.col("plot").first(), pl.col("dbh").max()
        )
        again = met.filter(pl.col("tree").is_duplicated())
        if again["tree"].n_unique() < _MET_AGAIN * met["tree"].n_unique():
            return None
        size = pl.col("dbh") - pl.col("dbh").mean().over("plot", "time")
        pairs = (
            again.drop_nulls("dbh").select("tree", size=size).with_columns(before=pl.col("size").shift().over("tree"))
        )
        likeness = pairs.drop_nulls().select(pl.corr("size", "before")).item()
        return None if likeness is not None and likeness < _ALIKE else header
