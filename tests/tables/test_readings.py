"""Answers that are kept."""

import polars as pl
import pytest

import stemwise as sw
from stemwise.cli.app import main
from stemwise.core.errors import Question
from stemwise.tables.readings.saving import keep_reading

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
TREES = pl.DataFrame(
    {"plot": [1] * 8 + [2] * 8, "größe": range(200, 360, 10), "height": 20, "flag": [*"nnny"] * 4, "moss": [*"ab"] * 8}
)
ANSWERS = {"columns": {"dbh": "größe"}, "units": {"dbh": "mm"}, "drop": "flag=y", "ignore_rest": True, "plot_area": 400}


def inventory(path, **options):
    return sw.inventory(path, volume="0.0001*dbh^2.5", **options)


def stems(path, **options):
    return inventory(path, **options).totals["per_ha"][0]


@pytest.fixture
def written(tmp_path):
    def write(table, name="next.csv"):
        table.write_csv(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def reading(written, tmp_path):
    inventory(written(TREES, "first.csv"), **ANSWERS).reading_plan.save(tmp_path / "reading.toml")
    return tmp_path / "reading.toml"


def test_a_reading_serves_the_next_file_and_a_new_header_asks_again(reading, written):
    assert stems(written(TREES.drop("moss").head(12)), saved_reading=reading) == 25 * 9 / 2
    assert stems(written(TREES.filter(flag="n")), saved_reading=reading) == 150
    assert stems(written(TREES), saved_reading=reading, plot_area=200) == 300
    with pytest.raises(Question, match="'lichen'") as asked:
        stems(written(TREES.with_columns(lichen="moss")), saved_reading=reading)
    assert len(asked.value.questions) == 1
    with pytest.raises(sw.StemwiseError, match=r"is for other files: next\.csv has no column 'flag'"):
        stems(written(TREES.drop("flag")), saved_reading=reading)


def test_a_value_that_the_answers_never_met_is_asked_about(reading, written):
    path = written(TREES.with_columns(pl.col("flag").replace("y", "yes")))
    with pytest.raises(Question, match="'flag' has 'yes'"):
        stems(path, saved_reading=reading)
    assert stems(path, saved_reading=reading, status_codes={"flag:yes": "cut"}) == 150


def test_a_column_that_raised_no_question_is_not_kept_as_harmless(written, tmp_path):
    first = written(TREES.with_columns(harvested=pl.lit("n")), "first.csv")
    inventory(first, **ANSWERS).reading_plan.save(saved := tmp_path / "reading.toml")
    with pytest.raises(Question, match="'harvested'"):
        stems(written(TREES.with_columns(harvested="moss")), saved_reading=saved)


def test_a_folder_keeps_a_reading_for_each_layout(reading, written, tmp_path):
    other = written(pl.DataFrame({"size": [10.0]}), "other.csv")
    sw.read_trees(other, columns={"dbh": "size"}, units={"dbh": "in"}).plan.save(second := tmp_path / "second.toml")
    for each in (reading, second, reading):
        kept = keep_reading(each, tmp_path)
    assert kept.read_text("utf-8").count("[[reading]]") == 2
    assert stems(written(TREES)) == 150
    assert "The answers in stemwise.toml were used." in sw.read_trees(other).reading[1]
    assert sw.read_trees(other).table["dbh"].to_list() == [25.4]
    assert sw.read_trees(written(pl.DataFrame({"dbh": [20.0]}))).table["dbh"].to_list() == [20.0]


def test_confirmed_rows_hold_for_that_one_file(written, tmp_path):
    giant = TREES.with_columns(TREES["größe"].clone().scatter(0, 2500))
    inventory(path := written(giant), **ANSWERS, confirm=[2]).reading_plan.save(reading := tmp_path / "reading.toml")
    assert stems(path, saved_reading=reading) == 150
    with pytest.raises(Question, match="slip"):
        stems(written(giant.head(15)), saved_reading=reading)


def test_a_run_writes_its_reading_and_takes_it_back(written, tmp_path):
    common = ["inventory", str(written(TREES)), "--volume", "0.0001*dbh^2.5", "--out", str(out := tmp_path / "out")]
    answers = "--column dbh=größe --unit dbh=mm --drop flag=y --ignore moss --plot-area 400 --inner-plot 21:100"
    main([*common, *answers.split()])
    first = (out / "totals.csv").read_text(), (out / "reading.toml").read_text("utf-8")
    main([*common, "--reading", str(out / "reading.toml")])
    assert ((out / "totals.csv").read_text(), (out / "reading.toml").read_text("utf-8")) == first
    assert str(tmp_path) not in first[1]


ENTRY = 'stemwise_reading = 1\n[[reading]]\nheaders = ["plot"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a saved reading"),
        ('[project]\nname = "x"', "not a saved reading"),
        ("\udcff\udcfe\x00", "not a saved reading"),
        (ENTRY[:-5], "is damaged"),
        ("a = " + "[" * 5000 + "]" * 5000, "is damaged"),
        ("#" * 3_000_000, "the limit is"),
        ("stemwise_reading = 2", "later version"),
        (ENTRY + '[reading.options]\nplots = ["other.csv"]', "reading.0.options.plots"),
        (ENTRY + '[reading.options]\nplot_area = "__import__(1)"', "reading.0.options.plot_area"),
        (ENTRY + "[reading.options]\nplot_area = nan", "is damaged"),
        (ENTRY + '[reading.options]\ndate_order = "ymd"', "is damaged"),
        (ENTRY + '[reading.beside]\nheader = "a"\nword = "b"\ntables = ["../c"]', "reading.0.beside"),
    ],
    ids=range(12),
)
def test_a_damaged_or_foreign_reading_is_refused(text, message, written, tmp_path):
    (tmp_path / "stemwise.toml").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(sw.StemwiseError, match=message):
        sw.read_trees(written(TREES))


def test_the_first_version_of_the_format_still_opens(fixtures, written):
    assert stems(written(TREES), saved_reading=fixtures / "readings" / "version_1.toml") == 150


def test_the_standard_exports_have_a_users_form():
    from importlib.resources import files

    from stemwise.tables.readings.form import load_readings

    shipped = load_readings(files("stemwise.tables.readings") / "standard.toml")
    assert [reading.name for reading in shipped] == ["FIA", "ForestGEO", "ForestPlots"]
