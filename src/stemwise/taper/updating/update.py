"""What upper diameters have taught a model: the part of an updated model that is saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.messages import say
from stemwise.core.records import Record
from stemwise.taper.updating.mean_error import MeanError
from stemwise.trees.batch import POOLED

_NEGLIGIBLE = 1e-3  # information, beside the 1 that each effect has beforehand


@dataclass(frozen=True, eq=False)
class FormUpdate(Record, kind="form_update"):
    """The normal distribution of the effects of `MeanError`, given the diameters so far.

    Attributes
    ----------
    added : tuple of str
        Species that the model gave its pooled form, and that now follow its own.
    groups : array
        The places of the species that have effects of their own.
    effects : array
        The mean.
    directions, information : array
        The precision is the identity, plus each column of `directions` times itself and its `information`.
    scatter : float
        The variance of the measured trees about the mean stem, as a multiple of what the model expects.
    disagreeing, disagreement : array
        The places of species, and for each the share of volume by which diameters that contradict the model still
        differ from it. A last share is that of all other species. They widen the limits.
    labels : mapping
        The place of each measured species, under its label as the stand's table wrote it.
    usual : str
        The label of a stand's only species, which is meant where none is given.
    digests : array
        Of the diameters, so that none counts twice.
    """

    added: tuple[str, ...] = ()
    groups: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    effects: FloatArray = field(default_factory=lambda: np.empty(0))
    directions: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    information: FloatArray = field(default_factory=lambda: np.empty(0))
    scatter: float = 1.0
    disagreeing: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    disagreement: FloatArray = field(default_factory=lambda: np.zeros(1))
    labels: Mapping[str, int] = field(default_factory=dict)
    usual: str = ""
    digests: IntArray = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def source(self) -> str:
        return say("Upper diameters of standing trees that it was updated by: {count:,}.", count=len(self.digests))

    def origins(self, species: int) -> IntArray:
        """The place of each species, and then of the pool, in a model that knew so many."""
        return np.append(np.arange(species), np.full(len(self.added) + 1, POOLED))

    def padded(self, error: MeanError) -> Self:
        """Knowing nothing of the effects of species that are new."""
        more = error.size - len(self.effects)
        return replace(
            self, effects=np.pad(self.effects, (0, more)), directions=np.pad(self.directions, ((0, more), (0, 0)))
        )

    @property
    def precision(self) -> FloatArray:
        return np.eye(len(self.effects)) + self.directions * self.information @ self.directions.T

    @property
    def removed(self) -> FloatArray:
        """The covariance is the identity, less this times its transpose."""
        return self.directions * np.sqrt(self.information / (1 + self.information))

    def drawn_errors(self, generator: np.random.Generator) -> FloatArray:
        normal, shrinking = generator.standard_normal(len(self.effects)), 1 - (1 + self.information) ** -0.5
        return normal - self.directions @ (shrinking * (normal @ self.directions))

    def given(self, information: FloatArray, evidence: FloatArray) -> Self:
        """With the normal equations of further diameters."""
        values, vectors = np.linalg.eigh(self.precision + information)
        effects = vectors @ ((self.precision @ self.effects + evidence) @ vectors / values)
        is_kept = values > 1 + _NEGLIGIBLE
        return replace(self, effects=effects, directions=vectors[:, is_kept], information=values[is_kept] - 1)
