"""Whether the plots that have no trees were measured and found empty, or are no part of the survey."""

from collections.abc import Sequence

import polars as pl

from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.tables.plain_table import PlainTable
from stemwise.tables.wording import first_few

ARE_EMPTY = Answer(say("They were measured, and are empty."), Option("treeless", "keep"))
ARE_LEFT_OUT = Answer(say("They are no part of this survey."), Option("treeless", "skip"))
_MOST_TREELESS = 1 / 3  # of the plots. More may mean that the trees are only some of the survey's


def require_measured(
    plots: PlainTable, is_empty: pl.Series, has_trees: pl.Series, measured: int, telling: Sequence[str]
) -> None:
    """Ask if the empty plots are many of those `measured`, or have a code of their own under a `telling` header."""
    for header in telling:
        cells = plots.labels(header)
        usual = cells.filter(has_trees).fill_null("")
        own = cells.filter(is_empty & ~cells.is_in(usual.implode())).drop_nulls().unique(maintain_order=True)
        if len(own) and 2 * usual.n_unique() <= len(usual):
            named = {"source": plots.source, "values": first_few(own), "header": header}
            left_out = Answer(ARE_LEFT_OUT.meaning, Option("drop", [f"{header}={value}" for value in own]))
            problem = say("No plot of {source} with {values} in {header!r} has any trees.", **named)
            raise Question(problem, answers=[ARE_EMPTY, left_out])
    if is_empty.sum() > max(2, _MOST_TREELESS * measured):
        counts = {"count": is_empty.sum(), "total": measured}
        raise Question(
            say("{count:,} of the {total:,} plots in {source} have no trees.", source=plots.source, **counts),
            say("They are on rows {rows}.", rows=first_few(plots.rows[is_empty.to_numpy()])),
            answers=[ARE_EMPTY, ARE_LEFT_OUT],
        )
