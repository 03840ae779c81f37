"""Felled stems as the arrays that a fit works on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.core.errors import DataError, OptionError, require_choice
from stemwise.core.messages import say
from stemwise.core.results.glossary import BARK
from stemwise.modelling.registry import name_list
from stemwise.tables.columns.schema import STANDARD, plot_key
from stemwise.tables.layout.row_groups import label_codes
from stemwise.tables.stems import Stems
from stemwise.trees.batch import POOLED, TreeBatch
from stemwise.trees.standing import numbers

DIAMETER_COLUMN = {"over": "d", "under": "d_ub"}
SHORT_REACH = 0.5  # of the height


@dataclass(frozen=True, eq=False)
class Sample:
    """One entry a measurement, each tree's together and going up. `rows` holds the tree that each belongs to.

    `d` is on the `bark` basis, and `d_ub` (NaN where missing) is there when `d` is over bark. `tree` and `plot` are
    whole numbers, with gaps in a subset; without plots, each tree is its own. `species` names the indices in `rows`.
    """

    rows: TreeBatch
    h: FloatArray
    d: FloatArray
    d_ub: FloatArray | None
    tree: IntArray
    plot: IntArray
    species: tuple[str, ...]
    bark: str
    breast_height: float
    notes: tuple[str, ...] = ()  # on faults that most stems share, and diameters that are not among these
    is_pooled: bool = False

    def __len__(self) -> int:
        return len(self.h)

    def take(self, index: Any) -> "Sample":
        arrays = {name: getattr(self, name)[index] for name in ("h", "d", "tree", "plot")}
        return replace(self, rows=self.rows.take(index), d_ub=None if self.d_ub is None else self.d_ub[index], **arrays)

    @cached_property
    def below_tip(self) -> BoolArray:
        """The rows that are scored: every model is exactly right at the tip."""
        return self.h < self.rows.height

    @cached_property
    def is_repeat(self) -> BoolArray:
        """Second readings at one height of a stem."""
        return (np.diff(self.h, prepend=np.nan) == 0) & (np.diff(self.tree, prepend=-1) == 0)

    @cached_property
    def starts(self) -> IntArray:
        """The first row of each tree."""
        return np.flatnonzero(np.diff(self.tree, prepend=-1))

    @cached_property
    def owner(self) -> IntArray:
        """For each row, its tree's place in `trees`."""
        return np.cumsum(np.diff(self.tree, prepend=-1) != 0) - 1

    @cached_property
    def trees(self) -> TreeBatch:
        return self.rows.take(self.starts)

    @property
    def stops_short(self) -> bool:
        """Whether most trees were measured on their lower half only."""
        shares = np.where(self.below_tip, self.h / self.rows.height, 0)
        return bool(np.median(np.maximum.reduceat(shares, self.starts)) < SHORT_REACH)

    @property
    def cautions(self) -> tuple[str, ...]:
        short = say(
            "Most stems were measured on their lower half only. Their form above that is assumed, and the errors and "
            "intervals here do not test it."
        )
        return (*self.notes, short) if self.stops_short else self.notes


def measured_rows(stems: Stems, bark: str | None) -> tuple[pl.DataFrame, str]:
    """The rows with a diameter on the given bark basis, and that basis.

    The default is over bark, unless over twice as many rows are under bark, as where only dbh was taken over bark.
    """
    rows = {side: stems.table[name].count() if name in stems.table else 0 for side, name in DIAMETER_COLUMN.items()}
    bark = bark or ("under" if rows["under"] > 2 * rows["over"] else "over")
    require_choice(say("bark basis"), bark, DIAMETER_COLUMN)
    if not rows[bark]:
        raise DataError(say("The stems have no diameters {side}.", side=BARK[bark]))
    return stems.table.drop_nulls(DIAMETER_COLUMN[bark]), bark


def sample_of(stems: Stems, bark: str | None = None, pool: bool = False, covariates: Sequence[str] = ()) -> Sample:
    """`measured_rows` as arrays, in the same order. With `pool`, species are not told apart.

    A lone species has nothing to be pooled with. It keeps its name, so that any other gets a wider error.
    """
    is_chosen, (table, bark) = bark is not None, measured_rows(stems, bark)
    labels = pl.Series([None] * len(table), dtype=pl.String)
    if "species" in table and (not pool or table["species"].n_unique() == 1):
        labels = table["species"]
    species = tuple(labels.drop_nulls().unique().sort())
    index = (labels.rank("dense").cast(pl.Int64) - 1).fill_null(POOLED).to_numpy()
    tree = label_codes(table["tree"])
    plot = tree
    if "plot" in table and not table["plot"].null_count():
        key = [name for name in plot_key(table, across_visits=True) if name != "subplot"]
        plot = label_codes(table.select(pl.struct(key)).to_series())
    extra = {name: _covariate(table, name, tree) for name in name_list(covariates)}
    return Sample(
        TreeBatch(table["dbh"].to_numpy(), table["height"].to_numpy(), index, extra),
        table["h"].to_numpy(),
        table[DIAMETER_COLUMN[bark]].to_numpy(),
        table["d_ub"].to_numpy() if bark == "over" and "d_ub" in table and table["d_ub"].count() else None,
        tree,
        plot,
        species,
        bark,
        stems.breast_height,
        (*stems.cautions, *_unused_diameters(stems.table, bark, is_chosen)),
        pool,
    )


def _unused_diameters(table: pl.DataFrame, bark: str, is_chosen: bool) -> Iterator[str]:
    if count := table[DIAMETER_COLUMN[bark]].null_count():
        named = {"count": count, "total": len(table), "side": BARK[bark]}
        yield say("{count:,} of {total:,} rows have no diameter {side}, so the stem is fitted without them.", **named)
    if bark == "under" and not is_chosen and "d" in table and (count := table["d"].count()):
        named = {"count": count, "total": len(table)}
        yield say("Only {count:,} of {total:,} rows have a diameter over bark, so the model is under bark.", **named)


def _covariate(table: pl.DataFrame, name: str, tree: IntArray) -> FloatArray:
    if name in (*STANDARD, "row"):  # a diameter as an input would give held-out answers away
        hint = say("Name a further column of the tree, such as age.")
        raise OptionError(say("{name!r} cannot be a covariate.", name=name), hint=hint)
    values = numbers(table, name)
    if not np.isfinite(values).all():
        where = say("Row {row} has none.", row=table["row"][int(np.isfinite(values).argmin())])
        raise DataError(say("Column {name!r} needs a number for every tree.", name=name), where)
    if (changes := (np.diff(values) != 0) & (np.diff(tree) == 0)).any():
        row, label = table.select("row", "tree").row(int(changes.argmax()) + 1)
        where, hint = say("Row {row}, tree {tree}.", row=row, tree=label), say("A covariate has one value a tree.")
        raise DataError(say("Column {name!r} changes within a tree.", name=name), where, hint)
    return values
