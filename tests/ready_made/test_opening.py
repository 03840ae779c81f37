"""Sheets of coefficients, and several models as one."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.cli.app import main
from stemwise.taper.updating.planning import MeasuringPlan

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.StemwiseWarning")
STATED = {"equation": "ormerod_1973", "bark": "over", "units": "metric"}
TREES = pl.DataFrame(
    {"plot": [1, 1, 2, 2], "species": ["gran", "red maple", "teca", "316"], "dbh": [30, 25, 35, 20], "height": 21.3}
)
PRICES = {"product": ["saw"], "length": [4], "min_top": [12], "price": [50]}


def sheet(**columns):
    return pl.DataFrame({"species": ["a", "b"], "b1": [1.0, 0.5], **STATED, **columns}).select(pl.exclude(pl.Null))


def test_the_british_columbia_sheet_gives_its_official_diameters(field_data):
    model = sw.open_taper(f"{field_data / 'reference/bc_coefficients.csv'}:kozak_2004:under:metric")
    official = pl.read_csv(field_data / "reference/bc_check_values.csv", infer_schema_length=None)
    assert len(official) == 142
    assert_allclose(model.predict(official.drop("d_ub")), official["d_ub"], atol=1e-3)


def test_each_species_has_its_own_row_and_factor():
    model = sw.open_taper(sheet(factor=[1.0, 1.1]))
    assert_allclose(model.diameter(11.3, 30, 21.3, ["A", "b"]), [15, 1.1 * 30 * 0.5**0.5])


def test_imperial_coefficients_are_converted():
    typed = "d ~ a*dbh*(height - h)/(height - 4.5) + c*(height - h)/100"
    own = {"species": ["x"], "equation": [typed], "a": [0.9], "c": [1.0], "max_dbh": [20], "bark": ["under bark"]}
    model = sw.open_taper({**own, "units": ["Imperial"]})
    assert model.diameter(30 * 0.3048, 12 * 2.54, 70 * 0.3048) == pytest.approx((0.9 * 12 * 40 / 65.5 + 0.4) * 2.54)
    assert (model.shape.barks, model.shape.extents[0].dbh[1]) == (("under",), pytest.approx(50.8))


def test_zones_come_from_the_trees_or_from_a_word(tmp_path):
    rows = {"species": ["a"] * 3, "region": ["north", "south", None], "b1": [1.0, 0.5, 2.0], **STATED}
    pl.DataFrame(rows).write_csv(path := tmp_path / "my, sheet.csv")
    trees = pl.DataFrame({"plot": 1, "species": "a", "Region": ["South", "north", "east"], "dbh": 30, "height": 21.3})
    expected = 30 * 0.5 ** np.array([0.5, 1, 2])
    assert_allclose((model := sw.open_taper(path)).predict(trees.with_columns(h=11.3)), expected)
    assert_allclose(model.diameter(11.3, 30, 21.3, "a", zone=trees["Region"]), expected)
    assert sw.open_taper(f"{path}:south").diameter(11.3, 30, 21.3) == pytest.approx(expected[0])
    volumes = model.volume(30, 21.3, "a", zone=trees["Region"])
    assert_allclose(sw.inventory(trees, path, plot_area=400).trees["volume"], volumes)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"units": None}, "does not state units"),
        ({"bark": None}, "does not state bark"),
        ({"equation": None}, "ormerod_1973"),
        ({"bark": ["over", "under"]}, "one side of the bark"),
        ({"units": "si"}, "Unknown units"),
        ({"species": "a"}, "two rows"),
        ({"species": ["a", None]}, "needs its species"),
        ({"b1": [1.0, None]}, "also needs b1"),
        ({"b1": [1.0, -1.0]}, "Row 2"),
        ({"b2": 1.0}, "no place for"),
        ({"bias": 0.02}, "multiplies"),
        ({"equation": "d ~ b1*dbh*(1 - h/height)"}, "at breast height"),
    ],
)
def test_nothing_about_a_sheet_is_guessed(changes, said):
    with pytest.raises(sw.StemwiseError, match=said):
        sw.open_taper(sheet(**changes))


def test_the_first_model_that_knows_a_species_serves_it(tmp_path):
    sw.open_taper(["norway", "us:220", "general"]).save(tmp_path / "all.json")
    model, labels = sw.load(tmp_path / "all.json"), ["Picea abies", "red maple", "teca"]
    for place, name in enumerate(["norway", "us:220", "general"]):
        for asked in ({}, {"bark": "under", "measured": [(8, 20)]}):
            own = sw.open_taper(name).volume_interval(30, 22, labels[place], **asked)
            assert_allclose(np.array(model.volume_interval(30, 22, labels, **asked))[:, place], own)


def test_a_genus_yields_to_a_model_that_names_the_species():
    own = sheet(species=["Pinus clone7", "b"])
    assert sw.open_taper(["us", own]).diameter(11.3, 30, 21.3, "Pinus clone7") == pytest.approx(15)
    assert sw.open_taper("us,general").volume(30, 22, "Pinus clone7") == sw.open_taper("us").volume(30, 22, "pine")


def test_results_are_on_the_side_of_the_bark_that_all_models_have():
    under = sheet(bark="under")
    assert sw.open_taper([under, "general"]).volume(30, 22, "x") == sw.built_in("general").volume(30, 22, bark="under")
    with pytest.raises(sw.StemwiseError, match="no side of the bark in common"):
        sw.open_taper([under, "finland"])


def test_results_say_which_model_served_which_trees():
    models = ["norway", "us", "general"]
    stand, cut = sw.inventory(TREES, models, PRICES, plot_area=400), sw.buck(models, TREES, PRICES)
    for result, said in ((stand, stand.notes), (cut, cut.reading)):
        assert result.trees["taper_model"].to_list() == ["norway", "us", "general", "us"]
        assert "us served 2 of 4 trees: '316 = Acer rubrum', 'red maple = Acer rubrum'." in said
    assert stand.totals.filter(variable="volume")["taper_se"].item() > 0
    assert cut.trees["value"].min() > 0


def test_a_tree_that_no_model_knows_stops_the_run():
    with pytest.raises(sw.StemwiseError, match="'teca'"):
        sw.inventory(TREES, ["norway", "us"], plot_area=400)
    with pytest.raises(sw.StemwiseError, match="'teca'"):
        sw.buck("norway,us", TREES, PRICES)


def test_commands_take_names_and_sheets(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TREES.write_csv("trees.csv")
    sheet(species=["teca", "b"], bark=None).write_csv("mine.csv")
    main(["predict", "mine.csv:over,us", "trees.csv", "--any-species"])
    assert pl.read_csv("predictions.csv")["taper_model"].to_list() == ["general", "us", "mine.csv", "us"]
    assert "us served 2 of 4 rows." in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["predict", "mine.csv:over,general", "trees.csv", "--out", "mine.csv"])
    assert "b1" in pl.read_csv("mine.csv")


def test_the_models_command_searches_and_saves(tmp_path, capsys):
    main(["models", "scots"])
    assert "finland" in capsys.readouterr().out
    main(["models", "316"])
    assert "Acer rubrum" in capsys.readouterr().out
    main(["models", "us:M240", "--out", str(tmp_path / "west.json")])
    assert sw.load(tmp_path / "west.json").division == "M240"


def test_laasasenahos_eight_published_coefficients():
    spruce = dict(sw.built_in("finland").coefficients["Picea abies"])
    model = sw.open_taper(pl.DataFrame({**spruce, **STATED, "equation": "laasasenaho_1982"}))
    assert model.volume(30, 22) == pytest.approx(sw.taper_equation("laasasenaho_1982", **spruce).volume(30, 22))


def test_a_fitted_model_with_a_covariate_is_joined_to_others(example_stems):
    stems = example_stems.table.with_columns(age=pl.col("height") + 5, species=pl.lit("teca"))
    fitted = sw.fit_taper(stems, "d ~ dbh*(b1 + b2*age)*(1 - h/height)^b3", covariates=["age"])
    volumes = sw.open_taper([fitted, "general"]).volume(30, 22, ["teca", "x"], age=27)
    assert_allclose(volumes, [fitted.volume(30, 22, age=27), sw.built_in("general").volume(30, 22)])


def test_felling_is_worth_the_same_through_a_joined_model():
    trees = TREES.with_columns(species=pl.lit("316"))
    models = map(sw.open_taper, ("us", "norway,us"))
    plans = [MeasuringPlan(model.shape, model.trees_of(trees), trees["species"], np.ones(4)) for model in models]
    found = [[plan.after_felling(10), plan.after_diameters(10, 0.3)] for plan in plans]
    assert_allclose(*found)


def test_prices_apply_under_another_name_of_the_species():
    prices = {
        "species": [None, "Acer rubrum"],
        "product": ["pulp", "saw"],
        "length": 4,
        "min_top": 12,
        "price": [9, 50],
    }
    with pytest.warns(sw.StemwiseWarning, match="No log of 'pulp'"):
        assert set(sw.buck("us", TREES[3], pl.DataFrame(prices)).logs["product"]) == {"saw"}
