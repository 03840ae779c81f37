"""Designs, equations and sheets taken together, in files as crews keep them."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import stemwise as sw

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
FORMULA = "0.00004*dbh^2*height"
VOLUME = 0.00004 * pl.col("dbh") ** 2 * pl.col("height")


def total(result, variable="volume"):
    return result.totals.filter(variable=variable).row(0, named=True)


@pytest.fixture(scope="module")
def tracts():
    """Simulated: four clusters of three subplots of 200 m2, each with six trees measured twice."""
    rng = np.random.default_rng(0)
    rows = [
        (cluster, subplot, year, tree, round(dbh + (year - 2012) * 0.3, 1), 200.0)
        for cluster in range(1, 5)
        for subplot in range(1, 4)
        for tree, dbh in enumerate(rng.uniform(15, 45, 6), 1)
        for year in (2012, 2022)
    ]
    table = pl.DataFrame(rows, ["cluster", "plot", "visit", "tree", "dbh", "plot_area"], orient="row")
    return table.with_columns(height=(31.3 - 30 * (-0.05 * pl.col("dbh")).exp()).round(1))


@pytest.mark.parametrize("sizes", [("BHD", "Höhe"), ("D", "H"), ("diametro", "altura")])
def test_a_bare_height_that_grows_with_dbh_is_no_place_on_a_stem(tracts, sizes):
    names = {"cluster": "Trakt", "plot": "Ecke", "visit": "Jahr", "tree": "Baum", "plot_area": "Subplot area"}
    result = sw.inventory(tracts.rename(names | dict(zip(("dbh", "height"), sizes))), volume=FORMULA)
    clusters = tracts.filter(visit=2022).group_by("cluster").agg(x=VOLUME.sum() * 50 / 3)["x"]
    assert (total(result)["per_ha"], total(result)["sampling_se"]) == pytest.approx(
        (clusters.mean(), stats.sem(clusters))
    )


def test_l_beside_d_is_live_beside_dead(tracts):
    coded = tracts.with_columns(status=pl.when(tree=1).then(pl.lit("D")).otherwise(pl.lit("L")))
    assert total(sw.inventory(coded, volume=FORMULA), "dead_stems")["per_ha"] == pytest.approx(50)
    with pytest.raises(sw.StemwiseError, match="Unknown status code"):  # it may be 'dominante'
        sw.inventory(coded.with_columns(pl.col("status").replace("L", "N")), volume=FORMULA)


def test_model_error_never_narrows_the_limits():
    trees = {"stratum": [*"AABB"], "stratum_area": [9, 9, 1, 1], "plot": [1, 2, 3, 4], "dbh": [20, 30, 24, 25]}
    volume = total(sw.inventory(trees | {"height": [20] * 4}, plot_area=100))
    assert volume["margin_percent"] >= volume["sampling_margin_percent"]


def test_a_column_of_net_volumes_loses_no_defect_again(tracts):
    for header in ("net_vol", "NetVolume", "vol_liquido", "vol", "vol_bennett"):
        result = sw.inventory(tracts.with_columns(VOLUME.alias(header), defect=10), volume=header)
        assert ("net_volume" in result.totals["variable"]) == (header in ("vol", "vol_bennett"))


@pytest.mark.parametrize("plot", ["Parcela", "Subunidade"])
def test_plots_own_volumes_in_clusters_and_visits(tracts, plot):
    plots = tracts.group_by("cluster", "plot", "visit", maintain_order=True).agg((50 * VOLUME.sum()).alias("m3/ha"))
    result = sw.inventory(plots.rename({"cluster": "Conglomerado", "plot": plot, "visit": "Ano"}))
    of_trees = sw.inventory(tracts, volume=FORMULA)
    for name in ("per_ha", "sampling_se"):
        assert total(result)[name] == pytest.approx(total(of_trees)[name])
    assert result.change["change_per_ha"][0] == pytest.approx(of_trees.change["change_per_ha"][-1])


def test_plots_own_volumes_where_labels_come_again():
    farms = {"fazenda": [*"AAAABB"], "talhao": [1, 1, 2, 2, 1, 1], "area talhao": [10, 10, 30, 30, 10, 10]}
    volumes = {"vol_ha": [100, 100, 100, 200, 200, 200]}
    assert total(sw.inventory(farms | {"parcela": [1, 2, 3, 4, 5, 6]} | volumes))["total"] == pytest.approx(7500)
    assert total(sw.inventory({"fazenda": [*"AAABBB"], "parcela": [1, 2, 3] * 2} | volumes))["per_ha"] == 150
    for plot, visit, answer in (("UA", "ano", {"plot": "UA"}), ("parcela", "ronda", {"visit": "ronda"})):
        table = {plot: [1, 2, 3] * 2, visit: [2010] * 3 + [2015] * 3} | volumes
        with pytest.raises(sw.StemwiseError) as asked:
            sw.inventory(table)
        assert answer in [each.option.value for each in asked.value.answers]
        assert total(sw.inventory(table, columns=answer))["per_ha"] == 200


def test_a_grade_above_all_that_a_species_makes_caps_nothing():
    prices = {"product": ["saw", "pulp"], "species": ["oak", None], "length": [4, 3], "min_top": [20, 6]}
    prices |= {"price": [90, 30], "grade": ["1", "2"]}
    trees = {"species": ["beech", "beech", "oak"], "dbh": [30] * 3, "height": [24] * 3, "grade": [1, 2, 1]}
    first, second, oak = sw.buck(sw.taper_equation("ormerod_1973", b1=0.7), trees, prices).trees["value"]
    assert oak > first == second > 0


def test_a_sheet_with_semicolons_and_a_stated_error(tracts, tmp_path):
    path = tmp_path / "equations.csv"
    text = "Equação;Unidades;b0;b1;b2;Erro (%)\nln(v) ~ b0 + b1*ln(dbh) + b2*ln(height);metric;-9,903;1,812;1,105;8\n"
    path.write_text(text, encoding="cp1252")
    found = total(sw.inventory(tracts, volume=path))
    each = (-9.903 + 1.812 * pl.col("dbh").log() + 1.105 * pl.col("height").log()).exp() * 50 / 12
    trees = tracts.filter(visit=2022).select(each).to_series()
    assert found["per_ha"] == pytest.approx(trees.sum())
    assert found["model_se"] == pytest.approx(0.08 * np.sqrt((trees.sum() ** 2 + 3 * (trees**2).sum()) / 4), rel=0.01)


def test_a_sheet_of_volumes_given_as_a_taper_model_names_its_option(tracts):
    with pytest.raises(sw.StemwiseError, match=r"spurr is no equation for .* needs .volume"):
        sw.inventory(tracts, {"equation": ["spurr"], "b0": [0.01], "b1": [4e-5], "units": ["metric"]})


def test_an_equation_of_one_clone_is_less_sure_of_another(tracts):
    felled = sw.read_stems(sw.example_stems(40)).table.with_columns(species=pl.lit("A"))
    model = sw.fit_allometry(felled, model="schumacher_hall")
    own, other = (
        total(sw.inventory(tracts.with_columns(species=pl.lit(name)), volume=model, any_species=True)) for name in "AB"
    )
    assert other["per_ha"] == pytest.approx(own["per_ha"])
    assert other["model_se"] > model.equations[0].scatter * own["per_ha"] > own["model_se"]


@pytest.mark.parametrize("price", [{"price": [500], "unit": ["MBF Doyle"]}, {"Price ($/MBF Doyle)": [500]}])
def test_a_price_unit_may_name_its_log_rule(price):
    sizes = {"product": ["saw"], "length (ft)": [16], "min_top (in)": [8]}
    cone, tree = sw.taper_equation("ormerod_1973", b1=0.7), {"dbh": [50], "height": [30]}
    plain = sizes | {"bark": ["over"], "price": [500], "unit": ["MBF"], "volume_basis": ["doyle"]}
    assert sw.buck(cone, tree, sizes | price | {"bark": ["over"]}).value == sw.buck(cone, tree, plain).value > 0


def test_clusters_weigh_by_their_subplots(tracts):
    trees = tracts.filter(pl.col("plot") <= pl.col("cluster"))
    result = sw.inventory(trees, volume=FORMULA)
    sign = pl.when(visit=2022).then(1).otherwise(-1)
    change = result.change.filter(variable="volume").row(0, named=True)
    for found, name, amount in (
        (total(result), "per_ha", VOLUME * (sign > 0)),
        (change, "change_per_ha", VOLUME * sign),
    ):
        sums, sizes = trees.group_by("cluster").agg(y=50 * amount.sum(), m=pl.col("plot").n_unique())["y", "m"]
        ratio = sums.sum() / sizes.sum()
        error = ((sums - ratio * sizes) ** 2).sum() ** 0.5 / (4 * 3) ** 0.5 / sizes.mean()
        assert (found[name], found["sampling_se"]) == pytest.approx((ratio, error))
    assert result.by("dbh_class")["volume_per_ha"].sum() == pytest.approx(total(result)["per_ha"])


def test_points_where_trees_were_only_counted_borrow_every_measure():
    measured = {"dbh": 30.0, "height": 25.0, "vol": 0.8, "defect": 25.0}
    points = pl.DataFrame(
        [{"plot": point, "baf": 2.0, **(measured if point < 3 else {})} for point in range(1, 5) for _ in range(5)]
    )
    result, gross = sw.inventory(points, volume="vol"), 5 * 2 / (np.pi * 0.15**2) * 0.8
    assert (total(result)["per_ha"], total(result, "net_volume")["per_ha"]) == pytest.approx((gross, 0.75 * gross))


def test_volumes_of_a_sample_of_trees_are_not_summed_as_if_of_all(tracts):
    with pytest.raises(sw.StemwiseError, match="Large live trees have no 'vol'"):
        sw.inventory(tracts.with_columns(vol=pl.when(pl.col("tree") < 3).then(VOLUME)), volume="vol")
    sawlogs = tracts.with_columns(vol=pl.when(pl.col("dbh") > 28).then(VOLUME))
    found = total(sw.inventory(sawlogs, volume="vol"))["per_ha"]
    assert found == pytest.approx(sawlogs.filter(visit=2022)["vol"].sum() * 50 / 12)
