"""A slip is set aside before any fit, and a sound tree is not. All trees are simulated, unless they are field data."""

import numpy as np
import polars as pl
import pytest
from polars import col

import stemwise as sw
from stemwise.core.errors import Question
from stemwise.stand.design.slips import require_small
from stemwise.tables.checks.slipped_sizes import without_slips

DBH = np.linspace(10, 48, 40)
TREES = pl.DataFrame({"dbh": DBH, "height": (1.3 + 30 * DBH / (12 + DBH)) * (1 + 0.05 * np.sin(7 * np.arange(40)))})


def times(table, name, at, factor):
    return table.with_columns(pl.when(pl.row_index().is_in(at)).then(col(name) * factor).otherwise(name).alias(name))


@pytest.mark.parametrize(
    ("name", "at", "factor"),
    [
        *(("d", [at], 10) for at in (0, 1, 2, 5)),
        *(("d", [at], 0.1) for at in (0, 1, 4)),
        *(("dbh", list(range(6)), factor) for factor in (10, np.pi, 0.1)),
        ("height", list(range(6)), 7),
    ],
)
def test_a_slip_in_a_stem_is_set_aside_unless_it_is_confirmed(name, at, factor, tidy):
    slipped = times(tidy, name, at, factor)
    read = sw.read_stems(slipped)
    assert read.set_aside["row"].to_list() == [row + 1 for row in at]
    assert f"confirm=[{at[0] + 1}]" in read.reading[-1]
    assert sw.read_stems(slipped, confirm=[at[0] + 1]).set_aside.is_empty()
    with pytest.warns(sw.StemwiseWarning, match="set aside"):
        assert sw.fit_taper(slipped, "ormerod_1973").coefficients["b1"] == pytest.approx(1, abs=0.002)


def test_a_height_that_lost_a_digit_takes_its_whole_stem(tidy):
    assert "1" not in sw.read_stems(times(tidy, "height", range(6), 0.1)).table["tree"]


@pytest.mark.parametrize(("name", "factor"), [("dbh", 10), ("dbh", 0.1), ("height", 3.2), ("height", 0.1)])
def test_no_height_curve_learns_from_a_slip(name, factor):
    slipped = times(TREES, name, [30], factor)
    with pytest.warns(sw.StemwiseWarning, match="row 31"):
        model = sw.fit_height(slipped, "naslund")
    assert model.sse == pytest.approx(sw.fit_height(TREES.filter(pl.row_index() != 30), "naslund").sse)
    assert sw.fit_height(slipped, "naslund", confirm=[31]).rows == 40


def test_a_slipped_height_is_filled_like_a_missing_one():
    with pytest.warns(sw.StemwiseWarning, match="row 31"):
        filled = sw.fill_heights(times(TREES, "height", [30], 3.2))
    assert filled["height"][30] == pytest.approx(TREES["height"][30], rel=0.06)


def test_one_slip_among_thousands_is_set_aside_too():
    many = pl.concat([TREES] * 60)
    for name, factor in (("height", 3.2), ("dbh", 10)):
        assert without_slips(sw.read_trees(times(many, name, [30], factor))).set_aside["row"].to_list() == [31]


def test_a_slip_among_the_stems_of_one_row_moves_the_total_by_that_stem_alone():
    stems = pl.DataFrame({"row": [2, 2, 3], "dbh": [200.0, 20.0, 20.0], "expanded_area": [100.0, 5_000.0, 14_900.0]})
    stems = stems.with_columns(status=pl.lit("live"), stratum_index=0, height=20.0, baf=pl.lit(None, pl.Float64))
    slip = stems.select("row", "dbh", "height", dbh_correction=0.1, height_correction=1.0, is_slip=True).head(1)
    assert "moves no total by 1%: row 2." in require_small(slip, [stems], np.ones(1))[0]  # 99 of 19,901
    with pytest.raises(Question, match="by 2%: row 2"):  # 99 of 5,001
        require_small(slip, [stems.head(2)], np.ones(1))


def test_giants_are_kept():
    giants = pl.concat([TREES, pl.DataFrame({"dbh": [150.0, 420.0], "height": [45.0, 105.0]})])
    assert sw.fit_height(giants, "power").rows == 42


def test_an_allometry_leaves_out_a_slipped_height_unless_the_volume_bears_it_out():
    def volumes(trees):
        return trees.with_columns(volume=4e-5 * col("dbh") ** 2 * col("height"))

    tall = times(TREES, "height", [30], 3.2)
    for table, left_out in ((volumes(TREES).with_columns(tall["height"]), [31]), (volumes(tall), [])):
        assert sw.compare_allometry(table, models="spurr", folds=2).sample.left_out["row"].to_list() == left_out


@pytest.mark.parametrize("fit", [lambda *a, **k: sw.fit_taper(*a, "ormerod_1973", **k), sw.fit_allometry])
def test_commercial_heights_stop_a_fit_until_they_are_confirmed(fit, tidy):
    cut = tidy.filter(col("h") <= 12).with_columns(height=12.0)
    with pytest.raises(Question, match="commercial height") as asked:
        fit(cut)
    assert "commercial height" in " ".join(fit(cut, confirm=asked.value.answers[0].option.value).cautions)


def test_a_fault_that_most_stems_share_goes_with_the_model(tidy):
    thin = tidy.with_columns(d=pl.when(col("h") == 0.3).then(0.96 * col("dbh")).otherwise("d"))
    assert "the butt is thinner than dbh" in sw.fit_taper(thin, "ormerod_1973").cautions[0]


def test_dbh_is_compared_with_the_profile_where_no_row_is_at_breast_height(tidy):
    sheet = times(tidy, "dbh", range(6), 1.3).filter(col("h") != 1.3)
    assert sw.check_table(sheet).suspicious.filter(col("reason").str.contains("dbh disagrees"))["tree"].to_list() == [
        "1"
    ]


def test_real_trees_are_not_taken_for_slips(field_data):
    for path in field_data.glob("taper*/*.csv"):
        assert not sw.read_stems(path).set_aside["reason"].str.contains("slip").any()
    for path in [*field_data.glob("height/*.csv"), *field_data.glob("biomass/*.csv")]:
        assert without_slips(sw.read_trees(path)).set_aside["reason"].str.contains("slip").sum() <= 2
    suspicious = sw.check_table(field_data / "taper" / "finland_spruce_tls.csv").suspicious
    assert 5 <= suspicious["reason"].str.contains("dbh disagrees").sum() <= 7
