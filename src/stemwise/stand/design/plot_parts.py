"""A plot file cut down to a row for each area or factor within each plot, and the faults that show in those."""

import numpy as np
import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import Option, say
from stemwise.stand.design.visits import CLOCKS
from stemwise.tables.columns.schema import tree_key
from stemwise.tables.wording import at_row

_LEAST_COPIES = 3


def part_keys(rows: pl.DataFrame) -> list[str]:
    """What tells apart the pieces of ground that were each measured once."""
    return [name for name in ("stratum", "cluster", "plot", "subplot", "visit") if name in rows]


def plot_parts_of(rows: pl.DataFrame) -> pl.DataFrame:
    is_live, rows = pl.col("status") == "live", _with_repeats(rows)
    has_dbh, has_height = pl.col("dbh").is_not_null(), pl.col("height").is_not_null()
    keys = [*part_keys(rows), "plot_area", "baf", "stratum_area", "is_expanded"]
    rows = rows.with_columns(
        is_expanded=pl.col("given_expansion").is_not_null(),
        blank=is_live & ~has_dbh & ~has_height & ~pl.col("is_set_aside") & (pl.col("count").fill_null(1) <= 1),
        sized=is_live & has_dbh,
        unsized=is_live & ~has_dbh,
        gaps=is_live & has_dbh & ~has_height,
        dead_gaps=(pl.col("status") == "dead") & has_dbh & ~has_height,
    )
    same = [name for name in keys if not rows[name].ne_missing(rows[name].first()).any()]  # each key slows the grouping
    plot_parts = rows.group_by([name for name in keys if name not in same] or "is_expanded", maintain_order=True).agg(
        pl.col("blank", "sized", "unsized", "gaps", "dead_gaps", "repeats", "copies").sum(),
        *(_time(name, "visit" in rows) for name in CLOCKS if name in rows),
        first_row=pl.col("row").min(),
        last_row=pl.col("row").max(),
        rows=pl.len(),
        thinnest=pl.col("dbh").min(),
        thickest=pl.col("dbh").max(),
        least_each=pl.col("given_expansion").min(),
    )
    plot_parts = plot_parts.with_columns(pl.lit(rows[name].first(), rows.schema[name]).alias(name) for name in same)
    return plot_parts.select(*keys, pl.exclude(keys))


def _time(name: str, has_visits: bool) -> pl.Expr:
    """Without visits, an age is the plot's only if every tree has that same one."""
    cells = pl.col(name)
    return cells.drop_nulls().first() if has_visits else pl.when(cells.n_unique() == 1).then(cells.first())


def _with_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """A row that `repeats` a label may be a fork. It `copies` one if it has the same dbh too, or stands apart."""
    if "tree" not in rows:
        return rows.with_columns(repeats=False, copies=False)
    keys = [rows[name] for name in tree_key(rows) if rows[name].count()]
    hashes = np.zeros(len(rows), np.uint64)
    for seed, key in enumerate(keys):
        hashes = hashes * np.uint64(1_000_003) + key.hash(seed).to_numpy()
    if np.diff(np.sort(hashes)).all():
        return rows.with_columns(repeats=False, copies=False)
    rows = rows.with_columns(label=hashes)
    label, is_sized = pl.col("label"), pl.col("tree").is_not_null() & pl.col("dbh").is_not_null()
    rows = rows.with_columns(repeats=is_sized & ~label.is_first_distinct())
    is_no_fork = (label != label.shift()) | (pl.col("dbh") == pl.col("dbh").shift())
    return rows.with_columns(copies=pl.col("repeats") & is_no_fork)


def check_repeats(plot_parts: pl.DataFrame) -> list[str]:
    """Rows entered twice, or two visits to a plot, would double its figures. Half of its rows are then copies."""
    if len(doubled := plot_parts.filter(pl.col("copies") >= _LEAST_COPIES, pl.col("copies") >= 0.4 * pl.col("rows"))):
        first = doubled.row(0, named=True)
        named = {"plot": plot_name(first), "count": first["copies"]}
        unnamed = say(
            "If it is several plots, name their column with {option}.", option=Option("columns", {"plot": "HEADER"})
        )
        raise DataError(
            say("{plot} has {count:,} rows that repeat an earlier tree's label.", **named),
            say("It begins on row {row}.", row=first["first_row"]),
            unnamed
            if first["plot"] is None
            else say(
                "Keep each row once, or add a column that tells them apart: `visit`, `subplot`, `stand` or `stem`."
            ),
        )
    count = plot_parts["repeats"].sum()
    forks = say("{count:,} rows repeat a tree's label, and count as further stems of forked trees.", count=count)
    return [forks] if count else []


def require_labels(plot_parts: pl.DataFrame) -> None:
    for name in (name for name in ("stratum", "plot", "visit", "cluster") if name in plot_parts):
        if 0 < plot_parts[name].null_count() < len(plot_parts):
            row = plot_parts.filter(pl.col(name).is_null())["first_row"].min()
            problem = say("A tree has no {name!r}.", name=name)
            raise DataError(problem, at_row(row), say("Fill it in, or remove the row."))


def check_nesting(plot_parts: pl.DataFrame) -> list[str]:
    """A plot may have several areas only as nested plots do, with the thicker trees on the larger."""
    areas = (
        plot_parts.drop_nulls("thickest")
        .filter(pl.col("baf").is_null(), ~pl.col("is_expanded"))
        .group_by("part", "stratum", "plot", "plot_area")
    )
    nested = areas.agg(pl.col("first_row", "thinnest").min(), pl.col("thickest").max()).filter(
        pl.col("plot_area").drop_nulls().n_unique().over("part") > 1
    )
    below = pl.col("thickest").shift().over("part")
    wrong = nested.sort("plot_area").filter(pl.col("plot_area").is_null() | (pl.col("thinnest") < below))
    if len(wrong):
        first = wrong.sort("first_row").row(0, named=True)
        raise DataError(
            say("{name} has more than one area.", name=plot_name(first)),
            at_row(first["first_row"]),
            say("Give each plot one area and its own label. In nested plots, give every tree the area for its size."),
        )
    return [say("Plots with several areas are taken as nested: each tree counts for its own area.")] * bool(len(nested))


def plot_name(plot: dict) -> str:
    name = say("The plot") if plot["plot"] is None else say("Plot {name!r}", name=plot["plot"])
    return name if plot["stratum"] is None else say("{plot} of stratum {name!r}", plot=name, name=plot["stratum"])
