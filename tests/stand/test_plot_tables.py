"""A table of plots beside the trees, and the standard exports."""

import numpy as np
import polars as pl
import pytest
from polars import col

import stemwise as sw
from stemwise.stand.design import plot_file
from stemwise.tables.formats import text_files

from .asking import asked, per_ha, run, with_answer
from .simulated_designs import forest, totals

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
TREES = forest(np.random.default_rng(2), plots=6).drop("plot_area")
PLOTS = pl.DataFrame({"plot": range(1, 8), "plot_area": 400})
ACRE = 0.40468564224


def test_it_brings_areas_strata_and_treeless_plots(tmp_path):
    plots = tmp_path / "plots.csv"
    rows = (f"{plot:03};0,04;{'AB'[plot > 3]};{'12,5' if plot <= 3 else '30'}" for plot in range(1, 8))
    plots.write_text("\n".join(["Parcela;Área da parcela (ha);Estrato;Área do estrato", *rows]), "utf-8")
    first, second = totals(TREES.filter(col("plot") <= 3))[0], totals(TREES.filter(col("plot") > 3), plots=4)[0]
    assert run(TREES, plots=plots).totals["total"][0] == pytest.approx(12.5 * first + 30 * second)


def test_streamed_and_whole_files_agree(tmp_path, monkeypatch):
    table = pl.concat([TREES.with_columns(year=2015), TREES.with_columns(col("dbh") + 1, year=2020)])
    table = table.with_columns(tree=pl.int_range(pl.len()).over("plot", "year"), cut=pl.row_index() % 9 == 0)
    table.write_csv(path := tmp_path / "trees.csv")
    options = {"plots": PLOTS, "drop": "cut=true"}
    whole = run(path, **options)
    monkeypatch.setattr(text_files, "_PIECE_CHARACTERS", 500)
    monkeypatch.setattr(plot_file, "READ_ROWS", 40)
    streamed = run(path, **options)
    assert whole.change["plots"][0] == 7
    for name in ("totals", "change"):
        figures = (getattr(each, name).select(pl.selectors.float()).to_numpy() for each in (whole, streamed))
        np.testing.assert_allclose(*figures, rtol=1e-9, atol=1e-9)


def test_shares_of_forest_give_the_ratio_estimator():
    parts = pl.DataFrame({"plot": [1, 1, 2, 3, 4, 5, 6, 7], "forest_share": [0.25, 0.5, 1, 1, 0.5, 1, 1, 0]})
    stems = run(TREES, plots=parts, plot_area=400).totals.row(0, named=True)
    y, x = 25 * TREES["plot"].value_counts().sort("plot")["count"].to_numpy(), np.array([0.75, 1, 1, 0.5, 1, 1])
    ratio = y.sum() / x.sum()
    error = np.sqrt(((y - ratio * x) ** 2).sum() / 5 / 6) / x.mean()  # Cochran (1977), section 2.11
    assert (stems["per_ha"], stems["sampling_se"]) == pytest.approx((ratio, error))


def test_a_dropped_plot_leaves_the_sample():
    plots = PLOTS.with_columns(visited=col("plot") < 6)
    assert per_ha(TREES, plots=plots, drop="visited=false") == pytest.approx(totals(TREES.filter(col("plot") < 6)))


def test_a_code_that_only_treeless_plots_have_is_asked_about():
    plots = PLOTS.with_columns(status=pl.Series(["measured"] * 6 + ["inaccessible"]))
    options = with_answer(TREES, {"drop": ["status=inaccessible"]}, plots=plots)
    assert per_ha(TREES, **options) == pytest.approx(totals(TREES))


def test_a_visit_that_the_trees_lack_is_asked_about():
    plots = pl.concat([PLOTS.head(6).with_columns(visit=1), PLOTS.head(2).with_columns(visit=2)])
    options = with_answer(trees := TREES.with_columns(visit=1), {"drop": ["visit=2"]}, plots=plots)
    assert per_ha(trees, **options) == pytest.approx(totals(TREES))


def test_what_it_says_of_a_plot_is_not_said_of_its_trees():
    own = {"number of trees": 3, "condition": pl.lit("cut"), "altura": 900, "burnt": False, "Waldanteil (%)": 50}
    found = per_ha(TREES.with_columns(burnt=False), plots=PLOTS.with_columns(**own))
    assert found == pytest.approx(totals(TREES, 50.0, plots=7))


def test_many_treeless_plots_are_asked_about():
    plots = pl.DataFrame({"plot": range(1, 21), "plot_area": 400})
    for answer, count in (("keep", 20), ("skip", 6)):
        options = with_answer(TREES, {"treeless": answer}, plots=plots)
        assert per_ha(TREES, **options) == pytest.approx(totals(TREES, plots=count))


@pytest.mark.parametrize(
    ("plots", "message"),
    [
        (PLOTS.slice(1), "no row for plot '1'"),
        (pl.concat([PLOTS, PLOTS.head(1)]), "more than one row for a plot"),
        (PLOTS.with_columns(forest_share=50), "share from 0 to 1"),
        (PLOTS.rename({"plot": "zz"}), "no column for plot"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(plots, message):
    with pytest.raises(sw.StemwiseError, match=message):
        run(TREES, plots=plots)


def test_fia_is_for_an_acre_of_forest(tmp_path):
    """Plot 1 is half forest, 2 is forest, 3 was not visited in 2018, and 4 is forest with no trees."""
    where = {"STATECD": 1, "COUNTYCD": 1}
    trees = [
        (1, 2013, 1, 1, 10.0, 6.0), (1, 2018, 1, 1, 11.0, 6.0), (1, 2013, 2, 1, 12.0, 6.0), (1, 2018, 2, 0, None, None),
        (2, 2013, 1, 1, 9.0, 6.0), (2, 2018, 1, 1, 10.0, 6.0), (2, 2013, 2, 1, 8.0, 6.0), (2, 2018, 2, 3, None, None),
        (2, 2013, 3, 1, 7.0, 6.0), (2, 2018, 3, 2, None, None), (3, 2013, 1, 1, 14.0, 6.0), (3, 2018, 1, 0, None, None),
        (2, 9999, 1, 1, 30.0, 6.0),
    ]  # fmt: skip
    trees = pl.DataFrame(trees, ["PLOT", "INVYR", "TREE", "STATUSCD", "DIA", "TPA_UNADJ"], orient="row")
    trees.with_columns(**where, SUBP=1, CONDID=1, HT=col("DIA") * 6).write_csv(path := tmp_path / "XX_TREE.csv")
    assert "COND" in str(asked(path))
    parts = [(1, 1, 1, 0.5), (1, 2, 2, 0.5), (2, 1, 1, 1.0), (3, 1, 1, 1.0), (4, 1, 1, 1.0)]
    parts = pl.DataFrame(parts, ["PLOT", "CONDID", "COND_STATUS_CD", "CONDPROP_UNADJ"], orient="row")
    later = parts.with_columns(COND_STATUS_CD=pl.when(PLOT=3).then(5).otherwise("COND_STATUS_CD"), INVYR=2018)
    parts = pl.concat([parts.with_columns(INVYR=2013), later, later.filter(PLOT=2).with_columns(INVYR=9999)])
    parts.with_columns(**where).write_csv(tmp_path / "XX_COND.csv")
    result = run(path)
    assert result.totals["per_ha"][0] * ACRE == pytest.approx(12 / 2.5)
    change = result.change.filter(variable="stems")
    assert [change[f"{part}_per_ha"].item() * ACRE for part in ("change", "mortality", "cut")] == pytest.approx(
        [-18 / 2.5, 6 / 2.5, 6 / 2.5]
    )


def test_rhode_island_has_fias_own_figures(field_data):
    stems, basal_area = per_ha(field_data / "plots" / "fia" / "RI_TREE.csv")
    assert (stems * ACRE, basal_area / 0.229568) == pytest.approx((427, 122.1), rel=0.03)


def test_forestgeo_and_forestplots_are_known_by_their_headers():
    sizes = {"dbh": [120.0, 0, 300, 15], "status": ["A", "D", "A", "P"], "quadrat": [101, 101, 102, 102]}
    stems = pl.DataFrame(sizes).with_columns(treeID=pl.row_index(), stemID=1, hom=1.3, codes=pl.row_index() % 2)
    right = totals(pl.DataFrame({"plot": [1, 2], "dbh": [12.0, 30.0]}))
    assert per_ha(stems) == pytest.approx(right)
    sizes = {"D4": [110, 200, 120, 0, 300], "F1": [*"aab0a"], "TreeID": [1, 2, 1, 2, 3], "Census.No": [1, 1, 2, 2, 7]}
    trees = pl.DataFrame(sizes).with_columns(
        PlotID=col("TreeID") // 3, **{"Census.Date": 2000.5 + 2 * col("Census.No")}
    )
    assert per_ha(trees, plot_area=400) == pytest.approx(right)
