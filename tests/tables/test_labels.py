"""Labels and units as crews write them give the clean file's result, or a question. All sheets are simulated."""

import polars as pl
import pytest
import xlsxwriter
from polars import col

import stemwise as sw
from stemwise.core.errors import Question
from stemwise.tables import trees
from stemwise.tables.formats import text_files

PLOTS = pl.DataFrame(
    [(f"P{1 + n // 6}", "North", "Açaí", 400, 15.0 + n * 7 % 17, 15.0 + n * 7 % 17 / 2) for n in range(24)],
    schema=["plot", "stratum", "species", "plot_area", "dbh", "height"],
    orient="row",
)
IS_ODD = pl.row_index() % 2 == 1


def answers(table, read=sw.read_trees):
    with pytest.raises(Question) as asked:
        read(table)
    return [{answer.option.keyword: answer.option.value} for answer in asked.value.answers]


def dittoed(table, mark, *names):
    text = table.cast(pl.String)
    return text.with_columns(pl.when(col(n) == col(n).shift()).then(pl.lit(mark)).otherwise(n).alias(n) for n in names)


@pytest.fixture
def in_batches(monkeypatch):
    monkeypatch.setattr(trees, "PLANNED_ROWS", 1)
    monkeypatch.setattr(text_files, "_PIECE_CHARACTERS", 100)

    def read(path, **options):
        batches = [batch.table for batch in sw.stream_trees(path, batch_rows=4, **options)]
        assert len(batches) > 4
        return pl.concat(batches)

    return read


def test_letter_case_makes_no_new_label(saved, in_batches):
    lower = col("plot", "stratum").str.to_lowercase()
    typed = PLOTS.with_columns(pl.when(pl.row_index() % 6 > 1).then(lower).otherwise(col("plot", "stratum")))
    path = saved(typed.with_columns(species=pl.when(pl.row_index() > 9).then(pl.lit("ACAI")).otherwise("species")))
    for table in (sw.read_trees(path).table, in_batches(path)):
        assert table.select(PLOTS.columns).equals(PLOTS)
    assert "'North' = 'north'" in sw.read_trees(path).reading[1]


def test_two_spellings_of_a_species_or_tree_are_fitted_as_one(tidy):
    typed = tidy.with_columns(
        species=pl.when(col("plot") == "A").then(pl.lit("Pinus taeda")).otherwise(pl.lit("pinus_taeda")),
        tree=pl.when(IS_ODD).then(pl.lit("t")).otherwise(pl.lit("T")) + col("tree"),
    )
    assert sw.read_stems(typed).table["tree"].n_unique() == 6
    assert sw.fit_taper(typed, "ormerod_1973").species == ("Pinus taeda",)


@pytest.mark.parametrize("mark", ['"', "''", "〃", "idem", "Ditto", "-//-"])
def test_ditto_marks_repeat_the_cell_above(mark, saved, in_batches):
    sheet = dittoed(PLOTS, mark, "plot", "stratum", "plot_area")
    for path in (saved(sheet), saved(sheet.write_csv(quote_style="never"), "typed.csv")):
        for table in (sw.read_trees(path).table, in_batches(path)):
            assert table.select(PLOTS.columns).equals(PLOTS)


def test_ditto_marks_along_stems(tidy, saved):
    read = sw.read_stems(saved(dittoed(tidy, '"', "tree", "dbh", "height")))
    assert read.table.drop("row").equals(tidy)


def test_a_leading_zero_is_asked_about(saved, in_batches):
    path = saved(PLOTS.with_columns(plot=PLOTS["plot"].clone().scatter(23, "P01")))
    for read in (sw.read_trees, in_batches):
        same, different = answers(path, read)
    assert in_batches(path, **same)["plot"][-1] == "P1"
    assert sw.read_trees(path, **different).table["plot"].n_unique() == 5


def test_zeros_that_cannot_confuse_are_not_asked_about():
    sheet = {"plot": ["1.05", "1.05", "1.5", "1.5"], "tree": ["01", "02", "1", "2"], "dbh": [20, 21, 22, 23]}
    assert sw.read_trees(sheet).table["tree"].to_list() == sheet["tree"]


def test_a_spreadsheets_errors_are_listed(tmp_path, saved):
    rows = [["plot", "dbh", "height", "count"], ["A", 20, 18, 1], ["A", "#DIV/0!", 19, 1], ["#REF!", 21, 18, 1]]
    rows += [["B", 22, 19, "#VALUE!"], *[["B", 23, "#N/A", 1]] * 6]
    with xlsxwriter.Workbook(tmp_path / "sheet.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write(row, column, *(("=1/0", None, cell) if str(cell)[0] == "#" else (cell,)))
    for path in (tmp_path / "sheet.xlsx", saved("".join(",".join(map(str, cells)) + "\n" for cells in rows))):
        read = sw.read_trees(path, optional=["count"])
        assert read.set_aside["row"].to_list() == list(range(3, 12))
        assert read.set_aside["reason"][0] == "'dbh' holds a spreadsheet's error ('#DIV/0!')"
        assert read.table["plot"].null_count() == 1


@pytest.mark.parametrize(
    "typed",
    [
        PLOTS.with_columns(col("dbh") / 2.54),
        PLOTS.with_columns(col("dbh") / 2.54, col("height") / 0.3048),
        PLOTS.with_columns(col("dbh") / 2.54).rename({"dbh": "dbh (in)"}),
        PLOTS.with_columns(col("dbh") / 2.54, col("height") / 0.3048).rename({"height": "height_ft"}),
    ],
)
def test_inches_that_could_pass_for_centimetres_are_asked_about(typed):
    typed = typed.drop("plot_area")
    readings = [sw.read_trees(typed, **answer).table.select(col("dbh", "height").round(6)) for answer in answers(typed)]
    assert any(reading.equals(PLOTS.select("dbh", "height")) for reading in readings)


def test_millimetres_with_no_heights_are_asked_about_and_slender_clones_are_not():
    young = PLOTS.drop("height").with_columns(col("dbh") * 5)
    assert answers(young) == [{"units": {"dbh": "mm"}}, {"units": {"dbh": "cm"}}]
    assert sw.read_trees(PLOTS.with_columns(height=1.8 * col("dbh"))).units["dbh"] == "cm"


def test_bare_columns_beside_inches_are_imperial():
    metric = {"dominant_height": 24.384, "dominant_dbh": 38.1, "stocking": 247.105, "basal_area": 22.9568}
    row = {
        "dbh (in)": 10,
        "h": 16,
        "d": 8,
        "dominant_height": 80,
        "dominant_dbh": 15,
        "stocking": 100,
        "basal_area": 100,
    }
    read = sw.read_trees({name: [value] for name, value in row.items()}, ("h",), optional=[*metric]).table
    expected = metric | {"h": 4.8768, "d": 20.32}
    assert read.select(*expected).row(0, named=True) == pytest.approx(expected, rel=1e-5)
