"""Answers hold for the values that their file had. A later file may write a flag otherwise, or have a new code."""

from collections.abc import Iterable, Iterator, Sequence

from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.tables.asking import ask
from stemwise.tables.columns.cells import is_missing
from stemwise.tables.columns.header_kinds import OF_A_TIME, header_kind
from stemwise.tables.columns.marks import Mark
from stemwise.tables.columns.status import SUCH_TREES
from stemwise.tables.plain_table import PlainTable
from stemwise.tables.plan import ReadingPlan

_MOST_VALUES = 30  # a column with more holds no codes


def values_answered_for(table: PlainTable, plan: ReadingPlan) -> dict[str, Sequence[str]]:
    """Of the columns of codes in which some value has been given a meaning."""
    known = dict(plan.answers.known_values)
    if plan.standard:
        return known
    read = {*plan.plot_headers, *(header for role in plan.columns for header in plan.role_headers(role))}
    for header in {mark.header for mark in plan.marks} - read:
        if header_kind(header) != "remarks" and len(values := _values(table, header)) <= _MOST_VALUES:
            known[header] = sorted({*known.get(header, ()), *values})
    return dict(sorted(known.items()))


def harmless_headers(table: PlainTable, plan: ReadingPlan) -> tuple[str, ...]:
    """Those that `ignore_rest` answers for. One that has a single value may yet vary, and a time may yet be a visit."""
    if not plan.answers.ignore_rest:
        return ()
    spare = (header for header in plan.unused if header_kind(header) not in OF_A_TIME)
    return tuple(h for h in spare if not table.table.schema[h].is_nested() and table.table[h].n_unique() > 1)


def checking_values(blocks: Iterable[PlainTable], plan: ReadingPlan) -> Iterator[PlainTable]:
    """The blocks. After the last, ask about each value that the saved answers did not have."""
    known = plan.options.known_values
    found = {mark.header: set[str]() for mark in plan.marks if mark.header in known}
    for table in blocks:
        for header, values in found.items():
            values.update(_values(table, header))
        yield table
    questions = []
    for header, values in found.items():
        marks = [Mark(header, value, "live") for value in known[header]]
        marks += [mark for mark in plan.marks if mark.header == header]
        new = [value for value in sorted(values) if not any(mark.matches(value) for mark in marks)]
        questions += [_about(header, value) for value in new[:_MOST_VALUES]]
    ask(questions)


def _values(table: PlainTable, header: str) -> list[str]:
    values = table.labels(header).drop_nulls().unique(maintain_order=True).head(_MOST_VALUES + 1)
    return [value for value in values if not is_missing(value)]


def _about(header: str, value: str) -> Question:
    answers = [Answer(such, Option("status_codes", {f"{header}:{value}": own})) for own, such in SUCH_TREES.items()]
    problem = say("Column {header!r} has {value!r}, which the saved answers do not cover.", header=header, value=value)
    return Question(problem, answers=answers, supposed=answers[0])
