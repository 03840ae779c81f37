"""Filling the gaps in an inventory's heights."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np
import polars as pl

from stemwise.core.errors import OptionError, warn
from stemwise.core.messages import say, sentences
from stemwise.height.filled_rows import filled_table, finished
from stemwise.height.mixed.calibration import calibrated_filler
from stemwise.height.mixed.filler import HeightFiller
from stemwise.height.model import HeightModel
from stemwise.height.rows import further_columns, measured_only, sifted, with_weights
from stemwise.modelling.covariates import require_use_of_named
from stemwise.tables.any_table import TableLike
from stemwise.tables.options import ReadKeywords
from stemwise.tables.trees import read_trees


def fill_heights(
    trees: TableLike,
    model: HeightModel | None = None,
    *,
    level: float = 0.95,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame:
    """The same rows in the same order, with `height` filled wherever there is a dbh.

    Parameters
    ----------
    trees : path or data frame
        `dbh` [cm], some heights [m], and optionally `plot`, `species`, `count`, and `visit` with `tree`.
    model : HeightModel, optional
        By default, a mixed model with plot and species effects is fitted to the measured heights. A saved mixed model
        is calibrated on them. Any other gives its own curve, with no calibration and no interval.
    level : float
        Of the prediction intervals.
    seed : int
    **reading
        See `ReadKeywords`.

    Returns
    -------
    polars.DataFrame
        `height_source` is "measured", "plot" (from the plot's own curve), "species" or "population". Filled rows have
        `height_sd`, `height_low` and `height_high` [m], and `height_extrapolated`.

    Examples
    --------
    >>> sw.fill_heights(sw.example_plots())["height"].null_count()
    0
    """
    inputs = ("plot_dbh",) if model is None else _height_model(model).predictor.inputs
    read = sifted(read_trees(trees, optional=further_columns(inputs), **reading))
    require_use_of_named(reading, inputs, [model.name if model else "mixed"])
    table = measured_only(read)
    if model is not None:
        model.warn_of_cautions()
        batches = model.fill_batches(lambda: [read], level)
    elif "height" in table and not (table["height"].is_null() & (table["dbh"] > 0)).any():
        none, sizes = np.full(len(table), np.nan), (0, np.inf)
        batches = finished([(read, filled_table(table, none, sizes, sd=none, low=none, high=none))], sizes)
    else:
        filler = calibrated_filler([with_weights(table, read, inputs)], read.breast_height, seed=seed)
        if said := sentences(*filler.curve.fit.cautions, *filler.cautions):
            warn(said)
        batches = filler.fill_batches([read], level)
    [(_, filled)] = batches
    return filled


def height_filler(
    batches: Iterable[pl.DataFrame], breast_height: float = 1.3, model: HeightModel | None = None, seed: int = 0
) -> HeightFiller:
    """The mixed model, fitted or calibrated in one pass over batches of `Trees.table`, ready to fill any of them."""
    if model is None:
        return calibrated_filler(batches, breast_height, seed=seed)
    return _height_model(model).filler(batches)


def _height_model(model: object) -> HeightModel:
    if not isinstance(model, HeightModel):
        raise OptionError(say("That is not a height model."), hint=say("Give one that was fitted to heights."))
    return model
