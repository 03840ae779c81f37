"""A plot file, which an inventory plans once and goes through more than once."""

from collections.abc import Iterator

import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import say
from stemwise.stand.models import Models
from stemwise.tables.any_table import TableLike
from stemwise.tables.columns.schema import OF_A_DESIGN, TIMES
from stemwise.tables.design.spare_cells import SpareCells
from stemwise.tables.options import ReadKeywords, ReadOptions
from stemwise.tables.trees import Trees, in_batches, tree_blocks
from stemwise.tables.wording import at_row
from stemwise.trees.standing import ABOUT_A_STEM, CALLS
from stemwise.trees.weights import require_one_weight, weight_columns

READ_ROWS = 200_000
CLOCKS = {kind: f"written_{kind}" for kind in TIMES}  # the cells that may tell when a plot was measured
_OPTIONAL = {
    **dict.fromkeys(("plot", "stratum", "stand", "species", "status", "removal"), pl.String),
    **dict.fromkeys(("height", "height_sd", "stratum_area", "stand_area", "forest_share"), pl.Float64),
}


class PlotFile:
    """Gives each batch as it was read, and its rows with every optional column and with `weight_columns`.

    A file of one batch is read only once.
    """

    def __init__(self, table: TableLike, source: Models, reading: ReadKeywords) -> None:
        self.source = source
        self._blocks = tree_blocks(table, source.required, ReadOptions.of(reading), READ_ROWS, survey=True)
        self._whole: list[tuple[Trees, pl.DataFrame]] = []
        self._labels: pl.DataFrame | None = None
        self.first: Trees

    def relabel(self, labels: pl.DataFrame) -> None:
        """From now on, rows with these labels have the one in each column `settled_NAME` as their NAME."""
        self._labels = labels
        self._whole = [(read, self._relabelled(rows)) for read, rows in self._whole]

    def __iter__(self) -> Iterator[tuple[Trees, pl.DataFrame]]:
        if self._whole:
            yield from self._whole
            return
        batches, before = 0, 0
        for read in self._batches():
            if not batches:
                read.require_one_row_a_tree(say("An inventory needs a plot file, with one row for each standing tree."))
                self.first = read
            # Draws are keyed on this, and not on `row`, which a title or an empty line would shift.
            rows = self._relabelled(self._rows_of(read)).with_row_index("data_row", before + 1)
            yield read, rows
            batches, before = batches + 1, before + len(rows)
        if batches == 1:
            self._whole = [(read, rows)]

    def rows(self) -> Iterator[pl.DataFrame]:
        return (rows for _, rows in self)

    def _batches(self) -> Iterator[Trees]:
        optional = tuple(dict.fromkeys((*ABOUT_A_STEM, *CALLS, *OF_A_DESIGN, *self.source.optional)))
        for block in self._blocks:
            for read in in_batches(block.having(self.source.required, optional, self.source.covariates), READ_ROWS):
                if "visit" in read.headers:
                    read = read.using(*read.plan.clocks.values())
                if "forest_share" in read.headers:
                    read = read.using(*read.plan.role_headers("part"))
                yield self.source.used(read)

    def _rows_of(self, read: Trees) -> pl.DataFrame:
        require_one_weight(read)
        self._require_own_inputs(read)
        plan, table = read.plan, read.table
        own = [table["forest_share"]] if "forest_share" in read.headers else []
        if plan.has_status and "removal" in table:
            own.append(table["removal"])
        for kind, header in plan.clocks.items():
            own.append(SpareCells().of(table, header if header in table else "visit").alias(CLOCKS[kind]))
        rows = self.source.rows_of(read).with_columns(*weight_columns(read), *own)
        rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in _OPTIONAL.items() if name not in rows)
        rows = rows.with_columns(
            pl.col("status").fill_null("live"),
            is_outside=pl.col("removal").eq_missing("outside"),
            is_set_aside=pl.col("row").is_in(read.set_aside["row"].cast(rows["row"].dtype).implode()),
        )
        if plan.has_status and "is_plot_dropped" in table:
            rows = rows.with_columns(forest_share=pl.when(table["is_plot_dropped"]).then(0.0).otherwise("forest_share"))
        if plan.standard and "expansion" in read.headers:  # there, a tree that has fallen or was cut has no factor
            rows = rows.with_columns(pl.col("given_expansion").fill_null(0.0))
        return rows

    def _require_own_inputs(self, read: Trees) -> None:
        rows = read.table["row"]
        if self.source.covariates and len(forked := rows.filter(rows == rows.shift())):
            problem = say("One value of {headers!r} would serve several stems.", headers=self.source.covariates)
            raise DataError(problem, at_row(forked[0]), say("Write each stem of a forked tree on a row of its own."))

    def _relabelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._labels is None:
            return rows
        settled = {name.removeprefix("settled_"): name for name in self._labels.columns if name.startswith("settled_")}
        key = [name for name in self._labels.columns if name not in settled.values()]
        rows = rows.join(self._labels, on=key, how="left", nulls_equal=True, maintain_order="left")
        return rows.with_columns(pl.coalesce(new, name).alias(name) for name, new in settled.items()).drop(
            settled.values()
        )
