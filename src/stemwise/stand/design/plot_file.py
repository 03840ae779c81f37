"""A plot file, which an inventory goes through more than once."""

import math
from collections.abc import Iterator, Mapping

import polars as pl

from stemwise.core.messages import say
from stemwise.stand.design.visits import clock_headers
from stemwise.stand.models import Models
from stemwise.tables.any_table import TableLike
from stemwise.tables.columns.cells import as_labels
from stemwise.tables.columns.schema import OF_A_DESIGN
from stemwise.tables.options import ReadKeywords
from stemwise.tables.trees import Trees, stream_trees
from stemwise.trees.standing import ABOUT_A_STEM, CALLS

READ_ROWS = 200_000
_OPTIONAL = {
    **dict.fromkeys(("plot", "stratum", "species", "status"), pl.String),
    **dict.fromkeys(
        ("height", "height_sd", "count", "plot_area", "stratum_area", "baf", "given_expansion"), pl.Float64
    ),
}


class PlotFile:
    """Gives each batch as it was read, and its rows with every optional column. One batch alone is read only once.

    In the rows, a radius has become a `plot_area`, and `given_expansion` is the file's own expansion of the whole row.
    """

    def __init__(self, table: TableLike, source: Models, reading: ReadKeywords) -> None:
        self.table, self.source, self._reading = table, source, reading
        self._whole: list[tuple[Trees, pl.DataFrame]] = []
        self.first: Trees

    def read_with(self, roles: Mapping[str, tuple[str, ...]]) -> None:
        """From now on, these headers give these standard columns."""
        found = {role: "+".join(headers) for role, headers in roles.items()}
        self._reading, self._whole = {**self._reading, "columns": {**(self._reading.get("columns") or {}), **found}}, []

    def __iter__(self) -> Iterator[tuple[Trees, pl.DataFrame]]:
        if self._whole:
            yield from self._whole
            return
        optional = tuple(dict.fromkeys((*ABOUT_A_STEM, *CALLS, *OF_A_DESIGN, *self.source.optional)))
        required, numeric, before = self.source.required, self.source.covariates, 0
        batches = stream_trees(
            self.table, required, optional=optional, numeric=numeric, batch_rows=READ_ROWS, **self._reading
        )
        last: dict[str, str | None] = {}
        for number, read in enumerate(batches):
            clocks = clock_headers(read)
            read = self.source.used(read.using(*clocks.values()) if "visit" in read.headers else read)
            if not number:
                read.require_one_row_a_tree(say("An inventory needs a plot file, with one row for each standing tree."))
                self.first = read
            rows = self.source.rows_of(read)
            rows = rows.with_columns(as_labels(read.table[header]).alias(name) for name, header in clocks.items())
            rows = rows.with_columns(
                read.table[name].alias("given_expansion" if name == "expansion" else name)
                for name in OF_A_DESIGN
                if name in read.headers
            )
            rows = rows.with_columns(
                pl.lit(None, kind).alias(name) for name, kind in _OPTIONAL.items() if name not in rows
            )
            for name in (name for name in ("cluster", "subplot") if name in rows and len(rows)):
                rows = rows.with_columns(pl.col(name).forward_fill().fill_null(last.get(name) or ""))
                last[name] = rows[name][-1]
            is_set_aside = pl.col("row").is_in(read.set_aside["row"].cast(rows["row"].dtype).implode())
            rows = self._with_design(rows).with_columns(pl.col("status").fill_null("live"), is_set_aside=is_set_aside)
            # Draws are keyed on this, and not on `row`, which a title or an empty line would shift.
            yield (batch := (read, rows.with_row_index("data_row", before + 1)))
            before += len(rows)
        self._whole = [] if number else [batch]

    def rows(self) -> Iterator[pl.DataFrame]:
        return (rows for _, rows in self)

    def _with_design(self, rows: pl.DataFrame) -> pl.DataFrame:
        if "radius" in rows:
            rows = rows.with_columns(plot_area=pl.coalesce(math.pi * pl.col("radius") ** 2, "plot_area"))
        if self.first.plan.is_fia and "expansion" in self.first.headers:  # a row with no factor is not in the sample
            return rows.with_columns(pl.col("given_expansion").fill_null(0.0))
        if {"count", "expansion"} <= self.first.headers.keys():
            # Beside a tally, the factor is each tree's if that leaves fewer different factors, and else the row's.
            counted = self.first.table.filter(pl.col("count") > 0)
            if counted["expansion"].n_unique() < (counted["expansion"] / counted["count"]).round_sig_figs(2).n_unique():
                return rows.with_columns(pl.col("given_expansion") * pl.col("count").fill_null(1))
        return rows
