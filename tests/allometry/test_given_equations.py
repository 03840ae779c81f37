"""Everything that volume and biomass take, against hand arithmetic and the nsvb package."""

import numpy as np
import polars as pl
import pytest
from nsvb import estimators
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.allometry.density import WoodDensity
from stemwise.cli.app import main
from stemwise.ready_made.national.us_species import us_species

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
TREES = pl.DataFrame({"species": ["Inga alba", "Ocotea"], "dbh": [20.0, 30.0], "height": [18.0, 25.0]})
D2H = np.array([7200, 22500])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("0.00004*dbh^2*height", 4e-5 * D2H),
        ("ln(V) = -10 + ln(DAP^2*HT)", np.exp(-10) * D2H),
        ("0,5", np.pi / 80000 * D2H),
        ("Volume (dm3)", [0.3, 0.9]),
        ({"species": ["ocotea", "inga alba"], "form_factor": [0.4, 0.5]}, np.pi / 40000 * D2H * [0.5, 0.4]),
        ({"equation": ["spurr"], "units": ["imperial"], "b0": [0], "b1": [0.002]}, 0.002 * 0.3048**2 / 2.54**2 * D2H),
    ],
)
def test_volumes(given, expected):
    model = sw.tree_equation(given, "volume")
    assert_allclose(model.predict(TREES.with_columns(pl.Series("Volume (dm3)", [300, 900]))), expected)


@pytest.mark.parametrize(
    ("given", "quantity", "message"),
    [
        ("0.04*dbh^2*height", "volume", "times what a usual tree has"),
        ("0.002*D^2*H", "volume", "times what a usual tree has"),
        ("0.00003*dbh^2*height", "biomass", "times what a usual tree has"),
        ("litres", "volume", "times what a usual tree has"),
        ("b0*dbh^2", "volume", "a number for each coefficient"),
        (45, "volume", "form factor"),
        ("pantropical", "volume", "no equation for"),
        ("pantropical", "biomass", "No tree has a wood density"),
        ("lost.json", "volume", "Cannot open"),
    ],
)
def test_what_cannot_be_right_is_refused(given, quantity, message):
    with pytest.raises(sw.StemwiseError, match=message):
        sw.tree_equation(given, quantity).predict(TREES.with_columns(litres=pl.Series([300, 900])))


def test_pantropical_is_its_formula_with_carbon_and_a_site_error():
    model, rows = sw.tree_equation("pantropical"), TREES.with_columns(wood_density=0.6)
    biomass = 0.0673 * (0.6 * D2H) ** 0.976
    assert_allclose(model.amounts(rows).values, np.outer(biomass, [1, 0.47, 0.47 * 44 / 12]))
    assert_allclose(model.predict(TREES, wood_density=600), biomass)
    errors = model.errors(rows)
    assert errors.to_model[..., 0].sum(axis=1).std(ddof=1) / biomass.sum() == pytest.approx(0.18, rel=0.01)
    assert_allclose(errors.to_height[:, 0], 0.976 * biomass * (1 - 1.3 / TREES["height"]), rtol=1e-4)
    assert_allclose(model.errors(rows[1:]).to_model, errors.to_model[:, 1:])


def test_a_broken_top_is_lost_and_a_missing_tree_has_nothing():
    rows = pl.concat([TREES[:1]] * 3).with_columns(
        broken_height=pl.Series([None, 9.0, None]), status=pl.Series(["dead", "live", "missing"])
    )
    whole, broken, missing = sw.tree_equation(0.5, "volume").amounts(rows).values[:, 0]
    assert (broken / whole, missing) == (pytest.approx(1 - 0.5**2.4), 0)


def test_density_falls_back_on_species_genus_and_stand():
    sheet = {"Especie": ["Inga alba", "Inga edulis", "Cecropia"], "Densidade": [600, 500, 300]}
    labels = ["Inga alba", "inga_alba", "Inga sp.", "Cecropia peltata", "Ocotea", None]
    rows = pl.DataFrame({"species": labels, "dbh": 20.0, "height": 20.0, "wood_density": [0.75, *[None] * 5]})
    filled = WoodDensity.of(sheet).settled([rows[:2], rows[2:]]).fill(rows)
    assert_allclose(filled["wood_density"], [0.75, 0.6, 0.55, 0.3, 0.55, 0.55])
    assert filled["wood_density_source"].to_list() == ["column", "species", "genus", "genus", "stand", "stand"]
    model = sw.tree_equation("pantropical")
    known, guessed = (
        model.errors(each).to_model[:, :, 0].std(axis=0) for each in (filled.drop("wood_density_sd"), filled)
    )
    assert (guessed > 1.1 * known).tolist() == [False, True, True, True, True, False]
    with pytest.raises(sw.StemwiseError, match="not the density of any wood"):
        WoodDensity.of(35)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("division", ["", "M240"])
def test_us_is_nsvb(division):
    rng, codes = np.random.default_rng(0), us_species().codes
    codes = np.array([code for code in codes[codes < 1000] if estimators.REF_SPECIES[code]["WOOD_SPGR_GREENVOL_DRYWT"]])
    count = len(codes)
    inches, cull, decay = rng.uniform(2, 30, count), rng.choice([0, 20], count), rng.choice([0, 0, 1, 3, 5], count)
    feet, crown = 15 + 3 * inches, rng.choice([np.nan, 0.4], count)
    broken = feet * rng.choice([np.nan, 0.5, 0.85], count)
    sizes = {"dbh": inches * 2.54, "height": feet * 0.3048, "broken_height": broken * 0.3048}
    further = {"defect": cull, "decay_class": decay, "crown_ratio": 100 * crown}
    rows = pl.DataFrame({"species": codes.astype(str), **sizes, **further}).fill_nan(None)
    found = sw.tree_equation(sw.built_in("us", division=division)).amounts(rows).values / 0.45359237
    arguments = codes, inches, feet, division, cull, broken, decay, crown
    assert_allclose(found[:, 0], estimators.agb_predicted_reduced(*arguments), rtol=1e-9)
    assert_allclose(found[:, 1], estimators.carbon_content(*arguments), rtol=1e-9)


def test_the_first_that_knows_a_species_serves_it():
    trees = TREES.with_columns(species=pl.Series(["red maple", "Xus yus"]), wood_density=0.5)
    both, us, tropical = map(sw.tree_equation, ("us,pantropical", "us", "pantropical"))
    expected = [np.ravel(model.interval(trees[at : at + 1])) for at, model in enumerate((us, tropical))]
    assert_allclose(np.transpose(both.interval(trees)), expected)
    with pytest.raises(sw.StemwiseError, match="Xus yus"):
        us.predict(trees)


def test_predict_gives_each_tree_its_carbon_and_its_source_of_density(tmp_path):
    TREES.write_csv(trees := tmp_path / "trees.csv")
    (sheet := tmp_path / "density.csv").write_text("species;wood density (g/cm3)\nInga alba;0,6\n")
    assert not main(
        ["predict", "pantropical", str(trees), "--wood-density", str(sheet), "--out", str(tmp_path / "p.csv")]
    )
    found = pl.read_csv(tmp_path / "p.csv")
    assert_allclose(found["predicted_carbon"], 0.47 * 0.0673 * (0.6 * D2H) ** 0.976, rtol=1e-5)
    assert found["wood_density_source"].to_list() == ["species", "stand"]
    assert (found["predicted_co2_low"] < found["predicted_co2"]).all()


def test_a_bare_weight_beside_inches_is_not_taken_for_kilograms():
    trees = {"dbh_in": [8, 10, 12, 14, 16], "height_ft": [50, 60, 66, 70, 80], "weight": [380, 660, 1050, 1500, 2300]}
    with pytest.raises(sw.StemwiseError, match="weight:lb"):
        sw.tree_equation("weight").predict(trees)
    with pytest.raises(sw.StemwiseError, match="It is in lb"):
        sw.fit_allometry(trees)
    assert_allclose(sw.tree_equation("weight:lb").predict(trees), np.multiply(trees["weight"], 0.45359237))
