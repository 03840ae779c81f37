"""Upper diameters update a model's mean stem. Every stand here is simulated."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import stemwise as sw
from stemwise.taper.geometry.stems import knot_position
from stemwise.taper.prior.general import VOLUME_WEIGHTS, volume_variance
from stemwise.taper.uncertainty.fitting import SHARED
from stemwise.taper.uncertainty.variation import area_excess, hats
from stemwise.taper.updating.learning import PLOT_SHARE

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
GENERAL = sw.built_in("general")
TREE = {"dbh": 30, "height": 22}


def stand(count=20, thinner=0.93, model=GENERAL, species=None, seed=0, scatter=0.025, h=7.0):
    """Trees whose diameter at `h` is `thinner` times the model's."""
    generator = np.random.default_rng(seed)
    dbh = generator.uniform(22, 38, count).round(1)
    height = (2.4 * dbh**0.65 * generator.lognormal(0, 0.06, count)).round(1)
    du = thinner * model.diameter(h, dbh, height, species) + generator.normal(0, scatter, count) * dbh
    trees = pl.DataFrame({"tree": np.arange(count).astype(str), "dbh": dbh, "height": height, "du": du, "hu": h})
    return trees.with_columns(species=pl.lit(species)) if species else trees


def moved(updated, before=GENERAL, species=None):
    return updated.diameter(7, **TREE, species=species) / before.diameter(7, **TREE, species=species) - 1


def width(model, species=None, **asked):
    estimate, low, high = model.volume_interval(**TREE, species=species, of="mean", **asked)
    return (high - low) / estimate


def cautions_of(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = work()
    return result, " ".join(str(each.message) for each in caught)


def test_it_equals_conditioning_the_whole_normal_distribution():
    """Two species, two plots with several trees, and a tree with two diameters."""
    trees = stand(8).with_columns(species=pl.Series(list("aaaaabbb")), plot=pl.Series(list("11121222")))
    measured = pl.concat([trees.select("tree", h="hu", d="du"), pl.DataFrame({"tree": "0", "h": 12.0, "d": 19.0})])
    trees, measured = trees.drop("du", "hu"), measured.with_columns(error=0.5)
    updated, rows = GENERAL.updated(trees, measured), measured.join(trees, on="tree", maintain_order="left")
    rows = pl.concat(
        [rows, pl.DataFrame({"h": 9.0, "dbh": 30.0, "height": 22.0, "species": list("abc")})], how="diagonal"
    )

    variation, batch = GENERAL.shape.variation, GENERAL.trees_of(rows.select("dbh", "height"))
    position, scatter = knot_position(rows["h"].to_numpy(), batch.height, 1.3), updated.update.scatter
    corners, loadings = hats(position) * variation.scale(batch)[:, None], variation.mean_loadings(batch)
    same = {name: np.equal.outer(*[rows[name].fill_null("").to_numpy()] * 2) for name in ("species", "plot", "tree")}
    of_mean = corners @ variation.total @ corners.T * (loadings @ loadings.T)
    of_mean += corners @ variation.unseen @ corners.T * (SHARED + (1 - SHARED) * same["species"])
    of_trees, full = corners @ variation.form @ corners.T, corners @ variation.form @ VOLUME_WEIGHTS
    of_plots = PLOT_SHARE * np.outer(full, full) / volume_variance(variation.form)
    noise = np.diag(scatter * variation.noise_at(position) * variation.scale(batch) ** 2 + 0.5**2)
    whole = of_mean + scatter * ((of_trees - of_plots) * same["tree"] + of_plots * same["plot"]) + noise
    before = GENERAL.diameter(rows["h"], batch.dbh, batch.height)
    residual = rows["d"].to_numpy() - before + area_excess(before, np.diag(of_trees))
    gain = np.linalg.solve(whole[:9, :9], of_mean[:9, 9:]).T

    assert_allclose(updated.diameter(9, **TREE, species=list("abc")) - before[9:], gain @ residual[:9], rtol=0.01)
    _, low, high = updated.diameter_interval(9, **TREE, species=list("abc"), of="mean")
    sd = np.sqrt(np.diag(of_mean[9:, 9:] - gain @ of_mean[:9, 9:]))
    assert_allclose((high - low) / 2, stats.t.ppf(0.975, variation.freedom) * sd, rtol=0.002)


@pytest.mark.parametrize(
    ("name", "species"),
    [("general", None), ("us", "red maple"), ("norway,us", "Picea abies"), ("finland", "Pinus sylvestris")],
)
def test_any_model_learns_and_saves_it(name, species, tmp_path):
    model = sw.open_taper(name)
    updated = model.updated(stand(40, model=model, species=species))
    assert moved(updated, model, species) == pytest.approx(-0.07, abs=0.015)
    assert width(updated, species) < 0.75 * width(model, species)
    updated.save(tmp_path / "model.json")
    assert_allclose(
        sw.load(tmp_path / "model.json").volume_interval(**TREE, species=species),
        updated.volume_interval(**TREE, species=species),
    )


def test_given_coefficients_borrow_the_errors_that_an_update_needs():
    model = sw.taper_equation("ormerod_1973", b1=0.65)
    assert moved(model.updated(stand(40, model=model)), model) == pytest.approx(-0.07, abs=0.015)


def test_species_borrow_from_each_other():
    trees = pl.concat(
        [stand(30, 0.92, species="a"), stand(30, 1.03, species="b", seed=1).with_columns(pl.col("tree") + "b")]
    )
    both = GENERAL.updated(trees)
    assert_allclose(moved(both, species=["a", "B"]), [-0.08, 0.03], atol=0.015)
    one = GENERAL.updated(trees.with_columns(du=pl.when(species="a").then("du")))
    assert 0.2 < moved(one, species="b") / moved(one, species="a") < 0.8
    assert width(one, "a") < width(one, "b") < width(GENERAL)


def test_trees_of_one_plot_and_a_poor_instrument_tell_less():
    trees = pl.concat([stand(), stand(1).with_columns(tree=pl.lit("x"), du=None)])
    spread = GENERAL.updated(trees.with_columns(plot="tree"))
    huddled = GENERAL.updated(trees.with_columns(plot=pl.col("tree") == "x").cast({"plot": int}))
    blurred = GENERAL.updated(trees.with_columns(upper_error=3.0))
    for poorer in (huddled, blurred):
        assert moved(spread) < moved(poorer) < 0 and width(poorer) > width(spread)


def test_wild_diameters_are_named_and_do_not_bend_the_stand():
    trees = stand()
    wild = trees.with_columns(
        du=pl.when(pl.col("tree").is_in(["3", "4", "5"])).then(1.45 * pl.col("du")).otherwise("du")
    )
    updated, said = cautions_of(lambda: GENERAL.updated(wild))
    assert "trees '3', '4', '5'" in said
    assert moved(updated) == pytest.approx(moved(GENERAL.updated(trees[[0, 1, 2, *range(6, 20)]])), abs=0.004)
    own = GENERAL.predict(wild.with_columns(h=7.0))[3]
    assert own == pytest.approx(updated.diameter(7, wild["dbh"][3], wild["height"][3]), rel=0.05)


def test_diameters_that_contradict_a_fitted_model_are_a_finding_and_widen_its_limits(example_taper):
    model, species = example_taper("kozak_2004"), "Nothofagus obliqua"
    _, said = cautions_of(lambda: model.updated(stand(15, 1, model, species)))
    assert "contradict" not in said
    updated, said = cautions_of(lambda: model.updated(stand(15, 0.85, model, species)))
    assert "contradict the taper model kozak_2004" in said and "weighed down" not in said
    assert -0.14 < moved(updated, model, species) < 0
    _, low, _ = updated.diameter_interval(7, **TREE, species=species, of="mean")
    assert low < 0.85 * model.diameter(7, **TREE, species=species)
    assert width(updated.updated(stand(3, 0.97, model, species, seed=1)), species) > 0.8 * width(updated, species)


def test_one_species_may_contradict_a_model_that_the_others_bear_out(example_taper):
    model, thin, usual = example_taper("kozak_2004"), "Nothofagus alpina", "Nothofagus obliqua"
    trees = pl.concat([stand(6, 0.78, model, thin), stand(40, 1, model, usual, seed=1)]).drop("tree")
    updated, said = cautions_of(lambda: model.updated(trees))
    assert f"{thin!r} contradict" in said and usual not in said and "weighed down" not in said
    assert updated.diameter_interval(7, **TREE, species=thin, of="mean").low < 0.78 * model.diameter(
        7, **TREE, species=thin
    )
    assert width(updated, usual) < 1.3 * width(model, usual)


def test_one_slip_on_its_own_is_wild_and_no_finding():
    updated, said = cautions_of(lambda: GENERAL.updated(stand(1, 0.6)))
    assert "weighed down" in said and "contradict" not in said
    assert abs(moved(updated)) < 0.05 and width(updated) < 1.05 * width(GENERAL)


def test_a_pure_stands_form_is_its_own_species_alone():
    updated = GENERAL.updated(stand(species="pine"))
    assert moved(updated) == moved(updated, species="Pine") < 1.3 * moved(updated, species="oak") < 0
    assert width(updated, "oak") > 1.3 * width(updated)


def test_trees_with_no_species_teach_the_form_that_they_are_given():
    trees = stand(40, species="pine").with_columns(species=pl.when(tree="0").then("species"))
    assert moved(GENERAL.updated(trees)) == pytest.approx(moved(GENERAL.updated(trees.drop("species"))), abs=0.003)


def test_an_update_of_us_still_knows_hardwoods():
    trees, us = stand(species="red maple"), sw.built_in("us")
    prices = {"product": ["saw"], "species": ["hardwood"], "length": [4.0], "min_top": [16], "price": [80]}
    assert sw.buck(us.updated(trees), trees, prices).value == pytest.approx(sw.buck(us, trees, prices).value)


def test_an_export_never_takes_a_species_without_its_zone():
    sheet = pl.DataFrame({"species": "pine", "zone": ["A", "B"], "b1": [0.6, 0.7]})
    sheet = sheet.with_columns(equation=pl.lit("ormerod_1973"), bark=pl.lit("over"), units=pl.lit("metric"))
    updated = sw.open_taper(sheet).updated(stand(species="pine").with_columns(zone=pl.Series(["A", "B"] * 10)))
    assert {each.levels for each in updated.listing().arguments.values() if each.levels} == {("pine (A)", "pine (B)")}


def test_the_butt_and_the_tip_shape_only_their_own_trees():
    trees = stand()
    ends = pl.concat([trees.select("tree", h=0.3, d=1.4 * pl.col("dbh")), trees.select("tree", h="height", d=0.0)])
    assert GENERAL.updated(trees, ends).volume(**TREE) == pytest.approx(GENERAL.updated(trees).volume(**TREE))


@pytest.mark.parametrize("codes", [{"form_class": 1}, {"form class": "A"}, {"DU": "north", "HU": "wet"}], ids=str)
def test_codes_under_such_headers_are_no_diameters(codes):
    rows = stand().drop("du", "hu").with_columns(h=7.0)
    assert_allclose(
        GENERAL.predict(rows.with_columns(**{k: pl.lit(v) for k, v in codes.items()})), GENERAL.predict(rows)
    )


def test_an_error_is_in_the_unit_of_its_diameters():
    trees = stand().drop("hu").rename({"du": "d7"})
    in_mm = trees.with_columns(d7_mm=10 * pl.col("d7"), upper_error=20).drop("d7")
    assert moved(GENERAL.updated(in_mm)) == pytest.approx(moved(GENERAL.updated(trees.with_columns(upper_error=2))))


def test_no_diameter_counts_twice_and_two_updates_equal_one():
    trees = stand(40)
    whole = GENERAL.updated(trees)
    assert_allclose(whole.updated(trees).volume_interval(**TREE), whole.volume_interval(**TREE))
    unlabelled = GENERAL.updated(trees.drop("tree"))
    assert width(unlabelled.updated(trees.drop("tree").reverse())) == width(unlabelled)
    in_turn = GENERAL.updated(trees[:20]).updated(trees)
    assert moved(in_turn) == pytest.approx(moved(whole), abs=0.003)
    assert width(in_turn) == pytest.approx(width(whole), rel=0.05)


@pytest.mark.parametrize(
    "written",
    [
        lambda trees: trees.drop("hu").rename({"du": "D7"}),
        lambda trees: trees.with_columns((10 * pl.col("du")).alias("d7 (mm)")).drop("du", "hu"),
        lambda trees: trees.select(
            "tree",
            (pl.col("dbh", "du") / 2.54).name.suffix(" (in)"),
            (pl.col("height", "hu") / 0.3048).name.suffix(" (ft)"),
        ),
        lambda trees: pl.concat([trees.with_columns(h=h) for h in (3.0, 9.0)]),
    ],
    ids=["d7", "millimetres", "imperial", "several rows a tree"],
)
def test_columns_equal_a_table_of_measurements(written):
    trees = stand()
    expected = GENERAL.updated(trees.drop("du", "hu"), trees.select("tree", h="hu", d="du"))
    assert moved(GENERAL.updated(written(trees))) == pytest.approx(moved(expected), rel=1e-6)


def test_d6_in_a_series_of_stems_is_no_upper_diameter():
    with pytest.raises(sw.StemwiseError, match="no upper diameters"):
        GENERAL.updated(stand().rename({"du": "d6", "hu": "d5"}))


def test_form_classes_tell_of_the_wood_unless_they_were_assumed():
    trees = stand(40).drop("du", "hu")
    usual = GENERAL.diameter(5.273, trees["dbh"], trees["height"], bark="under") / trees["dbh"].to_numpy()
    updated = GENERAL.updated(trees.with_columns(form_class=(93 * usual + np.resize([-3, -1, 0, 1, 3], 40)).round()))
    assert updated.diameter(5.273, **TREE, bark="under") == pytest.approx(
        0.93 * GENERAL.diameter(5.273, **TREE, bark="under"), rel=0.01
    )
    assumed = sw.inventory(
        trees.with_columns(form_class=70 + 2 * (pl.col("dbh") > 30), plot=pl.int_range(40) % 4), plot_area=400
    )
    assert assumed.updated_model is None and "taken as assumed: 40" in " ".join(assumed.notes)


@settings(max_examples=10)
@given(st.floats(0.7, 1.25), st.integers(1, 12), st.floats(2.5, 13), st.integers(0, 99))
def test_an_updated_stem_is_sane_in_any_row_order(thinner, count, h, seed):
    trees = stand(count, thinner, h=h, seed=seed)
    heights = np.linspace(0, 22, 45)
    d = GENERAL.updated(trees).diameter(heights, **TREE)
    assert (np.diff(d) <= 1e-12).all() and d[-1] == 0 and d[-2] > 0
    assert_allclose(GENERAL.updated(trees.reverse()).diameter(heights, **TREE), d, rtol=1e-6)


def test_drawn_stems_scatter_as_the_intervals_say():
    updated = GENERAL.updated(stand())
    tree = updated.trees_of({"dbh": [30], "height": [22]})
    drawn = [updated.shape.drawn_mean_stems(tree, seed).volume(0.3, tree.height)[0] for seed in range(300)]
    assert np.std(drawn) / np.mean(drawn) == pytest.approx(width(updated, level=0.6827) / 2, rel=0.15)


def test_an_updated_list_of_species_can_take_any():
    updated = sw.built_in("norway").updated(stand(model=sw.built_in("norway"), species="Picea abies"))
    found = updated.for_any_species().volume(**TREE, species=["Picea abies", "oak"])
    assert_allclose(found, [updated.volume(**TREE, species="Picea abies"), GENERAL.volume(**TREE)])
