"""A file with one row for each plot and its volume, which gives the sampling estimate alone."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from stemwise.allometry.quantities import PLAUSIBLE, cylinder_share, header_quantity
from stemwise.allometry.unfitted import column
from stemwise.core.errors import Answer, DataError, Question
from stemwise.core.messages import Option, say
from stemwise.core.units import HECTARE, UNITS, Size, conversion, is_imperial, measures
from stemwise.stand.design.layout import PlotLayout
from stemwise.stand.design.plot_parts import plot_name
from stemwise.stand.models import Models
from stemwise.tables.any_table import TableLike, read_table, tables
from stemwise.tables.columns.schema import column_conversion, plot_key, tree_key
from stemwise.tables.columns.words import land_unit, normalised
from stemwise.tables.options import ReadKeywords, ReadOptions
from stemwise.tables.plain_table import PLANNED_ROWS
from stemwise.tables.readings.opening import with_saved_reading
from stemwise.tables.trees import Trees, tree_blocks
from stemwise.tables.wording import at_row
from stemwise.trees.standing import standing_rows

_VOLUME = "plot_volume"
_NOT_M3 = {"bf", "mbf", "bdft", "cord", "cords", "st", "cuft", "cf"}
_UNIT_ALONE = (["m3"], ["ft3"], ["vfm"], ["efm"])
_MOST_LIKELY = 1000.0  # m3/ha


@dataclass(frozen=True, eq=False)
class PlotVolumes(Models):
    """The column `header` is in `unit`: for a whole plot, or a ratio such as m3/ha."""

    header: str = ""
    unit: str = "m3"
    is_stated: bool = False
    required = ()

    @classmethod
    def found(cls, table: TableLike, volume: object, reading: ReadKeywords) -> tuple[Self, ReadKeywords] | None:
        """With how to read the file, if it is one. `volume` may name the column."""
        options = with_saved_reading(table, ReadOptions.of(reading))
        cells = next(tables(table, options, block_rows=1))
        ignored = set(map(cells.find, options.ignore))
        headers = [
            name for name in cells.table.columns if (name == volume if isinstance(volume, str) else _is_volume(name))
        ]
        if not (headers := [header for header in headers if header not in ignored]):
            return None
        read = next(iter(tree_blocks(table, (), ReadOptions.of(reading), PLANNED_ROWS)))
        rows, stated = read.table, {name: unit for name, unit in options.units.items() if measures(unit)[0] == "volume"}
        if not len(rows) or headers[0] not in rows or _has_trees(rows):
            return None
        header, words = headers[0], normalised(headers[0]).split("_")
        land = land_unit(header)
        unit = next((word for word in words if word in UNITS["volume"]), "")
        if "dbh" in rows:  # a mean tree's, unless the volumes are those of single trees
            if rows.n_unique([*plot_key(rows), *(name for name in read.plan.clocks.values() if name in rows)]) < len(
                rows
            ):
                return None
            share = cylinder_share(
                rows, read_table(rows.select(header)).numbers(header) * conversion(unit or "m3", "m3")
            )
            if not (land or share > 2 * PLAUSIBLE["volume"][1]):
                return None
            reading = {**reading, "columns": {**(reading.get("columns") or {}), "dbh": "", "height": ""}}
        if len(headers) > 1:
            problem = say("Several columns may hold the plots' volumes: {headers!r}.", headers=headers)
            raise Question(problem, answers=[_taking(header, headers) for header in headers])
        per = f"/{land}" if land else ""
        is_doubtful = land == "ac" or any(map(is_imperial, read.units.values())) or _NOT_M3 & {*words}
        if is_doubtful and not unit and header not in stated:
            raise Question(
                say("Plots' volumes must be in m3 or ft3, and {header!r} names neither.", header=header),
                answers=[
                    Answer(say("It is in {unit}.", unit=each + per), Option("units", {header: each + per}))
                    for each in ("ft3", "m3")
                ],
            )
        unit = stated.get(header) or (unit or "m3") + per
        return cls(None, (column(_VOLUME, "volume"),), False, header, unit, header in stated or bool(land)), reading

    @property
    def optional(self) -> tuple[str, ...]:
        return ()

    @property
    def covariates(self) -> tuple[str, ...]:
        return (self.header,)

    def rows_of(self, read: Trees) -> pl.DataFrame:
        volumes = read.table[self.header] * column_conversion(self.header, self.unit.partition("/")[0], "m3")
        if len(wrong := read.table["row"].filter(~(volumes >= 0).fill_null(False))):
            hint = say("Write 0 for a plot with no trees, and remove one that was not measured.")
            raise DataError(say("A plot has no volume in {header!r}.", header=self.header), at_row(wrong[0]), hint)
        rows = standing_rows(read).with_columns(volumes.alias(_VOLUME), dbh=pl.lit(None, pl.Float64))
        return rows if "plot" in rows else rows.with_columns(plot=pl.col("row").cast(pl.String))

    def placed(self, layout: PlotLayout, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row stands for its plot, as a tree would."""
        if len(again := layout.plot_parts.filter(pl.col("rows").sum().over("part") > 1)):
            problem = say("{name} has more than one row, and no dbh.", name=plot_name(again.row(0, named=True)))
            hint = say("Name the trees' dbh, or the plots' visits, with {option}.", option=Option("columns"))
            raise DataError(problem, at_row(again["last_row"][0]), hint)
        rows, land = layout.placed(rows), self.unit.partition("/")[2]
        each = pl.lit(conversion(f"1/{land}", "1/ha")) if land else HECTARE / pl.col("whole_area")
        rows = rows.with_columns(expansion=each / pl.col("unit_size"), is_empty=False).with_columns(
            pl.col("expansion") * ~pl.col("is_outside")
        )
        mean = rows.select((pl.col(_VOLUME) * each).mean()).item()
        by_area = Answer(say("It is for a hectare."), Option("units", {self.header: f"{self.unit}/ha"}))
        if rows["expansion"].has_nulls():
            hint = say("Add a column plot_area in m2, or give {option}.", option=Option("plot_area"))
            problem = say("The plots have no area, which the volumes in {header!r} need.", header=self.header)
            raise Question(problem, hint=hint, answers=[by_area])
        if mean > _MOST_LIKELY and not self.is_stated:
            named = {"header": self.header, "mean": Size(mean, "m3/ha")}
            raise Question(
                say("If {header!r} is each plot's own volume, the mean is {mean}.", **named),
                answers=[by_area, Answer(say("It is for the plot."), Option("units", {self.header: self.unit}))],
            )
        return rows

    @property
    def note(self) -> str:
        named = {"header": self.header, "unit": self.unit}
        return say(
            "Each row is a plot, with its volume in {header!r} ({unit}). Only its sampling error is known.", **named
        )


def _has_trees(rows: pl.DataFrame) -> bool:
    """Whether trees' labels tell a plot's rows apart; or there are labels or diameters, and no plots."""
    if "plot" not in rows:
        return "tree" in rows or "dbh" in rows
    return "tree" in rows and rows.n_unique(tree_key(rows)) > rows.n_unique(plot_key(rows))


def _taking(header: str, headers: list[str]) -> Answer:
    others = [other for other in headers if other != header]
    return Answer(say("It is {header!r}.", header=header), Option("ignore", others))


def _is_volume(header: str) -> bool:
    words = [
        word for word in normalised(header).split("_") if word not in ("ha", "ac", "per", "por", "hectare", "acre")
    ]
    return bool(words) and (words in _UNIT_ALONE or header_quantity("_".join(words)) == "volume")
