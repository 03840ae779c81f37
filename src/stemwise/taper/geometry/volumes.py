"""Volumes [m3] of measured sections and of predicted stems, from diameters in cm and lengths in m."""

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import require_choice
from stemwise.core.messages import say
from stemwise.core.results.frames import declare
from stemwise.tables.any_table import TableLike
from stemwise.tables.stems import Stems, read_stems
from stemwise.taper.geometry.stems import STUMP, StemBatch
from stemwise.taper.sample import Sample, measured_rows, sample_of
from stemwise.trees.sections import STEM_RULES, smalian

SMALIAN_STEP = 0.01  # m, as in the Nothofagus study


def section_volume(
    stems: StemBatch,
    bottom: FloatArray,
    top: FloatArray,
    top_diameter: FloatArray | None = None,
    method: str = "quadrature",
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The volume from `bottom` to the lowest of `top`, `top_diameter` and the tip; and the two heights."""
    bottom, top = np.minimum(bottom, stems.height), np.minimum(top, stems.height)
    if top_diameter is not None:
        top = np.minimum(top, np.fmax(stems.height_at(top_diameter, bottom), bottom))
    return (stems.volume(bottom, top) if method == "quadrature" else _smalian_sum(stems, bottom, top)), bottom, top


def _smalian_sum(stems: StemBatch, bottom: FloatArray, top: FloatArray) -> FloatArray:
    volume, at_a_time = np.zeros(len(top)), 50_000 // len(top) + 10
    for first in range(0, int(np.max(top - bottom) / SMALIAN_STEP) + 1, at_a_time):
        h = np.minimum(bottom + SMALIAN_STEP * np.arange(first, first + at_a_time + 1)[:, None], top)
        d = stems.diameter(h)
        volume += smalian(d[:-1], d[1:], np.diff(h, axis=0)).sum(axis=0)
    return volume


def cumulative_smalian(sample: Sample, d: FloatArray) -> FloatArray:
    """At each row, the volume from the tree's lowest measurement up to it, given a diameter for each row."""
    sections = smalian(d[:-1], d[1:], np.diff(sample.h)) * (np.diff(sample.tree) == 0)
    running = np.cumulative_sum(sections, include_initial=True)
    return running - running[sample.starts][sample.owner]


def whole_smalian(sample: Sample, d: FloatArray) -> FloatArray:
    """For each tree, `cumulative_smalian` carried on to the tip."""
    last = np.append(sample.starts[1:], len(sample)) - 1
    return cumulative_smalian(sample, d)[last] + smalian(d[last], 0, sample.trees.height - sample.h[last])


def scored_volumes(sample: Sample, d: FloatArray, own: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
    """Cumulative and whole-tree volumes: Smalian's of `d`, or the two columns of a model that has its `own`."""
    if own is None:
        return cumulative_smalian(sample, d), whole_smalian(sample, d)
    return own[:, 0], own[sample.starts, 1]


def observed_volumes(
    stems: TableLike | Stems, method: str = "smalian", bark: str | None = None, bottom: float = STUMP
) -> pl.DataFrame:
    """Each felled tree's volume, from its measured diameters.

    Below the lowest measurement a stem is a cylinder, and at the tip its diameter is 0.

    Parameters
    ----------
    stems : path, data frame or Stems
        Felled stems, as for `read_stems`.
    method : {"smalian", "huber", "newton"}
        Smalian takes the measurements as the ends of sections. Huber takes them as the middles, with sections that
        meet half way between them and a cone for the top. Newton fits a parabola to the areas of each pair of
        sections, which need not be equal.
    bark : {"over", "under"}, optional
        Over bark by default, where it was measured.
    bottom : float
        The height in m at which the volume starts.

    Returns
    -------
    polars.DataFrame
        A row a tree: its labels, `dbh` in cm, `height` in m and `volume` in m3.

    Examples
    --------
    >>> volumes = sw.observed_volumes("stems.xlsx", "huber", bottom=0.1)
    """
    require_choice(say("volume method"), method, STEM_RULES)
    stems = read_stems(stems)
    sample, (table, _) = sample_of(stems, bark), measured_rows(stems, bark)
    pieces = zip(np.split(sample.h, sample.starts[1:]), np.split(sample.d, sample.starts[1:]), sample.trees.height)
    volumes = [STEM_RULES[method](h[h < height], d[h < height], height, min(bottom, height)) for h, d, height in pieces]
    trees = table[sample.starts].select(name for name in ("tree", "species", "plot", "dbh", "height") if name in table)
    return declare(trees.with_columns(volume=pl.Series(volumes, dtype=pl.Float64)))
