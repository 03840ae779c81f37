"""The error of a model's mean stem as a sum of independent standard normal effects, which diameters can tell about.

The first effect is that of the bark. The others come in blocks, with one effect for each corner of `Variation`'s line:
the model's own loadings, what all of a stand's species share, and what each species has to itself.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.taper.uncertainty.fitting import SHARED
from stemwise.taper.uncertainty.variation import TERMS, Variation, times_size_design
from stemwise.trees.batch import POOLED, TreeBatch


@dataclass(frozen=True, eq=False)
class MeanError:
    """`loadings` has a column for each block, and rows for each species, the pool, log dbh and log height.

    `roots[block]` turns a block's effects into departures at the corners, in units of `Variation.scale`.
    """

    loadings: FloatArray
    roots: FloatArray

    @classmethod
    def of(cls, variation: Variation, origins: IntArray, groups: IntArray) -> Self:
        """`origins` are the places in `variation` of each species, and then of the pool.

        The species at the places `groups` have a block each, which come last. The others share theirs.
        """
        by_species, by_size = variation.mean_factor[:-2], variation.mean_factor[-2:]
        # A fitted model has a column for how far a species that was not felled may differ. Each such has its own.
        is_of_the_pool = ~by_species[:-1].any(axis=0) & ~by_size.any(axis=0)
        unseen, total = variation.total - variation.form, variation.total
        of_known = _root((1 - SHARED) * unseen)
        of_pooled = _root((1 - SHARED) * unseen + np.sum(by_species[POOLED, is_of_the_pool] ** 2) * total)

        is_pooled = origins == POOLED
        own_block = is_pooled.astype(int)
        own_block[groups] = 2 + np.arange(len(groups))
        own = np.eye(2 + len(groups))[own_block]
        of_species = np.column_stack([by_species[origins][:, ~is_of_the_pool], np.ones(len(origins)), own])
        of_size = np.pad(by_size[:, ~is_of_the_pool], ((0, 0), (0, 1 + own.shape[1])))
        roots = [_root(total)] * np.count_nonzero(~is_of_the_pool) + [_root(SHARED * unseen), of_known, of_pooled]
        roots += [of_pooled if is_pooled[place] else of_known for place in groups]
        return cls(np.vstack([of_species, of_size]), np.array(roots))

    @property
    def size(self) -> int:
        """How many effects there are."""
        return 1 + len(self.roots) * TERMS

    def features(self, trees: TreeBatch) -> FloatArray:
        """A row for each tree, and a column for each block."""
        return times_size_design(self.loadings, trees)

    def at_corners(self, effects: FloatArray) -> FloatArray:
        """Each block's departures at the corners. Further axes of `effects` stay last."""
        return np.einsum(
            "bij,bj...->bi...", self.roots, effects[1:].reshape(len(self.roots), TERMS, *effects.shape[1:])
        )

    def design(self, trees: TreeBatch, weights: FloatArray) -> FloatArray:
        """What each effect adds to a weighted sum of each tree's corners. That of the bark is left at 0."""
        design, features = np.zeros((len(trees), self.size)), self.features(trees)
        for block in np.flatnonzero(features.any(axis=0)):
            design[:, 1 + block * TERMS : 1 + (block + 1) * TERMS] = features[:, [block]] * (
                weights @ self.roots[block]
            )
        return design

    def gradient(self, trees: TreeBatch, weights: FloatArray) -> FloatArray:
        """The sum of `design` over the trees."""
        return np.append(0, np.einsum("bi,bij->bj", self.features(trees).T @ weights, self.roots))


def _root(covariance: FloatArray) -> FloatArray:
    """The symmetric one, which is the same on every machine, as saved effects need."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
