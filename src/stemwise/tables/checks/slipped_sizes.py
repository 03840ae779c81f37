"""Trees whose dbh or height looks like a typing slip beside those of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.core.messages import say
from stemwise.core.units import Size
from stemwise.tables.checks.faults import Faults
from stemwise.tables.columns.cells import NOWHERE
from stemwise.tables.columns.schema import MAX_DBH
from stemwise.tables.layout.row_groups import changes
from stemwise.tables.plan import ReadingPlan
from stemwise.tables.wording import rows_named, slips_note

if TYPE_CHECKING:
    from stemwise.tables.trees import Trees

_FEWEST, _SAMPLE = 6, 4_000
_GAP = 1.7  # the factor that parts a slip from the nearest sound tree
_STOUT = 0.7  # m for each cm, under which a very tall tree is a giant
_THICK, _THICK_ALONE = 2.5, 4.0  # times the dbh of nearly all the others: with a height that disagrees, and with none
_TALL, _SLENDER = 2.5, 3.5  # times the usual height for the dbh; and m for each cm


def doubted(rows: pl.DataFrame, confirmed: Sequence[int]) -> pl.DataFrame:
    """A batch's doubtful trees, with what mending would multiply their basal `area` and height (`tall`) by.

    A tree that is too short may only be broken, so that is no `is_gross` slip. It `is_alone` if a wide gap
    parts it from the others.
    """
    absent = {"plot": pl.lit(""), "height": pl.lit(None, pl.Float64), "status": pl.lit("live")}
    rows = rows.select("row", "dbh", *(name if name in rows else value.alias(name) for name, value in absent.items()))
    rows = rows.filter(pl.col("dbh") > 0, status="live")
    dbh, height = rows["dbh"].to_numpy(), rows["height"].to_numpy()
    thick, thin, odd, ratio = NOWHERE, NOWHERE, NOWHERE, np.empty(0)
    gross, alone = [NOWHERE], NOWHERE
    if len(rows) >= _FEWEST:
        step = 1 + len(rows) // _SAMPLE
        edge = _edge(dbh[::step])
        thick = np.union1d(_too_thick(dbh, height, edge, step), _too_thick_for_its_plot(dbh, height, rows["plot"]))
        gross.append(thick)
        if len(measured := np.flatnonzero(height > 0)) >= _FEWEST:
            some = measured[:: 1 + len(measured) // _SAMPLE]
            curve = _usual_heights(dbh[some], height[some])
            ratio = height / np.interp(np.arange(4 * MAX_DBH + 1) / 4, *curve)[(4 * dbh).astype(np.intp)]
            odd = np.flatnonzero((ratio > _TALL) | (ratio < 1 / _TALL) | (height > _SLENDER * dbh))
            alone = odd[ratio[odd] <= _under_a_gap(ratio[measured])] if (ratio[odd] < 1).any() else NOWHERE
            d, h, ratio = dbh[odd], height[odd], ratio[odd]
            is_thin = (h > _SLENDER * d) & (h > 8) & _agree(h, np.interp(10 * d, *curve))
            is_tall = ~is_thin & (ratio > _TALL) & ((ratio > 2 * _TALL) | (h > 1.5 * np.interp(edge, *curve)))
            is_tall &= h > _STOUT * d
            thick = np.union1d(thick, odd[(d > edge) & (ratio < 1) & _agree(h, np.interp(d / 10, *curve))])
            gross.append(odd[is_thin | is_tall])
            is_off = (is_tall | _agree(10 * ratio, 1)) & ~np.isin(odd, thick)
            thin, odd, ratio = odd[is_thin], odd[is_off], ratio[is_off]
    at = np.unique(np.concatenate([thick, thin, odd]))
    area, tall = np.select([np.isin(at, thick), np.isin(at, thin)], [0.01, 100], 1.0), np.ones(len(at))
    tall[np.searchsorted(at, odd)] = 1 / ratio
    found = rows.select("row", "dbh", "height")[at]
    found = found.with_columns(area=area, tall=tall, is_gross=np.isin(at, np.concatenate(gross)))
    found = found.with_columns(is_alone=np.isin(at, alone))
    return found.filter(~pl.col("row").is_in(list(confirmed)))


def plain_slips(trees: pl.DataFrame, confirmed: Sequence[int] = ()) -> dict[str, BoolArray]:
    """Which of `dbh` and `height` no fit should learn from, in the rows that it would use."""
    found = doubted(trees.with_columns(row=pl.row_index()), ())
    found = found.drop_nulls("height") if "height" in trees else found
    found, places = found.filter(pl.col("is_gross") | pl.col("is_alone")), np.arange(len(trees))
    is_open = ~np.isin(trees["row"].to_numpy(), confirmed)
    return {
        name: np.isin(places, found.filter(pl.col(change) != 1)["row"]) & is_open
        for name, change in (("dbh", "area"), ("height", "tall"))
    }


def without_slips(trees: "Trees") -> "Trees":
    """The trees for a fit: each dbh or height that is a slip is set aside and named, unless its row was confirmed."""
    if trees.is_sifted or "height" not in trees.table:
        return trees
    table, faults = trees.table, Faults(trees.table["row"].to_numpy())
    for name, is_slip in plain_slips(trees.table, trees.plan.options.confirm).items():
        faults.add(is_slip, say("the {name} looks like a slip", name=name), partial(tree_sizes, trees.table))
        if is_slip.any():
            table = table.with_columns(pl.when(~pl.Series(is_slip)).then(name).alias(name))
    if not faults.found:
        return replace(trees, is_sifted=True)
    note = slips_note(np.unique(faults.rows[faults.mask()]).tolist())
    return replace(trees.listing(faults), table=table, reading=(*trees.reading, note), is_sifted=True)


def tree_sizes(trees: pl.DataFrame, at: int) -> str:
    row = trees.row(at, named=True)
    return ", ".join(str(Size(row[name], unit)) for name, unit in (("dbh", "cm"), ("height", "m")) if row.get(name))


def slip_notes(sizes: Mapping[str, FloatArray], rows: IntArray, plan: ReadingPlan) -> list[str]:
    """For the account of any reading: the rows that the quickest of the tests finds."""
    dbh = sizes.get("dbh", np.empty(0))
    some = dbh[:: (step := 1 + len(dbh) // _SAMPLE)]
    if len(some := some[some > 0]) < _FEWEST:
        return []
    found = _too_thick(dbh, sizes.get("height", np.broadcast_to(np.nan, len(dbh))), _edge(some), step)
    if not len(named := np.setdiff1d(rows[found], plan.options.confirm)):
        return []
    where = {"header": plan.header("dbh"), "rows": rows_named(named)}
    return [say("The decimal point may have slipped in {header!r}, {rows}.", **where)]


def _edge(dbh: FloatArray) -> float:
    """Nearly all trees are thinner than this."""
    return float(np.sort(dbh)[-2 - len(dbh) // 30])


def _under_a_gap(ratios: FloatArray) -> float:
    """The highest of the few lowest ratios that a wide gap parts from the rest; else 0."""
    few = 1 + len(ratios) // 30
    lowest = np.sort(np.partition(ratios, few)[: few + 1])
    return float(lowest[:-1][lowest[1:] > _GAP * lowest[:-1]].max(initial=0))


def _agree(height: FloatArray, usual: FloatArray | float) -> BoolArray:
    return np.abs(np.log(height / usual)) < 0.3


def _usual_heights(dbh: FloatArray, height: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Medians by size, which run down to breast height, and rise slowly beyond the thickest."""
    classes = np.array_split(np.argsort(dbh), min(max(len(dbh) // 5, 1), 20))
    d, h = (np.array([np.median(size[at]) for at in classes]) for size in (dbh, height))
    beyond = 2.0 ** np.arange(1, 7)
    return np.r_[0, d[0] / 4, d, d[-1] * beyond], np.r_[1.3, 1.3 + (h[0] - 1.3) / 2.5, h, h[-1] * beyond**0.35]


def _too_thick(dbh: FloatArray, height: FloatArray, edge: float, step: int) -> IntArray:
    """Far thicker than nearly all the others, and no taller than the thickest of those, as a real giant would be."""
    at, d, h = np.flatnonzero(dbh > _THICK * edge), dbh[::step], height[::step]
    if not len(tops := h[(d >= 0.8 * edge) & (d <= edge) & (h > 0)]):
        return at[dbh[at] > _THICK_ALONE * edge]
    is_giant = height[at] > np.median(tops) * (dbh[at] / edge) ** 0.1
    if not len(at := at[~is_giant & ((height[at] > 0) | (dbh[at] > _THICK_ALONE * edge))]):
        return at
    sound = np.delete(dbh, at)
    sound = np.sort(sound[sound >= edge])  # in an uneven forest, they may lead up to it
    return at[~(height[at] > 0) | (dbh[at] > _GAP * sound[np.searchsorted(sound, dbh[at]) - 1])]


def _too_thick_for_its_plot(dbh: FloatArray, height: FloatArray, plots: pl.Series) -> IntArray:
    """A slip in a young plantation may be an ordinary size among the file's older stands."""
    ends = np.append(np.flatnonzero(changes(plots)), len(dbh))
    count, total, largest = np.diff(ends), np.add.reduceat(dbh, ends[:-1]), np.maximum.reduceat(dbh, ends[:-1])
    found = []
    for plot in np.flatnonzero((count > _FEWEST) & (largest * (count - 1) > 5 * (total - largest))):
        at = ends[plot] + dbh[ends[plot] : ends[plot + 1]].argmax()
        others = np.delete(np.arange(ends[plot], ends[plot + 1]), at - ends[plot])
        is_even = dbh[others].std() < 0.32 * dbh[others].mean()
        found += [at] * bool(is_even and not height[at] > 1.1 * np.nan_to_num(height[others]).max())
    return np.array(found, np.int64)
