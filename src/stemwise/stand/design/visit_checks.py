"""Visits that may be no visits, or no whole ones, and totals that would mix two inventories."""

import polars as pl

from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.stand.design.plot_parts import plot_name
from stemwise.stand.design.visits import Visits
from stemwise.tables.asking import ask, confirming, ignoring
from stemwise.tables.columns.times import ONE_INVENTORY
from stemwise.tables.plan import ReadingPlan
from stemwise.tables.wording import first_few, rows_named

_STRAY_ROWS = 2
_FAR_FEWER, _FEWER = 8, 3  # times the rows of a plot's fullest visit; the second for a label that no other plot has
_PARTIAL = 1 / 3  # of the rows of the visit before: less than a heavy thinning leaves
_ROWS = pl.col("rows")


def require_whole_visits(plot_parts: pl.DataFrame, visits: Visits, plan: ReadingPlan) -> None:
    if len(visits.labels) < 2 or plan.standard:
        return
    units = plot_parts.group_by("sampling_unit", "visit_index").agg(
        pl.col("rows", "sized").sum(), pl.col("first_row").min(), pl.col("plot", "stratum", "is_point").first()
    )
    units = units.sort("visit_index", "first_row")
    ask(_partial_visits(units, visits, plan) or _stray_visits(units, visits, plan))


def require_trees_met_again(has_recurred: bool, visits: Visits, plan: ReadingPlan) -> None:
    """For a file with trees' labels, whose plots have several visits."""
    if has_recurred or visits.header.casefold() == "visit" or "visit" in plan.options.columns or plan.options.visit:
        return
    as_visit = Answer(say("It tells visits to a plot apart."), Option("columns", {"visit": visits.header}))
    problem = say("Column {header!r} seems to name visits, but no tree is met at two of them.", header=visits.header)
    where = say("Its values are {labels}.", labels=first_few(visits.labels))
    raise Question(problem, where, answers=[as_visit, ignoring(visits.header)], supposed=ignoring(visits.header))


def require_one_inventory(plot_parts: pl.DataFrame, visits: Visits, plan: ReadingPlan) -> list[str]:
    """A caution if some plots' latest visit is not the last. The panels of one inventory look like two inventories."""
    if plan.options.visit or visits.is_by_age or len(visits.labels) < 2:
        return []
    is_latest = pl.col("visit_index") == pl.col("visit_index").max().over("sampling_unit")
    latest = plot_parts.filter(is_latest).unique("sampling_unit").sort("visit_index")
    if latest["visit_index"].n_unique() == 1:
        return []
    first, last = (visits.labels[latest["visit_index"][end]] for end in (0, -1))
    named = {
        "header": visits.header,
        "first": first,
        "last": last,
        "count": (latest["visit_index"] != latest["visit_index"][-1]).sum(),
    }
    is_remeasured = not plot_parts.select(is_latest.all()).item()
    calendar = latest["years"].filter(latest["years"].ne_missing(latest["age"])).drop_nulls()
    if len(calendar):
        is_doubtful = (calendar - calendar.min() >= ONE_INVENTORY).any()
    else:
        is_doubtful = not is_remeasured and not latest["age"].count()
    if is_doubtful:
        answers = [
            Answer(say("Give the totals of {label!r}.", label=last), Option("visit", [last])),
            Answer(say("They are one inventory, and all the plots count."), Option("visit", ["latest"])),
        ]
        problem = say("The plots' latest visits in {header!r} run from {first} to {last}.", **named)
        raise Question(problem, say("They may be of several inventories."), answers=answers, supposed=answers[-1])
    if not is_remeasured:
        return []
    return [say("Plots that were not measured at visit {last}, and count as they were before: {count:,}.", **named)]


def _partial_visits(units: pl.DataFrame, visits: Visits, plan: ReadingPlan) -> list[Question]:
    """Those at which most plots have far fewer rows than before, or under half of those before and after."""
    before, after = _ROWS.cum_max().shift(), _ROWS.cum_max(reverse=True).shift(-1)
    is_short = (_PARTIAL * before > _ROWS) | ((before > 2 * _ROWS) & (after > 2 * _ROWS))
    # After a thinning the visits stay short, and only the first of them is doubtful.
    is_short &= (pl.col("sized") > 0) & ((_ROWS.shift() > 2 * _ROWS) | (after > 2 * _ROWS))
    by_visit = units.with_columns(is_short=is_short.over("sampling_unit").fill_null(False)).group_by("visit_index")
    short = by_visit.agg(pl.col("is_short").mean(), pl.col("first_row").min(), plots=pl.len()).sort("visit_index")
    short = short.filter(
        2 * pl.col("is_short") > 1, pl.col("plots") > 1, ~pl.col("first_row").is_in(plan.options.confirm)
    )
    if not len(short):
        return []
    labels = [visits.labels[place] for place in short["visit_index"]]
    answers = [
        Answer(say("Only some trees were measured then. Leave those visits out."), Option("skip_visit", labels)),
        Answer(say("The other trees were gone."), confirming(short["first_row"].to_list()).option),
    ]
    return [
        Question(
            say("Visits that have far fewer trees than the one before: {labels}.", labels=first_few(labels)),
            answers=answers,
        )
    ]


def _stray_visits(units: pl.DataFrame, visits: Visits, plan: ReadingPlan) -> list[Question]:
    """One mistyped year would become a plot's whole visit."""
    fullest, is_lone = _ROWS.max().over("sampling_unit"), pl.len().over("visit_index") == 1
    is_few = (~pl.col("is_point") & (fullest >= _FAR_FEWER * _ROWS)) | (is_lone & (fullest >= _FEWER * _ROWS))
    strays = units.filter(
        _ROWS <= _STRAY_ROWS, pl.col("sized") > 0, is_few, ~pl.col("first_row").is_in(plan.options.confirm)
    )
    if not len(strays):
        return []
    first, rows = strays.row(0, named=True), strays["first_row"].sort().to_list()
    named = {"plot": plot_name(first), "label": visits.labels[first["visit_index"]], "header": visits.header}
    problem = say(
        "{plot} has hardly a tree at visit {label}, so {header!r} may be mistyped: {rows}.",
        rows=rows_named(rows),
        **named,
    )
    return [Question(problem, hint=say("Correct the file, unless it is right."), answers=[confirming(rows)])]
