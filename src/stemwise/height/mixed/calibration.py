"""The mixed height curve calibrated to an inventory's plots: heights, their errors, and draws that carry them."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import ndtri

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.core.parallel import seed_for
from stemwise.height.filled_rows import Filled, filled_table, finished
from stemwise.height.mixed.curve import (
    VARYING,
    MixedCurve,
    fit_mixed_curve,
    in_plots,
    plot_sums,
    shifted,
    with_plot_dbh,
)
from stemwise.height.rows import COUNT, PLOT, is_measured, measured_only, standard_rows
from stemwise.modelling.intervals import t_quantile
from stemwise.tables.trees import Trees
from stemwise.trees.standing import numbers

_WIDTH = len(VARYING)
_ROWS_AT_ONCE = 10_000
_MAX_STEPS, _LONGEST_STEP, _SETTLED = 40, 0.5, 1e-6
_PLAIN_STEPS, _OUTLYING = 3, 3.0  # steps before outliers are looked for, and how many SDs make one
_LOWEST_SHARE = 0.05  # of the predicted height above breast height: a floor for draws and intervals


@dataclass(frozen=True, eq=False)
class HeightFiller:
    """Works on any batch of the rows of `Trees.table`, and a row's results do not depend on its batch.

    The arrays have an entry for each of `plots`, and a last one for any other plot. A plot's effects are wrong by an
    error of its own (`own_covariance`), minus `response` times the errors in the coefficients and species effects.
    """

    curve: MixedCurve
    breast_height: float
    dbh_range: tuple[float, float]
    plots: pl.DataFrame
    effects: FloatArray
    own_covariance: FloatArray
    response: csr_array
    is_calibrated: BoolArray

    def predict(self, table: pl.DataFrame) -> FloatArray:
        """Each tree's height [m] on its plot's curve, whether or not it was measured."""
        return self._linearized(self._prepared(table)).height

    def fill(self, table: pl.DataFrame, level: float = 0.95) -> pl.DataFrame:
        """The rows with `height` filled, and the columns that `fill_heights` describes."""
        rows = self._prepared(table)
        gaps = _gaps(rows)
        height, sd, source = np.full(len(rows), np.nan), np.zeros(len(rows)), np.zeros(len(rows), np.int64)
        for start in range(0, len(gaps), _ROWS_AT_ONCE):
            some = gaps[start : start + _ROWS_AT_ONCE]
            trees = self._linearized(rows[some])
            variance = (
                self._curve_variance(trees) + trees.own_variance + (self._unmeasured(rows[some], trees) ** 2).sum(1)
            )
            height[some], sd[some] = trees.height, np.sqrt(variance)
            source[some] = np.where(self.is_calibrated[trees.plot], 1, np.where(trees.has_species, 2, 3))
        margin = t_quantile(level, max(self.curve.fit.rows - len(self.curve.fit.coefficients), 1)) * sd
        names = pl.Series(["measured", "plot", "species", "population"]).gather(source)
        low = self._floored(height - margin, height)
        return filled_table(table, height, self.dbh_range, names, sd=sd, low=low, high=height + margin)

    def fill_batches(self, batches: Iterable[Trees], level: float) -> Iterator[Filled]:
        """`fill` for each batch, with a warning if trees lie far outside the fitted sizes."""
        return finished(((trees, self.fill(measured_only(trees), level)) for trees in batches), self.dbh_range)

    def draws(self, table: pl.DataFrame, count: int, seed: int = 0) -> FloatArray:
        """Plausible heights [m], (count, rows): measured ones as they are, and NaN where there is no dbh either.

        Draw `i` has the same errors in the coefficients, species and plots in every batch, and a residual for each
        `row`, so the spread of a total over draws is its height-model error. Give the rows as they were before `fill`.
        """
        rows = self._prepared(table)
        drawn, gaps = np.tile(numbers(rows, "height"), (count, 1)), _gaps(rows)
        rows = rows[gaps]
        trees, row = self._linearized(rows), rows["row"].to_numpy().astype(np.int64)
        shared = _root(self.curve.covariance) @ _normals(seed, "shared", np.arange(len(self.curve.covariance)), count)
        scatter = trees.residual_sd / np.sqrt(np.maximum(numbers(rows, COUNT), 1))  # of the mean of a row's trees
        error = trees.design @ shared + scatter[:, None] * _normals(seed, "tree", row, count)
        error += self._unmeasured(rows, trees) @ _normals(seed, "unmeasured", np.arange(2), count)

        def add(stream: str, keys: IntArray, place: IntArray, roots: FloatArray, inherited: Any = 0) -> None:
            own = _normals(seed, stream, _effect_rows(keys), count).reshape(len(keys), _WIDTH, count)
            effects = roots @ own + inherited
            for index in range(_WIDTH):
                error[:] += trees.varying[:, index, None] * effects[place, index]

        is_listed = trees.plot < len(self.plots)
        keys, first, place = _distinct(np.where(is_listed, trees.plot, -_label_keys(rows[PLOT], row)))
        plots = trees.plot[first]
        inherited = (self.response[_effect_rows(plots)] @ shared).reshape(len(plots), _WIDTH, count)
        add("plot", keys, place, _root(self.own_covariance[plots]), -inherited)
        if self.curve.species and not trees.has_species.all():
            keys, first, place = _distinct(np.where(trees.has_species, 0, _label_keys(rows["species"], row)))
            add("species", keys, place, _root(self.curve.species_covariance) * (keys != 0)[:, None, None])
        drawn[:, gaps] = self._floored(trees.height + error.T, trees.height)
        return drawn

    def _prepared(self, table: pl.DataFrame) -> pl.DataFrame:
        return with_plot_dbh(standard_rows(table), self.plots, self.curve.typical_dbh, self.curve.typical_trees)

    def _unmeasured(self, rows: pl.DataFrame, trees: "_Linearized") -> FloatArray:
        if self.curve.selection is None:
            return np.zeros((len(rows), 2))
        return self.curve.selection.errors(rows) * (trees.height - self.breast_height)[:, None]

    def _linearized(self, rows: pl.DataFrame) -> "_Linearized":
        return _Linearized(self.curve, rows, self.effects)

    def _curve_variance(self, trees: "_Linearized") -> FloatArray:
        """Of each tree's curve, from the errors in the coefficients, species effects and plot effects together."""
        plots, _, place = _distinct(trees.plot)
        response, covariance = self.response[_effect_rows(plots)], self.curve.covariance
        shape = (len(plots), _WIDTH, len(covariance))
        with_shared = (response @ covariance).reshape(shape)
        of_plot = self.own_covariance[plots] + with_shared @ response.toarray().reshape(shape).transpose(0, 2, 1)
        index, slopes, varying = trees.shared_index, trees.shared_slopes, trees.varying
        return (
            _bilinear(slopes, covariance[index[:, :, None], index[:, None]], slopes)
            - 2 * _bilinear(slopes, with_shared[place[:, None], :, index], varying)
            + _bilinear(varying, of_plot[place], varying)
        )

    def _floored(self, values: FloatArray, height: FloatArray) -> FloatArray:
        return np.maximum(values, self.breast_height + _LOWEST_SHARE * (height - self.breast_height))


class _Linearized:
    """Trees' heights at their plots' effects, and the slopes of those heights."""

    def __init__(self, curve: MixedCurve, rows: pl.DataFrame, effects: FloatArray) -> None:
        self.curve, self.plot = curve, rows["plot_index"].to_numpy()
        self._species = curve.species_index(rows)
        self._values, self.has_species = curve.values(rows, self._species), self._species < len(curve.species)
        self.move(effects)

    def move(self, effects: FloatArray) -> None:
        self.height, *slopes = self.curve.height_and_slopes(shifted(self._values, effects[self.plot]))
        self._slopes = np.column_stack(slopes)
        self.varying = self._slopes[:, :_WIDTH]
        self.residual_sd = self.curve.sigma * self.height**self.curve.power

    @property
    def own_variance(self) -> FloatArray:
        """The residual's variance, and that between species where the tree's own has no effect."""
        between = ((self.varying @ self.curve.species_covariance) * self.varying).sum(1)
        return self.residual_sd**2 + between * ~self.has_species

    @property
    def shared_slopes(self) -> FloatArray:
        return np.hstack([self._slopes, self.varying * self.has_species[:, None]])

    @property
    def shared_index(self) -> IntArray:
        """Where each of `shared_slopes` stands in the curve's covariance."""
        count = self._slopes.shape[1]
        own = (count + _WIDTH * self._species[:, None] + np.arange(_WIDTH)) * self.has_species[:, None]
        return np.hstack([np.broadcast_to(np.arange(count), self._slopes.shape), own])

    @property
    def design(self) -> csr_array:
        return _sparse_rows(self.shared_slopes, self.shared_index, len(self.curve.covariance))


def calibrated_filler(
    batches: Iterable[pl.DataFrame],
    breast_height: float,
    fitted: tuple[MixedCurve, tuple[float, float]] | None = None,
    seed: int = 0,
) -> HeightFiller:
    """One pass over an inventory, keeping only its measured trees and a few sums for each plot.

    `fitted` is a curve and its dbh range. Without it, the curve is fitted to this inventory.
    """
    kept, parts = [], []
    for rows in map(standard_rows, batches):
        measured_rows = rows.filter(is_measured(breast_height))
        kept.append(measured_rows[[PLOT, "species", "dbh", "height"]])
        parts.append(plot_sums(rows))
    measured, plots = pl.concat(kept), pl.concat(parts)
    if len(parts) > 1:
        plots = plots.group_by(PLOT, maintain_order=True).sum()
    dbh = numbers(measured, "dbh")
    curve, dbh_range = fitted or (fit_mixed_curve(measured, plots, breast_height, seed), (dbh.min(), dbh.max()))
    plots = in_plots(plots)
    rows = with_plot_dbh(in_plots(measured), plots, curve.typical_dbh, curve.typical_trees)
    return HeightFiller(curve, breast_height, dbh_range, plots, *_calibrate(curve, rows, len(plots) + 1))


def _calibrate(
    curve: MixedCurve, rows: pl.DataFrame, count: int
) -> tuple[FloatArray, FloatArray, csr_array, BoolArray]:
    """Every plot's most likely effects given its heights, by Gauss-Newton steps taken side by side."""
    effects, prior, y = np.zeros((count, _WIDTH)), curve.plot_covariance, numbers(rows, "height")
    trees = _Linearized(curve, rows, effects)
    places = _effect_rows(trees.plot).reshape(-1, _WIDTH)
    by_plot = _sparse_rows(np.ones((len(y), 1)), trees.plot, count).T
    for step in range(_MAX_STEPS):
        # Once its plot's curve is near, a height still far from it is a broken top or a slip, and counts for less.
        outlying = ((y - trees.height) / _OUTLYING) ** 2 * (step >= _PLAIN_STEPS)
        weighted = trees.varying / np.maximum(trees.own_variance, outlying)[:, None]
        working = y - trees.height + np.vecdot(trees.varying, effects[trees.plot])
        products = weighted[:, :, None] * np.column_stack([trees.varying, working])[:, None]
        sums = (by_plot @ products.reshape(len(y), _WIDTH * (_WIDTH + 1))).reshape(count, _WIDTH, _WIDTH + 1)
        covariance = prior @ np.linalg.inv(np.eye(_WIDTH) + sums[:, :, :-1] @ prior)
        change = np.matvec(covariance, sums[:, :, -1]) - effects
        longest = np.abs(change).max(1, keepdims=True)
        if longest.max() < _SETTLED and step >= _PLAIN_STEPS:
            break
        # A plot whose heights are far from any curve would overshoot, so steps are limited, and shorten in the end.
        effects += change / np.maximum(1, longest / _LONGEST_STEP) * (1 if step < _MAX_STEPS / 4 else 0.5)
        trees.move(effects)
    gains = _sparse_rows((covariance[trees.plot] @ weighted[:, :, None])[..., 0], places, count * _WIDTH)
    is_calibrated = (np.bincount(trees.plot, minlength=count) > 0) & prior.any()
    return effects, covariance, csr_array(gains.T @ trees.design), is_calibrated


def _gaps(rows: pl.DataFrame) -> IntArray:
    return np.flatnonzero(np.isnan(numbers(rows, "height")) & ~np.isnan(numbers(rows, "dbh")))


def _effect_rows(levels: IntArray) -> IntArray:
    return (_WIDTH * levels[:, None] + np.arange(_WIDTH)).ravel()


def _sparse_rows(values: FloatArray, columns: IntArray, width: int) -> csr_array:
    starts = np.arange(len(values) + 1) * values.shape[1]
    return csr_array((values.ravel(), columns.ravel(), starts), shape=(len(values), width))


def _bilinear(left: FloatArray, matrices: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("ni,ni->n", left, np.einsum("nij,nj->ni", matrices, right))


def _distinct(keys: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    return np.unique(keys, return_index=True, return_inverse=True)


def _root(covariance: FloatArray) -> FloatArray:
    spectrum, directions = np.linalg.eigh(covariance)
    return directions * np.sqrt(np.maximum(spectrum, 0))[..., None, :]


def _label_keys(labels: pl.Series, row: IntArray) -> IntArray:
    """A positive number for each label, the same in any batch. A row with no label stands alone."""
    keys = {label: 1 + zlib.crc32(label.encode()) for label in labels.drop_nulls().unique()}
    known = labels.replace_strict(keys, default=0, return_dtype=pl.Int64).to_numpy()
    return np.where(known > 0, known, 2**33 + row)


def _normals(seed: int, stream: str, keys: IntArray, count: int) -> FloatArray:
    """(keys, count) standard normal values that depend on each key alone, by the SplitMix64 generator."""

    def mix(state: Any) -> Any:
        state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
        state = (state ^ (state >> 27)) * 0x94D049BB133111EB
        return state ^ (state >> 31)

    starts = mix(mix(keys.astype(np.uint64)) + seed_for(seed, stream))
    bits = mix(starts[:, None] + np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15)
    return ndtri(((bits >> 12) + 0.5) / 2**52)
