"""Errors that a user can cause. Each says what is wrong, where, and what to do."""

from collections.abc import Collection
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class StemwiseError(Exception):
    """Base of every error that a user can cause."""

    def __init__(self, problem: str, where: str = "", hint: str = "") -> None:
        super().__init__(problem, where, hint)
        self.problem, self.where, self.hint = problem, where, hint

    def __str__(self) -> str:
        return " ".join(part for part in (self.problem, self.where, self.hint) if part)


class DataError(StemwiseError):
    """A file, table or value cannot be used."""


class FormulaError(StemwiseError):
    """A typed formula cannot be understood."""


class FitError(StemwiseError):
    """A model cannot be fitted to these data."""


class OptionError(StemwiseError):
    """A setting has a value that is not allowed."""


class StemwiseWarning(UserWarning):
    """A result was given but needs care, such as a tree outside the fitted sizes."""


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A hint that offers the nearest known name, or else lists them."""
    by_lower_case = {option.lower(): option for option in known}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    listed = ", ".join(list(known)[:40]) + (", ..." if len(known) > 40 else "")
    return f"Choose from: {listed}." if listed else ""


def require_choice(what: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise OptionError(f"Unknown {what} {value!r}.", hint=did_you_mean(str(value), known))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise OptionError(
            f"This needs the {extra!r} extra.", hint=f'In the stemwise folder, run: pip install ".[{extra}]"'
        ) from error
