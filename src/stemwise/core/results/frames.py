"""Result frames that remember what their columns are, and their conversion to imperial units."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any

import polars as pl
from polars.dataframe.group_by import GroupBy

from stemwise.core.errors import OptionError
from stemwise.core.messages import Option, audience, say
from stemwise.core.results.glossary import GLOSSARY, VARIABLE, Quantity
from stemwise.core.units import MONEY, conversion, imperial_unit

Declarations = Mapping[str, Quantity | str | None]  # by column: a quantity, only its unit, or None for a user's own
# The reader turns every column of these names into metric units, so none can be a user's own in some other unit.
_ALWAYS_READ = ("dbh", "height", "h", "d", "d_ub", "plot_area", "stratum_area")


class Result(pl.DataFrame):
    """A frame that knows what its columns are, and so does any frame that one of its methods makes from it."""

    declared: Declarations

    def __reduce__(self) -> tuple[Any, ...]:
        return _knowing, (pl.DataFrame(self), _declared(self))


def _remembering(method: Callable[..., Any], source: Callable[[Any], pl.DataFrame]) -> Callable[..., Any]:
    """A column keeps its declaration for as long as it keeps its name."""

    @wraps(method)
    def remembering(owner: Any, *arguments: Any, **keywords: Any) -> Any:
        made, frame = method(owner, *arguments, **keywords), source(owner)
        if type(made) is GroupBy:
            made.__class__ = _ResultGroups
        if not isinstance(made, pl.DataFrame) or made is frame:
            return made
        gone = {*frame.columns} - {*made.columns}
        return _knowing(made, {name: each for name, each in _declared(frame).items() if name not in gone})

    return remembering


class _ResultGroups(GroupBy):
    agg = _remembering(GroupBy.agg, lambda groups: groups.df)


# polars has no place for metadata, and its methods return plain frames.
for _name, _method in vars(pl.DataFrame).items():
    if inspect.isfunction(_method) and (_name == "__getitem__" or not _name.startswith("_")):
        setattr(Result, _name, _remembering(_method, lambda frame: frame))


def declare(frame: pl.DataFrame, columns: Declarations | None = None, *, own: Iterable[str] = ()) -> pl.DataFrame:
    """The frame, knowing these `columns`, and that those in `own` are the user's and are never converted.

    Any others are as the glossary has them.
    """
    known = {name: GLOSSARY[name] for name in frame.columns if name in GLOSSARY}
    return _knowing(frame, {**known, **_declared(frame), **dict.fromkeys(own), **(columns or {})})


def _knowing(frame: pl.DataFrame, declared: Declarations) -> pl.DataFrame:
    result = Result(frame)
    result.declared = declared
    return result


def _declared(frame: pl.DataFrame) -> Declarations:
    return getattr(frame, "declared", {})


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Batches of one result, end to end."""
    return declare(pl.concat(frames), _declared(frames[0]))


def quantities(frame: pl.DataFrame) -> dict[str, Quantity]:
    """What each column holds. One that is the user's own, or unknown, is labelled with its name and has no unit."""
    declared, found = _declared(frame), {}
    for name in frame.columns:
        known = GLOSSARY.get(name, Quantity(name))
        given = declared.get(name, known) or Quantity(name)
        found[name] = replace(known, unit=given) if isinstance(given, str) else given
    return found


def in_units(frame: pl.DataFrame, columns: Mapping[str, Quantity], imperial: bool) -> pl.DataFrame:
    """The same columns in metric or imperial units. A table with a row for each `variable` gains its `unit`."""
    units = _variable_units(frame, columns)

    def scale(unit: str) -> pl.Expr | float:
        if VARIABLE not in unit:
            return conversion(unit, imperial_unit(unit))
        scales = {name: scale(unit.replace(VARIABLE, own or "1")) for name, own in units.items()}
        return pl.col("variable").replace_strict(scales, default=None, return_dtype=pl.Float64)

    converted = frame.with_columns(
        (pl.col(name).cast(pl.Float64) * scale(unit)).round_sig_figs(12)  # 8 in comes back as 8, not 7.999...
        for name, unit in (_changing(frame, columns) if imperial else {}).items()
    )
    if not units:
        return converted
    names = {name: _in_file(imperial_unit(unit) if imperial else unit) or None for name, unit in units.items()}
    unit = pl.col("variable").replace_strict(names, default=None, return_dtype=pl.String).alias("unit")
    converted = converted.drop("unit", strict=False)
    return converted.insert_column(converted.get_column_index("variable") + 1, converted.select(unit).to_series())


def to_imperial(
    table: pl.DataFrame, units: Mapping[str, str | None] | None = None, *, like: pl.DataFrame | None = None
) -> pl.DataFrame:
    """A result in inches, feet, cubic feet and acres, with the unit in each changed header.

    Your own columns, which a result carries along, are left as they are. In a table with a row for each `variable`,
    such as an inventory's totals, `per_ha` becomes `per_ac` and the column `unit` names each row's unit.

    Parameters
    ----------
    table : polars.DataFrame
        Any result, or what its methods make of it. In any other frame, only names with one meaning are known, such as
        `dbh` and `volume_per_ha`. One like `biomass`, which is a tree's kg or a stand's tonnes, is refused.
    units : mapping, optional
        The metric unit of further columns, such as ``{"crown": "m"}``. None leaves a column alone.
    like : polars.DataFrame, optional
        The result that the table was made from, as by `pl.concat` or through a file, whose units it still has.

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> to_imperial(pl.DataFrame({"dbh": [25.4]})).to_dicts()
    [{'dbh_in': 10.0}]
    """
    declared = {**(quantities(like) if like is not None else {}), **_declared(table), **(units or {})}
    table = _knowing(table, declared)
    columns = quantities(table)
    doubtful = [name for name in _changing(table, columns) if name not in declared and not _has_one_meaning(name)]
    if doubtful:
        raise OptionError(
            say("This table does not know the unit of {columns!r}.", columns=doubtful),
            hint=say(
                "Give the result that it came from as {like}, or their metric units as {units}.",
                like=Option("like"),
                units=Option("units"),
            ),
        )
    return _imperial(table)


def _has_one_meaning(name: str) -> bool:
    """Whether a name of the glossary has that unit in every result, and is no name for a user's own column."""
    if name.startswith("predicted_") or name.endswith("_per_ha") or VARIABLE in GLOSSARY[name].unit:
        return True
    return name.removesuffix("_low").removesuffix("_high") in _ALWAYS_READ


def _imperial(table: pl.DataFrame) -> pl.DataFrame:
    columns, names = quantities(table), {}
    for name, unit in _changing(table, columns).items():
        suffix = _in_file(imperial_unit(unit))
        new = name.replace("per_ha", "per_ac") if VARIABLE in unit else f"{name.replace('_per_ha', '')}_{suffix}"
        names[name] = f"result_{new}" if new != name and new in table else new
    converted = in_units(table, columns, imperial=True).rename(names)
    return declare(converted, own=converted.columns)


def for_file(table: pl.DataFrame) -> pl.DataFrame:
    """A result as it is written for the current audience."""
    return _imperial(table) if audience().imperial else in_units(table, quantities(table), imperial=False)


def _variable_units(frame: pl.DataFrame, columns: Mapping[str, Quantity]) -> dict[str, str]:
    """The unit of each `variable`, in a metric table that has a row for each."""
    if (
        columns.get("variable") is not GLOSSARY["variable"]
        or frame.schema["variable"] != pl.String
        or "per_ac" in frame
    ):
        return {}
    return {name: GLOSSARY[name].unit for name in frame["variable"].unique() if name in GLOSSARY}


def _changing(frame: pl.DataFrame, columns: Mapping[str, Quantity]) -> dict[str, str]:
    """The metric unit of each column that imperial units change."""
    by_variable, schema = bool(_variable_units(frame, columns)), frame.schema
    return {
        name: each.unit
        for name, each in columns.items()
        if schema[name].is_numeric()
        and (by_variable if VARIABLE in each.unit else imperial_unit(each.unit) != each.unit)
    }


def _in_file(unit: str) -> str:
    """As it ends a header: ft3_per_ac, per_ac."""
    return unit.removeprefix("1").removeprefix(MONEY).replace("/", "_per_").lstrip("_")
