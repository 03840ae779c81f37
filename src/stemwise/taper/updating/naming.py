"""The species of an updated model: the model's own, and then those that the upper diameters told apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.arrays import IntArray
from stemwise.core.errors import DataError
from stemwise.core.species import species_key
from stemwise.taper.updating.update import FormUpdate
from stemwise.trees.batch import POOLED
from stemwise.trees.species import Match, Naming

MOST_GROUPS = 30  # species with a form of their own; rarer ones share theirs


@dataclass(frozen=True, eq=False, kw_only=True)
class UpdatedNaming(Naming):
    before: Naming
    update: FormUpdate

    @classmethod
    def of(cls, before: Naming, update: FormUpdate) -> Self:
        kept = {each.name: getattr(before, each.name) for each in fields(Naming)}
        return replace(cls(**kept, before=before, update=update), species=(*before.species, *update.added))

    @property
    def spellings(self) -> Mapping[str, int]:
        if self.zone:  # a label alone may mean any of its zones
            return self.before.spellings
        return {**self.before.spellings, **self.update.labels}

    @property
    def usual(self) -> str | None:
        return self.update.usual if self.update.usual in self.spellings else self.before.usual

    @property
    def is_for_all(self) -> bool:
        return self.before.is_for_all

    def match(self, label: str | None, zone: str | None = None) -> Match:
        label = label or self.update.usual
        found = self.before.match(label, zone)
        if found.place == POOLED and label and species_key(label) in self._added:
            return Match(self._added[species_key(label)], found.note)
        return found

    def unknown(self, label: str, zone: str = "") -> DataError:
        return self.before.unknown(label, zone)

    def fall_backs(self, trees: Mapping[tuple[str | None, str], int]) -> Iterator[str]:
        return self.before.fall_backs(trees)

    def served(self, trees: Mapping[tuple[str | None, str], int]) -> Iterator[str]:
        return self.before.served(trees) if self.before.species else iter(())

    @cached_property
    def _added(self) -> dict[str, int]:
        first = len(self.before.species)
        return {species_key(name): place for place, name in enumerate(self.species[first:], first)}


def with_species(update: FormUpdate, known: int, places: IntArray, labels: pl.Series) -> tuple[FormUpdate, IntArray]:
    """The update with effects for the commonest of these trees' species, and the trees' places then.

    `places` are those so far, and the model knew `known` species at first.
    """
    is_new = (places == POOLED) & labels.is_not_null().to_numpy()
    keys = {label: species_key(label) for label in labels.drop_nulls().unique()}
    key = pl.when(pl.Series(is_new)).then(pl.col("label").replace_strict(keys, default=None, return_dtype=pl.String))
    trees = pl.DataFrame({"place": places, "label": labels}).with_columns(key=key).with_row_index("tree")
    kinds = trees.group_by("place", "key").agg("tree", pl.col("label").min(), pl.len())
    added, groups, places = list(update.added), update.groups.tolist(), places.copy()
    kinds = kinds.sort("len", "place", "key", descending=[True, False, False])
    for place, members, label, is_added in kinds.select("place", "tree", "label", pl.col("key").is_not_null()).rows():
        if len(groups) >= MOST_GROUPS:
            break
        if is_added:
            places[members] = place = known + len(added)
            added.append(label)
        if place != POOLED and place not in groups:
            groups.append(place)
    written = pl.DataFrame({"label": labels, "place": places}).drop_nulls().filter(pl.col("place").is_in(groups))
    spellings = {**update.labels, **dict(written.unique().sort("label", "place").rows())}
    return replace(update, added=tuple(added), groups=np.array(groups, np.int64), labels=spellings), places
