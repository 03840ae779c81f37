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
from stemwise.core.results.glossary import AMOUNTS, GLOSSARY, VARIABLE, Quantity, error_columns
from stemwise.core.units import MONEY, conversion, imperial_unit

Declarations = Mapping[str, Quantity | str | None]  # by column: a quantity, only its unit, or None for a user's own
_UNKNOWN = "?"  # declared for a column that has a unit, if it cannot be told which
_JOINS = ("join", "join_asof", "join_where")
_RIGHT = "_right"  # what a join adds to a name that both tables have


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
        if method.__name__ == "partition_by":
            if isinstance(made, dict):
                return {key: _knowing(part, _declared(frame)) for key, part in made.items()}
            return [_knowing(part, _declared(frame)) for part in made]
        if not isinstance(made, pl.DataFrame) or made is frame:
            return made
        gone = {*frame.columns} - {*made.columns}
        declared = {name: each for name, each in _declared(frame).items() if name not in gone}
        if method.__name__ in _JOINS:
            other = arguments[0] if arguments else keywords["other"]
            declared |= _joined(frame, other, keywords.get("suffix", _RIGHT))
        elif method.__name__ == "pivot":
            declared |= _reshaped(frame, made, keywords.get("values"))
        elif method.__name__ == "unpivot":
            declared |= _reshaped(frame, made, arguments[0] if arguments else keywords.get("on"))
        return _knowing(made, declared)

    return remembering


def _joined(left: pl.DataFrame, right: pl.DataFrame, suffix: str) -> Declarations:
    """The columns that a join brings from its `right` table."""
    declared = _declared(right)
    shared = {name + suffix: declared.get(name, _by_name(name, right)) for name in right.columns if name in left}
    return shared | {name: each for name, each in declared.items() if name not in left}


def _reshaped(frame: pl.DataFrame, made: pl.DataFrame, values: Any) -> Declarations:
    """The columns that a pivot or its reverse makes of some `values`. Their names say nothing of their units."""
    moved = frame.drop(made.columns, strict=False) if values is None else frame.select(values)
    units = [quantities(frame)[name].unit for name in moved.columns]
    has_units = any(VARIABLE in unit or imperial_unit(unit) != unit for unit in units)
    new = [name for name in made.columns if name not in frame or name in moved]
    return dict.fromkeys(new, _UNKNOWN if has_units else None)


class _ResultGroups(GroupBy):
    agg = _remembering(GroupBy.agg, lambda groups: groups.df)
    head = _remembering(GroupBy.head, lambda groups: groups.df)
    tail = _remembering(GroupBy.tail, lambda groups: groups.df)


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
        given = declared.get(name, known)
        if not given or given == _UNKNOWN:
            given = Quantity(name)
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
        Any result, or what its methods make of it. In any other frame, columns are known by their exact names. One
        whose unit cannot be told is refused: `biomass` there, which is a tree's kg or a stand's tonnes; `per_ha`
        without its `variable`; and what `pivot` or `unpivot` made.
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
    given = {**(quantities(like) if like is not None else {}), **_declared(table), **(units or {})}
    declared = {name: given[name] if name in given else _by_name(name, table) for name in table.columns}
    table = _knowing(table, declared)
    columns = quantities(table)
    numbers = [name for name, kind in table.schema.items() if kind.is_numeric()]
    by_variable = [name for name in numbers if VARIABLE in columns[name].unit]
    doubtful = [name for name in numbers if declared[name] == _UNKNOWN]
    variables = [name for name, each in columns.items() if each is GLOSSARY["variable"]]
    if variables != ["variable"]:  # a user's own `total` or `low` is no reason to refuse
        doubtful += [name for name in by_variable if name in given or "per_ha" in name]
    if doubtful:
        raise OptionError(
            say("This table does not know the unit of {columns!r}.", columns=doubtful),
            hint=say(
                "Convert the result before you reshape it. Or give their metric units as {units}, or the result that "
                "they came from unchanged as {like}.",
                like=Option("like"),
                units=Option("units"),
            ),
        )
    return _imperial(table if by_variable else _knowing(table, {**declared, "variable": None}))


def _by_name(name: str, table: pl.DataFrame) -> Quantity | str | None:
    """What a column is that nothing has declared. A few names have different units in different results."""
    name = name.removesuffix(_RIGHT)
    amount = AMOUNTS.get(name)
    if (amount and amount.tree_unit not in ("", amount.unit)) or name in error_columns(""):
        return _UNKNOWN
    if table.schema.get("variable") == pl.String:
        if name == "mean_annual_increment":
            return f"{VARIABLE}/ha"
        if name == "value" and table["variable"].is_in(list(GLOSSARY)).any():  # as `unpivot` names them
            return _UNKNOWN
    return GLOSSARY.get(name)


def _imperial(table: pl.DataFrame) -> pl.DataFrame:
    columns, names = quantities(table), {}
    for name, unit in _changing(table, columns).items():
        suffix = _in_file(imperial_unit(unit))
        if VARIABLE in unit:
            new = name.replace("per_ha", "per_ac")
        else:
            new = suffix if name == "per_ha" else f"{name.replace('_per_ha', '')}_{suffix}"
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
