"""Sheets as crews type them, each of which could pass for another and give wrong numbers. All are simulated."""

import math

import polars as pl
import pytest
from polars import col

import stemwise as sw
from stemwise.tables import trees
from stemwise.tables.formats import text_files

TREES = [(1 + n // 4, n + 1, round(15.2 + 1.7 * n, 1), round(14.1 + 0.8 * n, 1)) for n in range(12)]
SIZES = [(dbh, height) for *_, dbh, height in TREES]


def sheet(header, row):
    return "\n".join([header, *(row(*tree) for tree in TREES), ""])


def sizes(read):
    assert read.set_aside.is_empty()
    return read.table.select(col("dbh", "height").round(6)).rows()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Plot,Tree,DBH (cm),Height (m),\n,,,Merchantable,Total", "{p},{t},{d},9,{h}"),
        ("Plot,Tree,DBH,Height,\n,,,Merchantable,Total\n,,cm,m,m", "{p},{t},{d},9,{h}"),
        ("Plot,Tree,DBH (cm),,Height (m)\n,,1,2,", "{p},{t},{high},{low},{h}"),
        ("Stand 4,,,,,\nPlot,Tree,DBH,,Height,\n,,NS,EW,Crown,Total", "{p},{t},{low},{high},9,{h}"),
        ("Plot,Tree,Diameter (mm),,Height\n,,Stump,DBH,", "{p},{t},400,{mm},{h}"),
        ("Plot,Tree,Sizes,,,\n,,DBH,HT,Crown,Lean", "{p},{t},{d},{h},5,2"),
        ("Labels,,Sizes,\nPlot,Tree,DBH,Height", "{p},{t},{d},{h}"),
    ],
)
def test_a_header_of_two_rows(header, row, saved):
    text = sheet(header, lambda p, t, d, h: row.format(p=p, t=t, d=d, h=h, low=d - 1, high=d + 1, mm=round(10 * d)))
    read = sw.read_trees(saved(text))
    assert sizes(read) == SIZES
    assert read.table["plot"].n_unique() == 3


def test_heights_of_sections_under_a_merged_header(saved):
    text = "Tree,DBH,HT,Diameter,,,\n,,,0.3,1.3,6,12\n1,20,18,23,20,15,8\n2,30,22,34,30,24,16\n"
    assert sw.read_stems(saved(text)).table.filter(tree="2").select("h", "d").rows()[::3] == [(0.3, 34), (12, 16)]


@pytest.mark.parametrize("first", ["1,15.2,,forked", ",15.2,14.1,forked", "1,,,dead", "A,,,dead", "1,NA,NA,5"])
def test_a_first_row_with_gaps_beside_an_unnamed_column_is_data(first, saved):
    read = sw.read_trees(saved(f"tree,dbh,height,\n{first}\n2,20,18,\n3,22,19,leaning\n"))
    assert read.table["row"].to_list() == [2, 3, 4]


@pytest.mark.parametrize("summary", ["{p};Total;80;66", "{p} Total;;80;66", ";Média;20;16", "Mean plot {p};;20;16"])
def test_a_summary_under_each_plot_is_not_a_tree(summary, saved):
    text = sheet("plot;tree;dbh;ht", lambda p, t, d, h: f"{p};{t};{d};{h}" + f"\n{summary}".format(p=p) * (t % 4 == 0))
    read = sw.read_trees(saved(text))
    assert sizes(read) == SIZES
    assert "rows 6, 11, 16" in read.reading[1]


def test_classes_and_remarks_with_the_words_of_a_summary_are_data(saved):
    notes = {3: "média;total loss;", 7: "média;;"}
    text = sheet("tree;class;note;ht;dbh", lambda p, t, d, h: f"{t};{notes.get(t, f'alta;;{h}')};{d}")
    assert len(sw.read_trees(saved(text)).table) == 12


def test_row_names_from_r_are_named_as_a_cause(saved):
    with pytest.raises(sw.StemwiseError, match=r"row\.names = FALSE"):
        sw.read_trees(saved(sheet('"plot" "dbh" "ht"', lambda p, t, d, h: f'"{t}" {p} {d} {h}')))


def test_a_unit_in_every_cell(saved):
    path = saved(sheet("spacing,dbh,ht", lambda p, t, d, h: f"{p}m,{d * 10:.0f} {'cm' if t == 12 else 'mm'},{h}m"))
    read = sw.read_trees(path)
    assert read.table.select("dbh", "height").rows() == [*SIZES[:-1], (None, 22.9)]
    assert read.set_aside["row"].to_list() == [13]
    assert read.table["spacing"][0] == "1m"
    assert sw.read_table(path, columns={"dbh": "ht"}).measures("dbh", "cm")[0] == pytest.approx(1410)


def test_units_in_the_cells_of_wide_stems_and_of_specimens():
    wide = pl.DataFrame({"dbh": [20], "ht": [18], "d0.3": ["230 mm"], "d1.3": ["200 mm"], "d9": ["120 mm"]})
    assert sw.read_stems(wide).table["d"].to_list() == [23, 20, 12]
    plain = sw.example_specimens()
    typed = plain.with_columns(length=pl.format("{} mm", "length_mm"), density=pl.format("{} kg/m3", "density_kg_m3"))
    read = sw.read_specimens(typed.drop("length_mm", "density_kg_m3"))
    assert sorted(read.x[0]) == pytest.approx(sorted(sw.read_specimens(plain).x[0]))


@pytest.mark.parametrize(("area", "thousands"), [("1,200", 1200), ("2,500", 2500)])
def test_a_plot_area_with_a_thousands_mark_among_decimal_commas(area, thousands, saved):
    path = saved(sheet("plot;dbh;ht;plot area", lambda p, t, d, h: f"{p};{d};{h};{area}".replace(".", ",")))
    with pytest.raises(sw.StemwiseError, match=f"If it is {thousands} m2, add decimal='.'"):
        sw.read_trees(path)
    read = sw.read_trees(path, decimal=".")
    assert sizes(read) == SIZES
    assert read.table["plot_area"][0] == thousands
    assert sw.read_trees(path, units={"plot_area": "ha"}).table["plot_area"][0] == pytest.approx(10 * thousands)


def test_girths_stand_in_for_missing_diameters(saved):
    text = sheet("dap,cap,ht", lambda p, t, d, h: f"{d},99,{h}" if t % 2 else f",{d * math.pi},{h}")
    assert sizes(sw.read_trees(saved(text))) == SIZES


@pytest.mark.parametrize("place", ["estate", "Fazenda"])
def test_plot_numbers_that_restart_within_a_stratum(place, saved, monkeypatch):
    path = saved(sheet(f"stratum,{place},plot,dbh,ht", lambda p, t, d, h: f"A,{str(p) * (t % 4 == 1)},1,{d},{h}"))
    read = sw.read_trees(path)
    assert read.table["plot"].to_list() == ["1/1"] * 4 + ["2/1"] * 4 + ["3/1"] * 4
    assert f"plot = {place}/plot" in read.reading[0]
    assert sw.read_trees(read.table).table["plot"].equals(read.table["plot"])
    monkeypatch.setattr(text_files, "_PIECE_CHARACTERS", 40)
    monkeypatch.setattr(trees, "PLANNED_ROWS", 1)
    batches = sw.stream_trees(path, batch_rows=2, columns={"plot": f"{place}+plot"})
    assert pl.concat(batch.table for batch in batches)["plot"].equals(read.table["plot"])


def test_plots_measured_in_several_years_have_visits(saved):
    path = saved(sheet("year,plot,tree,dbh,ht", lambda p, t, d, h: f"{2010 + p},1,{t % 4},{d},{h}"))
    assert sw.read_trees(path).table["visit"].unique().sort().to_list() == ["2011", "2012", "2013"]
    assert sw.read_trees(path, columns={"plot": "year+plot"}).table["plot"].n_unique() == 3
    assert "visit" not in sw.read_trees(path, ignore=["year"]).table
    one_visit_each = saved(sheet("year,plot,dbh,ht", lambda p, t, d, h: f"{2010 + p},{p},{d},{h}"))
    assert "visit" not in sw.read_trees(one_visit_each).table


def test_dates_are_visits_unless_they_are_days_apart(saved):
    over_three_days = saved(sheet("date,point,tree,dbh", lambda p, t, d, h: f"2020-05-0{p},1,{t},{d}"))
    assert "visit" not in sw.read_trees(over_three_days).table
    yearly = saved(sheet("date,point,tree,dbh", lambda p, t, d, h: f"202{p}-05-01,1,{t % 4},{d}"))
    assert sw.read_trees(yearly).headers["visit"] == "date"


def test_every_run_mentions_a_dbh_ten_times_too_large(saved):
    text = sheet("dbh,ht", lambda p, t, d, h: f"{d * 10 if t == 9 else d},{h}")
    assert "slipped in 'dbh', row 10." in sw.read_trees(saved(text)).reading[1]


@pytest.mark.parametrize("own", [{"dbh": 14.0, "height": 15.0, "h": 2.5}, {"dbh": 14.0, "h": 1.3}])
def test_a_row_of_another_tree_is_not_given_the_sizes_of_its_namesake(own, tidy):
    stray = tidy.tail(1).with_columns(d=13.0, **own)
    read = sw.read_stems(pl.concat([tidy, stray]))
    assert read.table["d"].equals(tidy["d"])
    assert read.set_aside["row"].to_list() == [37]
    assert "another tree" in read.set_aside["reason"][0]


def test_two_trees_of_one_number_and_height_do_not_share_a_mean_dbh(tidy):
    thinner = tidy.filter(tree="6").with_columns(col("d") / 2)
    read = sw.read_stems(pl.concat([tidy, thinner, tidy.with_columns(col("tree") + "b")]).drop("dbh"))
    assert read.set_aside["tree"].to_list() == ["6"] * 12


def test_sizes_written_once_may_be_written_again(tidy):
    is_written = (col("h") == 0.3) | (pl.int_range(pl.len()) == 9)
    read = sw.read_stems(tidy.with_columns(pl.when(is_written).then(name).alias(name) for name in ("dbh", "height")))
    assert read.table.select("dbh", "height").equals(tidy.select("dbh", "height"))
