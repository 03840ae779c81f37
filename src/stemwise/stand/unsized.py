"""Live stems with no dbh on plots of fixed area, which would otherwise add to the stems and to nothing else.

One that has a height takes the mean dbh of the stems of that height. Any other takes the mean size of its species in
its plot, stratum or forest, or else of any species. Only stems of the same expansion are compared, so that seedlings
which were counted on a small plot never take the size of the trees on a large one.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from stemwise.stand.design.counted import POOLS
from stemwise.stand.inputs import INPUTS, own_or_lent
from stemwise.trees.sections import AREA_PER_SQUARED_CM

_POWER = 2.5  # of dbh, as which a tree's volume and weight grow. The mean tree has the mean of that
_STEMS, _DBH = pl.col("expansion"), pl.col("dbh")
IS_ON_AREA = pl.col("baf").is_null() & (pl.col("status") == "live") & (_STEMS > 0)
STEM_EXPANSION = (_STEMS * pl.col("unit_size") / pl.col("count").fill_null(1)).round_sig_figs(4).alias("stem_expansion")
_IN_PLOT = ("part", *POOLS[0])


@dataclass(frozen=True, eq=False)
class UnsizedStems:
    means: dict[tuple[str, ...], pl.DataFrame]  # by the keys that a stem shares with them, the nearest first
    by_height: pl.DataFrame  # mean `height` and `dbh`, rising from breast height

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame], breast_height: float) -> Self | None:
        """From placed rows. None if every stem has a dbh."""
        sums, classes, has_any = [], [], False
        for rows in batches:
            rows = rows.filter(IS_ON_AREA).with_columns(STEM_EXPANSION)
            has_any |= rows["dbh"].has_nulls()
            rows = rows.drop_nulls("dbh")
            sums.append(rows.group_by("stem_expansion", *_IN_PLOT).agg(**_sums(rows)))
            tall = rows.filter(pl.col("height") > breast_height).group_by(metre=pl.col("height").floor())
            classes.append(tall.agg(stems=_STEMS.sum(), height=_total(pl.col("height")), squares=_total(_DBH**2)))
        if not has_any:
            return None
        whole = pl.concat(sums)
        means: dict[tuple[str, ...], pl.DataFrame] = {
            keys: _means(whole, keys) for keys in (_IN_PLOT, *POOLS[:-1], ("part",), POOLS[-1])
        }
        by_height = pl.concat(classes).group_by("metre").sum().sort("metre")
        by_height = by_height.select(
            pl.col("height") / pl.col("stems"), dbh=(pl.col("squares") / pl.col("stems")).sqrt()
        )
        return cls(means, pl.concat([pl.DataFrame({"height": [float(breast_height)], "dbh": [0.0]}), by_height]))

    def filled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Placed rows, in which a stem that was given a size has its `size_source`: "height", "plot" or "pool".

        Its `scatter` is the relative variance of the stems whose mean it has.
        """
        stems = rows.filter(IS_ON_AREA, _DBH.is_null()).with_columns(STEM_EXPANSION)
        found = []
        for keys, means in self.means.items():
            source = pl.lit("plot" if "part" in keys else "pool")
            own = stems.select("data_row", "stem_expansion", *keys, own_height="height")
            found.append(
                own.join(means, on=["stem_expansion", *keys], nulls_equal=True)
                .drop(keys)
                .with_columns(size_source=source)
            )
        nearest = self._by_own_height(pl.concat(found).unique("data_row", keep="first", maintain_order=True))
        lent = rows.select("data_row").join(nearest, on="data_row", how="left", maintain_order="left")
        rows = rows.with_columns(
            lent["size_source"],
            lent["scatter"],
            pl.coalesce("dbh", lent["dbh"]),
            pl.coalesce("height", lent["height"]),
            pl.coalesce("expanded_area", _STEMS * AREA_PER_SQUARED_CM * lent["square"]),
        )
        if INPUTS in lent:
            inputs = rows[INPUTS].struct.unnest().with_columns(lent[INPUTS].struct.unnest().get_columns())
            rows = rows.with_columns(own_or_lent(rows[INPUTS], inputs.to_struct(INPUTS)))
        return rows

    def _by_own_height(self, stems: pl.DataFrame) -> pl.DataFrame:
        """A stem that does not reach breast height rightly has no dbh."""
        heights, breast_height = self.by_height["height"], self.by_height["height"].min()
        stems = stems.filter(~(pl.col("own_height") <= breast_height).fill_null(False))
        if len(heights) == 1:
            return stems
        dbh = pl.Series(np.interp(stems["own_height"].to_numpy(), heights, self.by_height["dbh"]), nan_to_null=True)
        return stems.with_columns(
            dbh=pl.coalesce(dbh, "dbh"),
            square=pl.coalesce(dbh**2, "square"),
            size_source=pl.when(dbh.is_not_null()).then(pl.lit("height")).otherwise("size_source"),
        )


def without_means(rows: pl.DataFrame) -> pl.DataFrame:
    """Placed rows with the columns of `UnsizedStems.filled`, where no stem was given a size."""
    return rows.with_columns(size_source=pl.lit(None, pl.String), scatter=pl.lit(None, pl.Float64))


def _total(value: pl.Expr) -> pl.Expr:
    return (_STEMS * value).sum()


def _sums(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    sums = {
        "stems": _STEMS.sum(),
        "squares": _total(_DBH**2),
        "powers": _total(_DBH**_POWER),
        "squared_powers": _total(_DBH ** (2 * _POWER)),
        "cylinders": _total(_DBH**2 * pl.col("height")),
        "gaps": pl.col("height").null_count(),
    }
    if INPUTS in rows:
        for name, kind in rows[INPUTS].struct.schema.items():
            if kind.is_numeric():
                value = pl.col(INPUTS).struct.field(name)
                sums[f"total {name}"], sums[f"known {name}"] = _total(value), _total(value.is_not_null())
    return sums


def _means(sums: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    """Where some of the stems have no height, the mean tree's is left to the height curve."""
    sums = sums.drop({*_IN_PLOT} - {*keys}).group_by("stem_expansion", *keys).sum()
    stems = pl.col("stems")
    dbh = (pl.col("powers") / stems) ** (1 / _POWER)
    means = {
        "dbh": dbh,
        "square": pl.col("squares") / stems,
        "height": pl.when(pl.col("gaps") == 0).then(pl.col("cylinders") / stems / dbh**2),
        "scatter": (pl.col("squared_powers") * stems / pl.col("powers") ** 2 - 1).clip(0),
    }
    if names := [name.removeprefix("total ") for name in sums.columns if name.startswith("total ")]:
        each = ((pl.col(f"total {name}") / pl.col(f"known {name}")).fill_nan(None).alias(name) for name in names)
        means[INPUTS] = pl.struct(each)
    return sums.select("stem_expansion", *keys, **means)
