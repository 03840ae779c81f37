"""Upper diameters in inventories, bucking and predictions, on a simulated stand of thin stems."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.bucking import buck as bucking
from stemwise.cli.app import main
from stemwise.stand.design import plot_file

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
GENERAL, TRUE = sw.built_in("general"), sw.taper_equation("ormerod_1973", b1=0.8)
PRICES = {"product": ["saw"], "length": [4.0], "min_top": [16], "price": [80]}


def thin_stand(count=300, every=10):
    generator, at = np.random.default_rng(0), np.arange(count)
    dbh = generator.uniform(20, 40, count).round(1)
    height = (2.4 * dbh**0.65 * generator.lognormal(0, 0.06, count)).round(1)
    d7 = np.where(at % every, np.nan, TRUE.diameter(7, dbh, height) + generator.normal(0, 0.7, count))
    sizes = {"dbh": dbh, "height": height, "d7": d7}
    return pl.DataFrame({"plot": at // 15, "tree": at, "plot_area": 400, **sizes}, nan_to_null=True)


TREES = thin_stand()


def volume_of(result):
    return result.totals.filter(variable="volume").row(0, named=True)


def test_a_few_diameters_bring_the_total_home_and_say_how_far():
    without, result = sw.inventory(TREES.drop("d7")), sw.inventory(TREES)
    truth, before, after = (
        TRUE.volume(TREES["dbh"], TREES["height"]).sum() * 25 / 20,
        *map(volume_of, (without, result)),
    )
    assert abs(after["per_ha"] - truth) < min(2 * after["taper_se"], 0.4 * abs(before["per_ha"] - truth))
    assert after["taper_se"] < 0.65 * before["taper_se"]
    assert result.teaching.moved == pytest.approx(after["per_ha"] / before["per_ha"] - 1, abs=0.002)
    assert without.updated_model is None


def test_every_command_and_batch_size_gives_the_same_volumes(monkeypatch):
    volumes = sw.inventory(TREES).trees["volume"]
    assert_allclose(next(GENERAL.prediction_batches(TREES)).table["predicted_volume"], volumes)
    monkeypatch.setattr(plot_file, "READ_ROWS", 110)
    monkeypatch.setattr(bucking, "READ_ROWS", 110)
    assert_allclose(sw.inventory(TREES).trees["volume"], volumes)
    bucked = sw.buck(GENERAL, TREES, PRICES).trees
    assert_allclose(bucked["volume"] - bucked["stump_volume"], volumes)


def test_both_visits_share_the_update():
    later = TREES.with_columns(pl.col("dbh") + 2, pl.col("height") + 1, visit=2025, d7=None)
    result = sw.inventory(pl.concat([TREES.with_columns(visit=2020), later], how="diagonal_relaxed"))
    expected = result.updated_model.volume(later["dbh"], later["height"]).sum() * 25 / 20
    assert volume_of(result)["per_ha"] == pytest.approx(expected) and result.teaching.moved < -0.05


def test_trees_with_filled_heights_teach_too():
    result = sw.inventory(TREES.with_columns(height=pl.when(pl.col("tree") % 2 == 1).then("height")))
    assert len(result.teaching.diameters) == 30
    assert volume_of(result)["per_ha"] == pytest.approx(volume_of(sw.inventory(TREES))["per_ha"], rel=0.015)


def test_the_advice_comes_true():
    trees = TREES.drop("d7")
    advice = sw.inventory(trees).advice()
    assert advice["measure"].unique(maintain_order=True).to_list() == ["upper_diameters", "felled_trees", "plots"]
    best = advice.filter(measure="upper_diameters", more=20).row(0, named=True)
    chosen = trees.filter(pl.col("dbh").is_between(best["dbh_low"], best["dbh_high"])).unique("plot", keep="first")
    chosen = chosen.sort("plot").with_columns(h=best["height_share"] * pl.col("height"))
    d = GENERAL.predict(chosen) + np.random.default_rng(0).normal(0, 0.045, len(chosen)) * chosen["dbh"].to_numpy()
    result = sw.inventory(trees, measured=chosen.select("tree", "h", d=d, error=0.7))
    assert volume_of(result)["margin_percent"] == pytest.approx(best["margin_percent"], rel=0.15)


def test_the_commands_save_the_updated_model_and_draw_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TREES.write_csv("trees.csv")
    pl.DataFrame(PRICES).write_csv("prices.csv")
    main(["inventory", "trees.csv", "--out", "stand"])
    main(["buck", "general", "trees.csv", "--products", "prices.csv", "--out", "logs"])
    main(["predict", "general", "trees.csv", "--out", "volumes.csv"])
    expected = GENERAL.updated(TREES).volume(30, 22)
    for path in ("stand/updated_model.json", "logs/updated_model.json", "volumes_updated_model.json"):
        assert sw.load(path).volume(30, 22) == pytest.approx(expected)
    for folder in ("stand", "logs"):
        assert "moved the volume by about -" in (tmp_path / folder / "report.html").read_text("utf-8")
        assert (tmp_path / folder / "figures" / "upper_diameters.svg").exists()
