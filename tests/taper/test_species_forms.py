"""Birch starts from a form of its own, in the general model and in `auto`."""

import runpy

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.core.errors import StemwiseWarning
from stemwise.ready_made.opening import open_taper

GENERAL = sw.built_in("general")
TREES = {"dbh": np.array([13.0, 19, 26]), "height": np.array([14.0, 18, 21])}
PLOTS = pl.DataFrame({"plot": [1, 1, 2], "species": ["birch", "oak", None], **TREES})
quietly = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")


def test_birch_is_nearer_to_both_national_models_and_says_so():
    h = np.linspace(0.1, 0.95, 12)[:, None] * TREES["height"]
    with pytest.warns(StemwiseWarning, match="European birch"):
        birch = GENERAL.diameter(h, **TREES, species="birch")
    for name in ("norway", "finland"):
        national = sw.built_in(name).diameter(h, **TREES, species="birch")
        assert np.linalg.norm(birch - national) < 0.7 * np.linalg.norm(GENERAL.diameter(h, **TREES) - national)


@quietly
def test_birch_is_known_as_users_write_it_and_keeps_its_dbh():
    labels = ["Betula pendula Roth", "BETULA_PUBESCENS", "Betula sp.", "bétula", "Silver-birch", "abedul", "Bjørk"]
    assert_allclose(GENERAL.volume(20, 18, labels) / GENERAL.volume(20, 18), 0.93, atol=0.02)
    assert_allclose(GENERAL.diameter(1.3, 20, 18, labels), 20, rtol=1e-4)


@pytest.mark.filterwarnings("error")
def test_any_other_label_gets_the_plain_form_with_no_remark():
    labels = ["paper birch", "Betula papyrifera", "Scots pine", "375", "0", "", None, "pooled"]
    assert_allclose(GENERAL.volume(20, 18, labels, bark="under"), GENERAL.volume(20, 18, bark="under"), rtol=1e-12)


@quietly
def test_tables_name_the_trees_that_were_moved():
    result = sw.inventory(PLOTS, plot_area=100)
    assert_allclose(result.trees["volume"], GENERAL.volume(**TREES, species=PLOTS["species"]), rtol=1e-6)
    assert str(result).count("1 of 3 trees, of 'birch': given the form") == 1
    assert next(GENERAL.prediction_batches(PLOTS)).table["note"].is_null().to_list() == [False, True, True]


@quietly
def test_an_export_takes_a_species_or_none(tmp_path):
    sw.export_model(GENERAL, tmp_path / "general.py")
    volume = runpy.run_path(tmp_path / "general.py")["volume"]
    found = [volume(20, 18), volume(20, 18, species="oak"), volume(20, 18, species="Betula pendula")]
    assert_allclose(found, GENERAL.volume(20, 18, [None, "oak", "Betula pendula"]))


@quietly
def test_a_price_list_still_tells_names_of_birch_apart():
    prices = {"product": "saw", "species": ["birch", "abedul"], "length": 4, "min_top": 8, "price": [10, 30]}
    trees = pl.DataFrame({"species": prices["species"], "dbh": 25, "height": 20})
    logs = sw.buck(GENERAL, trees, pl.DataFrame(prices)).logs
    assert set((logs["value"] / logs["volume"]).round(6)) == {10, 30}


@quietly
def test_after_another_model_it_serves_only_what_that_one_lacks():
    joined, norway = open_taper("norway,general"), sw.built_in("norway")
    expected = [norway.volume(20, 18, "birch")] * 2 + [GENERAL.volume(20, 18, "abedul"), GENERAL.volume(20, 18)]
    assert_allclose(joined.volume(20, 18, ["birch", "Betula verrucosa", "abedul", None]), expected)


def test_one_simulated_birch_teaches_more_under_its_name():
    finland, h = sw.built_in("finland"), np.linspace(0.5, 17, 10)
    stem = pl.DataFrame({"tree": 1, "dbh": 20, "height": 18, "h": h, "d": finland.diameter(h, 20, 18, "birch")})
    named, unnamed = (sw.fit_taper(stem.with_columns(species=pl.lit(label))) for label in ("koivu", "clone 7"))
    errors = [np.linalg.norm(model.diameter(h, 20, 18) - stem["d"].to_numpy()) for model in (named, unnamed)]
    assert errors[0] < 0.8 * errors[1]


def test_stout_trees_get_wider_limits_than_slender_ones():
    volume, low, high = GENERAL.volume_interval(dbh=20, height=[18 / 1.5, 18 * 1.5])
    stout, slender = (high - low) / volume
    assert stout > 1.05 * slender
