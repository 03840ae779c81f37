"""The sampling units of a plot file, and what each of its rows stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import Option, say, sentences
from stemwise.core.units import HECTARE
from stemwise.stand.design.counted import CountedTrees
from stemwise.stand.design.visits import Visits
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.options import InnerPlot
from stemwise.trees.sections import AREA_PER_SQUARED_CM
from stemwise.trees.weights import expansion, on_inner_plots

_UNIT = ["sampling_unit", "visit_index"]
_ROUNDED = 0.01


@dataclass(frozen=True, eq=False)
class PlotLayout:
    """The plots or clusters that are worked out: each at its latest visit, or at the one that the `calendar` picks.

    `plot_parts` are the whole file's. Each has its `part` (a plot or subplot at one visit), that part's `whole_area`
    and `whole_baf`, and its `sampling_unit` (at any visit) with that unit's number of `parts` and its `size`.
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
    inner_plots: tuple[InnerPlot, ...] = ()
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

    def every_visit(self) -> Self:
        """With a row of `plots` for each unit and visit, in the same strata. `is_counted` marks those of the totals."""
        return replace(self, has_every_visit=True)

    @cached_property
    def plots(self) -> pl.DataFrame:
        """A row for each sampling unit that has any forest. A file without plots has one in each stratum.

        It has its labels, `plot_area` [m2], `stand_area` [ha], `forest_share`, `size`, `last_row`, `is_empty`,
        `unit_index`, `stratum_index`, `sampling_unit`, `visit_index`, `years`, `age` and `is_counted`.
        """
        units = self._units if self.has_every_visit else self._units.filter("is_counted")
        key = ["stratum", "stand"] if self.samples_stands else ["stratum"]
        strata = self._units.filter("is_counted").select(key).unique(maintain_order=True)
        strata = strata.with_columns(stratum_index=pl.int_range(pl.len()))
        units = units.join(strata, on=key, nulls_equal=True, maintain_order="left")
        return units.with_columns(unit_index=pl.int_range(pl.len()))

    @cached_property
    def strata(self) -> pl.DataFrame:
        """Each one's `stratum`, its `stand` if it `samples_stands`, and its `plots`, `area` and `sampled_area` [ha]."""
        plots = self.plots.filter("is_counted")
        if self.samples_stands:
            return _strata(self._areas.select("stratum", "stand", area="stand_area"), plots)
        return _strata(self._areas.select("stratum", area="stratum_area").unique(), plots)

    @cached_property
    def samples_stands(self) -> bool:
        """Whether each stand is a stratum of the design, and so weighs as its area, however many plots it has.

        A stratum that has an area other than its stands' has land with no plots, so it is sampled as a whole.
        """
        areas = self._areas
        is_whole = (pl.col("stratum_area") / pl.col("stand_area").sum().over("stratum") - 1).abs() < _ROUNDED
        return areas["stand_area"].count() > 0 and areas.select(is_whole.all()).item()

    @cached_property
    def _areas(self) -> pl.DataFrame:
        counted = self._units.filter("is_counted")
        return _areas(self.plot_parts.join(counted, on=_UNIT, how="semi", maintain_order="left"))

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
        keys = [name for name in plot_key(rows) if self._parts[name].count() or name == "plot"]
        parts = self._parts.drop(name for name in plot_key(rows) if name not in keys)
        rows = rows.join(parts, on=keys, nulls_equal=True, maintain_order="left")
        has_area, baf, given = pl.col("plot_area").is_not_null(), pl.col("baf"), pl.col("given_expansion")
        baf = pl.when(~has_area).then(baf.fill_null(pl.col("whole_baf"))).when(not self.area_wins).then(baf)
        area, baf = on_inner_plots(pl.col("plot_area"), pl.when(given.is_null()).then(baf), self.inner_plots)
        is_outside = pl.col("is_outside") | (pl.col("part_share") == 0)
        rows = rows.with_columns(
            is_empty=(pl.col("is_empty") | pl.col("row").is_in(self.empty_marks.implode())) & ~is_outside,
            plot_area=area,
            baf=pl.when(~is_outside).then(baf),
            is_tallied=False,
            is_outside=is_outside | (given.eq_missing(0) & (pl.col("status") == "live")),
        )
        stands_for_none = pl.col("is_empty") | pl.col("is_outside")
        rows = rows.with_columns(stems=pl.when(stands_for_none).then(0.0).otherwise(pl.col("count").fill_null(1.0)))
        rows = self.counted.shared_out(rows) if self.counted else rows
        stems, baf, size = pl.col("stems"), pl.col("baf"), pl.col("unit_size")
        in_unit = expansion(stems, pl.coalesce("plot_area", "whole_area"), baf, given * ~stands_for_none) / size
        # In an angle count, a tree stands for the same basal area even if its dbh is missing.
        area = pl.coalesce(stems * baf / size, in_unit * AREA_PER_SQUARED_CM * pl.col("dbh") ** 2)
        places = {name: place for place, name in enumerate(self.species) if name is not None}
        species = pl.col("species").replace_strict(places, default=len(places), return_dtype=pl.Int64)
        species = species if places else pl.lit(0, pl.Int64)
        rows = rows.with_columns(expansion=in_unit.fill_null(0.0), expanded_area=area, species_index=species)
        return rows.drop("stems", "part_share")

    @cached_property
    def _units(self) -> pl.DataFrame:
        parts = self.plot_parts.unique("part", keep="first", maintain_order=True)
        areas = parts.group_by(_UNIT).agg(
            pl.col("size").first(),
            plot_area=pl.when(pl.col("is_point").not_().all()).then(
                pl.col("whole_area").mean() * pl.col("parts").first()
            ),
            is_empty=pl.col("is_empty").all(),
            forest_share=pl.col("size").first() / pl.col("parts").first(),
        )
        units = self.plot_parts.group_by(_UNIT, maintain_order=True).agg(
            pl.col("stratum", "stand").first(),
            pl.col("last_row", "stand_area").max(),
            pl.col("sized", "gaps").sum(),
            pl.col("years", "age").mean(),
            plot=pl.col("cluster" if "cluster" in self.plot_parts else "plot").first(),
        )
        index, labels = pl.col("visit_index"), pl.lit(pl.Series(self.calendar.labels or [None], dtype=pl.String))
        counted = index.max().over("sampling_unit") if self.calendar.picked is None else self.calendar.picked
        units = units.join(areas, on=_UNIT, maintain_order="left").with_columns(
            visit=labels.gather(index),
            is_counted=index == counted,
            stand_area=pl.col("stand_area").fill_null(pl.col("stand_area").max().over("stratum", "stand")),
        )
        return units.filter(pl.col("size") > 0)

    @cached_property
    def _parts(self) -> pl.DataFrame:
        keys, own = plot_key(self.plot_parts), ("part", "whole_area", "whole_baf", "is_empty")
        units = self.plots.select(*_UNIT, "unit_index", "stratum_index", "years", "age", unit_size="size")
        return self.plot_parts.unique(keys).select(*keys, *own, *_UNIT, part_share="forest_share").join(units, on=_UNIT)


def _areas(plot_parts: pl.DataFrame) -> pl.DataFrame:
    """Each stand's `stand_area` and `stratum_area` [ha], null if unknown. A stratum with none has its stands' sum."""
    stands = _given_areas(plot_parts, "stratum", "stand")
    areas = stands.join(_given_areas(plot_parts, "stratum"), on="stratum", nulls_equal=True, maintain_order="left")
    of_stands = pl.when(pl.col("stand_area").is_not_null()).then(pl.col("stand_area").sum().over("stratum"))
    areas = areas.with_columns(pl.col("stratum_area").fill_null(of_stands))
    for role in ("stand", "stratum"):
        if areas[f"{role}_area"].count() and len(lacking := areas.filter(pl.col(f"{role}_area").is_null())):
            problem = say("{name} has no area.", name=_land_name(role, lacking[role][0]))
            raise DataError(problem, hint=say("Give one for all of them, or for none."))
    return areas


def _given_areas(plot_parts: pl.DataFrame, *key: str) -> pl.DataFrame:
    role, area = key[-1], pl.col(f"{key[-1]}_area")
    areas = plot_parts.group_by(key, maintain_order=True).agg(area.max(), least=area.min())
    if len(several := areas.filter(pl.col("least") < area)):
        problem = say("{name} has more than one area.", name=_land_name(role, several[role][0]))
        hint = say("Give its whole area on every row.")
        if several[role][0] is None:
            option = Option("columns", {role: "HEADER"})
            named = say("If they are the areas of its parts, name their labels' column with {option}.", option=option)
            hint = sentences(hint, named)
        raise DataError(problem, hint=hint)
    return areas.drop("least")


def _land_name(role: str, label: str | None) -> str:
    if label is None:
        return say("The forest")
    return say("Stand {name!r}", name=label) if role == "stand" else say("Stratum {name!r}", name=label)


def _strata(areas: pl.DataFrame, plots: pl.DataFrame) -> pl.DataFrame:
    """`areas` has the labels of the strata, and each one's `area`."""
    key = areas.drop("area").columns
    in_order = plots.sort("stratum_index").select(key).unique(maintain_order=True)
    strata = in_order.join(areas, on=key, nulls_equal=True, maintain_order="left")
    area = pl.col("plot_area").fill_null(pl.col("plot_area").mean().over("stratum")).fill_null(0.0)
    sampled = plots.select(area * pl.col("forest_share")).to_series().to_numpy() / HECTARE
    index = plots["stratum_index"].to_numpy()
    strata = strata.with_columns(plots=np.bincount(index), sampled_area=np.bincount(index, sampled))
    if len(small := strata.filter(pl.col("sampled_area") > pl.col("area") * 1.001)):
        problem = say("{name} is smaller than its plots.", name=_land_name(key[-1], small[key[-1]][0]))
        raise DataError(problem, hint=say("Give it in ha, and them in m2."))
    return strata
