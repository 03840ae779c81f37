"""Calibrating the mixed height curve to an inventory's plots."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from stemwise.core.arrays import BoolArray, FloatArray
from stemwise.height.mixed.curve import SUMS, MixedCurve, fit_mixed_curve, in_plots, plot_sums, with_plot_dbh
from stemwise.height.mixed.filler import HeightFiller, visits_as_plots
from stemwise.height.mixed.linearized import WIDTH, Linearized, effect_rows, sparse_rows
from stemwise.height.rows import COUNT, PLOT, curve_key, is_measured, standard_rows
from stemwise.tables.columns.schema import tree_key
from stemwise.trees.standing import numbers

_MAX_STEPS, _LONGEST_STEP, _SETTLED = 40, 0.5, 1e-6
_PLAIN_STEPS = 3  # before outliers are looked for


def calibrated_filler(
    batches: Iterable[pl.DataFrame],
    breast_height: float,
    fitted: tuple[MixedCurve, tuple[float, float]] | None = None,
    seed: int = 0,
) -> HeightFiller:
    """One pass over an inventory, keeping only its measured trees and a few sums for each plot.

    `fitted` is a curve and its dbh range. Without it, the curve is fitted to this inventory.
    """
    kept, parts, labels = [], [], list[str]()
    for table in batches:
        rows, labels = standard_rows(table), tree_key(table)
        followed = [*labels, COUNT] if "visit" in labels else []
        if followed and not fitted and rows[PLOT].has_nulls():
            rows = visits_as_plots(rows)
        kept.append(rows.filter(is_measured(breast_height))[[PLOT, "species", "dbh", "height", *followed]])
        parts.append(plot_sums(rows, curve_key(rows) if followed else ()))
    measured, plots = pl.concat(kept), pl.concat(parts)
    if len(parts) > 1:
        plots = plots.group_by(PLOT, maintain_order=True).agg(pl.exclude(SUMS).first(), pl.col(SUMS).sum())
    dbh = numbers(measured, "dbh")
    curve, dbh_range = fitted or (fit_mixed_curve(measured, plots, breast_height, seed), (dbh.min(), dbh.max()))
    plots = in_plots(plots)
    rows = with_plot_dbh(in_plots(measured), plots, curve.typical_dbh, curve.typical_trees)
    calibration = _calibrate(curve, rows, len(plots) + 1)
    filler = HeightFiller(curve, breast_height, dbh_range, tuple(labels), plots, curve.covariance, *calibration)
    if "visit" not in plots or plots["visit"].drop_nulls().n_unique() < 2:
        return filler
    from stemwise.height.mixed.across_visits import across_visits  # SciPy's optimizer is slow to import

    prior = (curve.shared_terms, curve.covariance) if fitted else curve.weak_prior()
    return across_visits(filler, rows, prior, seed)


def _calibrate(
    curve: MixedCurve, rows: pl.DataFrame, count: int
) -> tuple[FloatArray, FloatArray, csr_array, BoolArray]:
    """Every plot's most likely effects given its heights, by Gauss-Newton steps taken side by side."""
    effects, prior, y = np.zeros((count, WIDTH)), curve.plot_covariance, numbers(rows, "height")
    trees = Linearized(curve, rows, effects)
    by_plot = sparse_rows(np.ones((len(y), 1)), trees.plot, count).T
    for step in range(_MAX_STEPS):
        variance = trees.robust_variance(y) if step >= _PLAIN_STEPS else trees.own_variance
        weighted = trees.varying / variance[:, None]
        working = y - trees.height + np.vecdot(trees.varying, effects[trees.plot])
        products = weighted[:, :, None] * np.column_stack([trees.varying, working])[:, None]
        sums = (by_plot @ products.reshape(len(y), WIDTH * (WIDTH + 1))).reshape(count, WIDTH, WIDTH + 1)
        covariance = prior @ np.linalg.inv(np.eye(WIDTH) + sums[:, :, :-1] @ prior)
        change = np.matvec(covariance, sums[:, :, -1]) - effects
        longest = np.abs(change).max(1, keepdims=True)
        if longest.max() < _SETTLED and step >= _PLAIN_STEPS:
            break
        # A plot whose heights are far from any curve would overshoot, so steps are limited, and shorten in the end.
        effects += change / np.maximum(1, longest / _LONGEST_STEP) * (1 if step < _MAX_STEPS / 4 else 0.5)
        trees.move(effects)
    gains = sparse_rows((covariance[trees.plot] @ weighted[:, :, None])[..., 0], effect_rows(trees.plot), count * WIDTH)
    is_calibrated = (np.bincount(trees.plot, minlength=count) > 0) & prior.any()
    return effects, covariance, csr_array(gains.T @ trees.shared_design(len(curve.covariance))), is_calibrated
