"""Reading a clean file of a million rows of simulated stems, beside polars' own `read_csv`."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import apart, run, show, timed

import stemwise as sw

SIZES = ("dbh", "height", "h", "d")
STREAM = "import sys, stemwise\nfor batch in stemwise.stream_trees(sys.argv[1]): pass"


def simulated_stems(trees, sections=20, seed=0):
    rng = np.random.default_rng(seed)
    dbh = np.repeat(rng.uniform(12, 50, trees), sections)
    height = 1.3 + 2.2 * dbh**0.7 * np.repeat(rng.lognormal(0, 0.1, trees), sections)
    h = height * np.tile(np.linspace(0.01, 0.95, sections), trees)
    d = dbh * ((height - h) / (height - 1.3)) ** 0.7
    tree = np.repeat(np.arange(trees), sections)
    species = pl.Series(["Pinus taeda", "Pinus radiata"]).gather(tree % 2)
    sizes = {"dbh": dbh.round(1), "height": height.round(1), "h": h.round(2), "d": d.round(1)}
    return pl.DataFrame({"tree": tree, "species": species} | sizes)


def read_numbers(path):
    table = sw.read_table(path)
    return [table.numbers(name) for name in SIZES]


def against_polars(path, label, **form):
    baseline, _ = timed(lambda: pl.read_csv(path, **form), 5)
    for work, read in (("Read", read_numbers), ("Read and check", sw.read_stems)):
        seconds, _ = timed(lambda read=read: read(path), 5)
        show(f"{work} {label}", seconds, "polars", baseline, f"{seconds / baseline:.1f} times its time")


def plot_file(path):
    """A clean plot file, and one with three further columns. Beside STEMWISE_RELEASE, if that names a `src` folder."""
    rng, at = np.random.default_rng(0), np.arange(1_000_000)
    trees = simulated_stems(len(at), sections=1).select("species", "dbh", "height", plot=at // 50, tree=at % 50)
    others = {"crown": rng.integers(1, 5, len(at)), "x": rng.uniform(0, 20, len(at)).round(1), "q": at // 50 % 3}
    for label, further in (("clean plot trees", {}), ("plot trees with further columns", others)):
        trees.with_columns(plot_area=1000, **further).write_csv(path)  # 42 m2/ha, which raises no question
        for function in ("read_trees", "check_table"):
            seconds, earlier = seconds_for(function, str(path)), os.environ.get("STEMWISE_RELEASE")
            baseline = ("release", apart("reading.seconds_for", function, str(path), source=earlier)) if earlier else ()
            show(f"{function}, a million {label}", seconds, *baseline)


def seconds_for(function, path):
    return timed(lambda: getattr(sw, function)(path), 5)[0]


def streams(path):
    trees = simulated_stems(5_000).select("tree", "species", "dbh", "height")
    for millions in (2, 20):
        with path.open("wb") as file:
            for part in range(10 * millions):
                trees.write_csv(file, include_header=part == 0)
        seconds, peak = run(sys.executable, "-c", STREAM, path)
        show(f"Stream {millions} million trees from CSV", seconds, note=f"{peak:.0f} MB at most")


def beside_polars():
    with tempfile.TemporaryDirectory() as folder:
        simulated_stems(50_000).write_csv(path := Path(folder, "stems.csv"))
        against_polars(path, "a million rows")


def main(folder):
    streams(folder / "trees.csv")  # first, since a child's peak memory starts at its parent's
    plot_file(folder / "plots.csv")
    stems, path = simulated_stems(50_000), folder / "stems.csv"
    beside_polars()
    european = {"separator": ";", "decimal_comma": True}
    stems.write_csv(path, **european)
    against_polars(path, "a million rows with decimal commas", **european)

    small = stems.head(200)
    for read in (sw.read_stems, sw.read_trees):
        show(f"{read.__name__} on a frame of 200 rows", timed(lambda read=read: read(small), 200)[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
