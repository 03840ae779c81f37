"""Samples that were measured in part, and tables whose units or labels need care."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars import col

import stemwise as sw
from stemwise.cli.app import main
from stemwise.report.taper import taper_report
from stemwise.taper.prediction.tables import predict_table

NUMBER = col("tree").rank("dense")
TREES = pl.DataFrame({"tree": ["1", "2"], "dbh": [25.4, 20.32], "height": [21.336, 18.288]})
IN_FEET = pl.DataFrame({"tree": ["1", "2"], "dbh_in": [10, 8], "height_ft": [70, 60]})
UNDER_BARK_FORMULA = "d_ub ~ b1*dbh*(1 - h/height)^b2"


def nearest(h):
    return (col("h") - h).abs().rank("ordinal").over("tree") == 1


@pytest.fixture(scope="module")
def table(stems):
    return stems.table.drop("row", "species")


@pytest.fixture(scope="module")
def model(table):
    return sw.fit_taper(table, "kozak_2004")


def under_bark_volumes(model):
    return model.volume([12, 20, 30], [12, 18, 24], bark="under")


def test_bark_at_one_height_gives_a_constant_ratio(table, model):
    found = sw.fit_taper(table.with_columns(d_ub=pl.when(nearest(1.3)).then("d_ub")), "kozak_2004")
    h = np.array([0.3, 1.3, 10, 17])
    ratio = found.diameter(h, 20, 18, bark="under") / found.diameter(h, 20, 18)
    assert_allclose(ratio, ratio[0])
    assert_allclose(under_bark_volumes(found), under_bark_volumes(model), rtol=0.04)
    assert "Bark was measured low" in found.cautions[0]


def test_too_little_bark_for_a_model_is_said(table):
    found = sw.fit_taper(table.with_columns(d_ub=pl.when(pl.int_range(pl.len()) < 5).then("d_ub")), "ormerod_1973")
    assert found.shape.barks == ("over",)
    assert "no bark model" in found.cautions[0]


def test_under_bark_stems_with_dbh_as_their_only_diameter_over_bark_are_fitted_under_it(table, model):
    found = sw.fit_taper(table.with_columns(d=pl.when(nearest(1.3)).then("d")), "kozak_2004")
    assert_allclose(under_bark_volumes(found), under_bark_volumes(model), rtol=0.02)
    assert "the model is under bark" in found.cautions[0]


def test_rows_without_the_fitted_diameter_are_counted(table):
    found = sw.fit_taper(table.with_columns(d=pl.when(pl.int_range(pl.len()) >= 3).then("d")), "ormerod_1973")
    assert found.cautions[0].startswith("3 of")


def test_under_bark_intervals_hold_the_scatter_of_the_bark(table):
    own = pl.Series(np.random.default_rng(0).uniform(0.65, 0.98, 60)).gather(table["tree"].rank("dense") - 1)
    varied = table.with_columns(d_ub=col("d") * own)
    found, rows = sw.fit_taper(varied, "kozak_2004"), varied.filter(col("h") < col("height"))
    _, low, high = found.diameter_interval(rows["h"], rows["dbh"], rows["height"], bark="under")
    assert np.mean((low <= rows["d_ub"].to_numpy()) & (rows["d_ub"].to_numpy() <= high)) > 0.92
    trees = sw.observed_volumes(varied, bark="under")
    _, low, high = found.volume_interval(trees["dbh"], trees["height"], bark="under")
    assert np.mean((low <= trees["volume"].to_numpy()) & (trees["volume"].to_numpy() <= high)) > 0.9
    assert np.median(high / low) < 3.5


def test_no_formula_wins_on_stems_that_were_measured_low_only(table):
    z = col("h") / col("height")
    cones = table.filter(z < 0.45).with_columns(d=col("dbh") * (col("height") - col("h")) / (col("height") - 1.3))
    ranking = sw.compare_taper(cones.drop("d_ub"), ["monotone_net", "ormerod_1973"], folds=2)
    assert (ranking.table["model"][0], ranking.best.name) == ("ormerod_1973", "monotone_net")
    assert "lower half only" in ranking.best.cautions[0]


def test_a_formula_for_d_ub_is_under_bark(table):
    assert sw.fit_taper(table, UNDER_BARK_FORMULA).shape.barks == ("under",)
    assert sw.taper_equation(UNDER_BARK_FORMULA, b1=0.9, b2=0.7).shape.barks == ("under",)
    ranking = sw.compare_taper(table, [UNDER_BARK_FORMULA, "ormerod_1973"], folds=2)
    assert "bark='under'" in ranking.table["note"][-1]


def test_a_covariate_may_have_decimal_commas(table, tmp_path):
    aged, formula = table.with_columns(age=NUMBER / 2 + 10), "d ~ b1*dbh*(1 - h/height)^(b2 + b3/age)"
    aged.write_csv(tmp_path / "stems.csv", separator=";", decimal_comma=True)
    from_file, from_frame = (sw.fit_taper(each, formula, covariates=["age"]) for each in (tmp_path / "stems.csv", aged))
    assert from_file.coefficients == pytest.approx(from_frame.coefficients)
    assert from_file.covariates == ("age",)


def test_a_covariate_that_no_chosen_model_can_use_is_an_error(table):
    aged = table.with_columns(age=NUMBER / 2 + 10)
    for model in ("ormerod_1973", "spline", "d ~ b1*dbh*(1 - h/height)"):
        with pytest.raises(sw.StemwiseError, match="'age' cannot be used"):
            sw.fit_taper(aged, model, covariates=["age"])
    with pytest.raises(sw.StemwiseError, match="'age' cannot be used"):
        sw.compare_taper(aged, "equations", covariates=["age"])
    rival = sw.compare_taper(aged, ["auto", "ormerod_1973"], covariates=["age"], folds=2).models["ormerod_1973"]
    assert rival.covariates == () and "does not use 'age'" in rival.cautions[-1]


@pytest.mark.parametrize(("name", "message"), [("d_ub", "cannot be a covariate"), ("area_m", "changes within a tree")])
def test_a_covariate_cannot_give_the_diameters_away(table, name, message):
    with pytest.raises(sw.StemwiseError, match=message):
        sw.compare_taper(table.with_columns(area_m=col("d") ** 2), "lm_net", covariates=[name])


@pytest.mark.parametrize("fit", [sw.fit_taper, sw.compare_taper])
def test_a_negative_seed_is_an_error(table, fit):
    with pytest.raises(sw.StemwiseError, match="seed"):
        fit(table, seed=-1)


def test_the_report_lists_mended_rows(table):
    slipped = table.with_columns(dbh=pl.when(pl.int_range(pl.len()) == 2).then(col("dbh") + 1).otherwise("dbh"))
    assert "other rows" in taper_report(sw.compare_taper(slipped, "ormerod_1973", folds=2))


@pytest.mark.parametrize(
    "measured",
    [
        {"h": [15], "d": [8], "error": [0.5]},
        {"h_m": [4.572], "d_cm": [20.32], "error": [1.27]},
        {"h": [15], "d_mm": [203.2], "error_cm": [1.27]},
    ],
)
@pytest.mark.parametrize("height_sd", [{"height_sd": 5}, {"height_sd_ft": 5}, {"height_sd_m": 1.524}])
def test_tables_beside_trees_in_feet_are_converted_too(model, measured, height_sd):
    metric = pl.DataFrame({"tree": ["1"], "h": [4.572], "d": [20.32], "error": [1.27]})
    expected = predict_table(model, TREES.with_columns(height_sd=1.524), metric)
    found = predict_table(model, IN_FEET.with_columns(**height_sd), pl.DataFrame({"tree": ["1"], **measured}))
    assert_allclose(found.select("^predicted.*$"), expected.select("^predicted.*$"))


def test_predict_says_that_breast_heights_differ(model, tmp_path, capsys):
    model.save(tmp_path / "model.json")
    IN_FEET.write_csv(tmp_path / "trees.csv")
    main(["predict", str(tmp_path / "model.json"), str(tmp_path / "trees.csv"), "--out", str(tmp_path / "out.csv")])
    assert "1.3 m in the model" in capsys.readouterr().out


def test_measurements_from_two_plots_do_not_go_to_one_tree(model):
    measured = pl.DataFrame({"plot": ["a", "b"], "tree": ["1", "1"], "h": [8, 8], "d": [19, 9]})
    with pytest.raises(sw.StemwiseError, match="differ in plot"):
        predict_table(model, TREES, measured)


def test_measurements_go_to_their_own_stem_of_a_forked_tree(model):
    forked = TREES.with_columns(tree=pl.lit("1"), stem=pl.Series(["a", "b"]), h=8.0)
    found = model.predict(forked, pl.DataFrame({"tree": ["1"], "stem": ["b"], "h": [8], "d": [14]}))
    assert_allclose(found, [model.predict(forked)[0], model.diameter(8, 20.32, 18.288, measured=[(8, 14)])], rtol=0.01)


def test_a_measured_row_that_cannot_be_used_is_counted(model):
    with pytest.warns(sw.StemwiseWarning, match="1 measured rows, such as row 2"):
        predict_table(model, TREES, pl.DataFrame({"tree": ["1", "2"], "h": [8, None], "d": [19, 14]}))


def test_measured_pairs_may_be_an_array(model):
    pairs = [(8, 18.0), (10, 16.0)]
    assert model.volume(25, 20, measured=np.array(pairs)) == model.volume(25, 20, measured=pairs)
    with pytest.raises(sw.StemwiseError, match="pair"):
        model.volume(25, 20, measured=[(2, 4, 6, 8), (24, 22, 20, 18)])


def test_predicting_again_leaves_no_earlier_limits(model):
    again = predict_table(model, predict_table(model, TREES), top=5, level=None)
    assert [name for name in again.columns if "predicted" in name] == ["predicted_volume"]


def test_a_covariate_outside_its_fitted_range_is_flagged(table, tmp_path):
    sw.fit_taper(table.with_columns(age=NUMBER + 10), "monotone_net", covariates=["age"]).save(tmp_path / "model.json")
    with pytest.warns(sw.StemwiseWarning, match="1 of 2 .* age 11 to 70"):
        sw.load(tmp_path / "model.json").volume(20, 18, age=[30, 360])


@pytest.mark.parametrize("d", [1.5, 60])
def test_a_slipped_measured_diameter_is_refused(model, d):
    with pytest.raises(sw.StemwiseError, match="cannot be right"):
        model.volume(20, 18, measured=[(8, d)])


def test_the_row_of_an_empty_plot_needs_no_species(fitted):
    rows = pl.DataFrame({"species": ["Nothofagus alpina", None], "dbh": [20, None], "height": [18, None]})
    assert predict_table(fitted("kozak_2004"), rows)["note"].to_list() == [None, "dbh is missing"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_stem_is_infinitely_thick(model):
    with pytest.warns(sw.StemwiseWarning, match="empty"):
        assert np.isnan(model.height_at(np.inf, 20, 18))
