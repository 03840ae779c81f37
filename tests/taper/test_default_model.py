"""`auto` and `monotone_net`: their shape, their training, calibration and intervals."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.taper.geometry.volumes import cumulative_smalian
from stemwise.taper.monotone.posterior import Update, tree_evidence
from stemwise.taper.monotone.training import LEFT_OUT, fit_auto
from stemwise.taper.prior.figures import stem_prior
from stemwise.taper.sample import sample_of
from stemwise.taper.uncertainty.variation import CornerRows, hats

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
ALPINA = "Nothofagus alpina"
TREE = {"dbh": 28.0, "height": 22.0, "species": ALPINA}
extra_diameters = st.lists(st.tuples(st.floats(0, 0.99), st.floats(0.15, 2)), max_size=4)


@pytest.fixture(scope="module")
def large_fit():
    return sw.fit_taper(sw.example_stems(400))


@pytest.fixture(scope="module")
def new_trees():
    return sample_of(sw.example_stems(1380, seed=5))


@pytest.mark.parametrize("name", ["auto", "monotone_net"])
@given(dbh=st.floats(2, 200), height=st.floats(2, 80), extra=extra_diameters)
def test_stems_never_rise_stay_positive_and_end_at_zero(name, fitted, dbh, height, extra):
    tree = {"dbh": dbh, "height": height, "species": ALPINA, "measured": [(z * height, r * dbh) for z, r in extra]}
    h = np.linspace(0, height, 200)
    over, under = (fitted(name).diameter(h, bark=bark, **tree) for bark in ("over", "under"))
    for d in (over, under):
        assert (np.diff(d) <= 1e-9).all()
        assert (d[:-1] > 0).all()
        assert d[-1] == pytest.approx(0, abs=1e-9)
    assert (under <= over).all()
    assert extra or 0.7 < fitted(name).diameter(1.3, **tree) / dbh < 1.3


def test_the_update_is_generalised_least_squares_and_leaves_each_tree_out_exactly():
    sample, prior, generator = sample_of(sw.example_stems(9)), stem_prior(), np.random.default_rng(0)
    rows, count = CornerRows.of(sample), len(sample.starts)
    features, scale = generator.normal(size=(count, 4)), generator.uniform(0.5, 2, count)
    values, species = generator.normal(0, 0.05, len(sample)), np.arange(count) % 2
    evidence = tree_evidence(rows, values, prior.form, prior.noise, scale)
    update = Update(features, [np.flatnonzero(species == index) for index in range(2)], *evidence)
    precision = np.linalg.inv(prior.level)
    found = update.posterior(np.array([precision] * 4), np.array([precision] * 3))

    weights, owner = hats(rows.position), sample.owner
    errors = (weights @ prior.form @ weights.T + np.diag(rows.shares @ prior.noise)) * (owner[:, None] == owner)
    kernel = features @ features.T + features[:, :3] @ features[:, :3].T * (species[:, None] == species)
    covariance = errors * scale[owner] ** 2 + kernel[owner][:, owner] * (weights @ prior.level @ weights.T)

    def directly(tree, used):
        solved = np.linalg.solve(covariance[used][:, used], values[used])
        return prior.level @ weights[used].T @ (kernel[tree, owner[used]] * solved)

    assert_allclose(features[3] @ found.shared + features[3, :3] @ found.own[1], directly(3, owner >= 0), atol=1e-5)
    assert_allclose(update.left_out_lines(found), [directly(tree, owner != tree) for tree in range(count)], atol=1e-5)


def test_left_out_errors_are_like_those_on_new_trees(new_trees):
    sample = sample_of(sw.example_stems(150))
    network, left_out = fit_auto(sample, 0), LEFT_OUT["auto"](sample)
    training, held_out = (np.std(sample.d - d) for d in (network.raw_rows(sample.h, sample.rows), left_out))
    assert training < held_out
    assert held_out == pytest.approx(np.std(new_trees.d - network.raw_rows(new_trees.h, new_trees.rows)), rel=0.15)


def test_a_further_column_is_learned(stems):
    age = pl.col("tree").rank("dense") % 7 * 10.0 + 20
    fuller = 1 + 0.006 * (pl.col("age") - 50) * (pl.col("h") > 4)
    table = stems.table.with_columns(age=age).with_columns(d=pl.col("d") * fuller).drop("d_ub")
    model = sw.fit_taper(table, "monotone_net", covariates=["age"])
    assert model.diameter(11, age=80, **TREE) / model.diameter(11, age=20, **TREE) == pytest.approx(1.18 / 0.82, 0.1)
    with pytest.raises(sw.StemwiseError, match="age"):
        model.volume(**TREE)


@pytest.mark.parametrize("trees", [1, 2, 5, 8])
def test_tiny_samples_fit(trees, stems):
    model = sw.fit_taper(stems.table.filter(pl.col("tree").rle_id() < trees))
    assert 0.3 < model.volume(25, 20) < 0.7


@pytest.mark.parametrize("calibrated", [False, True])
def test_intervals_cover_new_trees(large_fit, new_trees, calibrated):
    sample, species = new_trees, np.array(new_trees.species)
    upper = np.lexsort((abs(sample.h / sample.rows.height - 0.5), sample.owner))[sample.starts]
    last = np.append(sample.starts[1:], len(sample)) - 1

    def described(rows):
        measured = [(sample.h[upper][sample.owner[rows]], sample.d[upper][sample.owner[rows]])] * calibrated
        trees = sample.rows.take(rows)
        return {"dbh": trees.dbh, "height": trees.height, "species": species[trees.species], "measured": measured}

    others = np.setdiff1d(np.arange(len(sample)), upper)
    _, low, high = large_fit.diameter_interval(sample.h[others], **described(others))
    assert 0.935 < np.mean((low <= sample.d[others]) & (sample.d[others] <= high)) < 0.97
    _, low, high = large_fit.volume_interval(top=sample.h[last], **described(last))
    volumes = cumulative_smalian(sample, sample.d)[last]
    assert 0.92 < np.mean((low <= volumes) & (volumes <= high)) < 0.98


def test_intervals_are_narrower_for_the_mean_and_wider_for_a_predicted_height(large_fit):
    cases = ({"of": "mean"}, {}, {"height_sd": 2.0})
    widths = [np.diff(large_fit.volume_interval(**TREE, **case)[1:])[0] for case in cases]
    assert 2 * widths[0] < widths[1] < widths[2] / 1.3


def test_a_noisy_scanned_profile_gives_back_its_stem(large_fit):
    h = np.linspace(0.5, 14, 300)
    truth = large_fit.diameter(h, **TREE) * (1 + 0.012 * (h - 1.3))
    scan = pl.DataFrame({"tree": "a", "h": h, "d": truth + np.random.default_rng(0).normal(0, 1, 300), "error": 1.0})
    rows = pl.DataFrame({"tree": "a", **TREE, "h": h})
    assert np.std(large_fit.predict(rows, measured=scan) - truth) < 0.25
    doubted = large_fit.predict(rows, measured=scan.with_columns(error=1e4))
    assert_allclose(doubted, large_fit.predict(rows), atol=0.01)


@pytest.mark.parametrize("slip", [190.0, -19.0])
def test_one_slip_in_a_scanned_profile_is_left_out_and_named(large_fit, slip):
    h = np.arange(2.0, 14)
    scan = pl.DataFrame({"tree": "a", "h": h, "d": 0.95 * large_fit.diameter(h, **TREE)})
    rows = pl.DataFrame({"tree": "a", **TREE, "h": h})
    with pytest.warns(sw.StemwiseWarning, match="1 of the 13 measured diameters cannot be right"):
        result = large_fit.predict(rows, measured=pl.concat([scan, scan.tail(1).with_columns(h=9.5, d=slip)]))
    assert_allclose(result, large_fit.predict(rows, measured=scan))


def test_a_measurement_moves_its_own_tree_and_a_well_known_mean_stem_hardly(large_fit):
    rows = pl.DataFrame({"tree": ["b", "a", "b"], **TREE, "h": 10.0})
    plain = large_fit.predict(rows)
    over = large_fit.predict(rows, measured=pl.DataFrame({"tree": ["b"], "h": [10.0], "d": [17.0]}))
    assert 0 < plain[1] - over[1] < 0.05 * (plain[0] - over[0])
    assert 17 < over[0] == over[2] < plain[0]
    ratio = large_fit.diameter(10, bark="under", **TREE) / plain[0]
    under = large_fit.predict(rows, measured=pl.DataFrame({"tree": ["b"], "h": [10.0], "d_ub": [17 * ratio]}))
    assert_allclose(under, over, rtol=1e-3)
    with pytest.raises(sw.StemwiseError, match="cannot be right"):
        large_fit.volume(measured=[(30, 10)], **TREE)


def test_drawn_stems_scatter_as_the_intervals_say(large_fit):
    trees = large_fit.trees_of(pl.DataFrame([TREE] * 3000))
    estimate, low, high = large_fit.volume_interval(**TREE)
    volumes = large_fit.shape.drawn_stems(trees, 0).volume(0.3, 22)
    assert volumes.mean() == pytest.approx(estimate, rel=0.01)
    assert 0.93 < np.mean((low < volumes) & (volumes < high)) < 0.98
    _, low, high = large_fit.volume_interval(of="mean", **TREE)
    means = [large_fit.shape.drawn_mean_stems(trees.take([0]), seed).volume(0.3, 22) for seed in range(200)]
    assert np.std(means) == pytest.approx((high - low) / 3.92, rel=0.2)


def test_drawn_coefficients_have_the_standard_errors(stems):
    model = sw.fit_taper(stems, "lee_2003", pool=True)
    assert_allclose(model.draw_coefficients(4000).std().row(0), model.coefficient_table()["standard_error"], rtol=0.06)
