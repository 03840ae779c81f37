"""Upper diameters, each with the tree that it was measured on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import polars as pl

from stemwise.core.arrays import BoolArray
from stemwise.trees.batch import TreeBatch


@dataclass(frozen=True, eq=False)
class UpperDiameters:
    """`trees` and `table` have an entry for each diameter.

    `table` has `h` [m], `d` and its `error` [cm], and whether it `is_under` the bark; the tree's `species` label and
    `height_sd` [m]; numbers for its `tree_index` and `plot_index`; a `digest` by which it is known again; and
    whether it `is_assumed`, and so tells nothing of the stand.

    `is_mixed` says that the stand has several species, measured or not.
    """

    trees: TreeBatch
    table: pl.DataFrame
    is_mixed: bool

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Any:
        return self.table[name].to_numpy()

    def take(self, places: Any) -> Self:
        return replace(self, trees=self.trees.take(places), table=self.table[places])


class Outcome(NamedTuple):
    """Which diameters count in an update, and which are wild. `contradictions` have a model's name and a share."""

    counts: BoolArray
    is_wild: BoolArray
    contradictions: tuple[tuple[str, float], ...] = ()
