"""Columns about a stand that a model may take as further inputs."""

from collections.abc import Collection, Sequence

from stemwise.core.errors import OptionError
from stemwise.core.messages import AnyOf, Option, say
from stemwise.tables.options import ReadKeywords

STAND_COVARIATES = ("dominant_height", "dominant_dbh", "stocking", "basal_area", "age")


def require_use_of_named(reading: ReadKeywords, used: Collection[str], models: Sequence[str]) -> None:
    """A user who says which column holds a covariate expects it to count."""
    named = reading.get("columns") or {}
    if unused := [name for name in STAND_COVARIATES if name in named and name not in used]:
        name = unused[0]
        raise OptionError(
            say("The covariate {column!r} cannot be used by {models}.", column=name, models=AnyOf(list(models))),
            hint=say(
                "Choose a model or formula that has it, or leave out {option}.",
                option=Option("columns", {name: named[name]}),
            ),
        )
