"""Amounts of 0, and the errors of what is borrowed from other species, on simulated trees unless they say otherwise."""

import numpy as np
import polars as pl
import pytest

import stemwise as sw
from stemwise.core.errors import Question

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")


def weighed(header="foliage_kg", share=0.2, count=200):
    rng = np.random.default_rng(0)
    dbh = rng.uniform(8, 45, count).round(1)
    height = (1.3 + 25 * (dbh / (dbh + 8)) ** 2 * rng.lognormal(0, 0.1, count)).round(1)
    weight = 0.02 * dbh**2 * height * rng.lognormal(0, 0.2, count)
    return pl.DataFrame({"dbh": dbh, "height": height, header: weight * (np.arange(count) >= share * count)})


def stand(species):
    sizes = {"plot": np.arange(400) % 8, "dbh": np.linspace(15, 35, 400), "height": np.linspace(14, 22, 400)}
    return pl.DataFrame(sizes).with_columns(species=pl.Series(np.resize(species, 400)), plot_area=1000)


def model_error(trees, variable, **models):
    total = sw.inventory(trees, **models).totals.filter(variable=variable).row(0, named=True)
    return total["taper_se"] / total["per_ha"]


@pytest.mark.parametrize("header", ["foliage_kg", "total_foliage_kg", "weight_kg"])
def test_zeros_are_asked_about_and_each_answer_gives_its_total(header):
    trees = weighed(header)
    with pytest.raises(Question, match="is 0 for 40 of 200 trees") as asked:
        sw.fit_allometry(trees, header)
    assert [str(answer.option) for answer in asked.value.answers] == ["zeros='real'", "zeros='missing'"]
    real, missing = (sw.fit_allometry(trees, header, zeros=meaning) for meaning in ("real", "missing"))
    assert real.predict(trees).sum() == pytest.approx(trees[header].sum(), rel=1e-5)
    assert missing.predict(trees.tail(160)).sum() == pytest.approx(trees[header].sum(), rel=1e-5)
    assert (real.rows, missing.rows) == (200, 160)


@pytest.mark.parametrize(("header", "share"), [("total_kg", 0.2), ("agb_kg", 0.2), ("foliage_kg", 0.01)])
def test_zeros_of_a_whole_tree_and_a_rare_few_are_left_out_unasked(header, share):
    ranking = sw.compare_allometry(weighed(header, share), header, ["spurr"], folds=2)
    assert len(ranking.sample.left_out) == 200 * share


def test_small_trees_and_a_whole_species_may_have_none():
    trees = weighed(share=0).with_columns(species=pl.Series(np.resize(["larch", "pine", "spruce"], 200)))
    for has_some in (pl.col("dbh") > 20, pl.col("species") != "larch"):
        some = trees.with_columns(pl.col("foliage_kg") * has_some)
        ranking = sw.compare_allometry(some, "foliage_kg", zeros="real", folds=2)
        assert ranking.best.predict(some).sum() == pytest.approx(some["foliage_kg"].sum(), rel=0.02)
        assert np.isfinite(ranking.best.interval(some)).all()


def test_real_branch_weights_with_zeros(field_data):
    trees = pl.read_csv(field_data / "biomass" / "canada_enfor.csv", infer_schema_length=None).filter(province="QC")
    with pytest.raises(Question, match="is 0 for 1,467"):
        sw.fit_allometry(trees, "branches_kg")
    model = sw.fit_allometry(trees, "branches_kg", zeros="real")
    assert np.nansum(model.predict(trees)) == pytest.approx(trees["branches_kg"].sum(), rel=0.03)


def test_the_trees_of_a_species_share_the_error_of_its_mean_density():
    def added(trees, **density):
        exact = model_error(trees.with_columns(wood_density=0.5), "biomass", biomass="pantropical")
        return np.sqrt(model_error(trees, "biomass", biomass="pantropical", **density) ** 2 - exact**2)

    one, names = 0.976 * 0.071 / 0.5, ["Acer a", "Betula b", "Cedrus c", "Dipteryx d"]
    sheet = dict.fromkeys(names, 0.5)
    assert added(stand(names[:1]), wood_density=sheet) == pytest.approx(one, rel=0.2)
    assert added(stand(names), wood_density=sheet) == pytest.approx(one / 2, rel=0.3)
    sampled = stand(names[:1]).with_columns(wood_density=pl.when(pl.int_range(pl.len()) < 4).then(0.5))
    assert added(sampled) == pytest.approx(one / 2, rel=0.3)


def test_an_equation_of_unknown_error_still_has_that_of_a_mean_density():
    typed, trees = "0.05*wood_density*dbh^2*height", stand(["Acer a"])
    sheet = pl.DataFrame({"species": ["Acer a"], "equation": [f"biomass ~ {typed}"], "units": ["metric"]})
    for equation in (typed, sw.tree_equation(sheet, "biomass")):
        error = model_error(trees, "biomass", biomass=equation, wood_density={"Acer a": 0.6})
        assert error == pytest.approx(0.071 / 0.6, rel=0.02)


@pytest.fixture(scope="module")
def clone():
    return sw.example_stems(60).table.filter(species="Nothofagus obliqua").with_columns(species=pl.lit("A"))


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("name", ["auto", "kozak_2004", "allometry"])
def test_a_model_of_one_clone_is_less_sure_of_another(clone, name, pool):
    if name == "allometry":
        models = {"volume": sw.fit_allometry(clone, pool=pool)}
    else:
        models = {"taper": sw.fit_taper(clone, name, pool=pool)}
    own, other = (model_error(stand([label]), "volume", any_species=not pool, **models) for label in "AB")
    assert own < 0.025
    assert 0.04 < other < 0.08
