"""What to ask about the columns that a plot file only carries along, with the answers that fit each."""

from collections.abc import Iterator, Sequence

import polars as pl

from stemwise.core.errors import Answer, Question, Questions
from stemwise.core.messages import Option, say, sentences
from stemwise.tables.asking import ignoring
from stemwise.tables.columns.cells import as_floats
from stemwise.tables.columns.header_kinds import OF_A_PLACE, OF_A_TIME, ORDINARY, header_kind
from stemwise.tables.columns.status import SUCH_TREES
from stemwise.tables.columns.times import ONE_INVENTORY, ONE_VISIT, calendar_years, date_readings, label_order
from stemwise.tables.columns.words import meanings, squeezed
from stemwise.tables.design.census import MOST_CODES, Census, ColumnFacts
from stemwise.tables.design.spare_cells import spare_headers
from stemwise.tables.options import LATEST
from stemwise.tables.plan import ReadingPlan
from stemwise.tables.wording import joined

IGNORE_REST = Answer(say("None of the columns that are left unanswered matters."), Option("ignore_rest", True))
MEANINGS = {
    "plot": say("It tells different plots apart."),
    "cluster": say("It tells different clusters apart."),
    "stratum": say("It tells different stands apart."),
    "stand": say("It tells different stands apart."),
    "visit": say("It tells visits to a plot apart."),
    "subplot": say("It names subplots, each with the area or factor given."),
    "tree": say("It tells different trees of one plot apart."),
    "stem": say("It numbers the stems of forked trees."),
    "count": say("It is the number of trees that a row counts for."),
    "expansion": say("It is the stems a hectare, or an acre, that a row stands for."),
    "baf": say("It is the basal area factor."),
    "radius": say("It is the radius of the tree's plot."),
    "plot_area": say("It is the area of the tree's plot."),
}
_SHOWN_VALUES, _ANSWERED_VALUES = 6, 4
_JOINED = ("plot", "cluster", "stratum", "stand", "tree")  # these keep their own header after the new one


def census_for(plan: ReadingPlan, kinds: Sequence[str | None] | None = None) -> Census:
    """Of the columns that have not been answered for; or only of those whose headers are of these `kinds`."""
    options = plan.options
    open_headers = [] if options.ignore_rest else [h for h in spare_headers(plan) if h not in options.harmless]
    if kinds is not None:
        return Census(plan, [header for header in open_headers if header_kind(header) in kinds])
    # A remark or a species that has been answered for may still have other words of loss.
    worded = [*plan.role_headers("species"), *(h for h in plan.used if header_kind(h) == "remarks")]
    return Census(plan, open_headers, [] if plan.standard else worded)


def require_plain_columns(census: Census) -> None:
    """Ask, in one round, about every column that could change a total."""
    questions = [question for facts in census.columns.values() if (question := _about(facts, census))]
    if questions:
        has_spare = any(ignoring(header) in each.answers for each in questions for header in spare_headers(census.plan))
        raise Questions(questions, [IGNORE_REST] if has_spare else [])


def as_role(header: str, role: str, plan: ReadingPlan) -> Answer:
    headers = (header, *plan.role_headers(role)) if role in _JOINED else (header,)
    return Answer(MEANINGS[role], Option("columns", {role: "+".join(headers)}))


def commonest(facts: ColumnFacts) -> str:
    shown = [
        say("{code} ({count:,})", code=say("empty") if value is None else repr(value[:30]), count=facts.counts[value])
        for value in sorted(facts.counts, key=lambda value: (-facts.counts[value], value or ""))[:_SHOWN_VALUES]
    ]
    return say("Its commonest values are {values}.", values=joined(shown))


def spans_visits(facts: ColumnFacts) -> bool:
    """Whether a plot's values could be of two visits. Dates a few days apart are of one."""
    if facts.by_plot is None or facts.kind != "date":
        return facts.varies_in_plots and facts.is_code
    readings = date_readings(facts.by_plot["value"], may_be_serial=True)
    if not readings:
        return facts.varies_in_plots
    step = pl.col("time").sort().diff().max()
    plots = (facts.by_plot.with_columns(time=times).group_by("plot").agg(step) for times in readings.values())
    return any((each["time"] > ONE_VISIT).any() for each in plots)


def _about(facts: ColumnFacts, census: Census) -> Question | None:
    if facts.tells_trees_apart or (not facts.is_ordinary and spans_visits(facts)):
        return _about_a_code(facts, census.plan)
    if losses := _unanswered_losses(facts, census.plan):
        return _about_words(facts.header, losses, census.plan)
    if facts.varies_in_plots and facts.kind != "date":
        return None
    if facts.by_plot is None or facts.kind in ORDINARY:
        return None
    if question := _about_unnamed_plots(facts, census):
        return question
    return _about_inventories(facts, census.plan) or _about_stands(facts, census) or _about_mean_trees(facts, census)


def _about_a_code(facts: ColumnFacts, plan: ReadingPlan) -> Question:
    header, values = facts.header, facts.values
    are_words = all(squeezed(value) in meanings("flags") and not value[0].isdigit() for value in values)
    of_rows, of_plots, weights = list(_as_marks(facts)), list[Answer](), list[Answer]()
    if not are_words and (None not in facts.counts or facts.tells_trees_apart):
        of_plots = [*_as_visits(facts, plan), *_as_places(facts, plan)]
    is_a_label = (
        facts.kind in (*OF_A_TIME, *OF_A_PLACE) or calendar_years(pl.Series(values, dtype=pl.String)) is not None
    )
    if are_amounts(values) and not is_a_label:
        weights = [
            as_role(header, role, plan)
            for role in _weight_roles(facts)
            if not plan.role_headers(role) or role == "plot_area"
        ]
    if facts.kind == "count":
        answers = weights
    elif facts.kind in OF_A_TIME:
        answers = of_plots
    elif facts.kind in OF_A_PLACE:
        answers = [*_as_places(facts, plan), *(answer for answer in of_rows if answer.option.keyword == "drop")]
    elif facts.tells_trees_apart or (is_a_label and of_plots):
        answers = of_plots
    elif len(weights) > 1:
        answers = [*weights, *of_plots, *of_rows]
    else:
        answers = [*of_rows, *of_plots, *weights]
    if facts.tells_trees_apart:
        problem = say("The trees' labels come again for each value of column {header!r}.", header=header)
        return Question(problem, commonest(facts), answers=[*answers, ignoring(header)])
    problem = say("Column {header!r} varies within plots, and could change the totals.", header=header)
    hint = (
        say("Any other value can be named in the same way.")
        if len(values) > 2 and any(answer in answers for answer in of_rows)
        else ""
    )
    return Question(problem, commonest(facts), hint, [*answers, ignoring(header)], supposed=ignoring(header))


def _as_marks(facts: ColumnFacts) -> Iterator[Answer]:
    """Both values of a flag, and the rarer ones of a code, since what a crew marks is the exception."""
    header, values = facts.header, sorted(facts.counts, key=lambda value: (facts.counts[value], value or ""))
    is_flag = len(values) == 2
    for value in values if is_flag else [value for value in values[-_ANSWERED_VALUES:-1] if value is not None]:
        named = {"value": say("an empty cell") if value is None else repr(value[:30])}
        entry, code = f"{header}={value or ''}", f"{header}:{value or ''}"
        yield Answer(say("Rows with {value} are not in the sample.", **named), Option("drop", [entry]))
        yield Answer(say("Trees with {value} are dead.", **named), Option("status_codes", {code: "dead"}))
        yield Answer(say("Trees with {value} were cut.", **named), Option("status_codes", {code: "cut"}))


def _as_visits(facts: ColumnFacts, plan: ReadingPlan) -> Iterator[Answer]:
    """Labels with no order come with one, so that no second question follows."""
    if "visit" in plan.columns:
        return
    answer, labels = as_role(facts.header, "visit", plan), facts.values
    if label_order(labels) or date_readings(pl.Series(labels)) or plan.clocks.keys() & {"date", "year"}:
        yield answer
    elif len(labels) == 2:
        for first, last in (labels, labels[::-1]):
            meaning = say("They are visits: {first!r}, and then {last!r}.", first=first, last=last)
            yield Answer(meaning, answer.option, (Option("visit", [first, last]),))
    elif len(labels) <= _ANSWERED_VALUES:
        for label in labels:
            meaning = say("They are visits. Give the totals of {label!r}.", label=label)
            yield Answer(meaning, answer.option, (Option("visit", [label]),))


def _as_places(facts: ColumnFacts, plan: ReadingPlan) -> Iterator[Answer]:
    if facts.kind in OF_A_TIME:
        return
    yield as_role(facts.header, "cluster" if "cluster" in plan.columns else "plot", plan)
    if "plot" in plan.columns and "subplot" not in plan.columns:
        yield as_role(facts.header, "subplot", plan)
    if facts.tells_trees_apart:
        yield as_role(facts.header, "tree", plan)
        if "stem" not in plan.columns:
            yield as_role(facts.header, "stem", plan)


def are_amounts(values: Sequence[str]) -> bool:
    numbers = as_floats(pl.Series(values, dtype=pl.String))
    return bool(
        len(values) and not numbers.has_nulls() and (numbers >= 0).all() and ((numbers != 0) & (numbers != 1)).any()
    )


def _weight_roles(facts: ColumnFacts) -> tuple[str, ...]:
    """Small whole numbers are no areas. One number beside empty cells may be a prism's, with saplings on a plot."""
    numbers = as_floats(pl.Series(facts.values, dtype=pl.String))
    roles = (
        ("count",)
        if ((numbers % 1 == 0) & (numbers <= MOST_CODES)).all()
        else ("expansion", "count", "plot_area", "radius")
    )
    return (*roles, "baf") if len(numbers) == 1 else roles


def _unanswered_losses(facts: ColumnFacts, plan: ReadingPlan) -> dict[str, str]:
    marks = [mark for mark in plan.marks if mark.header == facts.header]
    return {cell: meaning for cell, meaning in facts.losses.items() if not any(mark.matches(cell) for mark in marks)}


def _about_words(header: str, losses: dict[str, str], plan: ReadingPlan) -> Question:
    as_written = {f"{header}:{cell}": meaning for cell, meaning in losses.items()}
    meant = set(losses.values())
    answers = [
        Answer(
            SUCH_TREES[meant.pop()] if len(meant) == 1 else say("It means what it says."),
            Option("status_codes", as_written),
        ),
        Answer(SUCH_TREES["live"], Option("status_codes", dict.fromkeys(as_written, "live"))),
    ]
    if header in plan.unused:
        answers.append(ignoring(header))
    shown = [cell[:30] for cell in list(losses)[:_SHOWN_VALUES]]
    return Question(
        say("Column {header!r} says {words!r} of trees that count as live.", header=header, words=shown),
        answers=answers,
    )


def _about_unnamed_plots(facts: ColumnFacts, census: Census) -> Question | None:
    """Rows of plots' own figures are each taken as a plot. Beside a time, labels that come again may be remeasured."""
    plan = census.plan
    if "plot" in plan.columns or "dbh" in plan.assumed or facts.kind is not None or not plan.clocks:
        return None
    if not 1 < len(facts.values) <= sum(facts.counts.values()) / 2:
        return None
    problem = say("Column {header!r} may name plots that were measured more than once.", header=facts.header)
    return Question(problem, commonest(facts), answers=[as_role(facts.header, "plot", plan), ignoring(facts.header)])


def _about_inventories(facts: ColumnFacts, plan: ReadingPlan) -> Question | None:
    """Plots that were measured years apart may be of two inventories, or be the panels of one."""
    if "visit" in plan.columns or facts.by_plot is None or facts.kind not in (None, "occasion", "year", "date"):
        return None
    cells = facts.by_plot["value"].drop_nulls().unique().sort()
    years = calendar_years(cells)
    if years is not None and facts.kind is None and (years % 1 != 0).any():
        return None
    readings = [years] if years is not None else list(date_readings(cells, facts.kind == "date").values())
    if readings:
        first, last = (cells[int(place or 0)] for place in (readings[0].arg_min(), readings[0].arg_max()))
        is_long = any((times - times.min() >= ONE_INVENTORY).any() for times in readings)
    else:
        order = label_order(cells.to_list()) or {cell: place for place, cell in enumerate(cells)}
        first, last = min(order, key=order.__getitem__, default=""), max(order, key=order.__getitem__, default="")
        is_long = facts.kind in ("occasion", "year") and first != last
    if not is_long:
        return None
    visit = as_role(facts.header, "visit", plan).option
    together = Answer(say("They are one inventory, and all the plots count."), visit, (Option("visit", [LATEST]),))
    of_the_last = Answer(say("Give the totals of {label!r}.", label=last), visit, (Option("visit", [last]),))
    answers = [of_the_last, together, ignoring(facts.header)]
    named = {"header": facts.header, "first": first, "last": last}
    problem = say("Column {header!r} runs from {first} to {last}, so the plots may be of several inventories.", **named)
    return Question(problem, commonest(facts), answers=answers, supposed=answers[-1])


def _about_stands(facts: ColumnFacts, census: Census) -> Question | None:
    """Two farms may each have a stand 1. Taken as one, its area would count once."""
    plan, plots = census.plan, facts.by_plot
    role = "stand" if "stand" in plan.columns else "stratum"
    if plots is None or f"{role}_area" not in plan.columns or not (role == "stand" or plan.is_stand):
        return None
    plots = plots.drop_nulls("value")
    splits_stands = plots.n_unique(["stand", "value"]) > plots["stand"].n_unique()
    groups_plots = plots["value"].n_unique() <= min(MOST_CODES, len(plots) / 2)
    if not splits_stands or facts.kind not in (None, "scope", "place") or not (facts.kind or groups_plots):
        return None
    if facts.kind is None and date_readings(plots["value"]):
        return None
    problem = say("Stands have the same labels for different values of column {header!r}.", header=facts.header)
    answers = [as_role(facts.header, role, plan), ignoring(facts.header)]
    return Question(problem, commonest(facts), answers=answers, supposed=answers[-1])


def _about_mean_trees(facts: ColumnFacts, census: Census) -> Question | None:
    """A row may be a plot's mean tree, or stand for several trees, while a column tells how many."""
    plan, values = census.plan, facts.values
    if "dbh" not in plan.assumed or plan.further.keys() & {"count", "expansion"} or not are_amounts(values):
        return None
    has_a_row_a_plot = census.rows == len(census.plots) > 2
    is_one_count = facts.kind == "count" and len(values) == 1 and float(as_floats(pl.Series(values))[0]) <= MOST_CODES
    if facts.kind not in (None, "count") or not (has_a_row_a_plot or is_one_count):
        return None
    problem = say("Column {header!r} may say how many trees a row stands for.", header=facts.header)
    where = say("There is one row for each plot.") if has_a_row_a_plot else ""
    answers = [*(as_role(facts.header, role, plan) for role in ("expansion", "count")), ignoring(facts.header)]
    return Question(problem, sentences(where, commonest(facts)), answers=answers, supposed=answers[-1])


def require_plain_plots(table: pl.DataFrame, plan: ReadingPlan) -> None:
    """For work by plot other than an inventory: plots' numbers may restart in each block, or be of several visits."""
    if "plot" in plan.columns:
        census = census_for(plan, kinds=["scope", "occasion", "year", "date"])
        census.add(table)
        if questions := [_about_a_code(facts, plan) for facts in census.columns.values() if spans_visits(facts)]:
            raise Questions(questions, [IGNORE_REST])
