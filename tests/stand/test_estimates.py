"""Stands, strata of one plot, dominant height, and trees that were not measured, against sums by hand."""

from math import pi, sqrt

import numpy as np
import polars as pl
import pytest
from scipy import stats

import stemwise as sw
from stemwise.cli.app import main
from stemwise.stand.design.sampling import Design
from stemwise.stand.estimation.sums import Sums

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
FORMULA = "0.00004*dbh^2*height"
BASAL, VOLUME = pi / 40_000 * pl.col("dbh") ** 2, 0.00004 * pl.col("dbh") ** 2 * pl.col("height")


def row(table, variable="volume", **labels):
    return table.filter(variable=variable, **labels).row(0, named=True)


def forest(plots, trees=8, seed=0):
    """Simulated, with trees that differ in size from plot to plot."""
    rng = np.random.default_rng(seed)
    plot = np.repeat(np.arange(plots), rng.poisson(trees - 3, plots) + 3)
    dbh = (25 * rng.lognormal(0, 0.15, plots)[plot] * rng.lognormal(0, 0.2, len(plot))).round(1)
    height = (1.3 + 2.6 * dbh**0.62 * rng.lognormal(0, 0.05, len(plot))).round(1)
    return pl.DataFrame({"plot": plot, "dbh": dbh, "height": height})


def test_a_stand_is_estimated_from_its_own_plots_and_area(tmp_path):
    stand = pl.col("plot") // 3
    trees = forest(12).with_columns(stratum=stand // 2, stand=stand % 2 + 1, stand_area=stand + 1, plot_area=500)
    plots = trees.group_by("stratum", "stand", "stand_area", "plot").agg(y=20 * VOLUME.sum())
    result = sw.inventory(trees, volume=FORMULA)
    for (stratum, label, area), own in plots.group_by("stratum", "stand", "stand_area"):
        found = row(result.estimates("stand"), stratum=str(stratum), stand=str(label))
        assert found["total"] == pytest.approx(area * own["y"].mean())
        assert found["sampling_se"] == pytest.approx(stats.sem(own["y"]) * sqrt(1 - 0.15 / area))
    area, y = pl.col("stand_area").first(), pl.col("y")
    stands = plots.group_by("stratum", "stand").agg(
        area=area, total=area * y.mean(), variance=area**2 * y.var() / 3 * (1 - 0.15 / area)
    )
    parts = [(row(result.estimates("stratum"), stratum=str(each)), stands.filter(stratum=each)) for each in (0, 1)]
    for found, own in [(row(result.totals), stands), *parts]:
        assert found["total"] == pytest.approx(own["total"].sum())
        assert found["sampling_se"] == pytest.approx(sqrt(own["variance"].sum()) / own["area"].sum())
    by_class = result.by("stratum", "dbh_class").group_by("stratum").agg(pl.col("volume").sum()).sort("stratum")
    assert by_class["volume"].to_list() == pytest.approx([own["total"].sum() for _, own in parts])

    larger = sw.inventory(trees.with_columns(stratum_area=20), volume=FORMULA)
    assert row(larger.totals)["total"] == pytest.approx(40 * plots["y"].mean())
    assert any("do not add up" in caution for caution in larger.cautions)
    by_class = result.by("stand", "dbh_class")
    assert by_class["volume"].sum() == pytest.approx(result.by("stand")["volume"].sum())

    trees.write_csv(path := tmp_path / "trees.csv")
    main(["inventory", str(path), f"--volume={FORMULA}", "--jobs=1", f"--out={tmp_path}/out"])
    written = pl.read_csv(tmp_path / "out/estimates.csv").filter(by="stand", variable="volume")
    assert written["stand"].to_list() == [1, 2, 1, 2]
    assert "By stand" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_plots_of_unequal_area_weigh_the_same():
    trees = {"plot": [1] * 10 + [2] * 30, "plot_area": [200] * 10 + [1000] * 30, "dbh": np.linspace(15, 25, 40)}
    assert row(sw.inventory(trees, biomass="0.1*dbh^2.4").totals, "stems")["per_ha"] == 400


def test_strata_of_one_plot_each_are_collapsed():
    trees = forest(6).with_columns(stratum="plot", stratum_area=10)
    result = sw.inventory(trees, volume=FORMULA, plot_area=500)
    plots = trees.group_by("plot").agg(y=20 * VOLUME.sum())["y"]
    found, error = row(result.totals), stats.sem(plots) * sqrt(1 - 0.005)
    assert (found["sampling_se"], found["high"]) == pytest.approx((error, plots.mean() + stats.t.ppf(0.975, 5) * error))
    assert any("collapsed" in caution for caution in result.cautions)
    assert not any("that of the others" in caution for caution in result.cautions)


@pytest.mark.parametrize("power", [0, 0.3])
def test_the_limits_of_collapsed_strata_hold_where_areas_differ(power):
    # 4,000 simulated surveys, one a column. With a power, the larger strata vary more.
    rng, areas = np.random.default_rng(0), np.geomspace(5, 60, 12)
    plots = 200 + 10 * areas[:, None] ** power * rng.standard_normal((12, 4000))
    design = Design(True, np.ones(12), areas, areas / areas.sum(), np.ones(12), areas.sum(), 0)
    found = design.overall(Sums(np.arange(12)[:, None], np.stack([plots, plots**2], axis=1)))
    covered = np.abs(found.mean - 200) <= stats.t.ppf(0.975, found.dof) * np.sqrt(found.variance)
    assert 0.93 <= covered.mean() <= 0.97


def test_plots_with_no_stems_at_all_give_zeros_and_no_classes():
    result = sw.inventory(forest(3).with_columns(count=0), volume=FORMULA, plot_area=300)
    assert row(result.totals)["per_ha"] == 0
    assert result.by("dbh_class")["volume_per_ha"].is_empty()


@pytest.mark.parametrize("batch_rows", [3, 100])
def test_measured_stems_stand_for_the_unsized_among_the_dominants(batch_rows, monkeypatch):
    monkeypatch.setattr("stemwise.stand.design.plot_file.READ_ROWS", batch_rows)

    def dominant(*unsized):
        stems = [("A", 40.0, 30.0), ("A", 30.0, 26.0), ("B", 20.0, 20.0), ("B", 10.0, 12.0)]
        stems += [(species, None, None) for species in unsized]
        trees = pl.DataFrame(stems, ["species", "dbh", "height"], orient="row").with_columns(plot=1)
        result = sw.inventory(trees, volume=FORMULA, plot_area=400, status_codes={"dbh:": "live"})
        return result.by("plot")["dominant_height"].item()

    assert dominant(*"AABB") == pytest.approx((2 * 30 + 2 * 26) / 4)
    assert dominant(*"BBBB") == pytest.approx((30 + 26 + 2 * 20) / 4)
    assert dominant(*"CCCC") == pytest.approx((2 * 30 + 2 * 26) / 4)


def test_dominant_height_has_the_error_of_its_plots_and_of_filled_heights():
    trees = forest(12).with_columns(pl.col("dbh") + pl.int_range(pl.len()) / 1000)
    heights = trees.group_by("plot").agg(pl.col("height").top_k_by("dbh", 3).mean())["height"]
    found = sw.inventory(trees, volume=FORMULA, plot_area=300).by().row(0, named=True)
    assert (found["dominant_height"], found["dominant_height_se"]) == pytest.approx(
        (heights.mean(), stats.sem(heights))
    )
    assert found["dominant_height_low"] == pytest.approx(heights.mean() - stats.t.ppf(0.975, 11) * stats.sem(heights))
    some = trees.with_columns(height=pl.when(pl.int_range(pl.len()) % 3 == 0).then("height"))
    census = sw.inventory(some, volume=FORMULA, plot_area=300, area=0.36).by().row(0, named=True)
    assert 0.1 < census["dominant_height_se"] < 0.6
    assert census["dominant_height_low"] < heights.mean() < census["dominant_height_high"]


def test_counted_trees_have_the_variance_of_double_sampling():
    # Cochran's ratio estimator: basal area from 240 points, and stems for each m2 from 30 of them.
    trees = forest(240).with_columns(is_measured=pl.col("plot") % 8 == 0)
    points = trees.group_by("plot", "is_measured").agg(y=(4 / BASAL).sum(), x=4.0 * pl.len())
    measured = points.filter("is_measured")
    ratio = measured["y"].sum() / measured["x"].sum()
    residuals = (measured["y"] - ratio * measured["x"]) * points["x"].mean() / measured["x"].mean()
    error = sqrt(ratio**2 * points["x"].var() / 240 + residuals.var() / 30)
    result = sw.inventory(
        trees.select("plot", pl.when("is_measured").then(pl.col("dbh", "height"))), volume=FORMULA, baf=4
    )
    stems = row(result.totals, "stems")
    assert stems["per_ha"] == pytest.approx(ratio * points["x"].mean(), rel=0.005)
    assert stems["sampling_se"] == pytest.approx(error, rel=0.06)
    assert row(result.totals, "basal_area")["sampling_se"] == pytest.approx(stats.sem(points["x"]))

    in_class = (
        trees.filter("is_measured").group_by("plot").agg(y=4.0 * (pl.col("dbh") // 5 == 4).sum(), x=4.0 * pl.len())
    )
    share = in_class["y"].sum() / in_class["x"].sum()
    error = stats.sem(in_class["y"] - share * in_class["x"]) * points["x"].mean() / in_class["x"].mean()
    assert row(result.estimates("dbh_class"), "basal_area", dbh_low=20)["sampling_se"] == pytest.approx(error, rel=0.15)


def test_stems_with_no_dbh_take_the_mean_size_of_their_kind():
    rows = [(1, "a", 400, 20, 18), (1, "a", 400, 30, 22), (1, "b", 400, 10, 12), (2, "a", 400, 24, 20)]
    rows += [(1, "a", 400, None, None), (2, "b", 400, None, None)]  # as its plot's a; as the other plot's b
    rows += [(2, "a", 400, None, 22), (2, "a", 400, None, 1.0)]  # as the tree of its height; too short to have a dbh
    trees = pl.DataFrame(rows, ["plot", "species", "plot_area", "dbh", "height"], orient="row")
    trees = trees.with_columns(status=pl.lit("live"))
    result = sw.inventory(trees, volume=FORMULA)
    squares, cylinders = [400, 900, 100, 576, 650, 100, 900], [7200, 19800, 1200, 11520, 13500, 1200, 19800]
    assert row(result.totals, "basal_area")["per_ha"] == pytest.approx(12.5 * pi / 40_000 * sum(squares))
    assert result.trees["volume"].to_list() == pytest.approx([*(0.00004 * each for each in cylinders), None])
    assert result.trees["dbh"].null_count() == 4 and result.trees["height"].null_count() == 2
    assert any(f"{1650 / sum(squares):.1%} of the basal area" in caution for caution in result.cautions)
    census = row(sw.inventory(trees, volume=FORMULA, area=0.08).totals)
    assert 0 < census["sampling_se"] < 0.00004 * 12.5 * 19800


def test_seedlings_on_a_small_plot_never_take_the_size_of_trees():
    trees = forest(4).with_columns(expansion=25.0)
    seedlings = pl.DataFrame({"plot": [0, 0, 1], "expansion": 1000.0})
    both = sw.inventory(pl.concat([trees, seedlings], how="diagonal"), volume=FORMULA, status_codes={"dbh:": "live"})
    assert row(both.totals)["per_ha"] == pytest.approx(trees.select(VOLUME.sum()).item() * 25 / 4)


def test_sizes_from_one_point_alone_have_an_unknown_error():
    trees = forest(6).with_columns(pl.when(plot=0).then(pl.col("dbh", "height")))
    totals = sw.inventory(trees, volume=FORMULA, baf=4).totals
    assert row(totals)["per_ha"] > 0 and row(totals)["low"] is None
    assert row(totals, "basal_area")["sampling_se"] == pytest.approx(stats.sem(4 * trees["plot"].unique_counts()))
