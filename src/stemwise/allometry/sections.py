"""Felled trees' volumes, from diameters along their stems."""

from typing import Unpack

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import require_choice
from stemwise.core.messages import say
from stemwise.core.results.frames import declare
from stemwise.core.units import require_between
from stemwise.tables.any_table import TableLike
from stemwise.tables.columns.schema import TREE_LABELS
from stemwise.tables.options import ReadKeywords
from stemwise.tables.stems import Stems, read_stems
from stemwise.trees.sections import AREA_PER_SQUARED_CM, STEM_RULES

LEAST_DIAMETERS = 3
_HIGHEST_STUMP, _USUAL_STUMP = 0.5, 0.3  # m


def tree_volumes(
    stems: TableLike, method: str | None = None, *, stump: float | None = None, **reading: Unpack[ReadKeywords]
) -> pl.DataFrame:
    """Each felled tree's volume over and under bark, from its stump to its tip.

    Parameters
    ----------
    stems : table
        As for `read_stems`.
    method : {"smalian", "huber", "newton"}, optional
        The default is Huber for diameters taken at the middle of logs, and Smalian otherwise. See `observed_volumes`.
    stump : float, optional
        Where volume starts, in m. The default is each tree's lowest measurement, or 0.3 m if that is above 0.5 m.
        Logs that are measured at their middle start at the ground.
    **reading
        See `ReadKeywords`.

    Returns
    -------
    polars.DataFrame
        The labels, `dbh` [cm], `height` and `bottom` [m], `volume` and `volume_ub` [m3], the `bark_share` of `volume`,
        and `form_factor`. A tree with under three diameters has no volume.

    Examples
    --------
    >>> cone = {"tree": [1] * 4, "dbh": [28] * 4, "height": [20] * 4, "h": [0, 5, 10, 15], "d": [30, 22.5, 15, 7.5]}
    >>> round(sw.tree_volumes(cone, "newton")["volume"].item(), 4)
    0.4712
    """
    read = read_stems(stems, **reading)
    method, table = method_for(read, method), read.table
    require_between("stump", stump or 0, 0, read.breast_height, "m")
    sides = (table[name] if name in table else pl.repeat(None, len(table), eager=True) for name in ("d", "d_ub"))
    columns = np.column_stack([table["h"], table["height"], *(side.cast(pl.Float64) for side in sides)])
    is_first, is_mid_log = table["tree"].is_first_distinct(), _is_mid_log(read)
    parts = np.split(columns, np.flatnonzero(is_first)[1:])
    found = np.array([_volumes(part.T, method, 0.0 if is_mid_log and stump is None else stump) for part in parts])
    trees = table.filter(is_first).select(*(name for name in TREE_LABELS if name in table), "dbh", "height")
    trees = trees.hstack(pl.DataFrame(found, ["bottom", "volume", "volume_ub"], orient="row").fill_nan(None))
    trees = trees.with_columns(
        bark_share=1 - pl.col("volume_ub") / pl.col("volume"),
        form_factor=pl.coalesce("volume", "volume_ub") / (AREA_PER_SQUARED_CM * pl.col("dbh") ** 2 * pl.col("height")),
    )
    return declare(trees)


def method_for(stems: Stems, method: str | None) -> str:
    method = method or ("huber" if _is_mid_log(stems) else "smalian")
    require_choice(say("volume method"), method, STEM_RULES)
    return method


def _is_mid_log(stems: Stems) -> bool:
    return "section_length" in stems.headers and not {"h", "h_percent"} & stems.headers.keys()


def _volumes(rows: FloatArray, method: str, stump: float | None) -> tuple[float, float, float]:
    """One tree's bottom, and its volumes over and under bark."""
    h, height, over, under = rows
    if (both := (over > 0) & (under > 0)).any():  # bark is often measured less often than the diameter
        under = np.where(np.isnan(under), over * np.interp(h, h[both], under[both] / over[both]), under)
    if stump is None:
        stump = h[0] if h[0] <= _HIGHEST_STUMP else _USUAL_STUMP
    volumes = []
    for side in (over, under):
        known = ~np.isnan(side)
        at, place = np.unique(h[known], return_inverse=True)
        d = np.bincount(place, side[known]) / np.bincount(place)
        if len(at) < LEAST_DIAMETERS or at[-1] <= stump:
            volumes.append(np.nan)
        else:
            volumes.append(STEM_RULES[method](at[at < height[0]], d[at < height[0]], height[0], stump))
    return stump, volumes[0], volumes[1]
