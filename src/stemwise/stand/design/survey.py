"""A first pass over a plot file, which settles its design or stops to ask."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from stemwise.core.errors import Answer, DataError, OptionError, Question
from stemwise.core.messages import Option, say, say_count
from stemwise.core.units import Size, imperial_unit
from stemwise.stand.design.areas import area_wins, check_options, require_agreement, with_areas
from stemwise.stand.design.counted import CountedTrees
from stemwise.stand.design.layout import PlotLayout
from stemwise.stand.design.plausibility import require_metric_factor
from stemwise.stand.design.plot_file import PlotFile
from stemwise.stand.design.plot_parts import check_nesting, check_repeats, part_keys, plot_parts_of, require_labels
from stemwise.stand.design.slips import require_small
from stemwise.stand.design.visits import clock_headers, with_visits
from stemwise.stand.models import Models
from stemwise.tables.any_table import TableLike
from stemwise.tables.checked import CheckedTable
from stemwise.tables.checks.slipped_sizes import doubted
from stemwise.tables.columns.schema import FURTHER
from stemwise.tables.design.judging import is_open, next_finding
from stemwise.tables.design.sample import Sampler
from stemwise.tables.options import ReadKeywords, ReadOptions
from stemwise.tables.trees import Trees

_TREE_KEYS: tuple[str, ...] = ("plot", "subplot", "tree", "stem")


def read_layout(table: TableLike, models: Models, reading: ReadKeywords) -> tuple[PlotFile, PlotLayout]:
    """The file, ready to be gone through again, and its sampling units."""
    file, options = PlotFile(table, models, reading), ReadOptions.of(reading)
    layout = _layout(file, options.plot_area, options.baf, options.visit, options.subplots)
    return file, replace(layout, age_header=clock_headers(file.first).get("visit_age", ""))


def _layout(
    file: PlotFile, plot_area: float | None, baf: float | None, visit: object, subplots: int | None
) -> PlotLayout:
    check_options(plot_area, baf)
    plot_parts, species, slips = _first_pass(file, plot_area, baf)
    read = file.first
    require_metric_factor(baf, read)
    require_labels(plot_parts)
    unit = "cluster" if "cluster" in plot_parts else "plot"
    plot_parts, visits = with_visits(plot_parts.with_columns(sampling_unit=_numbered("stratum", unit)), read)
    plot_parts = plot_parts.with_columns(part=_numbered(*{*part_keys(plot_parts), "visit_index"} - {"visit"}))
    require_agreement(plot_parts, read, plot_area, baf)
    repeats, plot_parts = check_repeats(plot_parts), with_areas(_with_shares(plot_parts, subplots), plot_area, baf)
    is_nested = pl.col("plot_area").drop_nulls().n_unique().over("part") + pl.col("is_point") > 1
    is_alone = pl.col("rows").sum().over("part", "plot_area") == 1
    empty = plot_parts.filter(is_nested, is_alone, pl.col("plot_area") > 0, blank=1)["first_row"]
    followed = [name for name in _TREE_KEYS if {name, "tree"} <= read.headers.keys()]
    layout = PlotLayout(plot_parts, (*sorted(species), None), visits, followed, area_wins(plot_parts, read), empty)
    nesting = check_nesting(plot_parts.filter(pl.col("plot_area").is_not_null() | pl.col("whole_baf").is_null()))
    if visit is not None:
        layout = layout.at(visit)
    elif layout.visits:
        visits.require_order()
    if len(plot_parts.filter("is_point", ~pl.col("is_empty"), pl.col("unsized") > 0)):
        placed = map(layout.every_visit().placed, file.rows())
        layout = replace(layout, counted=CountedTrees.of(placed, file.source.covariates))
    cautions = []
    if len(slips):
        weights = layout.strata.select((pl.col("area") / pl.col("plots")).fill_null(1)).to_series().to_numpy()
        cautions = require_small(slips, map(layout.placed, file.rows()), weights)
    return replace(layout, notes=(*repeats, *nesting, *_notes(layout, read)), cautions=tuple(cautions))


def plots_named(layout: PlotLayout) -> str:
    """Such as "12 fixed-area plots"."""
    plot_parts, count = layout.plot_parts, int(layout.plots["is_counted"].sum())
    factors = plot_parts.filter("is_point").select(pl.coalesce("baf", "whole_baf").drop_nulls().unique()).to_series()
    if (plot_parts["share"] < 1).any():
        return say_count("{count:,} cluster", "{count:,} clusters", count=count)
    if len(factors) == 1:
        return say_count(
            "{count:,} angle count with a factor of {baf}",
            "{count:,} angle counts with a factor of {baf}",
            count=count,
            baf=Size(factors[0], "m2/ha"),
        )
    if len(factors) or plot_parts["is_expanded"].any():
        return say_count("{count:,} plot", "{count:,} plots", count=count)
    return say_count("{count:,} fixed-area plot", "{count:,} fixed-area plots", count=count)


def _first_pass(
    file: PlotFile, plot_area: float | None, baf: float | None
) -> tuple[pl.DataFrame, set[str], pl.DataFrame]:
    """The file's plot_parts, species and slips. It is read again if a column's meaning shows only in a later batch."""
    parts, species, slips, sampler = [], set[str](), [], None
    for read, rows in file:
        parts.append(plot_parts_of(rows))
        species.update(rows["species"].drop_nulls().unique())
        slips.append(doubted(rows, read.plan.options.confirm))
        if is_open(read.plan):
            (sampler := sampler or Sampler(read.plan)).add(read.table)
    if not len(plot_parts := pl.concat(parts)):
        raise DataError(say("The table has no rows."))
    if not sampler or not (found := next_finding(sampler.sample(plot_area, baf))):
        return plot_parts, species, pl.concat(slips)
    if not found.is_plain or isinstance(file.table, CheckedTable):
        raise found.question()
    file.read_with(found.roles)
    return _first_pass(file, plot_area, baf)


def _numbered(*keys: str) -> pl.Expr:
    """From 0, in the order in which they come in the file."""
    return pl.col("first_row").min().over(keys).rank("dense").cast(pl.Int64) - 1


def _with_shares(plot_parts: pl.DataFrame, subplots: int | None) -> pl.DataFrame:
    """A cluster's figures are the mean of its parts'. A part that has no trees may have been left out of the file."""
    plot_parts = plot_parts.with_columns(parts=pl.col("part").n_unique().over("sampling_unit", "visit_index"))
    fewest, most = plot_parts.select(pl.col("parts").min().alias("fewest"), pl.col("parts").max()).row(0)
    if subplots is not None and (subplots < 1 or not {"cluster", "subplot"} & {*plot_parts.columns}):
        problem = say(
            "{option} needs a column of subplots or clusters, and must be 1 or more.", option=Option("subplots")
        )
        raise OptionError(problem)
    if subplots is None and fewest < most and "subplot" in plot_parts:
        raise Question(
            say("The plots have from {fewest} to {most} subplots.", fewest=fewest, most=most),
            answers=[
                Answer(say("Those that have no rows had no trees."), Option("subplots", most)),
                Answer(say("Those that have no rows were not measured."), Option("subplots", 1)),
            ],
        )
    return plot_parts.with_columns(share=1 / pl.max_horizontal("parts", subplots or 1))


def _notes(layout: PlotLayout, read: Trees) -> Iterator[str]:
    headers, visits = read.headers, layout.calendar
    if "count" in headers:
        yield say("Each row counts for the number of stems in {header!r}.", header=headers["count"])
    for name in filter(headers.__contains__, ("expansion", "baf", "radius")):
        ratio, unit = FURTHER[name].ratio, read.units[name]
        unit = (imperial_unit(ratio) if unit == "ac" else ratio.replace("ha", unit)) if ratio else unit
        yield say("Column {header!r} is read as {name} ({unit}).", header=headers[name], name=name, unit=unit)
    if (layout.plot_parts["share"] < 1).any():
        header = headers.get("cluster") or headers["plot"]
        yield say("The sampling units are those of {header!r}, each the mean of its plots or subplots.", header=header)
    if layout.counted:
        yield say("Trees that were only counted take the measured trees' ratio of volume to basal area.")
    if layout.picked is not None:
        yield say("The totals are those of visit {label!r}.", label=visits.labels[layout.picked])
    elif layout.visits:
        named = {"header": visits.header, "option": Option("visit")}
        yield say("The totals are those of each plot's latest visit in {header!r}; {option} picks another.", **named)
