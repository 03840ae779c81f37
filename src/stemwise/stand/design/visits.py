"""The visits to remeasured plots: their order, their labels and their times."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from stemwise.core.errors import Answer, OptionError, Question, did_you_mean
from stemwise.core.messages import Option, say
from stemwise.stand.design.clocks import times_of
from stemwise.tables.columns.cells import number_in
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.columns.times import ONE_VISIT, as_date, label_order
from stemwise.tables.options import LATEST, IfPresent
from stemwise.tables.plan import ReadingPlan

_NEW_CAMPAIGN = 0.75  # years with no date at all
_MOST_ANSWERS = 8


@dataclass(frozen=True)
class Visits:
    """`labels` are oldest first, if they have an order. `index` gives the place of each thing that a user may type.

    The totals are those of the visit at the place `picked`, or else of each plot's latest. The parts of visits that
    are `left_out` have their labels as written, their `sampling_unit`, and the `visit_index` of its last kept visit.
    """

    header: str = ""
    labels: tuple[str, ...] = ()
    is_ordered: bool = True
    index: tuple[tuple[str, int], ...] = ()
    is_by_age: bool = False  # so that each plot has times of its own
    picked: int | None = None
    notes: tuple[str, ...] = ()
    left_out: pl.DataFrame = field(default_factory=pl.DataFrame, compare=False)

    def place_of(self, label: object) -> int:
        if not self.labels:
            hint = say("Name it with {option}.", option=Option("columns", {"visit": "HEADER"}))
            raise OptionError(say("No column tells visits to a plot apart."), hint=hint)
        text = str(label).strip().casefold().removesuffix(".0")
        places = {place for name, place in self.index if name.casefold().removesuffix(".0") == text}
        if len(places) != 1:
            problem = say("Unknown {what} {value!r}.", what=say("visit"), value=str(label))
            raise OptionError(problem, hint=did_you_mean("", self.labels))
        return places.pop()

    def require_order(self) -> None:
        if not self.is_ordered:
            raise Question(
                say("The visits in column {header!r} have no order, so the latest is not known.", header=self.header),
                hint=say("Pick one, or number them."),
                answers=[
                    Answer(say("Give the totals of {label!r}.", label=label), Option("visit", [label]))
                    for label in self.labels[:_MOST_ANSWERS]
                ],
            )


def with_visits(plot_parts: pl.DataFrame, plan: ReadingPlan) -> tuple[pl.DataFrame, Visits]:
    """The parts of the visits that are kept, with `visit_index`, `years` and `age`. They have a `sampling_unit`."""
    chosen = [label for label in plan.options.visit if label != LATEST]
    dated, visits = _in_order(plot_parts, plan, chosen)
    has_latest = LATEST in plan.options.visit
    place = pl.col("visit_index")
    is_kept = ~place.is_in(_skipped(visits, plan))
    if chosen and has_latest:
        visits.require_order()
        is_latest = place == place.filter(is_kept).max().over("sampling_unit")
        is_kept &= place.is_in([visits.place_of(label) for label in chosen]) | is_latest
    elif len(chosen) > 1:
        is_kept &= place.is_in([visits.place_of(label) for label in chosen])
    kept, left_out = dated.filter(is_kept), dated.filter(~is_kept)
    if len(left_out):
        if not len(kept):
            raise OptionError(say("Every visit is left out."), hint=say("Keep some."))
        labels = [visits.labels[index] for index in sorted(set(left_out["visit_index"]) - set(kept["visit_index"]))]
        dated, visits = _in_order(kept.with_columns(place=place), plan, chosen)
        dated, visits = dated.drop("place"), replace(visits, left_out=_after_kept_visits(left_out, dated))
        if labels:
            visits = replace(visits, notes=(*visits.notes, say("Visits that are left out: {labels!r}.", labels=labels)))
    if chosen and not has_latest:
        visits = replace(visits, picked=max(map(visits.place_of, chosen)))
    return dated, visits


def _after_kept_visits(left_out: pl.DataFrame, kept: pl.DataFrame) -> pl.DataFrame:
    """See `Visits.left_out`. The `kept` parts have the `place` that their visit had among them all."""
    kept = kept.select("sampling_unit", "place", "visit_index").sort("place")
    left_out = left_out.select(*plot_key(left_out), "sampling_unit", place="visit_index").unique().sort("place")
    paired = left_out.join_asof(kept, on="place", by="sampling_unit", check_sortedness=False)
    return paired.drop_nulls("visit_index").drop("place")


def _skipped(visits: Visits, plan: ReadingPlan) -> set[int]:
    """Those of `skip_visit`, and any whose rows were dropped by their label."""
    dropped = [mark.value for mark in plan.marks if mark.is_drop and mark.header == visits.header]
    places = set()
    for label in (*plan.options.skip_visit, *map(IfPresent, dropped)):
        ends = [number_in(end) for end in label.split(":")]
        if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
            places |= {place for name, place in visits.index if ends[0] <= (number_in(name) or np.nan) <= ends[1]}
        elif not isinstance(label, IfPresent):
            places.add(visits.place_of(label))
        else:
            places |= {place for name, place in visits.index if name.casefold() == label.casefold()}
    return places


def _in_order(plot_parts: pl.DataFrame, plan: ReadingPlan, chosen: Sequence[str]) -> tuple[pl.DataFrame, Visits]:
    if "visit" in plot_parts and not plot_parts["visit"].count():
        plot_parts = plot_parts.drop("visit")
    times = times_of(plot_parts, plan)
    if "visit" not in plot_parts:
        undated = plot_parts.with_columns(visit_index=pl.lit(0, pl.Int64), years=times.calendar, age=times.age)
        return undated, Visits(notes=times.notes)
    has_calendar = times.calendar.count() > 0
    plot_parts = plot_parts.with_columns(years=times.calendar if has_calendar else times.age, age=times.age)
    order = _campaigns(plot_parts) if times.are_dates else _order(plot_parts, times.has_short_years, chosen)
    is_ordered = order is not None
    plot_parts = plot_parts.with_columns(order=pl.col("first_row").min().over("visit") if order is None else order)
    plot_parts = plot_parts.with_columns(visit_index=pl.col("order").rank("dense").cast(pl.Int64) - 1).drop("order")
    named = plot_parts.sort("visit_index", "years", maintain_order=True)
    named = named.unique(["visit_index", "visit"], keep="first", maintain_order=True)
    index = named.select("visit", "visit_index").rows()
    if times.are_dates:
        index += named.select(pl.col("years").cast(pl.Int64).cast(pl.String), "visit_index").rows()
    firsts = named.unique("visit_index", keep="first", maintain_order=True)
    labels = tuple(firsts["visit"])
    if times.are_dates and plan.options.date_order:  # labels that needed an option are given so as to need none
        labels = tuple(map(as_date, firsts["years"]))
    elif times.has_short_years:
        labels = tuple(f"{year:g}" for year in firsts["years"])
    index += [(label, place) for place, label in enumerate(labels)]
    is_by_age = plan.header("visit") == plan.clocks.get("age")
    return plot_parts, Visits(plan.headers["visit"], labels, is_ordered, tuple(index), is_by_age, notes=times.notes)


def _order(plot_parts: pl.DataFrame, are_short_years: bool, chosen: Sequence[str]) -> pl.Series | pl.Expr | None:
    """By the labels' own numbers; or by their times, where they have none or are years; or as they were chosen."""
    labels = plot_parts["visit"].unique().to_list()
    times = plot_parts.group_by("visit").agg(pl.col("years").mean())["years"]
    has_times = not times.has_nulls() and times.is_unique().all()
    places = label_order(labels)
    if has_times and (places is None or are_short_years):
        return pl.col("years").mean().over("visit")
    if places is None and len(chosen) > 1:
        turns = [label.casefold() for label in chosen]
        places = {label: turns.index(label.casefold()) if label.casefold() in turns else -1 for label in labels}
    return None if places is None else plot_parts["visit"].replace_strict(places, return_dtype=pl.Float64)


def _campaigns(plot_parts: pl.DataFrame) -> pl.Series:
    """Dates differ from plot to plot, so they are cut at the longest breaks that keep each plot's visits apart."""
    dates = np.unique(plot_parts["years"].to_numpy())
    breaks = np.diff(dates)
    is_cut = breaks > _NEW_CAMPAIGN
    steps = plot_parts.select("sampling_unit", "years").unique().sort("years")
    steps = steps.select(before=pl.col("years").shift().over("sampling_unit"), after="years")
    length = pl.col("after") - pl.col("before")
    for first, last in np.searchsorted(
        dates, steps.filter(length > ONE_VISIT).unique().sort(length, "after").to_numpy()
    ):
        if not is_cut[first:last].any():
            is_cut[first + breaks[first:last].argmax()] = True
    return pl.Series(np.append(0, is_cut.cumsum())[np.searchsorted(dates, plot_parts["years"].to_numpy())])
