"""The error of a stand's total volume after upper diameters, and after felling, with its whole source out of the prior.

    python benchmarks/upper_diameters.py [accuracy | heights | speed]

A stand is all the real stems of one population. The diameters are read off them, with a simulated error.
"""

import sys
import warnings

import numpy as np
import polars as pl
from few_trees import model_from, unseen_populations
from harness import show, timed

import stemwise as sw
from stemwise.taper.sample import sample_of
from stemwise.taper.updating.planning import USUAL_ERROR

LEAST_TREES, LEAST_REACH, DRAWS, PLOTS, STUMP = 60, 0.8, 8, 20, 0.3


def whole_stems(stems):
    """Each tree's `dbh`, `height` and true `volume`, with its measurements as lists `h` and `d`."""
    trees = stems.sort("h").group_by("tree", maintain_order=True).agg(pl.col("dbh", "height").first(), "h", "d")
    volumes = []
    for height, h, d in trees.select("height", "h", "d").iter_rows():
        grid = np.linspace(STUMP, height, 400)
        volumes.append(np.trapezoid(np.pi / 40_000 * np.interp(grid, [*h, height], [*d, 0]) ** 2, grid))
    return trees.with_columns(volume=np.array(volumes), plot=pl.int_range(pl.len()) % PLOTS)


def stands():
    for _, stems, breast_height in unseen_populations():
        trees, sample = whole_stems(stems), sample_of(sw.read_stems(stems))
        if (
            len(trees) >= LEAST_TREES
            and np.median(np.maximum.reduceat(sample.h / sample.rows.height, sample.starts)) >= LEAST_REACH
        ):
            yield stems, trees, breast_height


def total_error(trees, model, measured, breast_height):
    """That of the stand's volume, and its stated SE. The stand has each tree ten times, so that few are measured."""
    stand = pl.concat(trees.with_columns(pl.col("tree") + "'" * copy) for copy in range(10))
    area = np.pi / 4 * (stand["dbh"] ** 2).sum() / PLOTS / 25  # for a basal area of 25 m2/ha
    reading = {"columns": {"height": "height"}, "breast_height": breast_height, "confirm": list(range(1, PLOTS + 2))}
    plots = stand.select("plot", "tree", "dbh", "height")
    totals = sw.inventory(plots, model, plot_area=area, measured=measured, **reading).totals
    volume, se = totals.filter(variable="volume").select("per_ha", "taper_se").row(0)
    return volume * PLOTS * area / 10_000 / stand["volume"].sum() - 1, se / volume


def upper_diameters(trees, share, generator):
    h = share * trees["height"].to_numpy()
    d = [np.interp(at, own_h, own_d) for at, own_h, own_d in zip(h, trees["h"], trees["d"])]
    return trees.select("tree", h=h, d=d + generator.normal(0, USUAL_ERROR, len(h)), error=USUAL_ERROR)


def accuracy(plans):
    """A plan has the numbers of upper diameters and of felled trees, and the share of the height for the diameters."""
    found, populations = {plan: [] for plan in plans}, 0
    for stems, trees, breast_height in stands():
        populations += 1
        for draw in range(DRAWS):
            generator = np.random.default_rng(draw)
            order = trees[generator.permutation(len(trees))]
            for (count, felled, share), errors in found.items():
                if draw and not count and not felled:
                    continue
                model = model_from(stems, order["tree"][:felled], breast_height)
                measured = upper_diameters(order[:count], share, generator) if count else None
                errors.append(total_error(trees, model, measured, breast_height))
    print(
        f"{populations} populations\n| Upper diameters | Felled trees | Error of a total | Stated SE | Within two SEs |"
    )
    for (count, felled, share), errors in found.items():
        error, se = np.array(errors).T
        figures = np.sqrt(np.mean(error**2)), np.sqrt(np.mean(se**2)), np.mean(np.abs(error) <= 2 * se)
        print(
            f"| {count}{f' at {share:.0%}' if count else ''} | {felled} | {{:.1%}} | {{:.1%}} | {{:.0%}} |".format(
                *figures
            )
        )


def speed(count=10_000):
    """Simulated trees, with heights for a third, beside the same inventory without its diameters."""
    for size in (100_000, 1_000_000):
        generator = np.random.default_rng(0)
        dbh, at = generator.uniform(14, 48, size).round(1), np.arange(size)
        height = 1.3 + 2.3 * dbh**0.65 * generator.lognormal(0, 0.08, size)
        d = 0.95 * sw.built_in("general").diameter(6, dbh, height) + generator.normal(0, 0.03, size) * dbh
        sizes = {
            "dbh": dbh,
            "height": np.where(at % 3, np.nan, height),
            "d6": np.where(at % (size // count), np.nan, d),
        }
        trees = pl.DataFrame(
            {"plot": at // 20, "species": np.where(at % 7 < 4, "pine", "spruce"), **sizes}, nan_to_null=True
        )
        without, with_them = (
            timed(lambda table=table: sw.inventory(table, plot_area=400).totals, 3)[0]
            for table in (trees.drop("d6"), trees)
        )
        note = f"{with_them / without - 1:+.0%}"
        show(f"`inventory`, {size:,} trees, {count:,} upper diameters", with_them, "none", without, note)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StemwiseWarning)
    part = sys.argv[1] if sys.argv[1:] else "accuracy"
    if part == "speed":
        speed()
    elif part == "heights":
        accuracy([(20, 0, share) for share in (0.2, 0.3, 0.4, 0.5)])
    else:
        accuracy([*((count, 0, 0.3) for count in (0, 10, 20, 50)), *((0, felled, 0) for felled in (5, 10, 20))])
