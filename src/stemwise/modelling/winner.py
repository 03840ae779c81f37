"""The end of a comparison: its best model, and every model with its held-out error."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from stemwise.core.errors import DataError
from stemwise.core.messages import say

Fitted = TypeVar("Fitted", bound=Any)  # a dataclass with a `held_out_rmse`


def sound_winner(table: pl.DataFrame, faults: Mapping[str, str], hint: str) -> str:
    """The name of the best in a table from `rank_models`. It is an error, with this hint, if all have `faults`."""
    if not table["best"].any():
        first = table["model"][0]
        where = say("{name}: {fault}", name=first, fault=faults[first])
        raise DataError(say("No model gives a sound curve."), where, hint)
    return str(table.filter("best")["model"].item())


def with_held_out_errors(table: pl.DataFrame, models: Mapping[str, Fitted]) -> dict[str, Fitted]:
    """The models that were scored, in the order of their ranks."""
    errors = table.select("model", "rmse").drop_nulls()
    return {name: replace(models[name], held_out_rmse=rmse) for name, rmse in errors.iter_rows()}
