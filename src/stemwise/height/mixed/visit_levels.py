"""How the height curves of all plots move together from visit to visit.

A stand grows taller for a given dbh as it ages, and another crew reads heights a little differently. So the curve's
level and slope follow a trend and a random walk in time, and its level also moves with each plot's own growth in dbh.
Measured heights settle these terms. Where there are none, their priors are the error of the heights that are filled.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.linalg import block_diag
from scipy.sparse import csr_array, hstack, kron

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.messages import say
from stemwise.height.mixed.linearized import WIDTH
from stemwise.tables.columns.times import date_readings

# SDs of the level, as shares of the height. Time is counted in usual intervals between a plot's visits.
_START_SD, _TREND_SD, _WALK_SD = 0.03, 0.03, 0.025
_MEASURED_TREND_SD = 0.15  # where heights at several visits tell the trend, its prior must not shrink it
_GROWTH_SD = 0.5  # of the power of a plot's growth in dbh that its heights go with, beyond what the curve says
_SLOPE_TO_LEVEL = 2.0
_MAX_KNOTS = 20
_APART = 0.5  # of an interval: visits closer than this are one campaign
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class VisitLevels:
    """`design` gives the effects of each plot at each visit from some shared terms, which have this prior `covariance`.

    `unmeasured` are the visits that lie far from any with heights.
    """

    design: csr_array
    covariance: FloatArray
    unmeasured: tuple[str, ...]

    @classmethod
    def of(cls, labels: pl.Series, plot: IntArray, size: FloatArray, heights: IntArray) -> "VisitLevels":
        """For each plot and visit: the visit's label, the plot, its log mean dbh, and its count of measured heights."""
        time = _in_intervals(_times(labels), plot)
        knots = np.unique(time)
        if len(knots) > _MAX_KNOTS:
            knots = np.quantile(knots, np.linspace(0, 1, _MAX_KNOTS))
        weights = np.column_stack([np.interp(time, knots, unit) for unit in np.eye(len(knots))])
        measured = np.unique(time[heights > 0])
        trend_sd = _MEASURED_TREND_SD if len(measured) and np.ptp(measured) >= _APART else _TREND_SD
        centred, since_first = knots - time.mean(), knots - knots[0]
        in_time = (
            _START_SD**2
            + trend_sd**2 * np.outer(centred, centred)
            + _WALK_SD**2 * np.minimum.outer(since_first, since_first)
        )
        growth = np.zeros((len(plot), WIDTH))
        growth[:, 0] = _growth(time, plot, size, heights)
        design = hstack([kron(csr_array(weights), np.eye(WIDTH), "csr"), csr_array(growth.reshape(-1, 1))], "csr")
        design.eliminate_zeros()
        covariance = block_diag(np.kron(in_time, np.diag([1, _SLOPE_TO_LEVEL**2])), _GROWTH_SD**2)
        is_near = np.searchsorted(measured, time + _APART) > np.searchsorted(measured, time - _APART, "right")
        unmeasured = labels.filter(~is_near).gather(np.argsort(time[~is_near])).drop_nulls().unique(maintain_order=True)
        return cls(design, covariance, tuple(unmeasured))

    @property
    def cautions(self) -> tuple[str, ...]:
        if not self.unmeasured:
            return ()
        caution = say(
            "No heights were measured at these visits: {visits}. How much taller the trees grew is then not known, so "
            "any change that depends on heights is unsure. The errors allow for that.",
            visits=[*self.unmeasured[:_MOST_NAMED], "…"] if len(self.unmeasured) > _MOST_NAMED else [*self.unmeasured],
        )
        return (caution,)


def _times(labels: pl.Series) -> FloatArray:
    """Numbers and dates tell the time. Other labels, such as 'M2' and 'M10', are put in order, one apart."""
    labels = labels.fill_null(strategy="forward").fill_null(strategy="backward")
    numbers = labels.str.replace(",", ".").cast(pl.Float64, strict=False)
    times = numbers if numbers.is_finite().fill_null(False).all() else next(iter(date_readings(labels).values()), None)
    if times is None:
        ordered = sorted(labels.unique(), key=lambda label: re.sub(r"\d+", lambda digits: digits[0].zfill(12), label))
        times = labels.replace_strict(ordered, range(len(ordered)), return_dtype=pl.Float64)
    return times.to_numpy()


def _in_intervals(time: FloatArray, plot: IntArray) -> FloatArray:
    """In usual intervals between a plot's visits, or between any visits if no plot has two."""
    order = np.lexsort((time, plot))
    gaps = np.diff(time[order])[np.diff(plot[order]) == 0]
    if not (gaps > 0).any():
        gaps = np.diff(np.unique(time))
    return (time - time.min()) / (np.median(gaps[gaps > 0]) if len(gaps) else 1.0)


def _growth(time: FloatArray, plot: IntArray, size: FloatArray, heights: IntArray) -> FloatArray:
    """Each plot's change in size since the visits that have heights.

    It is 0 at a visit that has all the heights, so that differences between plots are never taken for growth.
    """
    visit = np.unique(time, return_inverse=True)[1]
    weight = (np.bincount(visit, heights) / np.bincount(visit))[visit] + 1e-9
    return size - (np.bincount(plot, weight * size) / np.bincount(plot, weight))[plot]
