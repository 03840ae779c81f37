"""The error of a stand's total volume after upper diameters, and after felling, with its whole source out of the prior.

    python benchmarks/upper_diameters.py [speed]

A stand is all the real stems of one population. Upper diameters are their own, with a simulated error of reading.
"""

import sys
import warnings

import numpy as np
import polars as pl
from few_trees import model_from, unseen_populations
from harness import show, timed

import stemwise as sw
from stemwise.taper.geometry.volumes import whole_smalian
from stemwise.taper.sample import sample_of
from stemwise.taper.updating.planning import USUAL_ERROR

DRAWS, PLOTS, STAND_TREES = 6, 20, 1_000


def total_error(sample, model, measured):
    """That of the stand's volume, and its stated SE. The stand repeats the sample's trees, so that few are measured."""
    trees, at = sample.trees, np.arange(len(sample.trees) * -(-STAND_TREES // len(sample.trees)))
    which = at % len(trees)
    plots = {"tree": at, "dbh": trees.dbh[which], "height": trees.height[which]}
    plots["plot"] = np.random.default_rng(0).permutation(len(at)) % PLOTS
    area = np.pi / 4 * np.sum(plots["dbh"] ** 2) / PLOTS / 25  # for a basal area of 25 m2/ha
    result = sw.inventory(
        plots, model, plot_area=area, measured=measured, columns={"height": "height"}
    )  # however short
    volume, se = result.totals.filter(variable="volume").select("per_ha", "taper_se").row(0)
    # As in few_trees.py, so that the bias of Smalian's sum cancels.
    used = result.updated_model or model
    predicted = used.diameter(sample.h, sample.rows.dbh, sample.rows.height)
    true = used.volume(trees.dbh, trees.height) * whole_smalian(sample, sample.d) / whole_smalian(sample, predicted)
    return volume * PLOTS * area / 10_000 / true[which].sum() - 1, se / volume


def upper_diameters(sample, trees, share, generator):
    """On each of these trees, the measurement that is nearest this share of its height."""
    rows = np.lexsort((np.abs(sample.h / sample.rows.height - share), sample.owner))[sample.starts[trees]]
    d = sample.d[rows] + generator.normal(0, USUAL_ERROR, len(rows))
    return pl.DataFrame({"tree": trees, "h": sample.h[rows], "d": d, "error": USUAL_ERROR})


def accuracy(plans):
    """A plan has the numbers of upper diameters and of felled trees; the diameters' share of the height; and whether
    they are taken on the thicker half of the trees.
    """
    found, populations = {plan: [] for plan in plans}, 0
    for _, stems, breast_height in unseen_populations():
        populations += 1
        sample, labels = sample_of(sw.read_stems(stems)), stems["tree"].unique(maintain_order=True)
        for draw in range(DRAWS):
            generator = np.random.default_rng(draw)
            order = generator.permutation(len(sample.trees))
            thick = order[sample.trees.dbh[order] >= np.median(sample.trees.dbh)]
            for (count, felled, share, is_thick), errors in found.items():
                if draw and not count and not felled:
                    continue
                model = model_from(stems, labels.gather(order[:felled]), breast_height)
                measured = (
                    upper_diameters(sample, (thick if is_thick else order)[:count], share, generator) if count else None
                )
                errors.append(total_error(sample, model, measured))
    print(
        f"{populations} populations\n| Upper diameters | Felled trees | Error of a total | Stated SE | Within two SEs |"
    )
    for (count, felled, share, is_thick), errors in found.items():
        error, se = np.array(errors).T
        given = f"{count} at {share:.0%}{', thicker half' * is_thick}" if count else "0"
        spread = " | ".join(f"{np.sqrt(np.mean(each**2)):.1%}" for each in (error, se))
        print(f"| {given} | {felled} | {spread} | {np.mean(np.abs(error) <= 2 * se):.0%} |")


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
    if sys.argv[1:] == ["speed"]:
        speed()
    else:
        standing = [(count, 0, 0.3, False) for count in (0, 10, 20, 50)]
        others = [(20, 0, 0.5, False), (20, 0, 0.3, True)]
        accuracy([*standing, *others, *((0, felled, 0, False) for felled in (5, 10, 20))])
