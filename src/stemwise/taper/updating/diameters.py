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
    whether it `teaches`, and does not only shape its own tree.

    `only_species` is the label of all the stand's live trees, if they have one and the same.
    """

    trees: TreeBatch
    table: pl.DataFrame
    only_species: str

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Any:
        return self.table[name].to_numpy()

    def take(self, places: Any) -> Self:
        return replace(self, trees=self.trees.take(places), table=self.table[places])


class Contradiction(NamedTuple):
    """The diameters of a `species`, or of all if that is empty, are `thicker` than a `model` allows, by this share."""

    model: str
    species: str
    thicker: float


class Outcome(NamedTuple):
    """Which diameters count in an update, which are wild, and what they contradict."""

    counts: BoolArray
    is_wild: BoolArray
    contradictions: tuple[Contradiction, ...] = ()
