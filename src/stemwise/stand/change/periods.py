"""Which measurement of a plot is compared with which."""

import polars as pl


def with_periods(units: pl.DataFrame) -> pl.DataFrame:
    """`PlotLayout.plots` with the unit_index of each plot's visit `before`, the `period` that ends here, its `span` in
    years, and a `group` for the units that enter every estimate alike.

    A period is a pair of visits. Where no plot was measured three times, all the plots make one period.
    """

    def earlier(name: str, steps: int = 1) -> pl.Expr:
        return pl.col(name).shift(steps).over("sampling_unit", order_by="visit_index")

    units = units.with_columns(before=earlier("unit_index"), since=earlier("visit_index"))
    visit, span = pl.col("visit_index"), pl.col("years") - earlier("years")
    pair = visit * (visit.max() + 1) + pl.col("since")
    pair = pair if units.drop_nulls("before")["sampling_unit"].is_duplicated().any() else 0 * pair
    units = units.with_columns(period=pair.rank("dense").cast(pl.Int64) - 1, span=pl.when(span > 0).then(span))
    later = earlier("period", -1).alias("next")
    alike = pl.struct("stratum_index", "visit_index", "is_counted", "parts", "period", later)
    return units.with_columns(group=pl.col("unit_index").min().over(alike).rank("dense").cast(pl.Int64) - 1)
