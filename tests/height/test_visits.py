"""Heights of remeasured plots, on simulated plots whose true heights are known at every visit."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stemwise as sw
from stemwise.height.filling import height_filler
from stemwise.height.mixed import remeasured
from stemwise.height.mixed.linearized import Linearized

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
LABELS = {
    "campaigns": lambda step, start: np.full(len(start), f"M{step + 9}"),
    "own ages": lambda step, start: (3 + start / 7 + step).round(2).astype(str),
    "panels of years": lambda step, start: (2004 + start + 5 * step).astype(str),
}


def remeasured_plots(seed=0, plots=30, visits=2, labels="campaigns", same_trees=True):
    """At each visit, trees of a given dbh are 5% taller. A fifth have a `height`, and all have their `truth`."""
    rng = np.random.default_rng(seed)
    plot = np.repeat(np.arange(plots), 20)
    first_dbh = 20 * np.exp(rng.normal(0, 0.2, plots)[plot] + rng.normal(0, 0.3, len(plot)))
    lasting = rng.normal(0, 0.08, plots)[plot] + rng.normal(0, 0.07, len(plot))
    start, has_height, tables = rng.integers(0, 5, plots)[plot], rng.random(len(plot)) < 0.2, []
    for step in range(visits):
        dbh = first_dbh * 1.08**step
        level = lasting + 0.05 * step + rng.normal(0, 0.02, plots)[plot] + rng.normal(0, 0.025, len(plot))
        truth = 1.3 + 32 * np.exp(level) * (1 - np.exp(-0.05 * dbh))
        has_height = has_height if same_trees else rng.random(len(plot)) < 0.2
        labelled = {"plot": plot.astype(str), "visit": LABELS[labels](step, start), "tree": np.arange(len(plot)) % 20}
        sizes = {"dbh": dbh, "height": np.where(has_height, truth, np.nan), "truth": truth, "step": step}
        tables.append(pl.DataFrame(labelled | sizes, nan_to_null=True))
    return pl.concat(tables).with_row_index("row")


def change_errors(trees):
    """The error in the last change of the sum of dbh2 times height, and the SD of its draws, as shares of it."""
    step, last = trees["step"].to_numpy(), trees["step"].max()
    weights = trees["dbh"].to_numpy() ** 2 * ((step == last) * 1.0 - (step == last - 1))
    filler, weights = height_filler([trees]), weights / (weights @ trees["truth"].to_numpy())
    return filler.fill(trees)["height"].to_numpy() @ weights - 1, (filler.draws(trees, 200) @ weights).std()


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("same_trees", [True, False])
def test_a_change_is_unbiased_and_its_draws_have_its_error(labels, same_trees):
    runs = [change_errors(remeasured_plots(seed, 60, labels=labels, same_trees=same_trees)) for seed in range(3)]
    errors, sds = np.array(runs).T
    assert sds.max() < (0.015 if same_trees else 0.04)
    assert abs(errors.mean()) < 3 * sds.mean() / np.sqrt(len(runs))
    assert 0.25 < np.sqrt(np.mean((errors / sds) ** 2)) < 2


def test_a_visit_with_no_heights_has_wide_errors_and_a_caution():
    trees = remeasured_plots().with_columns(height=pl.when(step=0).then("height"))
    error, sd = change_errors(trees)
    assert 0.1 < abs(error) < 2 * sd < 0.8
    with pytest.warns(sw.StemwiseWarning, match="No heights were measured at these visits: M10"):
        sw.fill_heights(trees.select("plot", "visit", "tree", "dbh", "height"))
    assert not height_filler([remeasured_plots(labels="own ages")]).cautions


def test_a_tree_follows_its_own_height_and_a_plot_its_own_level():
    trees = remeasured_plots(visits=3)
    is_hidden = (pl.col("step") == 2) & (pl.col("plot").cast(pl.Int64) < 15)
    given = trees.with_columns(height=pl.when(~is_hidden).then("height"))
    filled = height_filler([given]).fill(given).with_columns(was_measured=trees["height"].is_not_null())
    miss = pl.col("height") / pl.col("truth") - 1
    found = filled.filter(is_hidden).group_by("was_measured").agg(rmse=(miss**2).mean().sqrt()).sort("was_measured")
    assert found["rmse"][0] < 0.092  # with the plot's level forgotten, it would be 0.105
    assert found["rmse"][1] < 0.045


def test_labels_that_were_dealt_again_are_not_followed():
    trees = remeasured_plots(plots=80, same_trees=False)
    dealt = trees.with_columns(tree=pl.when(step=0).then("tree").otherwise((pl.col("tree") + 7) % 20))
    assert height_filler([dealt]).shares.lasting_tree < 0.3 < 0.8 < height_filler([trees]).shares.lasting_tree


def test_heights_equal_the_best_linear_predictor_worked_out_in_full():
    trees = remeasured_plots(plots=5, visits=3, same_trees=False)
    filler = height_filler([trees])
    rows, (plot, visit, tree) = filler._prepared(trees), trees.select("plot", "step", "tree").to_numpy().T
    curves, shares = Linearized(filler.curve, rows, filler.effects), filler.shares
    is_known, by_plot = trees["height"].is_not_null().to_numpy(), curves.plot_design(len(filler.effects))
    same_plot, same_visit, same_tree = (np.equal.outer(each, each) for each in (plot, visit, tree))
    sd = np.sqrt(curves.robust_variance(np.where(is_known, trees["truth"], curves.height)))
    of_visits = (by_plot[:, :-2] @ filler.levels.design).toarray()
    mean, of_terms = filler.curve.weak_prior()
    slopes = curves.shared_design(len(mean)).toarray()
    covariance = slopes @ of_terms @ slopes.T + of_visits @ filler.levels.covariance @ of_visits.T
    between = curves.varying @ filler.curve.plot_covariance @ curves.varying.T
    covariance += same_plot * between * (shares.lasting_plot + shares.passing_plot * same_visit)
    covariance += same_plot * same_tree * np.outer(sd, sd) * np.where(same_visit, 1, shares.lasting_tree)
    gain = covariance[~is_known][:, is_known] @ np.linalg.inv(covariance[is_known][:, is_known])
    prior = curves.height - by_plot @ filler.effects.ravel() - slopes @ (filler.curve.shared_terms - mean)
    heights = prior[~is_known] + gain @ (trees["truth"].to_numpy() - prior)[is_known]
    errors = covariance[~is_known][:, ~is_known] - gain @ covariance[is_known][:, ~is_known]
    filled = filler.fill(trees).filter(~is_known)
    assert_allclose(filled["height"], heights, rtol=2e-3)
    assert_allclose(filled["height_sd"], np.sqrt(errors.diagonal()), rtol=0.01)
    drawn = np.corrcoef(filler.draws(trees, 4000)[:, ~is_known].T)
    assert_allclose(drawn, errors / np.sqrt(np.outer(errors.diagonal(), errors.diagonal())), atol=0.08)


def test_batches_change_nothing(monkeypatch):
    trees = remeasured_plots(plots=12, same_trees=False).sample(fraction=1, shuffle=True, seed=0)
    whole, parts = height_filler([trees]), list(trees.iter_slices(130))
    monkeypatch.setattr(remeasured, "_ROWS_AT_ONCE", 25)
    streamed = height_filler(parts)
    assert_allclose(pl.concat(map(streamed.fill, parts))["height"], whole.fill(trees)["height"], rtol=1e-4)
    assert_allclose(np.hstack([whole.draws(part, 5, seed=3) for part in parts]), whole.draws(trees, 5, 3))


def test_one_stand_with_no_plots_has_a_level_at_each_visit():
    error, sd = change_errors(remeasured_plots().with_columns(tree=pl.col("row") % 600).drop("plot"))
    assert abs(error) < 3 * sd < 0.06


def test_a_saved_model_is_calibrated_to_each_visit_and_is_unmoved_by_no_heights():
    model = sw.fit_height(remeasured_plots(seed=1, visits=1).select("plot", "dbh", "height"), "mixed")
    trees = remeasured_plots().select("plot", "visit", "tree", "dbh", "height", "truth", "step")
    filled = sw.fill_heights(trees, model, ignore=["truth", "step"])
    assert_allclose(
        filled["height"].to_numpy().reshape(2, -1).mean(1), trees["truth"].to_numpy().reshape(2, -1).mean(1), rtol=0.015
    )
    blank = trees.select("plot", "visit", "tree", "dbh")
    assert_allclose(sw.fill_heights(blank, model)["height"], model.predict(blank))
