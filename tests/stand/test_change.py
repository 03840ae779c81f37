"""Remeasured plots."""

from math import sqrt

import numpy as np
import polars as pl
import pytest
from scipy import stats

import stemwise as sw
from stemwise.report.inventory.change import change_blocks

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
# Plots of 1,000 m2, so each tree is 10 a hectare.
ROWS = [
    *[("A", 2015, 1, "live", 20, 0.3), ("A", 2015, 2, "live", 25, 0.5), ("A", 2015, 3, "live", 15, 0.1)],
    *[("A", 2020, 1, "live", 23, 0.4), ("A", 2020, 2, "live", 29, 0.7), ("A", 2020, 3, "dead", 15, 0.1)],
    *[("A", 2020, 4, "live", 12, 0.05), ("B", 2015, 1, "live", 30, 0.8), ("B", 2015, 2, "live", 18, 0.2)],
    *[("B", 2020, 1, "live", 34, 1.1), ("C", 2015, 1, "live", 22, 0.35), ("C", 2020, 1, "live", 26, 0.55)],
    ("C", 2020, 2, "live", 14, 0.1),
]
TREES = pl.DataFrame(ROWS, ["plot", "visit", "tree", "status", "dbh", "v"], orient="row").with_columns(plot_area=1000)


def change(result, variable="volume"):
    return result.change.filter(variable=variable).row(-1, named=True)


def test_change_and_its_parts_worked_by_hand():
    # By plot, in m3/ha. Growth: 3, 3, 2. Ingrowth: 0.5, 0, 1. Mortality: 1, 2, 0. Change: 2.5, 1, 3.
    result = sw.inventory(TREES.with_columns(age=pl.col("visit") - 2010), volume="v")
    found, se = change(result), stats.sem([2.5, 1, 3])
    parts = [found[f"{name}_per_ha"] for name in ("start", "end", "change", "growth", "ingrowth", "mortality")]
    assert parts == pytest.approx([7.5, 29 / 3, 6.5 / 3, 8 / 3, 0.5, 1])
    assert (found["sampling_se"], found["mortality_se"]) == pytest.approx((se, 1 / sqrt(3)))
    assert found["low"] == pytest.approx(6.5 / 3 - stats.t.ppf(0.975, 2) * se)
    assert (found["change_per_ha_year"], found["year_sampling_se"]) == pytest.approx((6.5 / 15, se / 5))
    stems = change(result, "stems")
    assert [stems[f"{name}_per_ha"] for name in ("growth", "ingrowth", "mortality")] == pytest.approx(
        [0, 20 / 3, 20 / 3]
    )
    visits = result.visits.filter(variable="volume")
    assert visits["mean_annual_increment"].to_list() == pytest.approx([7.5 / 5, 29 / 30])
    assert result.totals.filter(variable="volume")["per_ha"].item() == pytest.approx(29 / 3)


def test_the_order_of_rows_and_batches_does_not_matter(monkeypatch):
    whole = change(sw.inventory(TREES, volume="v"))
    monkeypatch.setattr("stemwise.stand.design.plot_file.READ_ROWS", 3)
    assert change(sw.inventory(TREES.sort("visit", descending=True), volume="v")) == pytest.approx(whole)


def test_only_plots_measured_twice_are_paired():
    new = TREES.filter(plot="B", visit=2020).with_columns(plot=pl.lit("D"))
    result = sw.inventory(pl.concat([TREES, new]), volume="v")
    assert (change(result)["plots"], change(result)["change_per_ha"]) == pytest.approx((3, 6.5 / 3))
    assert result.visits.filter(variable="volume")["plots"].to_list() == [3, 4]


@pytest.mark.parametrize("trees", [TREES.drop("tree"), TREES.with_columns(tree=pl.int_range(pl.len()))])
def test_trees_that_cannot_be_followed_give_the_change_alone(trees):
    found = change(sw.inventory(trees, volume="v"))
    assert found["change_per_ha"] == pytest.approx(6.5 / 3) and found["growth_per_ha"] is None


def test_trees_that_shrink_or_revive_are_flagged():
    third = TREES.filter(visit=2020).with_columns(
        pl.col("visit") + 5, status=pl.lit("live"), dbh=pl.col("dbh") + pl.when(plot="B").then(-3).otherwise(1)
    )
    result = sw.inventory(pl.concat([TREES, third]), volume="v")
    assert result.flagged.select("plot", "tree", "reason").rows() == [
        ("A", "3", "it was dead before"),
        ("B", "1", "it shrank"),
    ]
    assert result.change.filter(variable="volume")["to_visit"].to_list() == ["2020", "2025"]


def test_a_visit_at_which_few_trees_were_measured_is_named():
    few = TREES.filter(plot="A", visit=2020, tree=1).with_columns(pl.col("visit") - 2)
    with pytest.raises(sw.StemwiseError, match="hardly a tree at visit 2018"):
        sw.inventory(pl.concat([TREES, few]), volume="v")


def test_a_models_error_is_common_to_both_visits():
    first = sw.example_plots().drop_nulls("height").select("plot", "plot_area", "dbh", "height", visit=1)
    both = pl.concat([first, first.with_columns(pl.col("dbh", "height") * 1.05, visit=2)])
    result = sw.inventory(both, biomass="pantropical", wood_density=0.5)
    assert change(result, "biomass")["model_se"] / change(result, "biomass")["change_per_ha"] == pytest.approx(
        0.18, 0.1
    )
    source = result.yields.source
    trees, signs = source.trees_of(both), (2 * both["visit"] - 3).to_numpy() * 20 / first["plot"].n_unique()
    changes = [
        signs @ source.model.shape.drawn_mean_stems(trees, seed).volume(0.3, trees.height) for seed in range(300)
    ]
    assert change(result)["model_se"] == pytest.approx(np.std(changes), rel=0.2)


def test_the_limits_of_change_cover_the_truth():
    # Every ten plots are a simulated survey of their own, so that one run gives them all.
    rng, surveys, plots = np.random.default_rng(0), 1000, 10
    start = rng.gamma(9, 20, surveys * plots)
    end = 1.2 * start + rng.normal(0, 10, len(start))
    table = pl.DataFrame({"plot": np.arange(len(start)), "1": start, "2": end})
    table = table.unpivot(index="plot", variable_name="visit", value_name="volume m3/ha")
    estimator = sw.inventory(table)._estimator
    ends, covered = estimator.counted, []
    for survey in ends.iter_slices(plots):
        figures = estimator.over(survey, since=estimator.units[survey["before"]])
        covered.append(figures["low"][0, -1] <= 36 <= figures["high"][0, -1])
    assert 0.93 <= np.mean(covered) <= 0.97


def plot_volumes(rows, clock, visit="latest"):
    return sw.inventory(
        pl.DataFrame(rows, ["plot", clock, "volume m3/ha"], orient="row"), columns={"visit": clock}, visit=visit
    )


def at_times(times):
    """Plot p gains 10 + p m3/ha a year, and has its visits at `times[p]`."""
    return [(plot, time, 100 + (10 + plot) * (time % 100)) for plot, own in enumerate(times) for time in own]


@pytest.mark.parametrize(("clock", "start", "step"), [("year", 2003, 5), ("age", 2, 1)])
def test_periods_follow_each_plots_own_visits(clock, start, step):
    # Yearly panels, or stands planted in turn. Plot p has 100 m3/ha, then 10 more, then 20 + p more.
    rows = [
        (plot, start + plot % 5 + step * visit, volume)
        for plot in range(10)
        for visit, volume in enumerate((100, 110, 130 + plot))
    ]
    result = plot_volumes(rows[1:], clock)
    assert result.change.select("plots", "years").rows() == [(9, step), (10, step)]
    assert result.change["change_per_ha"].to_list() == pytest.approx([10, 24.5])
    assert result.visits["plots"].to_list() == [9, 10, 10]
    assert result.visits["per_ha"].to_list() == pytest.approx([100, 110, result.totals["per_ha"].item()])


@pytest.mark.parametrize(
    ("clock", "times"),
    [
        ("age", [(2, 4, 7), (3, 5, 7), (2, 6, 7), (1, 3, 7)]),
        ("year", [(2010, 2015, 2020)] * 3 + [(2010, 2015, 2021)] * 2),
        ("year", [(2010, 2012, 2014)] * 3 + [(2011, 2013, 2015)] * 2),
        ("year", [range(2010 + plot, 2014 + plot) for plot in range(5)]),
        ("year", [(2010, 2015, 2020)] * 3 + [(2010, 2020)]),
        ("year", [(2010, 2015, 2020)] * 2 + [(2010, 2015)] * 4),
    ],
    ids=["ages that end alike", "a campaign of two years", "two panels", "rolling", "a missed visit", "lost plots"],
)
def test_the_last_period_pairs_every_plot_of_the_totals(clock, times):
    found = change(plot_volumes(at_times(times), clock))
    gains = [(10 + plot) * (own[-1] - own[-2]) for plot, own in enumerate(times)]
    assert (found["plots"], found["change_per_ha"]) == pytest.approx((len(times), np.mean(gains)))


def test_campaigns_keep_their_labels_when_plots_drop_out():
    rows = at_times([(2010, 2015, 2020)] * 2 + [(2010, 2015)] * 4)
    assert plot_volumes(rows, "year").visits.select("visit", "plots").rows() == [("2010", 6), ("2015", 6), ("2020", 2)]
    periods = plot_volumes(rows, "year", 2020).change.select("from_visit", "to_visit", "plots")
    assert periods.rows() == [("2010", "2015", 6), ("2015", "2020", 2)]


def test_latest_among_chosen_visits_is_each_plots_own():
    result = plot_volumes(at_times([(2010, 2015, 2020)] * 2 + [(2010, 2015, 2021)]), "year", [2010, "latest"])
    assert result.totals["per_ha"].item() == pytest.approx((300 + 320 + 352) / 3)
    assert result.change["change_per_ha"].item() == pytest.approx((100 + 110 + 132) / 3)


@pytest.mark.parametrize(
    ("visit", "period"), [(2010, "2015 to 2020"), (2015, "2010 to 2015"), ("latest", "2015 to 2020")]
)
def test_the_summary_leads_with_the_period_that_ends_at_the_totals(visit, period):
    [table] = change_blocks(plot_volumes(at_times([(2010, 2015, 2020)] * 3), "year", visit))
    assert period in table.caption


def test_real_plots_at_ages_of_their_own(field_data):
    table = pl.read_csv(field_data / "plots" / "eucalyptus_plot_summaries.csv", null_values="NA")
    rates = table.group_by("plot").agg(rate=(12 * pl.col("V").diff() / pl.col("age").diff()).last())["rate"]
    table = table.select("plot", pl.col("age").alias("age (months)"), pl.col("V").alias("volume m3/ha"))
    found = change(sw.inventory(table, columns={"visit": "age (months)"}))
    assert (found["plots"], found["change_per_ha_year"]) == pytest.approx((35, rates.mean()))


def test_cut_trees_and_changes_of_sample_are_parts_of_their_own():
    # In m3/ha over three plots. B's tree 2 (0.2 m3) is cut, C's tree 3 (0.6) leaves, and C's tree 4 (0.9) enters.
    more = [("B", 2020, 2, "cut", None, None), ("C", 2015, 3, "live", 27, 0.6), ("C", 2020, 3, "live", 29, 0.7)]
    more += [("C", 2015, 4, "live", 30, 0.8), ("C", 2020, 4, "live", 32, 0.9)]
    more = pl.DataFrame(more, TREES.drop("plot_area").schema, orient="row").with_columns(plot_area=1000)
    is_out = (
        (pl.col("plot") == "C") & pl.col("tree").is_in([3, 4]) & ((pl.col("tree") == 3) == (pl.col("visit") == 2020))
    )
    trees = pl.concat([TREES, more]).with_columns(expansion=pl.when(is_out).then(0).otherwise(10)).drop("plot_area")
    found = change(sw.inventory(trees, volume="v"))
    parts = [found[f"{name}_per_ha"] for name in ("change", "growth", "ingrowth", "mortality", "cut", "sample_change")]
    assert parts == pytest.approx([9.5 / 3, 8 / 3, 1.5 / 3, 1 / 3, 2 / 3, 3 / 3])


def test_a_new_share_of_forest_is_no_growth():
    # Half of plot C is forest in 2020, so its survivor's 0.55 m3 stands for 11 m3/ha, of which 5.5 is not growth.
    is_half = (pl.col("plot") == "C") & (pl.col("visit") == 2020)
    found = change(sw.inventory(TREES.with_columns(forest_share=pl.when(is_half).then(0.5).otherwise(1)), volume="v"))
    assert found["sample_change_per_ha"] == pytest.approx(0.5 * 5.5 / 2.5)
    assert found["growth_per_ha"] == pytest.approx((3 + 3 + 0.5 * 2) / 2.5)


def test_a_visit_with_no_forest_ends_a_plots_periods_and_one_that_is_left_out_does_not():
    later = TREES.filter(visit=2020).with_columns(pl.col("visit") + 5, pl.col("dbh") + 2, pl.col("v") + 0.1)
    trees = pl.concat([TREES, later])
    is_cleared = (pl.col("plot") == "C") & (pl.col("visit") == 2020)
    result = sw.inventory(trees.with_columns(forest_share=pl.when(is_cleared).then(0.0).otherwise(1)), volume="v")
    assert result.change.filter(variable="volume")["plots"].to_list() == [2, 2]
    found = change(sw.inventory(trees, volume="v", skip_visit=[2020]))
    assert (found["plots"], found["years"], found["change_per_ha"]) == pytest.approx((3, 10, 12.5 / 3))


@pytest.mark.parametrize("options", [{"skip_visit": [2017]}, {"visit": [2015, 2020]}])
def test_a_tree_cut_at_a_visit_that_is_left_out_is_no_death(options, monkeypatch):
    # B's tree 2, of 0.2 m3, is marked as cut in 2017 and is not listed again. A's tree 3, of 0.1 m3, dies.
    monkeypatch.setattr("stemwise.stand.design.plot_file.READ_ROWS", 5)
    is_cut = (pl.col("plot") == "B") & (pl.col("tree") == 2)
    between = TREES.filter(visit=2015).with_columns(
        pl.col("visit") + 2, status=pl.when(is_cut).then(pl.lit("cut")).otherwise("status")
    )
    found = change(sw.inventory(pl.concat([TREES, between]), volume="v", **options))
    assert (found["mortality_per_ha"], found["cut_per_ha"]) == pytest.approx((1 / 3, 2 / 3))


def test_counted_trees_split_the_change_in_basal_area_alone():
    # Three points with a factor of 2, at which two trees come in and two are lost. Only each tree 1 is measured.
    points = TREES.drop("plot_area", "v").with_columns(pl.when(tree=1).then("dbh"), baf=2.0)
    result = sw.inventory(points, volume="0.001 * dbh^2")
    names = [f"{name}_per_ha" for name in ("growth", "ingrowth", "mortality")]
    assert [change(result, "basal_area")[name] for name in names] == pytest.approx([0, 4 / 3, 4 / 3])
    assert [change(result)[name] for name in names] == [None] * 3
    assert any("only the change in basal area" in note for note in result.notes)


@pytest.mark.parametrize(("strata", "named"), [("NNN", "N / 2"), ("NNS", "S / 2")])
def test_land_that_was_not_remeasured_is_left_out_of_every_visit_and_named(strata, named):
    # Plots A and B are in a stand of 10 ha, with 9 and 10 m3/ha and then 11.5 and 11. C's stand has no later visit.
    is_lost = pl.col("plot") == "C"
    trees = TREES.filter(~is_lost | (pl.col("visit") == 2015)).with_columns(
        stratum=pl.col("plot").replace(list("ABC"), list(strata)),
        stand=pl.when(is_lost).then(2).otherwise(1),
        stand_area=pl.when(is_lost).then(40).otherwise(10),
    )
    result = sw.inventory(trees, volume="v", visit=2020)
    assert result.visits.filter(variable="volume")["total"].to_list() == pytest.approx([95, 112.5])
    assert any("is left out" in caution and named in caution for caution in result.cautions)
