"""Which measurement of a plot is compared with which."""

import polars as pl


def with_periods(units: pl.DataFrame, is_by_age: bool) -> pl.DataFrame:
    """`PlotLayout.plots` with the unit_index of each plot's visit `before` and `after`, the `period` that ends here and
    its `span` in years, and the `occasion` whose totals the unit is in. Both are numbered from the oldest.

    Where the plots share campaigns, an occasion is a campaign and a period is a pair of them. Where each plot has
    times of its own, both are counted back from its latest visit, so that the last has all the plots. Each of the
    `units` has the number of its plot's `later_visits`.
    """

    def at_visit(name: str, steps: int) -> pl.Expr:
        """No period spans a visit at which the plot had no forest, as its trees are not followed through one."""

        def shifted(column: str) -> pl.Expr:
            return pl.col(column).shift(-steps).over("sampling_unit", order_by="visit_index")

        return pl.when(shifted("later_visits") == pl.col("later_visits") - steps).then(shifted(name))

    span = pl.col("years") - at_visit("years", -1)
    units = units.with_columns(
        before=at_visit("unit_index", -1),
        after=at_visit("unit_index", 1),
        since=at_visit("visit_index", -1),
        span=pl.when(span > 0).then(span),
    )
    ends = units.drop_nulls("before")
    if not len(ends):
        return units.with_columns(period=pl.lit(None, pl.Int64), occasion=pl.lit(0, pl.Int64)).drop("since")
    from_latest = -pl.col("later_visits")
    if not _shares_campaigns(units, is_by_age):
        occasion, period = from_latest, from_latest
    elif ends["sampling_unit"].is_unique().all():  # no plot was measured three times
        occasion, period = pl.col("visit_index"), pl.col("before").is_not_null()
    else:  # of the pairs that end at one visit, that with the most plots comes last
        occasion, period = (
            pl.col("visit_index"),
            pl.struct("visit_index", pl.len().over("visit_index", "since"), "since"),
        )
    units = units.with_columns(occasion=occasion.rank("dense").cast(pl.Int64) - 1, period=period.rank("dense"))
    period = pl.when(pl.col("before").is_not_null()).then("period")
    return units.with_columns(period=period.rank("dense").cast(pl.Int64) - 1).drop("since")


def _shares_campaigns(units: pl.DataFrame, is_by_age: bool) -> bool:
    """A campaign is a visit at which most of the remeasured plots were measured."""
    units = units.filter(pl.len().over("sampling_unit") > 1)
    units = units.with_columns(in_campaign=pl.len().over("visit_index") > pl.col("sampling_unit").n_unique() / 2)
    if is_by_age:  # the oldest age must be shared too, or the latest period would be of the oldest plots alone
        oldest = units.filter(pl.col("visit_index") == pl.col("visit_index").max())
        return bool(oldest["in_campaign"].all())
    # Panels of plots that are measured in turn skip most visits, and plots that join or leave a survey do not.
    is_successive = pl.col("visit_index") - pl.col("since") == 1
    return bool(units.select((pl.col("in_campaign").mean() > 0.5) | (is_successive.mean() > 0.5)).item())
