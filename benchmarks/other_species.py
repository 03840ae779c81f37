"""Models of some species, used on another: the error of its total, and whether the limits allow for that.

    python benchmarks/other_species.py FIELD_DATA

Each model is fitted to 30 real trees of each of its species, and given the dbh and height of real trees of another.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import stemwise as sw

FELLED, DRAWS = 30, 40
STEMS = ("taper/ukraine_4_species.csv", "taper_more/usa_southern_pines.csv")


def total_error(trees: pl.DataFrame, variable: str, truth: float, **model: object) -> tuple[float, float]:
    """The relative error of a census of these trees, and the standard error that is claimed for it."""
    census = trees.select("species", "dbh", "height", plot=pl.int_range(pl.len()) % 8)
    result = sw.inventory(census, any_species=True, plot_area=10_000, columns={"height": "height"}, **model)
    totals = result.totals.filter(variable=variable)
    return 8 * totals["per_ha"].item() / truth - 1, 8 * totals["taper_se"].item() / truth


def common_species(trees: pl.DataFrame, least: int) -> list[str]:
    return [name for name, count in trees["species"].value_counts().sort("species").iter_rows() if count >= least]


def volume_errors(path: Path) -> Iterator[tuple[str, float, float]]:
    """For every pair of a file's species, on trees within the felled sizes."""
    stems = sw.read_stems(path).table
    trees = sw.tree_volumes(stems, stump=0.3).drop_nulls("volume")
    for own in (species := common_species(trees, 39)):
        felled = stems.filter(pl.col("tree").is_in(trees.filter(species=own)["tree"].sample(FELLED, seed=0).implode()))
        models = {name: {"taper": sw.fit_taper(felled, name)} for name in ("auto", "kozak_2004")}
        models["volume equation"] = {"volume": sw.fit_allometry(felled, stump=0.3)}
        alike = trees.filter(pl.col("dbh").is_between(felled["dbh"].min(), felled["dbh"].max()))
        for other in species:
            others = alike.filter(species=other).head(150)
            if other != own and len(others) > 20:
                for name, model in models.items():
                    yield f"{name}, 1 species", *total_error(others, "volume", others["volume"].sum(), **model)


def biomass_errors(path: Path) -> Iterator[tuple[str, float, float]]:
    trees = pl.read_csv(path, infer_schema_length=None).filter(pl.col("dbh") > 8, pl.col("height") > 3)
    trees, rng = trees.select("species", "dbh", "height", "total_kg"), np.random.default_rng(0)
    for count in (1, 2, 3, 4):
        for draw in range(DRAWS):
            other, *own = rng.choice(common_species(trees, 80), count + 1, replace=False)
            felled = pl.concat([trees.filter(species=name).sample(FELLED, seed=draw) for name in own])
            others, model = trees.filter(species=other).sample(80, seed=1), sw.fit_allometry(felled, "total_kg")
            tonnes = others["total_kg"].sum() / 1000
            yield f"biomass equation, {count} species", *total_error(others, "biomass", tonnes, biomass=model)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StemwiseWarning)
    data = Path(sys.argv[1])
    rows = [row for name in STEMS for row in volume_errors(data / name)]
    rows += biomass_errors(data / "biomass" / "canada_enfor.csv")
    print("| Model | Cases | Error of the total | Claimed | Within two standard errors |")
    for (name,), cases in pl.DataFrame(rows, ["model", "error", "se"], orient="row").group_by(
        "model", maintain_order=True
    ):
        error, claimed = (np.sqrt((cases[column] ** 2).mean()) for column in ("error", "se"))
        covered = (cases["error"].abs() < 2 * cases["se"]).mean()
        print(f"| {name} | {len(cases)} | {error:.1%} | {claimed:.1%} | {covered:.0%} |")
