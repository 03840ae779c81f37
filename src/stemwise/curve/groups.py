"""The columns that make the groups of a fit, where plots' numbers restart or plots were measured again."""

from collections.abc import Sequence

import polars as pl

from stemwise.core.errors import Answer, Question, Questions
from stemwise.core.messages import Option, say
from stemwise.curve.observations import Observations
from stemwise.tables.any_table import PlainTable
from stemwise.tables.asking import ignoring
from stemwise.tables.columns.header_kinds import OF_A_TIME
from stemwise.tables.columns.roles import only_synonym
from stemwise.tables.columns.words import header_key, is_known, meanings
from stemwise.tables.design.census import Census, ColumnFacts
from stemwise.tables.design.questions import IGNORE_REST, commonest, spans_visits
from stemwise.tables.options import ReadOptions
from stemwise.tables.plan import ReadingPlan


def group_columns(table: PlainTable, by: Sequence[str]) -> list[str]:
    """Names may stand between commas."""
    parts = (part.strip() for name in by for part in ([name] if table.find(name) else name.split(",")))
    return list(dict.fromkeys(filter(None, parts)))


def wider_group(observations: Observations, options: ReadOptions) -> str | None:
    """The place in which the groups' plots are numbered, if there is one. What else may split them is asked about."""
    table, labels = observations.table, observations.labels
    ignored = tuple(map(table.header, options.ignore))
    spare = [header for header in observations.unused if header not in ignored and _may_split_plots(header)]
    if not labels.width or not spare or not len(labels):
        return None
    grouped = {table.header(name) for name in labels.columns}
    are_plots = only_synonym(table, "plot") in grouped
    if not are_plots and (only_synonym(table, "species") in grouped or not labels[:, -1].str.contains(r"\d").all()):
        return None
    rows = pl.DataFrame({f"{header}_original": table.table[header] for header in spare})
    rows = rows.with_columns(plot=labels.select(pl.concat_str(pl.all(), separator="/")).to_series(), row=table.rows)
    census, questions = Census(ReadingPlan(table.source), spare), []
    census.add(rows)
    for header, facts in census.columns.items():
        is_place = facts.kind == "place" or _is_stand(header)
        is_doubtful = is_place or (are_plots and facts.kind in (None, "scope", "cluster", *OF_A_TIME))
        if not is_doubtful or not spans_visits(facts) or _goes_with_an_input(facts, rows, observations):
            continue
        if is_place and are_plots:
            return header
        apart = Answer(say("Each has a curve of its own."), Option("by", [header, *labels.columns]))
        problem = say("Column {header!r} varies within the groups, and may tell plots or visits apart.", header=header)
        questions.append(Question(problem, commonest(facts), answers=[apart, ignoring(header)]))
    if questions and not options.ignore_rest:
        raise Questions(questions, [IGNORE_REST])
    return None


def _is_stand(header: str) -> bool:
    return meanings("headers").get(header_key(header)) in ("stratum", "stand")


def _may_split_plots(header: str) -> bool:
    return not is_known(header_key(header)) or _is_stand(header) or header_key(header) == "visit"


def _goes_with_an_input(facts: ColumnFacts, rows: pl.DataFrame, observations: Observations) -> bool:
    """The visits of a growth curve are its points."""
    blocks = rows.select("plot", f"{facts.header}_original")
    inputs = (observations.columns[name] for name in observations.relation.inputs)
    return any(blocks.with_columns(x=values).n_unique() == blocks.n_unique() for values in inputs)
