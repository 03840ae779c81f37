"""Trees that count as live and have no dbh. Crews write a 0, a word or nothing for a tree that has died, too."""

from collections.abc import Mapping

import polars as pl

from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.tables.asking import ask
from stemwise.tables.columns.schema import FLAGS
from stemwise.tables.plan import ReadingPlan

_FEW = 0.01  # of the live stems: so few move no total by more
_MEANINGS = {
    "dead": say("These trees are dead."),
    "missing": say("These trees are missing."),
    "live": say("These trees are live, and were not measured."),
}


def require_known_states(plot_parts: pl.DataFrame, worded: Mapping[str, int], plan: ReadingPlan) -> None:
    """`worded` has the first row of each word that stands in place of a live tree's dbh."""
    header, with_trees = plan.header("dbh"), plot_parts.filter(~pl.col("is_empty"))
    zeros = with_trees["first_zero"].drop_nulls()
    questions = []
    for cell, row in {**({"0": zeros.min()} if len(zeros) else {}), **worded}.items():
        problem = say("Trees that count as live have {cell!r} in {header!r}.", cell=cell, header=header)
        questions.append(Question(problem, say("The first is row {row}.", row=row), answers=_answers(header, cell)))
    if not questions and not _tells_losses(plan):
        on_areas = with_trees.filter(~pl.col("is_point"), pl.col("sized") > 0)
        blank, live = on_areas.select("blank", live=pl.col("sized") + pl.col("unsized")).sum().row(0)
        if blank > _FEW * live:
            problem = say("Trees that count as live have nothing in {header!r}.", header=header)
            where = say("They are {blank:,} of {live:,}.", blank=blank, live=live)
            questions.append(Question(problem, where, answers=_answers(header, "")))
    ask(questions)


def _tells_losses(plan: ReadingPlan) -> bool:
    return bool(plan.columns.keys() & {"status", *FLAGS} or plan.worded or any(not m.is_drop for m in plan.marks))


def _answers(header: str, cell: str) -> list[Answer]:
    return [Answer(such, Option("status_codes", {f"{header}:{cell}": status})) for status, such in _MEANINGS.items()]
