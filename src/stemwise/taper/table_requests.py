"""Requests that come as tables: trees, heights on them, and extra diameters matched by tree."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from stemwise.arrays import FloatArray
from stemwise.errors import DataError, did_you_mean
from stemwise.tables.plain import TableLike, read_table
from stemwise.tables.trees import read_trees
from stemwise.taper.requests import Request, checked_measurements, species_indices, warn
from stemwise.taper.trees import Measurements, TreeBatch

if TYPE_CHECKING:
    from stemwise.taper.model import TaperModel


def request_from_table(
    model: "TaperModel", table: TableLike, measured: TableLike | None, arguments: Mapping[str, str | float]
) -> Request:
    """One request a row. Each of `arguments` is a column's name, or one number for all rows."""
    columns = [source for source in arguments.values() if source == "h"]
    frame = read_trees(table, required=("dbh", "height", *columns)).table
    species = species_indices(frame.get_column("species", default=None), model.species, model.takes_any_species)
    sizes = numbers(frame, "dbh"), numbers(frame, "height"), np.broadcast_to(species, len(frame))
    trees = TreeBatch(*sizes, {name: numbers(frame, name) for name in model.covariates})
    if measured is not None:
        trees = TreeBatch(*sizes, trees.covariates, _match_measurements(model, frame, trees, measured))
    values = {
        name: numbers(frame, source) if isinstance(source, str) else np.full(len(frame), float(source))
        for name, source in arguments.items()
    }
    if "height_sd" in values:  # measured heights have none
        values["height_sd"] = np.nan_to_num(values["height_sd"])
    return Request(trees, values, (len(frame),))


def numbers(frame: pl.DataFrame, name: str) -> FloatArray:
    """A column with NaN for missing values."""
    if name not in frame:
        raise DataError(f"The model needs a column {name!r}.", hint=did_you_mean(name, frame.columns))
    if frame[name].dtype.is_numeric():
        return frame[name].cast(pl.Float64).to_numpy()
    return read_table(frame.select(name, "row")).numbers(name)


def _match_measurements(model: "TaperModel", frame: pl.DataFrame, trees: TreeBatch, table: TableLike) -> Measurements:
    read = read_trees(table, required=("tree", "h"))
    if len(read.set_aside):
        row, reason = read.set_aside.select("row", "reason").row(0)
        raise DataError("A measured diameter cannot be used.", f"Row {row}: {reason}.", "Correct or remove it.")
    measured = read.table
    if "tree" not in frame:
        raise DataError("Measured diameters are matched by tree, and the trees have no `tree` column.")
    keys = [name for name in ("stratum", "plot", "tree") if name in frame and name in measured]
    places = frame.select(*keys, "dbh", "height").with_row_index("place")
    first = places.select(pl.col("place").first().over(keys))["place"].to_numpy()
    owner = measured.select(keys).join(
        places.unique(keys, keep="first"), on=keys, how="left", nulls_equal=True, maintain_order="left"
    )["place"]
    if owner.null_count():
        example = measured["tree"].filter(owner.is_null())[0]
        if owner.null_count() == len(owner):
            raise DataError("No measured diameter belongs to one of the trees.", f"There is no tree {example!r}.")
        warn(f"{owner.null_count()} measured diameters belong to none of the trees, such as those of tree {example!r}.")
    measured, owners = measured.filter(owner.is_not_null()), owner.drop_nulls().to_numpy().astype(np.int64)
    differs = (np.abs(trees.dbh - trees.dbh[first]) > 0) | (np.abs(trees.height - trees.height[first]) > 0)
    if (shared := np.flatnonzero(differs & np.isin(first, owners))).size:
        raise DataError(
            f"Trees of different sizes share the label {frame['tree'][int(shared[0])]!r}.",
            hint="Give each tree its own label, or give the plot in both tables.",
        )
    h = numbers(measured, "h")
    error = numbers(measured, "error") if "error" in measured else np.zeros(len(h))
    d = _on_basis(model, measured, h, trees.take(owners))
    return checked_measurements(owners, trees.dbh, trees.height, h, d, error).take(first)


def _on_basis(model: "TaperModel", measured: pl.DataFrame, h: FloatArray, trees: TreeBatch) -> FloatArray:
    """The measured diameters on the side of the bark that the profile describes."""
    sides = {side: name for side, name in (("over", "d"), ("under", "d_ub")) if name in measured}
    if not (usable := [side for side in model.shape.barks if side in sides]):
        wanted = "d" if model.shape.basis == "over" else "d_ub"
        raise DataError(f"The measured diameters must be {model.shape.basis} bark, in a column {wanted!r}.")
    d = np.full(len(h), np.nan)
    for side in usable:
        d = np.where(np.isnan(d), numbers(measured, sides[side]) / model.shape.bark_ratio(h, trees, side), d)
    return d
