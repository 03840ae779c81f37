"""Heights use the one key for a plot and the one weight for a row, on simulated plots."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.height.filling import height_filler
from stemwise.height.rows import read_heights, standard_rows, with_weights
from stemwise.height.stand_inputs import with_stand_inputs

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
NUMBER = pl.col("plot").cast(pl.Int64)
INPUTS = ("dominant_height", "dominant_dbh", "stocking", "basal_area")
VOLUME = "0.00004*dbh^2*height"


def stand_inputs(table):
    read = read_heights(table, ["default"], columns={name: name for name in table.columns})
    return with_stand_inputs(standard_rows(with_weights(read.table, read)), INPUTS, 1.3).select(INPUTS).row(0)


@pytest.fixture(scope="module")
def tally(forest):
    """A tally whose measured trees have rows of their own, its expanded copy, and the tally's row for each copy."""
    trees = forest(plots=8, trees=16).drop("truth").with_columns(plot_area=400.0)
    count = np.where(trees["height"].is_null(), np.where(trees["dbh"] < 20, 5, 1), 1)
    places = np.repeat(np.arange(len(trees)), count)
    return trees.with_columns(count=count), trees[places], places


@pytest.mark.parametrize("within", ["cluster", "stand", "stratum"])
def test_plots_that_restart_keep_their_own_curves(forest, within):
    unique = forest(plots=16).drop("truth").with_columns((NUMBER // 4).alias(within))
    restarted = unique.with_columns(plot=NUMBER % 4)
    assert_allclose(sw.fill_heights(restarted)["height"], sw.fill_heights(unique)["height"])
    errors = [sw.compare_height(each, ["naslund"]).table["rmse"] for each in (restarted, unique)]
    assert_allclose(*errors)


def test_plots_that_restart_in_clusters_give_the_same_errors_of_volume(forest):
    unique = forest(plots=32).drop("truth").with_columns(cluster=NUMBER // 4)
    found = [
        sw.inventory(each, volume=VOLUME, plot_area=400, columns={"cluster": "cluster"}).totals
        for each in (unique, unique.with_columns(plot=NUMBER % 4))
    ]
    assert_allclose(*(each.filter(variable="volume").select("per_ha", "sampling_se", "height_se") for each in found))


def test_subplots_share_their_plots_curve(forest):
    trees = forest(plots=8)
    split = trees.with_columns(subplot=pl.int_range(pl.len()) % 4)  # all heights are in subplot 0
    assert_allclose(sw.fill_heights(split)["height"], sw.fill_heights(trees)["height"])


def test_the_group_test_tells_restarted_plots_apart(forest):
    unique = forest(plots=12, every=1).drop("truth").with_columns(cluster=NUMBER // 4)
    test = sw.group_test(unique.with_columns(plot=NUMBER % 4), "naslund")
    assert "each plot whole (12 in all)" in test.method


SIZES = {"plot": "a", "dbh": [40.0, 30, 20], "height": [26.0, 24, 19]}
AREAS = np.pi * np.array([0.2, 0.15, 0.1]) ** 2


@pytest.mark.parametrize(
    ("design", "stems"),
    [
        ({"plot_area": 400.0, "count": [1, 6, 25]}, [25, 150, 625]),
        ({"expansion": [10.0, 40, 200]}, [10, 40, 200]),
        ({"radius": [20.0, 10, 5]}, 10_000 / (np.pi * np.array([400, 100, 25]))),
        ({"baf": 4.0}, 4 / AREAS),
    ],
)
def test_stand_inputs_count_what_each_row_stands_for(design, stems):
    dominant = np.diff(np.minimum(np.cumsum([0, *stems]), 100))
    by_hand = dominant @ SIZES["height"] / 100, dominant @ SIZES["dbh"] / 100, sum(stems), AREAS @ stems
    assert stand_inputs(pl.DataFrame(SIZES | design)) == pytest.approx(by_hand)


@pytest.mark.parametrize("name", ["sharma_parton_2007", "canadas_1999", "mixed"])
def test_a_tally_fits_and_fills_as_its_expanded_copy(tally, name):
    counted, expanded, places = tally
    model = sw.fit_height(counted, name)
    assert model.sse == pytest.approx(sw.fit_height(expanded, name).sse, rel=1e-6)
    filled = sw.fill_heights(counted, model)
    assert_allclose(filled["height"][places], sw.fill_heights(expanded, model)["height"], rtol=1e-6)
    assert not {"row_count", "row_expansion"} & set(filled.columns)


def test_a_tally_has_the_volume_and_the_height_error_of_its_expanded_copy(tally):
    counted, expanded, places = tally
    assert_allclose(sw.fill_heights(counted)["height"][places], sw.fill_heights(expanded)["height"], rtol=1e-6)
    volumes = [sw.inventory(each, volume=VOLUME).totals.filter(variable="volume") for each in (counted, expanded)]
    assert_allclose(*(each.select("per_ha", "sampling_se") for each in volumes), rtol=1e-6)
    tables = [sw.read_trees(each, optional=["count"]).table for each in (counted, expanded)]
    row = counted["count"].arg_max()
    of_row, of_copies = (height_filler([each]).draws(each, 2000) for each in tables)
    assert of_row[:, row].std() == pytest.approx(of_copies[:, places == row].mean(axis=1).std(), rel=0.08)


def test_one_height_on_a_row_of_many_trees_is_one_measurement(forest):
    trees = forest(plots=8).drop("truth")
    assert sw.fit_height(trees.with_columns(count=25), "naslund").sse == sw.fit_height(trees, "naslund").sse


@pytest.mark.parametrize("within", ["subplot", "cluster"])
def test_a_defect_finds_its_tree_where_numbers_restart(within):
    trees = pl.DataFrame({"plot": 1, within: [1, 1, 2, 2], "tree": [1, 2, 1, 2], "dbh": 30.0, "height": 24.0})
    defects = pl.DataFrame({"plot": 1, within: 2, "tree": 1, "bottom": 0.0, "top": 24.0})
    products = pl.DataFrame({"product": ["sawlog"], "length": ["4"], "min_top": [15], "price": [60]})
    cut = sw.buck(sw.taper_equation("ormerod_1973", b1=1.0), trees, products, defects=defects)
    assert (cut.trees["value"] > 0).to_list() == [True, True, False, True]
