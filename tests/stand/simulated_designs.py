"""One simulated forest, written down as each design would write it. Totals are worked out here, by hand."""

from typing import NamedTuple

import numpy as np
import polars as pl

AREA = 400.0
BASAL = np.pi / 40_000 * pl.col("dbh") ** 2


class Written(NamedTuple):
    """The file's column `key` holds the design, and `headers` are names for it that say so."""

    table: pl.DataFrame
    totals: tuple[float, float]  # stems and basal area a hectare
    headers: tuple[str, ...]


def forest(rng, plots=8, trees=18, grown=1.0):
    plot = np.repeat(np.arange(1, plots + 1), rng.poisson(trees - 4, plots) + 4)
    dbh = (grown * rng.lognormal(3.0, 0.35, len(plot))).clip(5, 70).round(1)
    table = pl.DataFrame({"plot": plot, "plot_area": AREA, "dbh": dbh})
    return with_heights(table, rng)


def with_heights(table, rng):
    return table.with_columns(height=(1.3 + 2.6 * pl.col("dbh") ** 0.62 * rng.lognormal(0, 0.06, len(table))).round(1))


def totals(table, each=10_000 / AREA, plots=None):
    sums = table.select(stems=(each + 0 * BASAL).sum(), basal=(each * BASAL).sum()).row(0)
    return tuple(total / (plots or table["plot"].n_unique()) for total in sums)


def expansion(rng):
    table = forest(rng).with_columns(key=pl.when(pl.col("dbh") < 16).then(100.0).otherwise(25.0))
    written = table if rng.random() < 0.5 else table.drop("plot_area")
    return Written(written, totals(table, pl.col("key")), ("TPH", "N/ha", "Fator de expansão", "stems per hectare"))


def radius(rng):
    table = forest(rng).with_columns(key=pl.when(pl.col("dbh") < 16).then(5.64).otherwise(11.28))
    written = table if rng.random() < 0.5 else table.drop("plot_area")
    return Written(written, totals(table, 10_000 / np.pi / pl.col("key") ** 2), ("raio (m)", "PlotRadius"))


def prism(rng):
    table = forest(rng, trees=9).drop("plot_area").with_columns(key=2.0 + 2 * (pl.col("plot") % 2))
    return Written(table, totals(table, pl.col("key") / BASAL), ("BAF", "Zählfaktor", "baf (m2/ha)"))


def prism_and_saplings(rng):
    is_small = pl.col("dbh") < 16
    table = forest(rng, trees=10).with_columns(plot_area=pl.when(is_small).then(50.0), key=pl.when(~is_small).then(3.0))
    return Written(table, totals(table, pl.coalesce(pl.col("key") / BASAL, 200.0)), ("baf", "FAB"))


def tally(rng):
    table = forest(rng, trees=25).with_columns(dbh=pl.col("dbh") // 4 * 4 + 2)
    classes = table.group_by("plot", "plot_area", "dbh").agg(key=pl.len()).sort("plot", "dbh")
    return Written(with_heights(classes, rng), totals(table), ("n", "Qtde", "trees"))


def summaries(rng):
    table = forest(rng, trees=30).group_by("plot", "plot_area").agg(pl.col("dbh").mean().round(1), key=pl.len() * 25)
    return Written(with_heights(table.sort("plot"), rng), totals(table, pl.col("key")), ("stems_ha", "N/ha"))


def dead_in_words(rng):
    words = [("live", "dead"), ("Viva", "Morta"), ("vivant", "mort"), (None, "dead, standing"), ("L", "D")]
    table, (live, dead) = forest(rng), words[rng.integers(len(words))]
    table = table.with_columns(key=pl.Series([dead if at % 7 == 3 else live for at in range(len(table))]))
    return Written(table, totals(table.filter(pl.col("key").ne_missing(dead))), ("vitality", "remarks"))


def _twice(rng, first, second):
    before = forest(rng).with_columns(tree=pl.int_range(1, pl.len() + 1).over("plot"), key=pl.lit(first))
    after = before.filter(pl.Series(rng.random(len(before)) > 0.04))
    after = after.with_columns(dbh=(pl.col("dbh") + rng.uniform(0.5, 2, len(after))).round(1), key=pl.lit(second))
    table = pl.concat([before, with_heights(after, rng)])
    table = table.sort([["key"], ["plot"], ["plot", "tree"]][rng.integers(3)], maintain_order=True)
    return table if rng.random() < 0.5 else table.drop("tree"), totals(after)


def visits(rng):
    return Written(*_twice(rng, 1, 2), ("Medição", "CensusID", "inventory_no"))


def years(rng):
    return Written(*_twice(rng, 2018, 2023), ("Year", "año", "INVYR"))


def ages(rng):
    return Written(*_twice(rng, 11, 14), ("idade", "Stand age"))


def dates(rng):
    table, right = _twice(rng, "0#/11/2019", "1#/02/2022")
    key = pl.col("key").str.replace("#", pl.col("plot").cast(pl.String).first()).over("plot")
    return Written(table.with_columns(key=key), right, ("Date", "fecha de medición"))


def farms(rng):
    plots = rng.integers(3, 9, 2)
    parts = [forest(rng, plots[at], rng.integers(10, 30), 1 + 0.2 * at) for at in (0, 1)]
    table = pl.concat(part.with_columns(key=pl.lit(name)) for part, name in zip(parts, ("Boa Vista", "Cedro")))
    table = table.sort("plot", maintain_order=True) if rng.random() < 0.3 else table
    return Written(table, totals(table, plots=plots.sum()), ("Fazenda", "forest_name", "site"))


def treeless(rng):
    table = forest(rng).with_columns(key=pl.lit("east"))
    table = pl.concat([table, pl.DataFrame({"plot": 2, "plot_area": AREA, "key": "west"})], how="diagonal_relaxed")
    return Written(table, totals(table, plots=9), ("farm", "site"))


def subplots(rng):
    table = forest(rng, plots=24, trees=9).with_columns(
        plot=(pl.col("plot") + 3) // 4, key=(pl.col("plot") + 3) % 4 + 1
    )
    return Written(table, totals(table, plots=24), ("subplot", "SUBP", "subparcela"))


def unnamed_plots(rng):
    table = forest(rng)
    return Written(table.rename({"plot": "key"}), totals(table), ("placette", "transect"))


DESIGNS = (expansion, radius, prism, prism_and_saplings, tally, summaries, dead_in_words, visits, years, ages, dates)
DESIGNS += (farms, treeless, subplots, unnamed_plots)


def random_header(rng):
    return "".join(rng.choice(list("bcfgjkqvwz"), 5))


def ordinary_columns(table, rng):
    """What crews write besides, none of which changes a total."""
    count, plot, dbh = len(table), pl.col("plot"), pl.col("dbh")
    place = pl.int_range(pl.len()).over("plot")
    columns = {
        "crown_class": rng.integers(1, 5, count),
        "kraft": 4 - (3.99 * (dbh.rank() / pl.len()).over("plot")).cast(pl.Int64),
        "quality": rng.choice(["A", "B", "C"], count, p=[0.6, 0.3, 0.1]),
        "x": rng.uniform(0, 20, count).round(1),
        "azimuth": (360 * (place + rng.random(count)) / pl.len().over("plot")).floor(),
        "crew": (plot > 4).replace_strict({True: "Ana", False: "Ben"}),
        "slope": plot * 7 % 23,
        "remarks": rng.choice(
            ["", "", "", "", "leaning", "dead top", "dead branches", "near a gap", "cut mark"], count
        ),
        "date": pl.format("2025-03-{}", 10 + plot + ((plot == 3) & (place > 8))),
        "age": rng.integers(30, 80, count),
        "class": dbh // 10 * 10 + 5,
        "volume": (BASAL * pl.col("height") / 2).round(3),
        "row": place // 4 + 1,
        "crown_radius": (dbh / 9).round(),
        "previous": (dbh - 1.2).round(1),
    }
    named = {name: pl.Series(values) if isinstance(values, np.ndarray) else values for name, values in columns.items()}
    return table.select(**named)
