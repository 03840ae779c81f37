"""Filling the heights of remeasured plots, with errors that are related from visit to visit as the heights are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.height.mixed.curve import with_plot_dbh
from stemwise.height.mixed.filler import HeightFiller, row_numbers, row_sds
from stemwise.height.mixed.keyed_draws import normals
from stemwise.height.mixed.linearized import Linearized
from stemwise.height.mixed.own_heights import OwnHeights, sorted_by_tree, tree_keys
from stemwise.height.mixed.remeasured import TREE, Shares, calibrate_remeasured
from stemwise.height.mixed.visit_levels import VisitLevels
from stemwise.height.rows import PLOT, curve_key, joined_labels, plot_codes
from stemwise.trees.standing import numbers


class _Predictions(NamedTuple):
    """Heights [m], and their slopes by the errors in the `shared` terms and by independent errors `of_plots`.

    `known` is as in `OwnHeights`, and `key` is each tree's `TREE`.
    """

    height: FloatArray
    shared: csr_array
    of_plots: csr_array
    known: FloatArray
    key: IntArray


@dataclass(frozen=True, eq=False)
class RemeasuredFiller(HeightFiller):
    """Its `plots` are plots at one visit, and `whole_plot` numbers each one's plot whatever the visit.

    `own_root` is a root of the covariance of their own errors, and `measured` are the trees that can be followed.
    """

    whole_plot: IntArray
    own_root: csr_array
    measured: pl.DataFrame
    shares: Shares
    levels: VisitLevels

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.levels.cautions

    def _heights_and_variances(self, rows: pl.DataFrame, trees: Linearized) -> tuple[FloatArray, FloatArray]:
        found = self._predictions(rows, trees)
        of_curves = found.shared.multiply(found.shared @ self.covariance).sum(1) + found.of_plots.power(2).sum(1)
        own = trees.own_variance * (1 - self.shares.lasting_tree * found.known)
        return found.height, of_curves + own + (self._untested(rows, trees) ** 2).sum(1) * (1 - found.known) ** 2

    def _heights_and_errors(
        self, rows: pl.DataFrame, trees: Linearized, shared: FloatArray, seed: int
    ) -> tuple[FloatArray, FloatArray]:
        found, count = self._predictions(rows, trees), shared.shape[1]
        used = np.unique(found.of_plots.indices)
        errors = found.shared @ shared + found.of_plots[:, used] @ normals(seed, "plot", used, count)
        lasting, sd = np.where(found.key > 0, self.shares.lasting_tree, 0), row_sds(rows, trees)
        errors += (sd * np.sqrt(1 - lasting))[:, None] * normals(seed, "tree", row_numbers(rows), count)
        errors += (sd * np.sqrt(lasting * (1 - found.known)))[:, None] * normals(seed, "lasting", found.key, count)
        # A tree's own height also tells how far its size and its species are from the curve.
        unknown = (1 - found.known)[:, None]
        errors += (unknown * self._untested(rows, trees)) @ normals(seed, "unmeasured", np.arange(2), count)
        if self.curve.species and not trees.has_species.all():
            errors += unknown * self._species_errors(rows, trees, count, seed)
        return found.height, errors

    def _predictions(self, rows: pl.DataFrame, trees: Linearized) -> _Predictions:
        """A tree that follows its own height shares the error of the curve there, which then partly cancels."""
        keys = tree_keys(rows, self.whole_plot[trees.plot])
        rows = rows.select("dbh", "plot_dbh", "plot_index", pl.Series(TREE, keys))
        own = OwnHeights.of(rows, trees, self.measured, self.effects, self.shares.lasting_tree)
        width, plots = len(self.covariance), len(self.effects)
        by_shared = trees.shared_design(width) - own.weights @ own.measured.shared_design(width)
        by_plot = trees.plot_design(plots) - own.weights @ own.measured.plot_design(plots)
        height = self._floored(trees.height + own.shift, trees.height)
        return _Predictions(height, by_shared - by_plot @ self.response, by_plot @ self.own_root, own.known, keys)


def across_visits(
    separate: HeightFiller, measured: pl.DataFrame, prior: tuple[FloatArray, FloatArray], seed: int
) -> RemeasuredFiller:
    """From a filler that took each visit to a plot for a `separate` plot, and the trees that it was calibrated on.

    `prior` is as for `calibrate_remeasured`.
    """
    plots, curve = separate.plots, separate.curve
    key = curve_key(plots, across_visits=True)
    plot = plot_codes(plots.select(joined_labels(key)).to_series()) if key else np.zeros(len(plots), np.int64)
    place = measured["plot_index"].to_numpy()
    heights = np.bincount(place, minlength=len(plots))
    sizes = with_plot_dbh(plots.select(PLOT, dbh=curve.typical_dbh), plots, curve.typical_dbh, curve.typical_trees)
    levels = VisitLevels.of(plots["visit"].cast(pl.String), plot, np.log(numbers(sizes, "plot_dbh")), heights)
    measured = measured.select("species", "dbh", "height", "plot_dbh", "plot_index").with_columns(
        pl.Series(TREE, tree_keys(measured, plot[place]))
    )
    measured = sorted_by_tree(measured)
    with_other = np.append(plot, plot.max() + 1)  # the last entry is for any other plot
    found = calibrate_remeasured(curve, prior, measured, with_other, levels, separate.effects, seed)
    return RemeasuredFiller(
        curve=found.curve,
        breast_height=separate.breast_height,
        dbh_range=separate.dbh_range,
        labels=separate.labels,
        plots=plots,
        covariance=found.covariance,
        effects=found.effects,
        own_covariance=found.own_covariance,
        response=found.response,
        is_calibrated=np.isin(with_other, with_other[separate.is_calibrated]),
        whole_plot=np.append(plot, -1),
        own_root=found.own_root,
        measured=measured.filter(pl.col(TREE) > 0),
        shares=found.shares,
        levels=levels,
    )
