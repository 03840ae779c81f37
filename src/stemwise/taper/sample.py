"""Felled stems as the arrays that a fit works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stemwise.arrays import BoolArray, FloatArray, IntArray
from stemwise.errors import DataError, did_you_mean, require_choice
from stemwise.tables.stems import Stems
from stemwise.taper.trees import POOLED, TreeBatch

DIAMETER_COLUMN = {"over": "d", "under": "d_ub"}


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


def measured_rows(stems: Stems, bark: str | None) -> tuple[pl.DataFrame, str]:
    """The rows with a diameter on the given bark basis, and that basis: by default over bark where there is one."""
    present = [side for side, name in DIAMETER_COLUMN.items() if name in stems.table and stems.table[name].count()]
    bark = bark or next(iter(present), "over")
    require_choice("bark basis", bark, DIAMETER_COLUMN)
    if bark not in present:
        raise DataError(f"The stems have no diameters {bark} bark.")
    return stems.table.drop_nulls(DIAMETER_COLUMN[bark]), bark


def sample_of(stems: Stems, bark: str | None = None, pool: bool = False, covariates: Sequence[str] = ()) -> Sample:
    """`measured_rows` as arrays, in the same order. With `pool`, species are not told apart."""
    table, bark = measured_rows(stems, bark)
    labels = table["species"] if "species" in table and not pool else pl.Series([None] * len(table), dtype=pl.String)
    species = tuple(labels.drop_nulls().unique().sort())
    index = (labels.rank("dense").cast(pl.Int64) - 1).fill_null(POOLED).to_numpy()
    tree = _codes(table["tree"])
    has_plots = "plot" in table and not table["plot"].null_count()
    plot = _codes(table.select(pl.struct(pl.col("^(stratum|plot)$"))).to_series()) if has_plots else tree
    extra = {name: _covariate(table, name) for name in covariates}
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
    )


def _codes(labels: pl.Series) -> IntArray:
    return labels.rank("dense").cast(pl.Int64).to_numpy() - 1


def _covariate(table: pl.DataFrame, name: str) -> FloatArray:
    if name not in table:
        raise DataError(f"There is no column {name!r}.", hint=did_you_mean(name, table.columns))
    values = table[name].cast(pl.Float64, strict=False).to_numpy()
    if not np.isfinite(values).all():
        raise DataError(
            f"Column {name!r} needs a number for every tree.",
            f"Row {table['row'][int(np.isfinite(values).argmin())]} has none.",
        )
    return values
