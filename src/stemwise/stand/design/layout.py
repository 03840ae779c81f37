"""The sampling units of a plot file, and what each of its rows stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import say
from stemwise.core.units import HECTARE
from stemwise.stand.design.counted import CountedTrees
from stemwise.stand.design.plot_parts import part_keys
from stemwise.stand.design.visits import Visits
from stemwise.trees.sections import AREA_PER_SQUARED_CM

_UNIT = ["sampling_unit", "visit_index"]


@dataclass(frozen=True, eq=False)
class PlotLayout:
    """The plots or clusters that are worked out: each at its latest visit, or at that with the index `picked`.

    `plot_parts` are the whole file's, with their `part` (a plot or subplot at one visit), their `sampling_unit` (a
    sampling unit at any visit), the `share` that the part is of its unit, and its `whole_area` and `whole_baf`.
    """

    plot_parts: pl.DataFrame
    species: tuple[str | None, ...]
    calendar: Visits
    tree_keys: list[str]  # with `sampling_unit`, these follow a tree from visit to visit
    area_wins: bool  # over a basal area factor on the same row
    empty_marks: pl.Series  # the rows that mark an empty part of a nested plot
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    counted: CountedTrees | None = None
    picked: int | None = None
    has_every_visit: bool = False
    age_header: str = ""

    @property
    def visits(self) -> tuple[str, ...]:
        """Their labels, oldest first, if any plot was measured twice."""
        labels, plot_parts = self.calendar.labels, self.plot_parts
        return labels if labels and plot_parts.n_unique(_UNIT) > plot_parts["sampling_unit"].n_unique() else ()

    @property
    def is_ordered(self) -> bool:
        return self.calendar.is_ordered

    def at(self, visit: object) -> Self:
        return replace(self, picked=self.calendar.place_of(visit), has_every_visit=False)

    def every_visit(self) -> Self:
        """With a row of `plots` for each unit and visit, in the same strata. `is_counted` marks those of the totals."""
        return replace(self, has_every_visit=True)

    @cached_property
    def plots(self) -> pl.DataFrame:
        """A row for each sampling unit: stratum, plot, `plot_area` [m2], `last_row`, `is_empty`, `unit_index`,
        `stratum_index`, `sampling_unit`, `visit`, `visit_index`, `years`, `age`, `is_counted` and `parts`.

        A file without plots has one in each stratum.
        """
        units = self._units if self.has_every_visit else self._units.filter("is_counted")
        strata = self._units.filter("is_counted").select(pl.col("stratum").unique(maintain_order=True))
        strata = strata.with_columns(stratum_index=pl.int_range(pl.len()))
        units = units.join(strata, on="stratum", nulls_equal=True, maintain_order="left")
        return units.with_columns(unit_index=pl.int_range(pl.len()))

    @cached_property
    def strata(self) -> pl.DataFrame:
        """Stratum, `plots`, `area` and `sampled_area` [ha]."""
        plots = self.plots.filter("is_counted")
        return _strata(self.plot_parts.join(plots, on=_UNIT, how="semi", maintain_order="left"), plots)

    @property
    def trees(self) -> int:
        """The live ones with a dbh."""
        return int(self.plots["sized"].sum())

    @property
    def gaps(self) -> int:
        """Those of them that have no height."""
        return int(self.plots["gaps"].sum())

    def placed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of `plots`, with their places among units, strata and species, and what each stands for in its unit:
        its `expansion` in stems a hectare, and its `expanded_area` in m2/ha. Every design reduces to these.
        """
        keys = [name for name in part_keys(rows) if self._parts[name].count() or name == "plot"]
        parts = self._parts.drop(name for name in part_keys(rows) if name not in keys)
        rows = rows.join(parts, on=keys, nulls_equal=True, maintain_order="left")
        has_area, baf, given = pl.col("plot_area").is_not_null(), pl.col("baf"), pl.col("given_expansion")
        baf = pl.when(~has_area).then(baf.fill_null(pl.col("whole_baf"))).when(not self.area_wins).then(baf)
        rows = rows.with_columns(
            pl.col("is_empty") | pl.col("row").is_in(self.empty_marks.implode()),
            baf=pl.when(given.is_null()).then(baf),
            is_tallied=False,
            is_outside=given.eq_missing(0),
        )
        rows = rows.with_columns(stems=pl.when("is_empty").then(0.0).otherwise(pl.col("count").fill_null(1.0)))
        rows = self.counted.shared_out(rows) if self.counted else rows
        own_area, stems, baf = AREA_PER_SQUARED_CM * pl.col("dbh") ** 2, pl.col("stems"), pl.col("baf")
        each = pl.when(baf.is_null()).then(HECTARE / pl.coalesce("plot_area", "whole_area")).otherwise(baf / own_area)
        expansion = pl.col("share") * pl.coalesce(given * ~pl.col("is_empty"), stems * each)
        # In an angle count, a tree stands for the same basal area even if its dbh is missing.
        area = pl.coalesce(pl.col("share") * stems * baf, expansion * own_area)
        places = {name: place for place, name in enumerate(self.species) if name is not None}
        species = pl.col("species").replace_strict(places, default=len(places), return_dtype=pl.Int64)
        species = species if places else pl.lit(0, pl.Int64)
        rows = rows.with_columns(expansion=expansion.fill_null(0.0), expanded_area=area, species_index=species)
        return rows.drop("stems")

    @cached_property
    def _units(self) -> pl.DataFrame:
        parts = self.plot_parts.unique("part", keep="first", maintain_order=True)
        areas = parts.group_by(_UNIT).agg(
            plot_area=pl.when(pl.col("is_point").not_().all()).then(
                pl.col("whole_area").mean() / pl.col("share").min()
            ),
            is_empty=pl.col("is_empty").all(),
            parts=(1 / pl.col("share").min()).round(),
        )
        units = self.plot_parts.group_by(_UNIT, maintain_order=True).agg(
            pl.col("stratum").first(),
            pl.col("last_row").max(),
            pl.col("sized", "gaps").sum(),
            pl.col("years", "age").mean(),
            plot=pl.col("cluster" if "cluster" in self.plot_parts else "plot").first(),
        )
        index, labels = pl.col("visit_index"), pl.lit(pl.Series(self.calendar.labels or [None], dtype=pl.String))
        return units.join(areas, on=_UNIT, maintain_order="left").with_columns(
            visit=labels.gather(index),
            is_counted=index == (index.max().over("sampling_unit") if self.picked is None else self.picked),
        )

    @cached_property
    def _parts(self) -> pl.DataFrame:
        keys, own = part_keys(self.plot_parts), ("part", "share", "whole_area", "whole_baf", "is_empty")
        units = self.plots.select(*_UNIT, "unit_index", "stratum_index", "years", "age")
        return self.plot_parts.unique(keys).select(*keys, *own, *_UNIT).join(units, on=_UNIT)


def _strata(plot_parts: pl.DataFrame, plots: pl.DataFrame) -> pl.DataFrame:
    given = plot_parts.group_by("stratum", maintain_order=True).agg(
        area=pl.col("stratum_area").max(), least=pl.col("stratum_area").min()
    )
    area = pl.col("plot_area").fill_null(pl.col("plot_area").mean().over("stratum")).fill_null(0.0)
    sampled = plots.select(area).to_series().to_numpy() / HECTARE
    index = plots["stratum_index"].to_numpy()
    strata = given.with_columns(plots=np.bincount(index), sampled_area=np.bincount(index, sampled))
    for row in strata.iter_rows(named=True) if strata["area"].count() else ():
        name = say("The forest") if row["stratum"] is None else say("Stratum {name!r}", name=row["stratum"])
        if row["area"] is None:
            raise DataError(say("{name} has no area.", name=name), hint=say("Give one for every stratum or none."))
        if row["least"] < row["area"]:
            hint = say("Give the whole stratum's area on every row.")
            raise DataError(say("{name} has more than one area.", name=name), hint=hint)
        if row["sampled_area"] > row["area"] * 1.001:
            hint = say("Give it in ha, and them in m2.")
            raise DataError(say("{name} is smaller than its plots.", name=name), hint=hint)
    return strata.drop("least")
