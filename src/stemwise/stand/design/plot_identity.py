"""Which rows are of one sampling unit, where its label is met in more than one stratum."""

import polars as pl

from stemwise.core.errors import Answer, DataError, Question
from stemwise.core.messages import Option, say
from stemwise.stand.design.plot_parts import numbered
from stemwise.tables.options import ReadOptions
from stemwise.tables.wording import at_row

_LAND = ("stratum", "stand", "stratum_area", "stand_area")


def with_sampling_units(plot_parts: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Labels restart in each stratum, if one is in two of them at one visit. If at two, its plot may have moved."""
    unit = "cluster" if "cluster" in plot_parts else "plot"
    at_once = [unit, "visit"] if "visit" in plot_parts else [unit]
    land = pl.struct("stratum", "stand")
    restarts = plot_parts.filter(land.n_unique().over(at_once) > 1)
    if options.plot_labels == "unique":
        if len(restarts):
            problem = say("Plot {name!r} lies in two strata or stands at once.", name=restarts[unit][0])
            hint = say("Correct it, or leave out {option}.", option=Option("plot_labels"))
            raise DataError(problem, at_row(restarts["first_row"].max()), hint)
        return plot_parts.with_columns(sampling_unit=numbered(unit))
    moved = plot_parts.drop_nulls(unit).filter(land.n_unique().over(unit) > 1)
    if len(moved) and not len(restarts) and options.plot_labels is None:
        raise Question(
            say("Plot {name!r} is in another stratum or stand at another visit.", name=moved[unit][0]),
            at_row(moved.filter(pl.col(unit) == moved[unit][0])["first_row"].max()),
            answers=[
                Answer(say("It is one plot, whose stratum changed."), Option("plot_labels", "unique")),
                Answer(
                    say("They are different plots, numbered within each stratum."), Option("plot_labels", "restart")
                ),
            ],
        )
    return plot_parts.with_columns(sampling_unit=numbered("stratum", "stand", unit))


def in_one_stratum(plot_parts: pl.DataFrame, picked: int | None) -> pl.DataFrame:
    """A unit that moved stays, at all its visits, where it is at the one that the totals are for."""
    precedence = pl.col("visit_index")
    if picked is not None:
        precedence = pl.when(precedence == picked).then(plot_parts["visit_index"].n_unique()).otherwise(precedence)
    has_moved = pl.struct("stratum", "stand").n_unique().over("sampling_unit") > 1
    return plot_parts.with_columns(
        pl.when(has_moved)
        .then(pl.col(name).sort_by(precedence).last().over("sampling_unit"))
        .otherwise(name)
        .alias(name)
        for name in _LAND
    )
