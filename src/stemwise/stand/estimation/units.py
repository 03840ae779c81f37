"""The sampling units as the estimators need them, and the stands that they lie in."""

import polars as pl

from stemwise.core.units import HECTARE
from stemwise.stand.change.periods import with_periods
from stemwise.stand.design.layout import PlotLayout


def estimation_units(layout: PlotLayout) -> pl.DataFrame:
    """`with_periods` of the layout's plots, with a `stand_index`, and a `group` for those that enter estimates alike.

    `stratum_place` numbers the user's strata, since each stand may be a stratum of the design.
    A stratum with no stands counts as one. Stands are numbered by stratum, and those of the totals come first.
    """
    # A visit at which a plot had no forest is not among the units, and yet it may be the plot's latest.
    visits = layout.plot_parts.select("sampling_unit", "visit_index").unique()
    later = pl.col("visit_index").rank("dense", descending=True).over("sampling_unit").cast(pl.Int64) - 1
    units = layout.plots.join(visits.with_columns(later_visits=later), on=visits.columns, maintain_order="left")
    units = with_periods(units, is_picked=layout.calendar.picked is not None)
    stand = ("stratum_index", "stand")
    order = pl.struct(~pl.col("is_counted").any().over(stand), "stratum_index", pl.col("unit_index").min().over(stand))
    units = units.with_columns(
        stratum_place=pl.col("stratum_index").min().over("stratum").rank("dense").cast(pl.Int64) - 1,
        stand_index=order.rank("dense").cast(pl.Int64) - 1,
        next_period=pl.col("period").gather("after"),
    )
    alike = pl.struct("stand_index", "occasion", "is_counted", "period", "next_period")
    group = pl.col("unit_index").min().over(alike).rank("dense").cast(pl.Int64) - 1
    return units.with_columns(group=group).drop("next_period")


def stands_of(units: pl.DataFrame) -> pl.DataFrame:
    """By `stand_index`: the stratum, stand, `plots`, `area` and `sampled_area` [ha] of the units in the totals."""
    plot_area = pl.col("plot_area").fill_null(pl.col("plot_area").mean()).fill_null(0.0)
    stands = units.filter("is_counted").group_by("stand_index")
    return stands.agg(
        pl.col("stratum", "stand").first(),
        plots=pl.len(),
        area=pl.col("stand_area").max(),
        sampled_area=plot_area.sum() / HECTARE,
    ).sort("stand_index")
