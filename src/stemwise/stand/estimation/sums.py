"""Rows of numbers added up by whole-number keys, always in the same order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stemwise.core.arrays import FloatArray, IntArray


class Sums(NamedTuple):
    keys: IntArray  # (rows, keys), none negative
    values: FloatArray  # (rows, ...)

    @classmethod
    def joined(cls, parts: Sequence["Sums"]) -> "Sums":
        """The parts as one, with a row for each distinct key."""
        whole = cls(np.concatenate([part.keys for part in parts]), np.concatenate([part.values for part in parts]))
        return whole.merged()

    def merged(self, weights: FloatArray | None = None) -> "Sums":
        """With a row for each distinct key."""
        return self.by(range(self.keys.shape[1]), weights)

    def by(self, columns: Sequence[int], weights: FloatArray | None = None) -> "Sums":
        """Added up over the other keys, and sorted by these. `weights` are for the rows."""
        keys = self.keys[:, list(columns)]
        if not len(keys):
            return Sums(keys, self.values)
        codes = key_codes(keys, np.array([column.max() + 1 for column in keys.T]))
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        factors = np.ones(len(keys)) if weights is None else weights[order]
        adding = csr_array((factors, order, np.append(starts, len(keys))), shape=(len(starts), len(keys)))
        sums = adding @ self.values.reshape(len(keys), -1)
        return Sums(keys[order[starts]], sums.reshape(len(starts), *self.values.shape[1:]))

    def take(self, rows: Any) -> "Sums":
        return Sums(self.keys[rows], self.values[rows])

    def at(self, keys: IntArray) -> FloatArray:
        """The values of sorted, distinct rows at `keys`, and 0 where there is no such row."""
        found = np.zeros((len(keys), *self.values.shape[1:]))
        if len(self.keys):
            sizes = np.vstack([keys, self.keys]).max(axis=0) + 1
            own, wanted = key_codes(self.keys, sizes), key_codes(keys, sizes)
            place = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
            found[own[place] == wanted] = self.values[place[own[place] == wanted]]
        return found


def key_codes(keys: IntArray, sizes: IntArray) -> IntArray:
    return np.ravel_multi_index(tuple(keys.T), tuple(sizes)) if keys.shape[1] else np.zeros(len(keys), np.int64)
