"""The general model, the errors that other models borrow from it, and what felling trees is worth."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.taper.uncertainty.borrowed import borrowed_variation
from stemwise.taper.updating.planning import MeasuringPlan

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
GENERAL = sw.built_in("general")
STAND = pl.DataFrame({"dbh": np.linspace(12, 40, 30), "height": np.linspace(13, 27, 30)})


def width(model, **tree):
    estimate, low, high = model.volume_interval(**{"dbh": 20, "height": 18} | tree)
    return (high - low) / estimate


def spread_of_totals(shape, trees, bark=None):
    totals = [shape.drawn_mean_stems(trees, seed, bark).volume(0.3, trees.height).sum() for seed in range(300)]
    return np.std(totals) / np.mean(totals)


@pytest.mark.parametrize("breast_height", [1.3, 1.37])
def test_any_tree_passes_through_its_dbh_and_has_a_usual_form_factor(breast_height):
    model, generator = sw.built_in("general", breast_height=breast_height), np.random.default_rng(0)
    dbh = np.exp(generator.uniform(np.log(10), np.log(300), 500))
    height = np.clip(dbh * generator.uniform(0.3, 1.3, 500), 8, 90)
    assert_allclose(model.diameter(breast_height, dbh, height, "Any tree"), dbh, rtol=1e-4)
    over, under = (model.volume(dbh, height, bark=bark) for bark in ("over", "under"))
    assert_allclose(over / (np.pi / 40000 * dbh**2 * height), 0.46, atol=0.13)
    assert_allclose(under / over, 0.85, atol=0.08)


def test_it_is_close_to_a_published_model_that_it_never_saw():
    teak, tree = sw.published("Tectona grandis", "kozak_2004"), {"dbh": 27, "height": 19}
    _, low, high = GENERAL.volume_interval(**tree, of="mean")
    assert low < teak.volume(**tree) < high


def test_it_states_its_limits_and_saves_whole(tmp_path):
    assert "buttressed" in GENERAL.cautions[0]
    GENERAL.save(tmp_path / "general.json")
    assert width(sw.load(tmp_path / "general.json"), bark="under") == width(GENERAL, bark="under")
    with pytest.raises(sw.StemwiseError, match="general"):
        sw.built_in("generel")


def error_after_felling(model, count):
    return MeasuringPlan(model.shape, model.trees_of(STAND), pl.Series(["a"] * 30), np.ones(30)).after_felling(count)


def test_its_error_is_shared_by_a_stand_and_greater_under_bark():
    trees = GENERAL.trees_of(STAND)
    over, under = (spread_of_totals(GENERAL.shape, trees, bark) for bark in ("over", "under"))
    assert over == pytest.approx(error_after_felling(GENERAL, 0), rel=0.12)
    assert 0.04 < over < 0.08 and under > 1.15 * over
    assert width(GENERAL, of="mean", bark="under") > 1.15 * width(GENERAL, of="mean")


def test_an_extra_diameter_moves_the_stem_and_narrows_its_interval():
    plain = GENERAL.diameter(8, 20, 18)
    assert 0.85 * plain < GENERAL.diameter(8, 20, 18, measured=[(8, 0.85 * plain)]) < 0.89 * plain
    assert width(GENERAL, measured=[(8, plain)]) < 0.7 * width(GENERAL)


def test_borrowed_errors_are_the_stated_ones_and_grow_outside_the_stated_sizes():
    teak = sw.published("Tectona grandis", "kozak_2004")
    stated, general = (
        replace(teak, shape=replace(teak.shape, variation=borrowed_variation(teak.shape, error)))
        for error in ([0.2, np.nan], None)
    )
    assert width(stated, level=0.6827) / 2 == pytest.approx(0.2, rel=0.15)
    assert width(stated, species="pooled") == pytest.approx(width(general))
    assert width(general, dbh=90, height=40) > 1.15 * width(GENERAL, dbh=75, height=38)


def test_the_error_promised_after_felling_is_what_a_fit_then_has():
    felled = sw.example_stems(60).table.filter(species="Nothofagus alpina").filter(pl.col("tree").rle_id() < 10)
    promised = [error_after_felling(GENERAL, count) for count in (0, 5, 10, 20)]
    model = sw.fit_taper(felled)
    assert (np.diff(promised) < 0).all()
    assert error_after_felling(model, 0) == pytest.approx(promised[2], rel=0.35)
