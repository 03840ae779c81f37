"""Filling the gaps in an inventory's heights."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from stemwise.errors import OptionError, StemwiseWarning
from stemwise.height.filler import HeightFiller, calibrated_filler, filled_table
from stemwise.height.mixed import MixedCurve
from stemwise.height.model import HeightModel, warn_of_extrapolation
from stemwise.tables.plain import TableLike
from stemwise.tables.trees import Trees, read_trees

_FAR_OUTSIDE = 1.5  # a sample of heights seldom holds the very thinnest and thickest tree, so only these earn a warning


def fill_heights(
    trees: TableLike | Trees, model: HeightModel | None = None, *, level: float = 0.95, seed: int = 0, **options: Any
) -> pl.DataFrame:
    """The same rows in the same order, with `height` [m] filled wherever there is a dbh.

    A mixed model with plot and species effects is fitted to the measured heights, or a saved `model` is calibrated on
    them. `height_source` is "measured", "plot" (from the plot's own curve), "species" or "population". Filled rows
    have `height_sd`, a prediction interval from `height_low` to `height_high` at `level`, and `height_extrapolated`.
    A `model` that is not the mixed one gives its own curve, with no calibration and no interval.
    """
    trees = read_trees(trees, **options)
    table = trees.table
    if "height_source" in table and "height" in table:  # filled before: those heights are not measurements
        was_filled = pl.col("height_source").cast(pl.String).is_in(["plot", "species", "population"]).fill_null(False)
        table = table.with_columns(height=pl.when(~was_filled).then("height"))
    if model is None and "height" in table and not (table["height"].is_null() & (table["dbh"] > 0)).any():
        none = np.full(len(table), np.nan)
        return filled_table(table, none, _population(table), (0, np.inf), sd=none, low=none, high=none)
    if model is None or (isinstance(model, HeightModel) and isinstance(model.predictor, MixedCurve)):
        filler = height_filler([table], trees.breast_height, model, seed)
        filled, (low, high) = filler.fill(table, level), filler.dbh_range
        for caution in filler.curve.fit.cautions if filler.curve.fit.covariance is None else ():
            warnings.warn(caution, StemwiseWarning, stacklevel=2)
    else:
        filled, (low, high) = _filled_by_curve(table, model), model.dbh_range
    outside = filled.filter("height_extrapolated")["dbh"]
    if not outside.is_between(low / _FAR_OUTSIDE, high * _FAR_OUTSIDE).all():
        warn_of_extrapolation(len(outside), (low, high))
    return filled


def height_filler(
    batches: Iterable[pl.DataFrame], breast_height: float = 1.3, model: HeightModel | None = None, seed: int = 0
) -> HeightFiller:
    """The mixed model, fitted or calibrated in one pass over batches of `Trees.table`, ready to fill any of them."""
    if model is None:
        return calibrated_filler(batches, breast_height, seed=seed)
    _require_height_model(model)
    if not isinstance(model.predictor, MixedCurve):
        raise OptionError(
            f"The height model {model.name} has no plot effects, so it cannot carry its error into totals.",
            hint="Fit the model 'mixed' in its place, or give no model.",
        )
    return calibrated_filler(batches, model.breast_height, (model.predictor, model.dbh_range))


def _filled_by_curve(table: pl.DataFrame, model: HeightModel) -> pl.DataFrame:
    _require_height_model(model)
    heights = model.heights(table)
    heights = np.where(np.isfinite(heights) & (heights >= model.breast_height), heights, np.nan)
    return filled_table(table, heights, _population(table), model.dbh_range)


def _population(table: pl.DataFrame) -> pl.Series:
    return pl.repeat("population", len(table), eager=True)


def _require_height_model(model: object) -> None:
    if not isinstance(model, HeightModel):
        raise OptionError("That is not a height model.", hint="Give the result of fit_height, or of load on its file.")
