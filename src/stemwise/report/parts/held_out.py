"""Errors on held-out trees, as the reports of heights and of allometries show them."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from stemwise.core.blocks.kinds import Block, Headline, Table
from stemwise.core.messages import number, say, say_count
from stemwise.core.results.frames import Declarations, declare
from stemwise.core.results.glossary import Quantity

_SPECIES_SHOWN, _SIZE_CLASSES = 12, 5


def ranking_caption(folds: int, groups: str) -> str:
    return say_count(
        "Errors on held-out {groups}, in one split. Bias is observed minus predicted.",
        "Errors on held-out {groups}, in {count} folds. Bias is observed minus predicted.",
        count=folds,
        groups=groups,
    )


def held_out_headline(best: Mapping[str, Any], rmse: str, bias: str, trees: int) -> Headline:
    """`best` is the best model's row of a ranking, whose `rmse` and `bias` are given as text with their units."""
    return Headline(
        {
            say("Best model"): best["model"],
            say("Held-out RMSE"): f"{rmse} ({number(best['rmse_percent'], '.1f')}%)",
            say("Held-out bias"): bias,
            say("Measured trees"): number(trees, ","),
        }
    )


def error_tables(
    held_out: pl.DataFrame, statistics: Sequence[pl.Expr], shown: Sequence[str], columns: Declarations
) -> list[Block]:
    """The `shown` statistics by size and by species."""
    dbh = pl.col("dbh")
    by_size = held_out.group_by(size_class=(dbh.rank("min") - 1) * _SIZE_CLASSES // pl.len())
    tables = {say("By size."): by_size.agg(*statistics, dbh_low=dbh.min(), dbh_high=dbh.max()).sort("dbh_low")}
    if "species" in held_out and held_out["species"].n_unique() > 1:
        by_species = held_out.group_by("species").agg(statistics).sort("rows", "species", descending=[True, False])
        tables[say("By species, commonest first.")] = by_species.head(_SPECIES_SHOWN)
    columns = {**columns, "rows": Quantity(say("Trees"))}
    names = ("species", "dbh_low", "dbh_high", "rows", *shown)
    return [Table.of(declare(table, columns), *names, caption=caption) for caption, table in tables.items()]
