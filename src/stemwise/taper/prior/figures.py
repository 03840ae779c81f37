"""The prior's fitted figures. `benchmarks/learn_prior.py` makes them, and docs/accuracy.md credits the data."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from stemwise.core.arrays import FloatArray

FILE = Path(__file__).with_name("figures.json")


@dataclass(frozen=True, eq=False)
class StemPrior:
    """Diameter over dbh at the corners of `Variation`, as a departure from `PLAIN_STEM`.

    Attributes
    ----------
    mean : array
        A row for each of the `size_terms`.
    stand : array
        The change for each unit by which a population's mean size and slenderness exceed `centre`. A tree that is
        stout for its stand and a stand of stout trees differ in form.
    centre, between, within : array
        The mean of size and slenderness, and their covariances between populations and within one.
    level, slope : array
        The covariances between populations of the stem of their mean tree, and of its change with either term.
    form, noise : array
        The covariance between trees of one population, and the variance of single diameters, at the usual dbh.
    birch : array
        How the stem of European birch departs from the general one.
    bark : array
        The coefficients of `Bark`.
    bark_scatter : array
        Its scatter at one height, between trees and between populations.
    dbh, height : array
        The least and greatest seen, in cm and m.
    counts : array
        Of trees, populations and sources.
    """

    mean: FloatArray
    stand: FloatArray
    centre: FloatArray
    between: FloatArray
    within: FloatArray
    level: FloatArray
    slope: FloatArray
    form: FloatArray
    noise: FloatArray
    birch: FloatArray
    bark: FloatArray
    bark_scatter: FloatArray
    dbh: FloatArray
    height: FloatArray
    counts: FloatArray

    def stand_effect(self, trees: int) -> FloatArray:
        """`stand`, for the mean sizes of so many trees: a few say little of their stand's."""
        return np.linalg.solve(self.between + self.within / trees, self.between) @ self.stand


COVARIANCES = ("level", "slope", "form")  # stored as the rows of their Cholesky factors, which survive rounding


@cache
def stem_prior() -> StemPrior:
    figures = json.loads(FILE.read_text(encoding="utf-8"))["figures"]
    for name in COVARIANCES:
        root = np.array([np.pad(row, (0, len(figures[name]) - len(row))) for row in figures[name]])
        figures[name] = root @ root.T
    return StemPrior(**{name: np.array(values, dtype=float) for name, values in figures.items()})
