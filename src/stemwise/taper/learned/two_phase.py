"""The Nothofagus study's two-phase volume: a second network turns the first one's diameter into cumulative volume."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import require_choice
from stemwise.core.messages import say
from stemwise.learn.base import Learner
from stemwise.learn.registry import fit_learner
from stemwise.taper.geometry.extent import extents_of
from stemwise.taper.geometry.guard import Reach
from stemwise.taper.geometry.profile import Profile
from stemwise.taper.geometry.stems import STUMP, StemBatch, never_rising
from stemwise.taper.geometry.volumes import cumulative_smalian
from stemwise.taper.learned.learners import LearnerProfile, fit_taper_learner, network_emphasis
from stemwise.taper.sample import Sample
from stemwise.taper.stem_shape import StemShape
from stemwise.trees.batch import Cohort, TreeBatch
from stemwise.trees.sections import AREA_PER_SQUARED_CM, smalian

VOLUME_LAYERS = (40, 20, 10)
SECTIONS = 80


@dataclass(frozen=True, eq=False)
class TwoPhaseProfile(Profile, kind="two_phase_profile"):
    """`volumes` takes the inputs of `diameters` and then its output, and gives the volume [m3] from the stump up.

    In the relative form, that volume is a share of the cylinder of the tree's dbh and height.
    """

    diameters: LearnerProfile
    volumes: Learner

    smooth: ClassVar[bool] = False
    is_solid: ClassVar[bool] = False

    @property
    def parameters(self) -> int:
        return self.diameters.parameters + self.volumes.parameter_count

    def raw(self, h: FloatArray, trees: Cohort) -> FloatArray:
        return self.diameters.raw(h, trees)

    def raw_volume(self, h: FloatArray, d: FloatArray, trees: Cohort) -> FloatArray:
        """The second network's own answer [m3], which may be negative or fall with height."""
        parts = self.diameters.inputs.mixture(trees)
        total = sum(share * self.volumes.predict(volume_inputs(self.diameters, h, d, each)) for share, each in parts)
        return np.reshape(total, h.shape) * volume_unit(self.diameters, trees)

    def stems(self, trees: Cohort, reach: Reach) -> StemBatch:
        solid = self.diameters.stems(trees, reach)

        def above_stump(knots: FloatArray) -> FloatArray:
            raw = self.raw_volume(knots, solid.diameter(knots), trees)
            raw[0] = 0
            rising = never_rising(raw[::-1])[::-1]
            return rising - rising[0]

        return TwoPhaseStems(solid, above_stump)


class TwoPhaseStems(StemBatch):
    """The diameters of `solid`. Volumes are linear between evenly spaced knots, from the stump to the tip."""

    def __init__(self, solid: StemBatch, above_stump: Callable[[FloatArray], FloatArray]) -> None:
        self.solid, self.height, self._above_stump = solid, solid.height, above_stump

    def diameter(self, h: FloatArray) -> FloatArray:
        return self.solid.diameter(h)

    def cumulative(self, h: FloatArray) -> FloatArray:
        place = np.maximum(h - STUMP, 0) / (self.height - STUMP) * SECTIONS
        section, trees = np.minimum(place.astype(int), SECTIONS - 1), np.arange(len(self.height))
        foot, head = self._table[section, trees], self._table[section + 1, trees]
        return self._stump * np.minimum(h / STUMP, 1) + foot + (place - section) * (head - foot)

    def times(self, factor: Callable[[FloatArray], FloatArray]) -> "TwoPhaseStems":
        def above_stump(knots: FloatArray) -> FloatArray:
            sections = np.diff(self._table, axis=0) * factor((knots[1:] + knots[:-1]) / 2) ** 2
            return np.cumulative_sum(sections, axis=0, include_initial=True)

        return TwoPhaseStems(self.solid.times(factor), above_stump)

    @cached_property
    def _table(self) -> FloatArray:
        return self._above_stump(np.linspace(STUMP, self.height, SECTIONS + 1))

    @cached_property
    def _stump(self) -> FloatArray:
        foot, head = self.solid.diameter(np.outer([0, STUMP], np.ones(len(self.height))))
        return smalian(foot, head, STUMP)


def fit_two_phase(
    sample: Sample,
    seed: int,
    volume_hidden: Sequence[int] = VOLUME_LAYERS,
    trained_on: str = "predicted",
    form: str = "relative",
    volume_settings: Mapping[str, Any] | None = None,
    **settings: Any,
) -> TwoPhaseProfile:
    """`adam_net`, then the volume network with the same `settings` but its own layers, or any `volume_settings`.

    The second is `trained_on` "predicted" or "measured" diameters. In use it always gets predicted ones.
    """
    require_choice(say("kind of diameter to train on"), trained_on, ("predicted", "measured"))
    first = fit_taper_learner("adam_net", sample, seed, form, **settings)
    x, y, rows = volume_examples(first, sample, measured=trained_on == "measured")
    if first.relative:  # dropout pulls predictions to the middle, which understates every whole stem
        settings = {"dropout": 0.0} | settings
    settings |= {"hidden": volume_hidden, "emphasis": volume_emphasis(first), **(volume_settings or {})}
    return TwoPhaseProfile(first, fit_learner("adam_net", x, y, groups=rows.tree, seed=seed, **settings))


def volume_examples(
    first: LearnerProfile, sample: Sample, measured: bool = False
) -> tuple[FloatArray, FloatArray, Sample]:
    """The volume network's inputs and targets, and the rows that they are for."""
    rows, volume = cumulative_rows(sample)
    rows, volume = rows.take(rows.h >= STUMP), volume[rows.h >= STUMP]
    d = rows.d if measured else guarded(first, sample).uncalibrated(rows.h, rows.rows)
    return volume_inputs(first, rows.h, d, rows.rows), volume / volume_unit(first, rows.rows), rows


def volumes_from_stump(shape: StemShape, rows: Sample) -> FloatArray:
    """The predicted volume [m3] from the stump to each row's height, negative below the stump."""
    place = np.arange(len(rows)) - rows.starts[rows.owner] + 1
    heights = np.full((place.max() + 1, len(rows.starts)), STUMP)
    heights[place, rows.owner] = rows.h
    volumes = shape.stems(rows.trees).cumulative(heights)
    return (volumes - volumes[0])[place, rows.owner]


def own_volumes(shape: StemShape, rows: Sample) -> FloatArray:
    """Two columns: the predicted volume [m3] from each tree's lowest measurement to the row, and to the tip."""
    running = volumes_from_stump(shape, rows)
    whole = shape.stems(rows.trees).volume(rows.h[rows.starts], np.inf)
    return np.column_stack([running - running[rows.starts][rows.owner], whole[rows.owner]])


def guarded(profile: Profile, training: Sample) -> StemShape:
    return StemShape(profile, training.bark, extents_of(training))


def volume_inputs(first: LearnerProfile, h: FloatArray, d: FloatArray, trees: Cohort | TreeBatch) -> FloatArray:
    return np.column_stack([first.inputs.matrix(h, trees), (d / trees.dbh if first.relative else d).ravel()])


def volume_unit(first: LearnerProfile, trees: Cohort | TreeBatch) -> FloatArray:
    return AREA_PER_SQUARED_CM * trees.dbh**2 * trees.height if first.relative else np.ones(len(trees.dbh))


def volume_emphasis(first: LearnerProfile) -> list[float] | None:
    return [*emphasis, 1.0] if (emphasis := network_emphasis(first.inputs, first.relative)) else None


def cumulative_rows(sample: Sample) -> tuple[Sample, FloatArray]:
    """Each tree's rows, closed by one at the tip, and the Smalian volume [m3] from the stump to each (NaN below it).

    Below its lowest measurement a stem is a cylinder.
    """
    sample = sample.take(sample.below_tip)
    is_last = np.diff(sample.tree, append=-1) != 0
    closed = sample.take(np.repeat(np.arange(len(sample)), 1 + is_last))
    is_tip = np.diff(closed.tree, append=-1) != 0
    h, d = np.where(is_tip, closed.rows.height, closed.h), np.where(is_tip, 0, closed.d)
    closed = replace(closed, h=h, d=d)
    # What to take off: the measured wood under the stump, less the cylinder from the stump to the lowest row.
    under = np.maximum(np.minimum(h[1:], STUMP) - h[:-1], 0)
    at_stump = np.sqrt(np.maximum(d[:-1] ** 2 + np.diff(d**2) * under / np.maximum(np.diff(h), 1e-9), 0))
    lowest_h, lowest_d = h[closed.starts], d[closed.starts]
    offset = np.bincount(closed.owner[:-1], smalian(d[:-1], at_stump, under))
    offset -= smalian(lowest_d, lowest_d, np.maximum(lowest_h - STUMP, 0))
    return closed, np.where(h >= STUMP, cumulative_smalian(closed, d) - offset[closed.owner], np.nan)
