"""Repeated inventories of a known, simulated forest, by every design: their bias, and how often their limits hold.

    python benchmarks/inventory_accuracy.py [REPEATS] [DESIGN ...]

Each repeat draws new plots, places the trees about their centres anew, and picks new trees for heights. It makes one
inventory of the first visit, for the stock, and one of both visits, for the change. The forest's heights do not follow
stemwise's height curve. Its volumes and weights follow the equations that the inventory is given.

Coverage is of the whole forest's true value. Bias is measured against the Horvitz-Thompson sum of the same plots' true
trees, which is unbiased for the forest and spares most of the noise of sampling.
"""

import sys
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

import stemwise as sw
from stemwise.core.errors import Question

DESIGNS = ("fixed", "nested", "tally", "prism", "counted", "clusters", "stratified", "stands")
VARIABLES = ("stems", "volume", "biomass")
EQUATIONS = {"volume": "0.00004*dbh^2*height", "biomass": "0.05*dbh^2.3*height^0.5"}
VISITS = (2015, 2020)
STRATA = {"old": (150, 450, 28.0), "middle": (270, 600, 22.0), "young": (180, 800, 16.0)}  # clusters, stems/ha, dbh
PLOTS_A_CLUSTER, PLOTS, PRISM_POINTS, CLUSTERS = 4, 42, 60, 15
SITE_AREA = 2000.0  # m2 about each plot's centre, which reaches every tree that a prism counts
PLOT_AREA, INNER_AREA, INNER_DBH, BAF, CLASS_WIDTH, LEAST_DBH = 400.0, 100.0, 18.0, 3.0, 2.0, 8.0
HEIGHT_SHARE, MEASURED_POINTS = 0.2, 1 / 3
MAX_BIAS, COVERAGE, SLACK = 0.01, (0.93, 0.97), 2.0  # the targets, and the standard errors by which a cell may miss


class Forest(NamedTuple):
    """`trees` has a row for each live tree at each visit, site by site, and `truth` is for a hectare at each visit."""

    trees: pl.DataFrame
    strata: np.ndarray
    starts: np.ndarray
    truth: np.ndarray


def make_forest(seed: int = 1) -> Forest:
    """Two species. In five years 4% of the trees die, others grow in, and those of a given dbh get 4% taller."""
    rng = np.random.default_rng(seed)
    strata = np.repeat(list(STRATA), [PLOTS_A_CLUSTER * clusters for clusters, _, _ in STRATA.values()])
    _, stocking, typical = np.array([STRATA[name] for name in strata]).T
    of_clusters = np.repeat(rng.standard_normal((3, len(strata) // PLOTS_A_CLUSTER)), PLOTS_A_CLUSTER, axis=1)
    size, quality, vigour = (of_clusters + rng.standard_normal((3, len(strata)))) / np.sqrt(2)
    site = np.repeat(np.arange(len(strata)), rng.poisson(stocking * SITE_AREA / 10_000 * np.exp(-0.15 * size)))
    is_pine, own = rng.random(len(site)) < 0.7, rng.standard_normal(len(site))
    first = np.minimum(typical[site] * np.exp(0.12 * size[site]) * rng.weibull(3.5, len(site)) / 0.9, 75)
    second = first + 2 * np.exp(0.2 * vigour[site]) * rng.gamma(9, 1 / 9, len(site))
    lasting = 0.07 * quality[site] + 0.065 * own + 0.08 * is_pine + 0.3 * np.log(typical[site] / 22)
    visits = []
    for visit, dbh, rise, survival in zip(VISITS, (first, second), (0, 0.04), (1, 0.96)):
        passing = rng.normal(0, 0.015, len(strata))[site] + rng.normal(0, 0.025, len(site))
        height = 1.3 + 27 * (1 - np.exp(-0.06 * dbh)) ** 1.2 * np.exp(lasting + rise + passing)
        labels = {
            "site": site,
            "visit": visit,
            "tree": np.arange(len(site)),
            "species": np.where(is_pine, "pine", "oak"),
        }
        trees = pl.DataFrame(labels | {"dbh": dbh.round(1), "height": height.round(1)})
        visits.append(trees.filter(rng.random(len(site)) < survival, pl.col("dbh") >= LEAST_DBH))
    dbh, height = pl.col("dbh"), pl.col("height")
    trees = pl.concat(visits).sort("site", "visit", "tree")
    trees = trees.with_columns(stems=1.0, volume=4e-5 * dbh**2 * height, biomass=0.05e-3 * dbh**2.3 * height**0.5)
    truth = sums_by_visit(trees, pl.lit(10_000 / SITE_AREA / len(strata)))
    return Forest(trees, strata, np.searchsorted(trees["site"].to_numpy(), np.arange(len(strata) + 1)), truth)


def sums_by_visit(trees: pl.DataFrame, weight: pl.Expr) -> np.ndarray:
    return trees.group_by("visit").agg((pl.col(VARIABLES) * weight).sum()).sort("visit").select(VARIABLES).to_numpy()


def drawn_sites(forest: Forest, design: str, rng: np.random.Generator) -> pl.DataFrame:
    """With replacement, as from a forest of any size. `share` is each plot's weight in the mean."""
    count = len(forest.strata)
    if design == "clusters":
        first = PLOTS_A_CLUSTER * rng.integers(count // PLOTS_A_CLUSTER, size=CLUSTERS)
        sites = (first[:, None] + np.arange(PLOTS_A_CLUSTER)).ravel()
    elif design in ("stratified", "stands"):
        each = PLOTS // len(STRATA)
        sites = np.concatenate([rng.choice(np.flatnonzero(forest.strata == name), each) for name in STRATA])
    else:
        sites = rng.integers(count, size=PRISM_POINTS if design in ("prism", "counted") else PLOTS)
    plots = pl.DataFrame({"site": sites, "stratum": forest.strata[sites], "share": 1 / len(sites)})
    if design in ("stratified", "stands"):
        areas = {name: 10.0 * clusters for name, (clusters, _, _) in STRATA.items()}
        area = pl.col("stratum").replace_strict(areas)
        plots = plots.with_columns(stratum_area=area, share=area / sum(areas.values()) / pl.len().over("stratum"))
    return plots.with_row_index("plot")


def sampled_trees(forest: Forest, design: str, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The plots, and their true trees, each with the `plot_area` within which a tree of its size is taken."""
    plots = drawn_sites(forest, design, rng)
    parts = []
    for plot, site in plots.select("plot", "site").iter_rows():
        trees = forest.trees[int(forest.starts[site]) : int(forest.starts[site + 1])]
        tree = np.unique(trees["tree"].to_numpy(), return_inverse=True)[1]
        nearer, luck = rng.random((2, tree.max() + 1))[:, tree]
        parts.append(trees.with_columns(plot=pl.lit(plot, pl.UInt32), nearer=SITE_AREA * nearer, luck=luck))
    area = pl.lit(PLOT_AREA)
    if design == "nested":
        area = pl.when(pl.col("dbh") < INNER_DBH).then(INNER_AREA).otherwise(PLOT_AREA)
    elif design in ("prism", "counted"):
        area = np.pi / 4 * pl.col("dbh") ** 2 / BAF
    trees = pl.concat(parts).with_columns(plot_area=area).filter(pl.col("nearer") < pl.col("plot_area"))
    return plots, trees.join(plots.drop("site"), on="plot", maintain_order="left")


def field_sheet(plots: pl.DataFrame, trees: pl.DataFrame, design: str, has_all_heights: bool) -> pl.DataFrame:
    """What the crew writes down. A tree that has a height keeps having one."""
    if not has_all_heights:
        trees = trees.with_columns(height=pl.when(pl.col("luck") < HEIGHT_SHARE).then("height"))
    sheet = trees.select("plot", "visit", "tree", "species", "dbh", "height", "plot_area")
    if design == "tally":  # a class has its mean height, or else the trees with heights have rows of their own
        own_row = pl.lit(None) if has_all_heights else pl.when(pl.col("height").is_not_null()).then("tree")
        middle = (pl.col("dbh") / CLASS_WIDTH).floor() * CLASS_WIDTH + (CLASS_WIDTH - 0.1) / 2  # of 8.0 to 9.9
        classes = sheet.with_columns(dbh=middle, tree=own_row).group_by(pl.exclude("height"), maintain_order=True)
        sheet = classes.agg(pl.col("height").mean(), count=pl.len()).drop("tree")
    if design == "counted":
        sheet = sheet.with_columns(pl.when(pl.col("plot") < MEASURED_POINTS * len(plots)).then(pl.col("dbh", "height")))
    visits = plots.select("plot").join(pl.DataFrame({"visit": VISITS}).cast(sheet.schema["visit"]), how="cross")
    sheet = visits.join(sheet, on=["plot", "visit"], how="left", maintain_order="left_right")  # empty plots get a row
    if design in ("prism", "counted"):
        return sheet.drop("plot_area").with_columns(baf=BAF)
    sheet = sheet.with_columns(pl.col("plot_area").fill_null(PLOT_AREA))
    if design == "clusters":
        return sheet.with_columns(cluster=pl.col("plot") // PLOTS_A_CLUSTER, plot=pl.col("plot") % PLOTS_A_CLUSTER)
    if design == "stratified":
        return sheet.join(plots.select("plot", "stratum", "stratum_area"), on="plot", maintain_order="left")
    if design == "stands":  # of unequal areas, within one stratum
        stands = plots.select(
            "plot", pl.col("stratum_area").alias("stand_area (ha)"), stratum=pl.lit("all"), stand="stratum"
        )
        return sheet.join(stands, on="plot", maintain_order="left")
    return sheet


def inventory_of(sheet: pl.DataFrame, seed: int) -> sw.Inventory:
    """The simulated crew makes no mistakes, so it confirms any rows that are asked about."""
    try:
        return sw.inventory(sheet, seed=seed, **EQUATIONS)
    except Question as question:
        options = [answer.option for answer in question.answers]
        rows = [row for option in options if option.keyword == "confirm" for row in option.value]
        return sw.inventory(sheet, seed=seed, confirm=rows, **EQUATIONS)


def one_repeat(forest: Forest, design: str, seed: int, heights: tuple[str, ...]) -> Iterator[dict[str, object]]:
    plots, trees = sampled_trees(forest, design, np.random.default_rng([seed, DESIGNS.index(design)]))
    unbiased = sums_by_visit(trees, pl.col("share") * 10_000 / pl.col("plot_area"))
    for measured in heights:
        sheet = field_sheet(plots, trees, design, measured == "all")
        stock = inventory_of(sheet.filter(visit=VISITS[0]).drop("visit"), seed).totals
        change = inventory_of(sheet, seed).change.rename({"change_per_ha": "per_ha"})
        for figure, table, signs in (("stock", stock, [1, 0]), ("change", change, [-1, 1])):
            for variable, truth, plain in zip(VARIABLES, signs @ forest.truth, signs @ unbiased):
                estimate, low, high = table.filter(variable=variable).select("per_ha", "low", "high").row(0)
                # Stems hardly change, so the bias of their change is given as a share of their stock.
                scale = forest.truth[0, 0] if variable == "stems" else truth
                cell = {"design": design, "heights": measured, "figure": figure, "variable": variable}
                yield cell | {"error": (estimate - plain) / scale, "covered": low <= truth <= high}


def measure(forest: Forest, design: str, repeats: int, heights: tuple[str, ...] = ("all", "some")) -> pl.DataFrame:
    """A row for each cell, with its `bias` and `coverage`, their standard errors, and whether it `misses` a target."""
    with warnings.catch_warnings(action="ignore", category=sw.StemwiseWarning):
        runs = pl.DataFrame(row for seed in range(repeats) for row in one_repeat(forest, design, seed, heights))
    cells = runs.group_by("design", "heights", "figure", "variable", maintain_order=True).agg(
        bias=pl.col("error").mean(),
        bias_se=pl.col("error").std() / np.sqrt(repeats),
        coverage=pl.col("covered").mean(),
        coverage_se=np.sqrt(0.95 * 0.05 / repeats),
    )
    is_biased = pl.col("bias").abs() > MAX_BIAS + SLACK * pl.col("bias_se")
    slack = SLACK * pl.col("coverage_se")
    return cells.with_columns(
        misses=is_biased | ~pl.col("coverage").is_between(COVERAGE[0] - slack, COVERAGE[1] + slack)
    )


def main(repeats: int, designs: list[str]) -> int:
    forest, missed = make_forest(), 0
    print(f"In %: coverage ± {100 * np.sqrt(0.95 * 0.05 / repeats):.1f}, then bias ± its standard error.")
    print("| Design | Heights | Figure | Stems | Volume | Biomass |")
    for design in designs:
        cells = measure(forest, design, repeats)
        missed += cells["misses"].sum()
        for (heights, figure), row in cells.group_by("heights", "figure", maintain_order=True):
            shown = (
                f"{100 * coverage:.1f}, {100 * bias:+z.1f} ± {100 * error:.1f}{' MISSES' if misses else ''}"
                for coverage, bias, error, misses in row.select("coverage", "bias", "bias_se", "misses").iter_rows()
            )
            print(f"| {design} | {heights} | {figure} | {' | '.join(shown)} |", flush=True)
    print(f"Cells that miss a target by over {SLACK:g} standard errors: {missed}")
    return missed


if __name__ == "__main__":
    sys.exit(bool(main(int(sys.argv[1]) if sys.argv[1:] else 50, sys.argv[2:] or list(DESIGNS))))
