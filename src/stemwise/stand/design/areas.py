"""Which area or factor holds for each plot, where the file's columns and the options may each give one."""

import math

import polars as pl

from stemwise.core.errors import Answer, DataError, OptionError, Question
from stemwise.core.messages import Option, say, say_count
from stemwise.core.units import HECTARE, Size
from stemwise.stand.design.plot_parts import plot_name
from stemwise.tables.design.findings import ignoring
from stemwise.tables.trees import Trees
from stemwise.tables.wording import at_row

_AREA, _BAF, _EXPANDED = pl.col("plot_area"), pl.col("baf"), pl.col("is_expanded")


def check_options(plot_area: float | None, baf: float | None) -> None:
    if plot_area is not None and baf is not None:
        raise OptionError(say("Give a plot area or a basal area factor, not both."))
    for name, value, least, unit in (("plot_area", plot_area, 1, "m2"), ("baf", baf, 0.01, "m2/ha")):
        if value is not None and not least <= value < math.inf:
            problem = say("{option} must be {least} or more.", option=Option(name), least=Size(least, unit))
            hint = say("For {given:g} ha, give {meant:g}.", given=value, meant=value * HECTARE)
            raise OptionError(problem, hint=hint if name == "plot_area" and 0 < value < 1 else "")


def with_areas(plot_parts: pl.DataFrame, plot_area: float | None, baf: float | None) -> pl.DataFrame:
    """With what holds for the rows that give nothing themselves: their part's `whole_baf`, or else its `whole_area`."""
    plot_parts = plot_parts.with_columns(
        whole_area=_AREA.max().over("part").fill_null(pl.lit(plot_area, pl.Float64)),
        whole_baf=pl.lit(baf, pl.Float64) if baf or plot_area else _BAF.max().over("part"),
        is_empty=(pl.col("rows").sum().over("part") == 1) & (pl.col("blank") == 1),
    )
    is_point = _BAF.is_not_null() | (_AREA.is_null() & pl.col("whole_baf").is_not_null())
    plot_parts = plot_parts.with_columns(is_point=(is_point & ~_EXPANDED).any().over("part"))
    has_trees = pl.col("thickest").is_not_null() | ~(_EXPANDED.any().over("part") | pl.col("is_empty"))
    lacking = plot_parts.filter(has_trees, ~_EXPANDED, pl.coalesce(_BAF, "whole_baf", "whole_area").is_null())
    if len(lacking := lacking.unique("part", keep="first", maintain_order=True)):
        first = lacking.row(0, named=True)
        named = {"name": plot_name(first), "more": len(lacking) - 1, "area": Option("plot_area"), "baf": Option("baf")}
        if plot_parts["is_expanded"].any():
            problem = say("A tree has no {name!r}.", name="expansion")
            raise DataError(problem, at_row(first["first_row"]), say("Fill it in, or remove the row."))
        raise DataError(
            say_count(
                "{name} has no area.", "{name} has no area, nor have {more:,} more.", count=len(lacking), **named
            ),
            at_row(first["first_row"]),
            say("Add a column plot_area in m2, or give {area}; for angle counts, give their factor, {baf}.", **named),
        )
    return plot_parts


def area_wins(plot_parts: pl.DataFrame, read: Trees) -> bool:
    """On a row that has both an area and a factor: the one that is not simply written on every row."""
    sized = plot_parts.drop_nulls("thickest").filter(~_EXPANDED)
    if len(sized) and not sized["plot_area"].has_nulls() and not sized["baf"].has_nulls():
        headers = [read.headers.get("radius") or read.headers["plot_area"], read.headers["baf"]]
        raise Question(
            say("Every tree has both an area and a basal area factor, in {headers!r}.", headers=headers),
            hint=say("For saplings on a fixed plot, give an area on their rows alone."),
            answers=[*map(ignoring, headers)],
        )
    return not sized["baf"].has_nulls()


def require_agreement(plot_parts: pl.DataFrame, read: Trees, plot_area: float | None, baf: float | None) -> None:
    """An option serves the trees for which the file says nothing. If there are none, it must agree with the file."""
    sized = plot_parts.drop_nulls("thickest")
    if not (given := plot_area or baf) or not len(sized):
        return
    name, own_area = ("plot_area", _AREA.max().over("part")) if plot_area else ("baf", _AREA)
    if len(sized.filter(own_area.is_null(), _BAF.is_null(), ~_EXPANDED)):
        return
    values = sized.select(pl.coalesce(own_area, HECTARE / pl.col("least_each")) if plot_area else _BAF).to_series()
    if ((values / given - 1).abs() < 0.01).any():
        return
    sources = ("expansion", "baf", "radius", "plot_area")
    header = next(
        read.headers[role] for role in (name, *sources) if role in read.headers and (role != name or values.count())
    )
    agreeing = (
        [Answer(say("The file is right."), Option(name, float(values[0])))]
        if values.n_unique() == values.drop_nulls().n_unique() == 1
        else []
    )
    raise Question(
        say("{option} contradicts the area or factor in column {header!r}.", option=Option(name, given), header=header),
        hint=say("Leave the option out, unless the file is wrong."),
        answers=[*agreeing, ignoring(header)],
    )
