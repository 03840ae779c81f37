"""Bucking 100,000 simulated trees, beside evaluating their Kozak 2004 profiles on a 10 cm grid in plain NumPy.

    python benchmarks/bucking.py [TREES]

The first rows stream Parquet files of one and four times as many trees through the commands, to show their memory.
"""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import run_stemwise, show, timed

import stemwise as sw

SPECIES = "Nothofagus alpina"
PRODUCTS = pl.DataFrame({"product": ["sawlog", "small log", "pulpwood"], "min_top": [24, 15, 7], "price": [90, 60, 30]})
ON_GRID = PRODUCTS.with_columns(length=pl.Series(["3.1-6.1 by 0.3", "2.5-4.3 by 0.3", "2.4-3.0 by 0.1"]))
OFF_GRID = PRODUCTS.with_columns(length=pl.Series(["3.15-6.25 by 0.31", "2.53-4.27 by 0.29", "2.44-3.1 by 0.11"]))


def simulated_trees(count):
    generator = np.random.default_rng(0)
    dbh = generator.uniform(10, 48, count).round(1)
    height = (1.3 + 30 * (1 - np.exp(-0.045 * dbh)) * generator.uniform(0.85, 1.15, count)).round(1)
    return pl.DataFrame({"plot": np.arange(count) // 40, "dbh": dbh, "height": height})


def plain_profiles(trees, a0, a1, a2, b1, b2, b3, b4, b5, b6):
    """Kozak 2004 every 10 cm, in batches of 1,000 trees, of which each goes up to its tallest."""
    for batch in trees.iter_slices(1000):
        dbh, height = (batch[name].to_numpy()[:, None] for name in ("dbh", "height"))
        z = np.minimum(np.arange(0.3, height.max(), 0.1) / height, 1)
        q = 1 - np.cbrt(z)
        x = q / (1 - np.cbrt(1.3 / height))
        power = b1 * z**4 + b2 * np.exp(-dbh / height) + b3 * x**0.1 + b4 / dbh + b5 * height**q + b6 * x
        diameters = a0 * dbh**a1 * height**a2 * x**power
    return diameters


def in_the_library(kozak, network, trees):
    baseline, _ = timed(lambda: plain_profiles(trees, **kozak.coefficients), 2)
    sw.buck(kozak, trees.head(10), ON_GRID, compare=True)  # compiles the kernels, or loads them
    for name, model, products, settings, jobs in (
        ("25 lengths on a 10 cm step", kozak, ON_GRID, {}, None),
        ("the same on one core", kozak, ON_GRID, {}, 1),
        ("the same by priority", kozak, ON_GRID, {"method": "priority"}, None),
        ("25 off-grid lengths such as 3.77 m", kozak, OFF_GRID, {}, None),
        ("a network model, 10 cm step", network, ON_GRID, {}, None),
    ):
        with sw.workers(jobs):
            seconds, _ = timed(lambda m=model, p=products, s=settings: sw.buck(m, trees, p, **s))
        show(f"Bucking {len(trees):,} trees: {name}", seconds, "profiles in NumPy", baseline)


def through_the_commands(kozak, count, folder):
    kozak.save(model := folder / "model.json")
    ON_GRID.write_csv(products := folder / "products.csv")
    for size in (count, 4 * count):
        simulated_trees(size).write_parquet(trees := folder / "trees.parquet")
        for name, command in {
            "buck (both methods)": ("buck", model, trees, "--products", products),
            "inventory": ("inventory", trees, "--taper", model, "--plot-area", 400),
        }.items():
            seconds, megabytes = run_stemwise(*command, "--out", folder / command[0], "--format", "parquet")
            show(f"stemwise {name}, {size:,} trees", seconds, note=f"{megabytes:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StemwiseWarning)
    how_many = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    stems = sw.example_stems(450).table.filter(species=SPECIES)
    equation = sw.fit_taper(stems, "kozak_2004")
    with TemporaryDirectory() as scratch:  # first, since a child's peak memory starts at that of this process
        through_the_commands(equation, how_many, Path(scratch))
    in_the_library(equation, sw.fit_taper(stems, "lm_net"), simulated_trees(how_many))
