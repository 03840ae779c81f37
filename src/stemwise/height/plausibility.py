"""Whether a fitted height curve is one that a tree could follow."""

import numpy as np
import polars as pl

from stemwise.core.messages import say
from stemwise.core.units import Size
from stemwise.height.predictors import Predictor
from stemwise.height.rows import PLOT

_SHARES, _MAX_CURVES = np.linspace(0, 1, 400), 25
_TOLERATED_FALL = 0.01  # m


def shape_fault(
    predictor: Predictor, rows: pl.DataFrame, breast_height: float, dbh_range: tuple[float, float] | None = None
) -> str:
    """A sentence if the curve is undefined, goes under breast height or falls; otherwise empty.

    It is followed over `dbh_range`, or over the diameters of these prepared rows. A model that differs between plots
    or species is followed in each of the largest few, with its other inputs held.
    """
    spans = _spans(rows, predictor.inputs)
    low, high = np.log(dbh_range or (spans["low"].to_numpy(), spans["high"].to_numpy())).reshape(2, -1, 1)
    grid = np.exp(low + (high - low) * _SHARES) * np.ones((len(spans), 1))
    places = pl.Series(np.repeat(np.arange(len(spans), dtype=np.uint32), len(_SHARES)))
    held = [spans[name].gather(places) for name in predictor.inputs if name != "dbh"]
    along = pl.DataFrame([*held, pl.Series("dbh", grid.ravel())])
    heights = predictor.heights(along).reshape(grid.shape)
    if (at := ~np.isfinite(heights)).any():
        return say("The curve is undefined at a dbh of {dbh:.3g}.", dbh=Size(grid[at][0], "cm"))
    if (at := heights < breast_height).any():
        return say("The curve goes under breast height at a dbh of {dbh:.3g}.", dbh=Size(grid[at][0], "cm"))
    at = np.maximum.accumulate(heights, axis=1) > heights + _TOLERATED_FALL
    return say("The curve falls at a dbh of {dbh:.3g}.", dbh=Size(grid[at][0], "cm")) if at.any() else ""


def _spans(rows: pl.DataFrame, inputs: tuple[str, ...]) -> pl.DataFrame:
    """For each curve to follow, its other inputs and its `low` and `high` dbh."""
    others, dbh = set(inputs) - {"dbh", "species"}, pl.col("dbh")
    keys = ["species"] if "species" in inputs else []
    if others:
        keys.append(PLOT)
    if not keys:
        return pl.DataFrame({"low": [rows["dbh"].min()], "high": [rows["dbh"].max()]})
    return (
        rows.drop_nulls(["dbh", *others])
        .group_by(keys, maintain_order=True)
        .agg(*(pl.col(name).first() for name in others), low=dbh.min(), high=dbh.max(), trees=pl.len())
        .sort("trees", descending=True, maintain_order=True)
        .head(_MAX_CURVES)
    )
