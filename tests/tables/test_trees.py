"""Plot files, streams, and results written out."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import stemwise as sw
from stemwise.tables import trees
from stemwise.tables.formats import text_files
from stemwise.tables.formats.writing import write_batches, write_table


def test_a_frame_keeps_every_row_in_order():
    frame = pl.DataFrame({"dbh": [30.0, -2, None, 0, 12, 5], "height": [20.0, 18, None, -999, 0.9, 1.3]})
    read = sw.read_trees(frame)
    assert read.table.rows() == [
        (30, 20, 1),
        (None, 18, 2),
        (None, None, 3),
        (None, None, 4),
        (12, None, 5),
        (5, 1.3, 6),
    ]
    assert read.set_aside["row"].to_list() == [2, 5]
    assert frame["dbh"][1] == -2


def test_heights_to_predict_at_may_pass_the_tip():
    frame = pl.DataFrame({"dbh": 20.0, "height": 15.0, "h": np.arange(0.0, 30)})
    assert_frame_equal(sw.read_trees(frame, ("dbh", "height", "h")).table.drop("row"), frame)


def test_letters_are_the_trees_sizes_unless_sections_are_wanted():
    frame = pl.DataFrame({"tree": ["a", "b"], "h": [12.0, 14], "d": [15.0, 16]})
    assert sw.read_trees(frame).table.columns == ["tree", "dbh", "height", "row"]
    assert sw.read_trees(frame, ("tree", "h")).table.columns == ["tree", "h", "d", "row"]


def test_a_missing_column_is_named_with_the_option(saved):
    path = saved("Nummer,Dicke\n1,12\n")
    with pytest.raises(sw.StemwiseError, match=r"'Nummer', 'Dicke'.*'dbh': 'HEADER'"):
        sw.read_trees(path)
    with pytest.raises(sw.StemwiseError, match="Did you mean 'Dicke'"):
        sw.read_trees(path, columns={"dbh": "Dike"})
    assert sw.read_trees(path, columns={"dbh": "dicke"}).headers == {"dbh": "Dicke"}


def test_a_column_can_be_ignored_or_overruled():
    frame = pl.DataFrame({"species": ["a"], "dbh": [10.0], "later": [12.0]})
    table = sw.read_trees(frame, columns={"species": "", "dbh": "later"}).table
    assert table.to_dicts() == [{"dbh": 12, "species_original": "a", "dbh_original": 10, "row": 1}]


PLOTS = """talhao;area;parcela;area parcela (ha);fuste;cat;dap;ht
01;50,5;1;0,04;1;Normal;17,5;26
;;;;1;Bifurcada;12;0
;;;;2;Bifurcada;9;
;;2;0,05;1;Morta;14;NA
;;;;1;Falha;NA;NA
;;;;1;X7;15;
02;40;3;0,04;;;;
"""


def test_a_plot_sheet(saved):
    table = sw.read_trees(saved(PLOTS)).table
    assert table["plot"].to_list() == list("1112223")
    assert table["plot_area"].to_list() == [400] * 3 + [500] * 3 + [400]
    assert table["stratum_area"].to_list() == [50.5] * 6 + [40]
    assert table["status"].to_list() == ["live"] * 3 + ["dead", "missing", None, "live"]
    assert table["height"].count() == 1


def test_unknown_status_codes_are_listed_and_mapped(saved, tmp_path):
    read = sw.read_trees(saved(PLOTS))
    write_table(read.table, tmp_path / "again.csv")
    for unsettled in (read, sw.read_trees(tmp_path / "again.csv")):
        with pytest.raises(sw.StemwiseError, match="'X7': 'live'"):
            unsettled.require_known_status()
    assert sw.read_trees(saved(PLOTS), status_codes={"x7": "dead"}).table["status"][5] == "dead"


def test_stout_trees_can_be_confirmed():
    frame = pl.DataFrame({"dbh": np.linspace(80, 120, 9), "height": np.linspace(9, 11, 9)})
    with pytest.raises(sw.StemwiseError, match=r"'dbh': 'mm'.*\n  units={'dbh': 'cm'}"):
        sw.read_trees(frame)
    assert sw.read_trees(frame, units={"dbh": "cm"}).table["dbh"][0] == 80


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_stream_gives_what_a_whole_read_gives(encoding, saved, monkeypatch):
    monkeypatch.setattr(trees, "PLANNED_ROWS", 20)
    monkeypatch.setattr(text_files, "_PIECE_CHARACTERS", 500)
    lines = [
        f'{f"P{n // 7}" * (n % 7 == 0)};{"1.200" * (n % 7 == 0)};"Ipê\n{n % 3}";{-1 if n % 50 == 9 else 10 + n % 9},5'
        for n in range(400)
    ]
    path = saved("Title\nplot;plot area;species;DAP\n" + "\n".join(lines) + "\nTotal;;;5000\n", encoding=encoding)
    whole, batches = sw.read_trees(path), list(sw.stream_trees(path, batch_rows=13))
    assert max(len(batch.table) for batch in batches) <= 13
    assert_frame_equal(pl.concat(batch.table for batch in batches), whole.table)
    assert_frame_equal(pl.concat(batch.set_aside for batch in batches), whole.set_aside)
    assert (len(whole.table), len(whole.set_aside), set(whole.table["plot_area"])) == (400, 8, {1200})


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_batches_written_and_streamed(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "PLANNED_ROWS", 20)
    frame = pl.DataFrame({"tree": [f"t{n}" for n in range(100)], "dbh": np.linspace(10, 30, 100)})
    write_batches(frame.iter_slices(30), tmp_path / f"trees{suffix}")
    assert [path.name for path in tmp_path.iterdir()] == [f"trees{suffix}"]
    batches = sw.stream_trees(tmp_path / f"trees{suffix}", batch_rows=40)
    assert_frame_equal(pl.concat(batch.table for batch in batches).drop("row"), frame)


def test_a_failed_write_leaves_the_earlier_file(saved):
    def batches():
        yield pl.DataFrame({"x": [1]})
        raise sw.StemwiseError("A later batch is faulty.")

    path = saved("earlier")
    with pytest.raises(sw.StemwiseError):
        write_batches(batches(), path)
    assert path.read_text() == "earlier"


@given(
    st.lists(st.text("=+-@'a1,\"<>", min_size=1, max_size=5).filter(lambda t: t.strip("-'\"")), min_size=1, max_size=5)
)
def test_labels_stay_text_in_a_spreadsheet_and_read_back_the_same(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("labels") / "out.csv"
    write_table(pl.DataFrame({"=label": labels, "x": 1.5, "y": 2}), path)
    written = pl.read_csv(path, infer_schema=False, has_header=False).to_series()
    assert not written.str.contains(r"^[=@]|^[+-].*[a=@+<-]").any()
    assert sw.read_table(path, separator=",").labels("=label").to_list() == labels


def test_imperial_results_read_back_as_metric():
    metric = pl.DataFrame(
        {"tree": ["a"], "dbh": 25.4, "height": 30.48, "volume": 1.0, "basal_area_per_ha": 1.0, "n": 1}
    )
    shown = sw.to_imperial(metric, {"n": "1/ha"})
    assert shown.columns == ["tree", "dbh_in", "height_ft", "volume_ft3", "basal_area_ft2_per_ac", "n_per_ac"]
    assert shown.row(0)[1:] == pytest.approx((10, 100, 35.3146667, 4.356, 0.40468564))
    assert sw.read_trees(shown).table.select("dbh", "height").row(0) == (25.4, 30.48)


def test_trees_remember_the_units_that_they_were_read_in():
    read = sw.read_trees({"DBH (in)": [10.0], "height": [60.0]}, units={"height": "ft"})
    assert read.units == {"dbh": "in", "height": "ft"}
