"""Whether a stand, or one of its species, is fuller or thinner than the model's own error allows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.taper.updating.diameters import UpperDiameters
from stemwise.taper.updating.naming import MOST_GROUPS
from stemwise.taper.updating.update import FormUpdate

CONTRADICTING_SDS = 3.0
FEWEST_TREES = 3  # fewer cannot be told from wild readings
_MOST_DISAGREEMENT = 0.5  # as a share of volume


@dataclass(frozen=True, eq=False)
class Witnesses:
    """Sets of diameters that have enough trees to speak against a model: the whole stand's, and then each species'.

    `members` has a column for each set. `places` and `labels` are those of the species.
    """

    members: BoolArray
    places: IntArray
    labels: list[str]

    @classmethod
    def of(cls, diameters: UpperDiameters) -> Self:
        table = diameters.table.select("species", "tree_index", place=diameters.trees.species)
        if table["tree_index"].n_unique() < FEWEST_TREES:
            return cls(np.empty((len(table), 0), bool), np.empty(0, np.int64), [])
        kinds = table.group_by("place").agg(
            pl.col("species").min().fill_null(""), trees=pl.col("tree_index").n_unique()
        )
        kinds = kinds.filter(pl.col("trees") >= FEWEST_TREES).sort("trees", "place", descending=True).head(MOST_GROUPS)
        places = kinds["place"].to_numpy().astype(np.int64)
        members = np.column_stack([np.ones(len(table), bool), diameters.trees.species[:, None] == places])
        return cls(members, places, kinds["species"].to_list())

    def judge(self, products: FloatArray, update: FormUpdate) -> tuple[FormUpdate, list[tuple[str, BoolArray]]]:
        """The update with what is left in disagreement, and the label and members of each set that contradicts it.

        `products` has a row for each set: the generalised sums of products of its being fuller with each effect, with
        each set's being fuller, and with the residuals.
        """
        if not len(products):
            return update, []
        size = len(update.effects)
        crossed, squares = products[:, :size], np.diag(products[:, size:-1])
        unexplained = products[:, -1] - crossed @ update.effects
        variances = squares - np.vecdot(crossed, np.linalg.solve(update.precision, crossed.T).T)
        contradicts = unexplained**2 > CONTRADICTING_SDS**2 * variances
        left = np.clip(unexplained / squares, -_MOST_DISAGREEMENT, _MOST_DISAGREEMENT) * (contradicts | contradicts[0])

        # What earlier diameters left in disagreement gives way only as far as the new ones outnumber them.
        weight = len(self.members) / (len(self.members) + len(update.digests))
        shares = dict(zip(update.disagreeing.tolist(), update.disagreement))
        earlier = np.array(
            [update.disagreement[-1], *(shares.get(place, update.disagreement[-1]) for place in self.places.tolist())]
        )
        left = np.where(np.abs(left) >= np.abs(earlier), left, weight * left + (1 - weight) * earlier)
        shares |= dict(zip(self.places.tolist(), left[1:]))
        update = replace(
            update, disagreeing=np.array(list(shares), np.int64), disagreement=np.array([*shares.values(), left[0]])
        )
        found = [(label, own) for label, own, does in zip(self.labels, self.members.T[1:], contradicts[1:]) if does]
        return update, found or ([("", self.members[:, 0])] if contradicts[0] else [])
