"""The kinds of plot file that could give a wrong total. Each is right as it is, or after an answer that is offered."""

import numpy as np
import polars as pl
import pytest
from polars import col

import stemwise as sw

from .asking import asked, per_ha, run, with_answer
from .simulated_designs import BASAL, forest, totals, with_heights

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
TREES = forest(np.random.default_rng(5), plots=6).with_columns(tree=pl.int_range(1, pl.len() + 1).over("plot"))
IS_FIFTH = col("tree") % 5 == 0
ALL, WITHOUT_FIFTHS = totals(TREES), totals(TREES.filter(~IS_FIFTH))
GROWN = with_heights(TREES.with_columns(col("dbh") + 1.5), np.random.default_rng(1))
GAIN = totals(GROWN)[1] - ALL[1]


def marked(header, usual, fifth):
    return TREES.with_columns(pl.when(IS_FIFTH).then(pl.lit(fifth)).otherwise(pl.lit(usual)).alias(header))


def twice(header, first, second):
    return pl.concat(
        [TREES.with_columns(pl.lit(first).alias(header)), GROWN.with_columns(pl.lit(second).alias(header))]
    )


def in_third_plot(name, times):
    return TREES.with_columns(pl.when(plot=3).then(col(name) * times).otherwise(name).alias(name))


def gain_a_year(table, **options):
    return run(table, **options).change.filter(variable="basal_area")["change_per_ha_year"].item()


PLAIN = {
    "dead as a species": (marked("species", "Inga vera", "Morta"), WITHOUT_FIFTHS),
    "dead in the remarks": (marked("obs", None, "dead, leaning"), WITHOUT_FIFTHS),
    "a stump as a status": (marked("condición", "Arbol vivo", "Tocón"), WITHOUT_FIFTHS),
    "a flag beside another height": (marked("dead", "no", "yes").with_columns(**{"stem height": 9.0}), WITHOUT_FIFTHS),
    "an empty dbh beside girths": (TREES.with_columns(Circ=col("dbh") * np.pi, dbh=None), ALL),
    "French headers": (TREES.rename({"plot": "placette", "dbh": "diamètre", "height": "hauteur"}), ALL),
    "a fractional count": (TREES.with_columns(count=0.5), totals(TREES, 12.5)),
    "farms that each number their plots": (TREES.with_columns(col("plot") % 3, farm=col("plot") > 3).with_columns(
        col("farm").replace_strict({True: "Alder", False: "Mill"})
    ), ALL),
}  # fmt: skip


@pytest.mark.parametrize("kind", PLAIN)
def test_plain_words_need_no_answer(kind):
    table, right = PLAIN[kind]
    assert per_ha(table) == pytest.approx(right)


SECOND_STEMS = TREES.with_columns(DBH_2=pl.when(IS_FIFTH).then(8.0)).rename({"dbh": "DBH_1"})
WITH_SECOND_STEMS = totals(pl.concat([TREES, TREES.filter(IS_FIFTH).with_columns(dbh=8.0)]))
CENSUSES = TREES.with_columns(dbh2=pl.when(~IS_FIFTH).then(col("dbh") + 1.5)).rename({"dbh": "dbh1"})
IN_INCHES = TREES.select("plot", dbh=col("dbh") / 2.54, baf=20)
ASKED = {
    "a flag for cut trees": (marked("harvested", "no", "yes"), {"drop": ["harvested=yes"]}, WITHOUT_FIFTHS),
    "trees outside the plot": (marked("In_Plot", True, False), {"drop": ["In_Plot=false"]}, WITHOUT_FIFTHS),
    "a coded status": (marked("COD_Status", 1, 2), {"status_codes": {"COD_Status:2": "dead"}}, WITHOUT_FIFTHS),
    "a code among remarks": (marked("obs", None, "M"), {"status_codes": {"obs:M": "dead"}}, WITHOUT_FIFTHS),
    "cut in the remarks": (marked("notes", None, "felled"), {"status_codes": {"notes:felled": "cut"}}, WITHOUT_FIFTHS),
    "a dbh of 0 for a death": (
        TREES.with_columns(col("dbh", "height") * ~IS_FIFTH), {"status_codes": {"dbh:0": "dead"}}, WITHOUT_FIFTHS
    ),
    "a flag that is ticked with an x": (marked("Cut (X)", None, "X"), {"drop": ["Cut (X)=X"]}, WITHOUT_FIFTHS),
    "deaths among grades": (marked("Qualidade", "N", "M"), {"status_codes": {"Qualidade:M": "dead"}}, WITHOUT_FIFTHS),
    "a tally by class": (
        marked("N por classe", 1, 3), {"columns": {"count": "N por classe"}}, totals(TREES, 25 + 50 * IS_FIFTH)
    ),
    "a death within a remark": (
        marked("notes", "dead branch", "found dead"), {"status_codes": {"notes:found dead": "dead"}}, WITHOUT_FIFTHS
    ),
    "nothing for a death": (
        TREES.with_columns(pl.when(~IS_FIFTH).then(col("dbh", "height"))),
        {"status_codes": {"dbh:": "dead"}},
        WITHOUT_FIFTHS,
    ),
    "a letter for a gap": (
        TREES.with_columns(dbh=pl.when(tree=5).then(pl.lit("F")).otherwise(col("dbh").cast(str))),
        {"status_codes": {"dbh:F": "missing"}},
        totals(TREES.filter(col("tree") != 5)),
    ),
    "a thinned stand": (marked("status", None, "thinned"), {"status_codes": {"thinned": "live"}}, ALL),
    "panels": (
        TREES.with_columns(year=2015 + col("plot")), {"columns": {"visit": "year"}, "visit": ["latest"]}, ALL
    ),
    "a code that is no visit": (marked("MeasCode", 0, 4), {"ignore": ["MeasCode"]}, ALL),
    "a plain header that is no visit": (marked("census", 1, 2), {"ignore": ["census"]}, ALL),
    "two storeys": (marked("age", 25, 50).drop("tree"), {"ignore": ["age"]}, ALL),
    "a tally under any header": (marked("zz", 1, 3), {"columns": {"count": "zz"}}, totals(TREES, 25 + 50 * IS_FIFTH)),
    "owners from tree to tree": (marked("owner", "A", "B"), {"ignore": ["owner"]}, ALL),
    "a thinning between rounds": (
        twice("round", 1, 2).filter((col("round") == 1) | (col("tree") % 2 == 0)).drop("tree").sort("plot", "dbh"),
        {"columns": {"visit": "round"}},
        totals(GROWN.filter(col("tree") % 2 == 0)),
    ),
    "two inventories on other plots": (
        twice("visit", 2005, 2020).with_columns(col("plot") + col("visit")), {"visit": ["2020"]}, totals(GROWN)
    ),
    "the same, by a year": (
        twice("year", 2005, 2020).with_columns(col("plot") + col("year")),
        {"columns": {"visit": "year"}, "visit": ["2020"]},
        totals(GROWN),
    ),
    "a visit to some of the trees": (
        pl.concat([twice("year", 2015, 2020), GROWN.filter(IS_FIFTH).with_columns(year=2021)]),
        {"skip_visit": ["2021"]},
        totals(GROWN),
    ),
    "stems side by side": (SECOND_STEMS, {"columns": {"dbh": "DBH_1", "forks": "DBH_2"}}, WITH_SECOND_STEMS),
    "visits side by side": (CENSUSES, {"columns": {"dbh": "dbh2"}, "drop": ["dbh2="]}, totals(GROWN.filter(~IS_FIFTH))),
    "millimetres with no heights": (TREES.drop("height").with_columns(col("dbh") * 10), {"units": {"dbh": "mm"}}, ALL),
    "millimetres and decimetres": (
        TREES.with_columns(col("dbh", "height") * 10), {"units": {"dbh": "mm", "height": "dm"}}, ALL
    ),
    "inches at prism points": (IN_INCHES, {"units": {"dbh": "in"}}, totals(TREES, 20 * 0.229568411 / BASAL)),
    "a count beside a factor": (
        TREES.drop("plot_area").with_columns(expansion=25, count=2), {"expansion_for": "tree"}, totals(TREES, 50.0)
    ),
    "a plot's stocking on each row": (
        TREES.with_columns(stems_ha=25 * pl.len().over("plot")), {"ignore": ["stems_ha"]}, ALL
    ),
    "short trees": (TREES.with_columns(col("height") * 0.6), {"columns": {"height": "height"}}, ALL),
}  # fmt: skip


@pytest.mark.parametrize("kind", ASKED)
def test_one_offered_answer_gives_the_right_totals(kind):
    table, answer, right = ASKED[kind]
    assert per_ha(table, **with_answer(table, answer)) == pytest.approx(right)


def test_trees_marked_for_cutting_may_still_stand():
    table = marked("status", "Leave", "Cut")
    assert len(asked(table).questions) == 2
    assert per_ha(table, status_codes={"Leave": "live", "Cut": "live"}) == pytest.approx(ALL)


def test_whole_plots_that_are_dropped_are_empty_only_if_the_user_says_so():
    table, kept = TREES.with_columns(farm=col("plot") > 3, treated=col("plot") > 3), TREES.filter(col("plot") <= 3)
    assert per_ha(table, drop="farm=true") == pytest.approx(totals(kept))
    for answer, plots in (("skip", 3), ("keep", 6)):
        options = with_answer(table, {"treeless": answer}, drop="treated=true")
        assert per_ha(table, **options) == pytest.approx(totals(kept, plots=plots))


def test_a_month_beside_the_year_is_part_of_the_time():
    table = twice("year", 2019, 2021).with_columns(month=col("year").replace_strict({2019: "nov", 2021: "1"}))
    assert gain_a_year(table) == pytest.approx(GAIN / (14 / 12))


def test_stems_in_one_cell_are_each_counted_and_the_thickest_has_the_height():
    table = TREES.with_columns(dbh=pl.when(IS_FIFTH).then(pl.format("4+{}", "dbh")).otherwise(col("dbh").cast(str)))
    assert per_ha(table) == pytest.approx(totals(pl.concat([TREES, TREES.filter(IS_FIFTH).with_columns(dbh=4.0)])))
    stems = sw.read_trees(table).table.filter(row=5)
    assert stems.select("dbh", "height").rows() == [(4.0, None), TREES.select("dbh", "height").row(4)]
    assert [len(batch.table.filter(row=5)) for batch in sw.stream_trees(table.head(6), batch_rows=1)].count(2) == 1


def test_saplings_in_millimetres_are_told_by_the_largest_trees():
    table = TREES.drop("height").with_columns(dbh=pl.when(IS_FIFTH).then(col("dbh") * 15).otherwise(col("dbh")))
    assert with_answer(table, {"units": {"dbh": "mm"}})


@pytest.mark.parametrize(
    "table",
    [in_third_plot("plot_area", 0.1), in_third_plot("dbh", np.pi), in_third_plot("dbh", 0.01)],
    ids=["area", "girths", "metres"],
)
def test_one_plot_in_another_unit_is_named(table):
    [question, *_] = asked(table).questions
    assert "Plot '3' looks wrong" in question.problem
    assert question.answers[0].option.value == [int((TREES["plot"] == 3).arg_max()) + 1]


def test_a_dead_tree_that_is_marked_as_cut_no_longer_stands():
    is_lost = col("tree").cast(int) % 5 == 0
    trees = TREES.with_columns(status=pl.when(is_lost).then(pl.lit("dead")), cause=pl.when(is_lost).then(80))
    totals = sw.inventory(trees, status_codes={"cause:80": "cut"}).totals
    assert "missing_stems" in totals["variable"] and "dead_stems" not in totals["variable"]


def test_a_mistyped_stratum_does_not_count_its_area_twice():
    def in_strata(last, others):
        return TREES.with_columns(stratum=pl.when(plot=3).then(pl.lit(last)).otherwise(pl.lit(others)), stratum_area=40)

    assert "'Valey' has one plot, and the area of 'Valley'" in asked(in_strata("Valey", "Valley")).problem
    assert per_ha(in_strata("Block 12", "Block 11"))


def test_a_plot_that_is_dense_by_chance_is_not_asked_about():
    generator = np.random.default_rng(0)
    size = np.append(generator.normal(0, 0.2, 199), 0.75).repeat(20)
    dbh = 22 * np.exp(size + generator.normal(0, 0.3, len(size)))
    trees = pl.DataFrame({"plot": np.arange(len(dbh)) // 20, "dbh": dbh, "plot_area": 400})
    assert per_ha(trees)
    assert (
        "Plot '7' looks wrong"
        in asked(trees.with_columns(dbh=col("dbh") * pl.when(plot=7).then(np.pi).otherwise(1))).problem
    )


@pytest.mark.parametrize(("name", "wrong"), [("year", 2021), ("plot", 33)])
def test_one_mistyped_label_is_named(name, wrong):
    table = twice("year", 2015, 2020)
    table = table.with_columns(table[name].clone().scatter(len(TREES) + 3, wrong))
    assert str(wrong) in asked(table).problem


def test_stands_in_square_metres():
    table = TREES.with_columns(stratum=col("plot") % 2, stratum_area=120_000)
    options = with_answer(table, {"units": {"stratum_area": "m2"}})
    assert run(table, **options).totals["total"][0] == pytest.approx(24 * ALL[0])


@pytest.mark.parametrize(
    ("header", "first", "second", "answer", "years"),
    [
        ("date", "05/10/2019", "09/03/2021", {"date_order": "mdy"}, 2.317),
        ("date", "05/10/2019", "09/03/2021", {"date_order": "dmy"}, 1.425),
        ("date", "05/10/2019", "29/03/2021", None, 1.48),
        ("date", 43_000, 44_461, None, 4.0),
        ("fecha", "15-ene-2015", "15-dic-2019", None, 4.914),
        ("date", 201511, 202005, None, 4.5),
        ("year", "99", "04", {"units": {"year": "yy"}}, 5.0),
        ("idade", 38, 50, {"units": {"age": "months"}}, 1.0),
        ("idade (meses)", 38, 50, None, 1.0),
        ("age", 4, 6, None, 2.0),
    ],
)
def test_growth_a_year_is_by_the_true_time(header, first, second, answer, years):
    table = twice(header, first, second)
    options = with_answer(table, answer) if answer else {}
    assert gain_a_year(table, **options) == pytest.approx(GAIN / years, rel=0.003)


def test_an_age_that_may_be_months_gives_no_increment_until_its_unit_is_known():
    table = TREES.with_columns(age=60)
    assert "mean_annual_increment" not in run(table).by()
    stand = run(table, units={"age": "months"}).by()
    assert stand["mean_annual_increment"].item() == pytest.approx(stand["volume_per_ha"].item() / 5)
    dated = twice("year", 2015, 2017).with_columns(age=(col("year") - 2010) * 12)
    assert run(dated).visits["age"].unique().sort().to_list() == [5, 7]


def test_a_plot_that_changes_stratum_stays_one_plot():
    table = twice("visit", 2015, 2020).with_columns(
        stratum=(col("plot") > 3) | ((col("plot") == 3) & (col("visit") == 2020))
    )
    result = run(table, **with_answer(table, {"plot_labels": "unique"}))
    change = result.change.filter(variable="basal_area")
    assert (change["plots"].item(), change["change_per_ha"].item()) == pytest.approx((6, GAIN))
    assert result.by("stratum")["stems_per_ha"].to_list() == pytest.approx(
        [totals(GROWN.filter(is_in))[0] for is_in in (col("plot") < 3, col("plot") >= 3)]
    )


def test_several_visits_can_be_chosen():
    table = pl.concat([twice("year", 2010, 2020), TREES.with_columns(col("dbh") + 0.1, year=2015)])
    assert gain_a_year(table, visit=[2010, 2020]) == gain_a_year(table, skip_visit=2015) == pytest.approx(GAIN / 10)
    assert gain_a_year(table, drop={"year": 2015}) == pytest.approx(GAIN / 10)


def test_inner_plots_may_be_several_and_take_units():
    each = pl.when(col("dbh") < 12.7).then(400.0).when(col("dbh") < 20).then(100.0).otherwise(25.0)
    assert per_ha(TREES, inner_plot=["20:100", "5in:25m2"]) == pytest.approx(totals(TREES, each))
    at_points = pl.when(col("dbh") < 20).then(100.0).otherwise(2 / BASAL)
    assert per_ha(TREES.drop("plot_area"), baf=2, inner_plot=[(20, 100)]) == pytest.approx(totals(TREES, at_points))
    with pytest.raises(sw.StemwiseError, match="a dbh and an area"):
        run(TREES, inner_plot="20")


def test_dropped_rows_are_listed_and_their_plot_stays_unless_it_is_named():
    table = TREES.with_columns(inside=(col("plot") != 2) & ~IS_FIFTH)
    result = run(table, drop={"inside": False})
    assert result.totals["per_ha"][0] == pytest.approx(totals(table.filter("inside"), plots=6)[0])
    assert dict(result.accounting.iter_rows())["not in the sample"] == len(table.filter(~col("inside")))
    assert any("count as empty: '2'" in caution for caution in result.cautions)
    assert per_ha(TREES, drop="plot=2") == pytest.approx(totals(TREES.filter(col("plot") != 2)))
    with pytest.raises(sw.StemwiseError, match=r"No row has 'yse'.*Did you mean 'yes'"):
        run(marked("cut", "no", "yes"), drop="cut=yse")


def test_everything_is_asked_at_once():
    table = twice("date", "05/10/2019", "09/03/2021").with_columns(
        col("dbh") * 10, lichen=IS_FIFTH, status=pl.when(tree=2).then(pl.lit("Z"))
    )
    error = asked(table)
    assert len(error.questions) == 4
    assert all(word in str(error) for word in ("'mm'", "'Z'", "'lichen'", "month first", "ignore_rest"))
    assert len(sw.check_table(table, units={"dbh": "mm"}).questions) == 3
