"""What a user can say about a table where the table does not say it itself."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypedDict, cast

from stemwise.core.errors import OptionError, require_choice
from stemwise.core.messages import Option, say


class IfPresent(str):
    """A header in an option that another table of the run has, so that this one need not."""


class ReadKeywords(TypedDict, total=False):
    """The keywords that every function which reads a table takes. None leaves one to be guessed.

    Attributes
    ----------
    columns : mapping
        The file's header for a standard name, such as ``{"dbh": "DAP"}``.
    units : mapping
        The unit of a column, by its standard name or header, such as ``{"dbh": "mm"}``.
    sheet : str or int
        A workbook's sheet, by name or by position from 1.
    encoding, separator : str
        Of a text file.
    decimal : {".", ","}
        The decimal mark.
    bark_thickness : {"single", "double"}
        Whether a column of bark holds one side's thickness, or both sides'.
    breast_height : float
        In m. The default is 1.3, or 1.37 where heights are in feet.
    status_codes : mapping
        "live", "dead" or "missing" for each of the file's codes.
    leading_zeros : {"drop", "keep"}
        Whether labels such as 2 and 02 are the same, or different.
    ignore : sequence of str
        The headers of columns that are not to be used, or asked about.
    confirm : sequence of int
        The rows whose values look like slips, and are right.

    Examples
    --------
    >>> trees = sw.read_trees({"size": [250]}, columns={"dbh": "size"}, units={"dbh": "mm"})
    """

    columns: Mapping[str, str] | None
    units: Mapping[str, str] | None
    sheet: str | int | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    bark_thickness: str | None
    breast_height: float | None
    status_codes: Mapping[str, str] | None
    leading_zeros: str | None
    ignore: Sequence[str] | None
    confirm: Sequence[int] | None


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """`ReadKeywords`, checked."""

    columns: Mapping[str, str] = field(default_factory=dict)  # standard name: the file's header
    units: Mapping[str, str] = field(default_factory=dict)  # standard name or header: unit
    sheet: str | int | None = None  # a name, or a position counted from 1
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    bark_thickness: str | None = None  # "single" or "double"
    breast_height: float | None = None  # m
    status_codes: Mapping[str, str] = field(default_factory=dict)  # the file's code: live, dead or missing
    ignore: Sequence[str] = ()
    confirm: Sequence[int] = ()
    leading_zeros: str | None = None  # "drop" or "keep"
    plot_area: float | None = None
    baf: float | None = None
    visit: Any = None
    subplots: int | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Checked options; a keyword that is None is left at its default."""
        for name in keywords:
            require_choice(say("reading option"), name, [option.name for option in fields(cls)])
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def require_same(self, earlier: "ReadOptions", source: str) -> None:
        """For a table that was read before: options that it was not read with would be dropped."""
        given = [option.name for option in fields(self) if getattr(self, option.name)]
        given = [name for name in given if name not in ("plot_area", "baf", "visit", "subplots")]
        if new := [Option(name) for name in given if getattr(self, name) != getattr(earlier, name)]:
            problem = say("{source} has been read already, so {options} cannot apply.", source=source, options=new)
            raise OptionError(problem, hint=say("Give the option where the file is read."))

    def __post_init__(self) -> None:
        for name in ("columns", "units", "status_codes"):
            if not isinstance(getattr(self, name), Mapping):
                raise OptionError(
                    say("{option} must be a mapping, such as {example}.", option=Option(name), example={"dbh": "DAP"})
                )
        for name in ("ignore", "confirm"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str | int) else tuple(given))
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, ValueError) as error:
                hint = say("Usual ones are utf-8, utf-16, cp1252 and cp1250.")
                raise OptionError(say("Unknown encoding {encoding!r}.", encoding=self.encoding), hint=hint) from error
        if self.decimal is not None:
            require_choice(say("decimal mark"), self.decimal, (".", ","))
        if self.leading_zeros is not None:
            require_choice(say("rule for leading zeros"), self.leading_zeros, ("drop", "keep"))
        if self.bark_thickness is not None:
            require_choice(say("kind of bark thickness"), self.bark_thickness, ("single", "double"))
        if self.breast_height is not None and not 1 <= self.breast_height <= 2:
            problem = say("A breast height of {height} m is not usual.", height=self.breast_height)
            raise OptionError(problem, hint=say("Give it in metres."))
        for status in self.status_codes.values():
            require_choice(say("status"), status, ("live", "dead", "missing"))


def with_keywords(reading: ReadKeywords, **more: Any) -> ReadKeywords:
    """With those of `more` that are not None, which may be any of `ReadOptions`."""
    return cast(ReadKeywords, {**reading, **{name: value for name, value in more.items() if value is not None}})
