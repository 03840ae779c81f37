"""Updating a model from a table's upper diameters before any tree is worked out, for predictions, logs and totals."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray
from stemwise.core.errors import warn
from stemwise.core.messages import AnyOf, Option, say, say_count, sentences
from stemwise.core.results.frames import declare
from stemwise.core.results.glossary import BARK
from stemwise.tables.columns.schema import plot_key, tree_key
from stemwise.tables.wording import first_few, rows_named
from stemwise.taper.geometry.stems import STUMP
from stemwise.taper.prediction.standing_stems import ModelledStems
from stemwise.taper.updating.diameters import UpperDiameters
from stemwise.trees.faults import faultless, tree_faults
from stemwise.trees.measured import possible_measurements
from stemwise.trees.standing import height_sds, not_live, numbers

MOST_DIAMETERS = 100_000  # beyond these, an even share of them teaches
_ALL_ALIKE = 3  # trees of a species with one and the same form class, which was then assumed
_SAMPLE_TREES = 2_000
_OF_A_DIAMETER = "upper_diameter"


@dataclass(frozen=True, eq=False)
class Teaching:
    """What upper diameters taught the model of the stems `before`, which gave the stems `after`.

    `diameters` are those that counted, and their table also has the `tree` label, `row` and `is_wild`.
    `contradictions` are the shares of volume by which they differ from each model that they contradict.
    Others did not count, as they were `assumed` or already `known`. `moved` is the share by which the volume changed.
    """

    before: ModelledStems
    after: ModelledStems
    diameters: UpperDiameters | None = None
    contradictions: tuple[tuple[str, float], ...] = ()
    assumed: int = 0
    known: int = 0
    moved: float = 0.0

    @property
    def wild(self) -> pl.DataFrame:
        """The diameters that were weighed down: `tree`, `h` [m], `d` [cm], and the `row` where it is written."""
        if not self.diameters:
            return pl.DataFrame(schema={"tree": str, "dbh": float, "h": float, "d": float, "row": int})
        table = self.diameters.table.with_columns(dbh=self.diameters.trees.dbh).filter("is_wild")
        return declare(table.select("tree", "dbh", "h", "d", "row"))

    def judged_on(self, rows: pl.DataFrame, stands_for: FloatArray | None = None) -> Self:
        """With `moved` for these `standing_rows`, or for an even sample of them."""
        if not self.diameters:
            return self
        step = -(-len(rows) // _SAMPLE_TREES) or 1
        rows, weights = rows.gather_every(step), (np.ones(len(rows)) if stands_for is None else stands_for)[::step]
        before, after = self.before.usable(rows, calibrated=False), self.after.usable(rows)
        if not len(before.rows):
            return self
        volumes = [each.stems(self.before.side).volume(STUMP, each.trees.height) for each in (before, after)]
        old, new = np.array(volumes) @ weights[before.is_usable]
        return replace(self, moved=float(new / old - 1)) if old > 0 else self

    def notes(self) -> Iterator[str]:
        if self.diameters:
            counts = {"count": len(self.diameters), "trees": self.diameters.table["tree_index"].n_unique()}
            yield sentences(
                say("Upper diameters updated the taper model: {count:,}, on {trees:,} of the trees.", **counts),
                say("They moved the volume by about {moved:+z.1%}.", moved=self.moved),
            )
        if self.assumed:
            yield say(
                "Form classes that are the same for a whole species are taken as assumed: {count:,}. They shape their "
                "own trees, and do not update the model.",
                count=self.assumed,
            )
        if self.known:
            yield say("Upper diameters that the model had learned from before: {count:,}.", count=self.known)

    def cautions(self) -> Iterator[str]:
        if len(wild := self.wild):
            yield say_count(
                "{count:,} upper diameter is far from the others, and is weighed down: tree {trees}, in {rows}.",
                "{count:,} upper diameters are far from the others, and are weighed down: trees {trees}, in {rows}.",
                count=len(wild),
                trees=first_few(wild["tree"]),
                rows=rows_named(wild["row"]),
            )
        for name, share in self.contradictions:
            yield say(
                "The upper diameters contradict the taper model {name}: alone, they would move its volumes by "
                "{share:+.0%}. It moved only as far as its own error allows, and the limits are wider for the rest. "
                "Check the instrument and the side of the bark. If these trees do differ from the model's, fell some "
                "of them, or let the diameters lead with {general}.",
                name=name,
                share=share,
                general=Option("taper", "general"),
            )


def teach(
    stems: ModelledStems,
    batches: Iterable[pl.DataFrame],
    completed: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
) -> Teaching:
    """`batches` are all the `standing_rows`. `completed` gives some of them their heights and the model's inputs."""
    rows, is_mixed, has_plots = _measured_rows(stems, batches)
    if not len(rows):
        return Teaching(stems, stems)
    found = rows[_OF_A_DIAMETER].struct.unnest()
    rows = completed(rows.drop(_OF_A_DIAMETER))
    is_live = faultless(not_live(rows), len(rows))
    trees = stems.trees_of(rows, is_live, calibrated=False)
    has_stem = is_live & faultless(tree_faults(trees, stems.breast_height), len(rows))
    found = found.with_columns(_identities(rows, found, has_plots), height_sd=height_sds(rows))
    places = np.flatnonzero(has_stem)
    places = places[found["identity"][places].is_first_distinct().to_numpy()]  # a tree may have several rows
    places = places[_is_usable(stems, found[places], trees.dbh[places], trees.height[places])]
    if not len(places):
        return Teaching(stems, stems)

    digests = [zlib.crc32(identity.encode()) for identity in found["identity"][places]]
    table = found[places].with_columns(pl.col("error").fill_null(0.0), digest=pl.Series(digests, dtype=pl.Int64))
    form_class = pl.when(column="form_class").then((pl.col("d") / trees.dbh[places]).round(4))
    table = table.with_columns(form_class=form_class)
    is_one_class = (pl.col("form_class").drop_nulls().n_unique() == 1) & (pl.col("form_class").count() >= _ALL_ALIKE)
    table = table.with_columns(is_assumed=pl.col("form_class").is_not_null() & is_one_class.over("species"))
    diameters = UpperDiameters(trees.take(places), table, is_mixed)
    model, outcome = stems.model.updated_by(diameters)
    counted = replace(diameters, table=table.with_columns(is_wild=outcome.is_wild)).take(np.flatnonzero(outcome.counts))
    assumed = int(table["is_assumed"].sum())
    known = len(diameters) - len(counted) - assumed
    return Teaching(stems, replace(stems, model=model), counted, outcome.contradictions, assumed, known)


def _measured_rows(stems: ModelledStems, batches: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, bool, bool]:
    """A tree's row for each of its diameters; whether the live trees are of several species; and in several plots."""
    kept, step, species, plots = list[pl.DataFrame](), 1, set[object](), set[object]()
    for rows in batches:
        live = rows.filter(pl.col("status").fill_null("live") == "live") if "status" in rows else rows
        if "species" in rows:
            species.update(live["species"].drop_nulls().unique().head(2))
        if key := plot_key(rows, across_visits=True):
            plots.update(rows.select(key).unique().head(2).rows())
        found = stems.upper_diameters(rows).gather_every(step)
        kept.append(rows[found["place"]].with_columns(found.to_struct(_OF_A_DIAMETER)))
        while sum(map(len, kept)) > MOST_DIAMETERS:
            kept, step = [each.gather_every(2) for each in kept], 2 * step
    return pl.concat(kept), len(species) > 1, len(plots) > 1


def _identities(rows: pl.DataFrame, found: pl.DataFrame, has_plots: bool) -> list[pl.Series]:
    """Labels, and numbers for trees and plots, which stay the same across visits."""

    def joined(*parts: str | pl.Expr | pl.Series) -> pl.Expr:
        return pl.concat_str(parts, separator="\t", ignore_nulls=True)

    unlabelled = pl.format("{} x {}", "dbh", "height") if "h" in rows else pl.col("row").cast(pl.String)
    rows = rows.with_columns(
        tree=pl.coalesce("^tree$", unlabelled), species=pl.coalesce("^species$", pl.lit(None, pl.String))
    )
    tree = joined(*tree_key(rows, across_visits=True))
    places = [name for name in plot_key(rows, across_visits=True) if name != "subplot"]
    return rows.select(
        "tree",
        "species",
        "^zone$",
        tree_index=tree.rank("dense"),
        plot_index=(joined(*places) if has_plots and "plot" in rows and rows["plot"].count() else tree).rank("dense"),
        identity=joined(tree, pl.col("dbh").round(3), found["h"].round(3), found["d"].round(3)),
    ).get_columns()


def _is_usable(stems: ModelledStems, found: pl.DataFrame, dbh: FloatArray, height: FloatArray) -> BoolArray:
    """Those that are not are named here, once for the whole table."""
    h, d, error = (numbers(found, name) for name in ("h", "d", "error"))
    if len(lacking := found.filter(np.isnan(h + d))):
        warn(
            say(
                "{count} measured rows, such as row {row}, are not used: they lack h or a diameter {sides}.",
                count=len(lacking),
                row=lacking["row"][0],
                sides=AnyOf([BARK[side] for side in stems.sides]),
            )
        )
    return possible_measurements(dbh, height, h, d, error, found["row"].to_numpy())
