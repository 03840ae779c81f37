"""The general model, and `auto` with a few trees, on populations whose whole source is left out of the prior.

`few_trees.py inventories [REPEATS]` gives the coverage of simulated inventories of those populations instead.
"""

import sys
import warnings
import zlib

import numpy as np
import polars as pl
from harness import field_data
from learn_prior import breast_height_of, consistent_trees, prior_without

import stemwise as sw
from stemwise.core.errors import Question
from stemwise.taper.geometry.volumes import cumulative_smalian, whole_smalian
from stemwise.taper.sample import sample_of

LEAST_TREES, DRAWS = 39, 4
RIVALS = {0: 10, 1: 10, 3: 10, 5: 10, 10: 20, 20: 20}  # our felled trees, and those of Kozak 2004
PLOTS, PLOT_TREES = 100, 20


def unseen_populations():
    """Each large population's name, stems and breast height, while the prior is one learned without its source."""
    for path in sorted([*field_data().glob("taper/*.csv"), *field_data().glob("taper_more/*.csv")]):
        table = consistent_trees(path)[0]
        with prior_without(path.stem):
            for (name,), rows in table.group_by("species" if "species" in table else pl.lit(""), maintain_order=True):
                if rows["tree"].n_unique() >= LEAST_TREES:
                    yield f"{path.stem} {name}".strip(), rows.drop("species", strict=False), breast_height_of(path.stem)


def shuffled(stems, draw):
    """The order in which Kozak's recorded scores took the trees."""
    return sorted(set(stems["tree"]), key=lambda tree: (zlib.crc32(f"{draw} {tree} {draw}".encode()[::-1]), tree))


def model_from(stems, felled, breast_height):
    if not len(felled):
        return sw.built_in("general", breast_height=breast_height)
    sample = stems.filter(pl.col("tree").is_in(list(felled)))
    try:
        return sw.fit_taper(sample, breast_height=breast_height)
    except Question as asked:  # one blunt stem can look as if its height were a commercial one
        return sw.fit_taper(sample, breast_height=breast_height, confirm=asked.answers[0].option.value)


def scores(model, sample):
    """Diameter and volume RMSE, the bias of the total, and the coverage and half-width of intervals for a tree."""
    trees, last = sample.trees, np.append(sample.starts[1:], len(sample)) - 1
    upper = np.lexsort((abs(sample.h / sample.rows.height - 0.5), sample.owner))[sample.starts]
    d, low, high = model.diameter_interval(sample.h, sample.rows.dbh, sample.rows.height)
    observed, predicted = (cumulative_smalian(sample, each)[last] for each in (sample.d, d))
    estimate, least, most = model.volume_interval(
        trees.dbh, trees.height, bottom=sample.h[sample.starts], top=sample.h[last]
    )
    true = estimate * observed / predicted  # so that the bias of Smalian's sum cancels
    return {
        "diameter": np.sqrt(np.mean(np.delete(sample.d - d, upper) ** 2)),
        "volume": 100 * np.sqrt(np.mean((observed - predicted) ** 2)) / observed.mean(),
        "bias": predicted.sum() / observed.sum() - 1,
        "diameters_held": np.mean((low <= sample.d) & (sample.d <= high)),
        "volumes_held": np.nanmean((least <= true) & (true <= most)),
        "width": np.nanmedian((most - least) / 2 / estimate),
    }


def accuracy():
    kozak, rows = pl.read_csv(field_data() / "reference/few_trees_kozak.csv"), []
    for name, stems, breast_height in unseen_populations():
        for draw in range(DRAWS):
            order = shuffled(stems, draw)
            scored = sample_of(sw.read_stems(stems.filter(pl.col("tree").is_in(order[20:170]))))
            for count, rival in RIVALS.items():
                found = scores(model_from(stems, order[:count], breast_height), scored)
                diameter, volume = kozak.filter(population=name, draw=draw, trees=rival).row(0)[3:]
                rows.append(
                    found
                    | {"felled": count, "diameter": found["diameter"] / diameter, "volume": found["volume"] / volume}
                )
    print("| Felled | Kozak with | Diameters | Volumes | Error of a total | Diameters held | Volumes held | By |")
    for (count,), part in pl.DataFrame(rows).group_by("felled", maintain_order=True):
        ratios = " | ".join(f"{np.exp(part[name].log().mean()):.2f}" for name in ("diameter", "volume"))
        held = " | ".join(f"{part[name].mean():.1%}" for name in ("diameters_held", "volumes_held"))
        total = np.sqrt((part["bias"] ** 2).mean())
        print(f"| {count} | {RIVALS[count]} | {ratios} | {total:.1%} | {held} | ±{part['width'].mean():.0%} |")


def inventories(repeats):
    """Plots of real trees drawn at random, with their heights. They are many, so that taper is most of the error."""
    generator, rows = np.random.default_rng(0), []
    for _, stems, breast_height in unseen_populations():
        sample = sample_of(sw.read_stems(stems))
        trees, labels = sample.trees, stems["tree"].unique(maintain_order=True).to_numpy()
        for count in [0, 5] * repeats:
            model = model_from(stems, generator.choice(labels, count, replace=False), breast_height)
            predicted = model.diameter(sample.h, sample.rows.dbh, sample.rows.height)
            true = (
                model.volume(trees.dbh, trees.height)
                * whole_smalian(sample, sample.d)
                / whole_smalian(sample, predicted)
            )
            drawn = generator.integers(len(trees), size=PLOTS * PLOT_TREES)
            plots = {"plot": np.arange(len(drawn)) % PLOTS, "dbh": trees.dbh[drawn], "height": trees.height[drawn]}
            totals = sw.inventory(plots, model, plot_area=400, columns={"height": "height"}).totals  # however short
            total = totals.filter(variable="volume").row(0, named=True)
            truth = true.mean() * PLOT_TREES * 25
            holds, error = total["low"] <= truth <= total["high"], total["per_ha"] / truth - 1
            rows.append(
                {
                    "felled": count,
                    "holds": holds,
                    "error": error,
                    "se": np.hypot(total["sampling_se"], total["model_se"]) / truth,
                }
            )
    print("| Felled trees | Inventories | 95% limits cover the truth | True error | Reported SE |")
    for (count,), part in pl.DataFrame(rows).group_by("felled", maintain_order=True):
        errors = " | ".join(f"{np.sqrt((part[name] ** 2).mean()):.1%}" for name in ("error", "se"))
        print(f"| {count} | {len(part)} | {part['holds'].mean():.1%} | {errors} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StemwiseWarning)
    if sys.argv[1:2] == ["inventories"]:
        inventories(int(sys.argv[2]) if sys.argv[2:] else 30)
    else:
        accuracy()
