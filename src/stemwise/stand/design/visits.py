"""The visits to remeasured plots: their order, their labels and their times."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from stemwise.core.errors import Answer, OptionError, Question, did_you_mean
from stemwise.core.messages import Option, say
from stemwise.tables.columns.cells import as_floats
from stemwise.tables.columns.words import telling_words
from stemwise.tables.design.dates import ONE_VISIT, as_years
from stemwise.tables.design.headers import header_kind
from stemwise.tables.trees import Trees

CLOCKS = {"visit_date": ("date", "year"), "visit_age": ("age",)}
_MONTHS, _ROMAN = {"months", "meses", "monate"}, ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_NEW_CAMPAIGN = 0.75  # years with no date at all
_MOST_ANSWERS = 8


@dataclass(frozen=True)
class Visits:
    """`labels` are oldest first, if they have an order. `index` gives the place of each thing that a user may type."""

    header: str = ""
    labels: tuple[str, ...] = ()
    is_ordered: bool = True
    index: tuple[tuple[str, int], ...] = ()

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
                    Answer(say("Give the totals of {label!r}.", label=label), Option("visit", label))
                    for label in self.labels[:_MOST_ANSWERS]
                ],
            )


def clock_headers(read: Trees) -> dict[str, str]:
    """The columns that may give each visit's date and age."""
    spare = [h for h in read.plan.all_headers if h in read.table and h not in read.plan.ignored]
    found = {name: [h for kind in kinds for h in spare if header_kind(h) == kind] for name, kinds in CLOCKS.items()}
    found = found if "visit" in read.headers else {"visit_age": found["visit_age"]}
    return {name: own[0] for name, own in found.items() if own and not read.plan.is_fia}


def with_visits(plot_parts: pl.DataFrame, read: Trees) -> tuple[pl.DataFrame, Visits]:
    """The plot_parts, which have a `sampling_unit`, with `visit_index`, `years` and `age`."""
    unknown = pl.Series([None] * len(plot_parts), dtype=pl.Float64)
    clocks, age = clock_headers(read), unknown
    if "visit_age" in plot_parts:
        age = _numbers(plot_parts["visit_age"]) / (12 if _MONTHS & {*telling_words(clocks["visit_age"])} else 1)
    if "visit" not in plot_parts or not plot_parts["visit"].count():
        return plot_parts.with_columns(visit_index=pl.lit(0, pl.Int64), years=unknown, age=age), Visits()
    dates, when = as_years(plot_parts["visit"]), _years(plot_parts["visit"])
    if when is None and "visit_date" in plot_parts:
        when = _years(plot_parts["visit_date"])
    plot_parts = plot_parts.with_columns(years=age if when is None else when, age=age)
    order = _order(plot_parts) if dates is None else _campaigns(plot_parts)
    is_ordered = order is not None
    order = pl.col("first_row").min().over("visit") if order is None else order
    plot_parts = plot_parts.with_columns(order=order).with_columns(
        visit_index=pl.col("order").rank("dense").cast(pl.Int64) - 1
    )
    named = plot_parts.sort("visit_index", "years", maintain_order=True).unique(
        ["visit_index", "visit"], keep="first", maintain_order=True
    )
    index = [*named.select("visit", "visit_index").iter_rows()]
    index += named.select(pl.col("years").cast(pl.Int64).cast(pl.String), "visit_index").rows() * (dates is not None)
    labels = tuple(named.unique("visit_index", keep="first", maintain_order=True)["visit"])
    return plot_parts, Visits(read.headers["visit"], labels, is_ordered, tuple(index))


def _numbers(cells: pl.Series) -> pl.Series:
    return as_floats(cells).fill_nan(None)


def _years(cells: pl.Series) -> pl.Series | None:
    numbers = _numbers(cells)
    return numbers if numbers.count() == cells.count() and numbers.is_between(1800, 2200).all() else as_years(cells)


def _order(plot_parts: pl.DataFrame) -> pl.Series | pl.Expr | None:
    """By the labels' own numbers, as in 2, 'II' or 'M2', and else by their dates or ages."""
    if not (numbers := _numbers(plot_parts["visit"])).has_nulls():
        return numbers
    labels = plot_parts["visit"].unique().to_list()
    parts = {label: re.findall(r"\d{1,9}", label) for label in labels}
    places = {label: int(own[0]) for label, own in parts.items() if len(own) == 1}
    places |= {label: _ROMAN.index(label.lower()) for label in labels if label.lower() in _ROMAN}
    if len(set(places.values())) == len(labels):
        return plot_parts["visit"].replace_strict(places)
    times = plot_parts.group_by("visit").agg(pl.col("years").mean())["years"]
    return None if times.has_nulls() or not times.is_unique().all() else pl.col("years").mean().over("visit")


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
