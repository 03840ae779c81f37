"""Repeated inventories of a known, simulated forest: the bias of product totals.

    python benchmarks/product_accuracy.py [REPEATS]

Every repeat draws new plots and height trees, fells new trees, and fits both models afresh. The forest's stems follow
none of the catalogue's equations, and its plots differ in height and in form.
"""

import sys
import warnings
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

import stemwise as sw
from stemwise.core.parallel import run_tasks

PLOT_AREA = 400.0
STRATA = {"old": (500, 20, 29.0), "middle": (900, 28, 22.0), "young": (600, 34, 16.0)}  # plots, trees, dbh
PRODUCTS = pl.DataFrame(
    {
        "product": ["veneer", "sawlog", "pulpwood"],
        "length": ["2.6", "3.1-4.9 by 0.6", "2.4"],
        "min_top": [35, 20, 8],
        "price": [150, 70, 25],
    }
)


def make_forest():
    generator = np.random.default_rng(1)
    stratum = np.repeat(list(STRATA), [plots for plots, _, _ in STRATA.values()])
    _, stocking, typical = np.array([STRATA[name] for name in stratum]).T
    size, site, fullness = generator.standard_normal((3, len(stratum)))
    plot = np.repeat(np.arange(len(stratum)), generator.poisson(stocking * np.exp(-0.1 * size)))
    own = generator.standard_normal((4, len(plot)))
    dbh = np.maximum(typical[plot] * np.exp(0.1 * size[plot]) * generator.weibull(4, len(plot)) / 0.9, 7).round(1)
    height = 1.3 + 30 * (dbh / (dbh + 9)) ** 1.6 * np.exp(0.06 * site[plot] + 0.07 * own[0])
    return pl.DataFrame(
        {
            "tree": np.arange(len(plot)),
            "plot": plot,
            "stratum": stratum[plot],
            "stratum_area": [STRATA[name][0] * PLOT_AREA / 10_000 for name in stratum[plot]],
            "dbh": dbh,
            "height": height,
            "power": 0.68 * np.exp(0.11 * own[1] + 0.05 * fullness[plot]),
            "flare": 0.2 * np.exp(0.3 * own[2]),
            "bend": 0.025 * own[3],
        }
    )


def profiles(trees, h):
    """The true diameters at heights `h`, which has a column for each tree."""
    dbh, height, power, flare, bend = (trees[name].to_numpy() for name in ("dbh", "height", "power", "flare", "bend"))
    left = np.maximum(height - h, 0) / (height - 1.3)
    d = dbh * left**power * (1 + flare * (np.exp(-1.5 * h) - np.exp(-1.95)) + bend * np.sin(2 * np.pi * left))
    table = trees.select("tree", "dbh", "height")[np.tile(np.arange(len(trees)), len(h))]
    return table.with_columns(h=np.broadcast_to(h, d.shape).ravel(), d=d.ravel()).filter(pl.col("h") < pl.col("height"))


def with_truth(forest):
    """Each tree's volume from 0.3 m, and the volume of each product that its true stem gives."""
    h = 0.3 + (forest["height"].to_numpy() - 0.3) * np.linspace(0, 0.995, 50)[:, None] ** 1.3
    cut = sw.buck("measured", profiles(forest, h).sort("tree", "h"), PRODUCTS)
    volumes = cut.trees.select("tree", volume=pl.col("volume") - pl.col("stump_volume"))
    logs = cut.logs.pivot("product", index="tree", values="volume", aggregate_function="sum")
    truth = volumes.join(logs, on="tree", how="left").with_columns(pl.col("tree").cast(pl.Int64))
    return forest.join(truth, on="tree", maintain_order="left").fill_null(0)


def one_inventory(forest, plots_each, felled, taper, products, seed):
    """The result, the same with mean stems only, and the true means of the plots that were drawn."""
    generator = np.random.default_rng([seed, plots_each])
    trees = forest[generator.choice(len(forest), felled, replace=False, p=forest["dbh"] / forest["dbh"].sum())]
    stems = profiles(trees, np.array([0.3, 0.8, *np.arange(1.3, 40, 1.5)])[:, None])
    stems = stems.with_columns(d=pl.col("d") * (1 + 0.012 * generator.standard_normal(len(stems))))
    model = sw.fit_taper(stems, taper)
    first = np.cumsum([0, *(plots for plots, _, _ in STRATA.values())])
    drawn = [generator.choice(np.arange(a, b), plots_each, replace=False) for a, b in pairwise(first)]
    sample = forest.filter(pl.col("plot").is_in(np.concatenate(drawn)))
    heights = pl.when(pl.Series(generator.random(len(sample)) < 0.2)).then("height")
    table = sample.select("plot", "stratum", "stratum_area", "dbh", heights)
    settings = {"plot_area": PLOT_AREA, "seed": seed}
    result = sw.inventory(table, model, products, **settings)
    mean_stems = sw.inventory(table, replace(model, shape=replace(model.shape, variation=None)), products, **settings)
    weight = pl.col("stratum_area") * 10_000 / PLOT_AREA / plots_each
    true = sample.select((pl.col(*products["product"]) * weight).sum()).row(0)
    return [each.by("product")["log_volume"].to_numpy() - true for each in (result, mean_stems)]


def repeated(forest, repeats, *design):
    return run_tasks(partial(quietly, one_inventory, forest, *design), range(repeats))


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore", category=sw.StemwiseWarning):
        return function(*arguments)


def show_product_bias(forest, repeats, taper):
    """Against the true logs of the same plots, which are unbiased for the forest and spare the noise of sampling."""
    errors = np.array(repeated(forest, repeats, 40, 80, taper, PRODUCTS)) / forest.select(
        *PRODUCTS["product"]
    ).sum().row(0)
    for name, (varied, mean_stems) in zip(PRODUCTS["product"], errors.transpose(2, 1, 0)):
        doubt = varied.std(ddof=1) / np.sqrt(repeats)
        print(
            f"| {taper} | {name} | {repeats} | {varied.mean():+.2%} | {doubt:.2%} | {mean_stems.mean():+.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 6
    known = with_truth(make_forest())
    print("| Taper model | Product | Repeats | Bias | Its standard error | Bias with mean stems only |")
    for model_name in ("auto", "kozak_2004"):
        show_product_bias(known, count, model_name)
