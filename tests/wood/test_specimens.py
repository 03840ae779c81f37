import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import stemwise as sw

DENSITY, LENGTH, TIME = "density_kg_m3", "length_mm", "transit_time_us"
INPUTS = [DENSITY, "velocity_m_s", "dynamic_modulus_mpa"]
TARGETS = ["hardness_mpa", "moe_mpa", "compression_strength_mpa"]


def names(variables):
    return [variable.name for variable in variables]


def changed(table, column, at, value):
    cells = table[column].cast(pl.String).to_list()
    cells[at] = value
    return table.with_columns(pl.Series(column, cells))


def test_usual_columns_are_recognised(example):
    read = sw.read_specimens(example)
    assert (names(read.inputs), names(read.targets), read.group) == (INPUTS, TARGETS, "tree")


@given(
    st.sampled_from([("Density (g/cm³)", 0.55), ("density", 0.55), ("Rohdichte", 550), ("ρ [lb/ft3]", 34.335378)]),  # noqa: RUF001
    st.sampled_from([("L (m)", 0.3), ("Comprimento", 30), ("length", 300), ("length_in", 11.811024)]),
    st.sampled_from([("Transit time (µs)", 60), ("tempo", 60), ("ToF, ms", 0.06), ("time_s", 6e-5)]),
)
def test_550_kg_m3_at_5000_m_s_is_13750_mpa_in_any_units(density, length, time):
    table = {
        name: value * np.linspace(1, 1.1 + place / 10, 12)
        for place, (name, value) in enumerate((density, length, time))
    }
    assert_allclose(sw.read_specimens(table | {"mor": np.arange(40.0, 52)}).x[0, 1:], [5000, 13_750], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"inputs": ["density", "velocity", "Ed"]}, INPUTS),
        ({"inputs": ["density", "length", "transit time"]}, INPUTS),
        ({"inputs": "dynamic_modulus"}, ["dynamic_modulus_mpa"]),
        ({"inputs": "density"}, [DENSITY]),
        ({"derive": False}, [DENSITY, LENGTH, TIME]),
        ({"inputs": ["density", "moe"], "targets": "hardness"}, [DENSITY, "moe_mpa"]),
    ],
)
def test_inputs_can_be_named(example, options, expected):
    assert names(sw.read_specimens(example, **options).inputs) == expected


def test_options_give_roles_and_units_to_unknown_headers(example):
    table = example.rename({DENSITY: "A", TIME: "B"}).with_columns(pl.col("A") / 16.018463374, pl.col("B") / 1000)
    read = sw.read_specimens(table, columns={"density": "A", "time": "B"}, units={"density": "lb/ft3", "B": "ms"})
    assert_allclose(read.x[:, 1:], sw.read_specimens(example).x[:, 1:])


def test_columns_about_the_test_itself_are_not_mistaken_for_measurements(example):
    others = ("loading speed (mm/min)", "bending_span_mm", "compression wood (%)", "Strength class", "time to failure")
    table = example.rename({TIME: "Stress wave (µs)"}).with_columns(**dict.fromkeys(others, np.arange(40) % 3 + 1))
    read = sw.read_specimens(table)
    assert (names(read.inputs), names(read.targets)) == (INPUTS, TARGETS)


def test_basic_density_does_not_give_a_dynamic_modulus(example):
    read = sw.read_specimens(example.rename({DENSITY: "Densidade básica"}))
    assert names(read.inputs) == ["Densidade básica", "velocity_m_s"]


def test_categories_get_a_column_a_level_and_age_stays_a_number(example):
    table = example.with_columns(species=pl.Series(["a", "b"] * 20), age=pl.Series([7, 9] * 20), site=np.arange(40) % 3)
    read = sw.read_specimens(table, categories="site")
    assert {each.name: each.levels for each in read.inputs if each.levels} == {
        "species": ("a", "b"),
        "site": tuple("012"),
    }
    assert read.x.shape == (40, 3 + 2 + 1 + 3)


def test_bad_cells_are_listed_and_cost_no_more_than_they_must(example):
    table = example
    for slip in ((DENSITY, 0, "0.61"), (TIME, 1, None), ("moe_mpa", 2, "broke"), ("moe_mpa", 3, "0"), (TIME, 4, "2.9")):
        table = changed(table, *slip)
    read = sw.read_specimens(changed(table, "hardness_mpa", 5, None))
    assert read.set_aside["row"].to_list() == [1, 2, 3, 4, 5]
    assert read.rows[:3].tolist() == [3, 4, 6]
    assert np.isnan(read.y).sum(axis=0).tolist() == [1, 2, 0]


def test_recognised_columns_that_are_constant_or_mostly_empty_are_left_out_aloud(example):
    read = sw.read_specimens(example.with_columns(moisture=12, age=(few := pl.Series([5, 6] + [None] * 38)), mor=few))
    assert (names(read.inputs), len(read.y)) == (INPUTS, 40)
    assert "'moisture' is 12 for every specimen" in read.reading[1]
    assert "Left out 'age'" in read.reading[1]
    assert "Left out 'mor'" in read.reading[1]


def test_specimens_without_a_tree_are_groups_of_their_own(example):
    read = sw.read_specimens(changed(changed(example, "tree", 0, None), "tree", 1, None))
    assert len(set(read.groups)) == 21


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.head(9), {}, "Too few specimens: 9 have 'hardness_mpa'"),
        (lambda t: t.with_columns(mc=12), {"inputs": ["density", "mc"]}, "'mc' is 12 for every specimen"),
        (lambda t: t.with_columns(moe_mpa=9000), {"targets": "moe"}, "'moe_mpa' is 9000 for every specimen"),
        (lambda t: t, {"inputs": ["moe"], "targets": ["moe_mpa"]}, "both a target and an input"),
        (lambda t: t, {"inputs": ["Ed"], "targets": ["density"]}, "both a target and an input"),
        (lambda t: t.with_columns(e=pl.col("moe_mpa") / 1000), {"inputs": "e"}, "is the input 'e' again"),
        (lambda t: t.rename({DENSITY: "density_g_cm3"}), {}, "'density_g_cm3' is not possible for wood"),
        (lambda t: t.rename({"moe_mpa": "MOE (GPa)"}), {}, "is not possible for wood"),
        (lambda t: t.rename({LENGTH: "length_cm"}), {}, "the velocity from 'length_cm' and 'transit_time_us'"),
        (lambda t: t.select(LENGTH, TIME, "moe_mpa", density=pl.col(DENSITY) / 16), {}, "unit of 'density' cannot"),
        (lambda t: t, {"inputs": ["densty"]}, "no column 'densty'"),
        (lambda t: t, {"inputs": ["specimen"]}, "too many to learn from"),
        (lambda t: t, {"targets": ["tree"]}, "holds text"),
        (lambda t: t, {"units": {"density": "stones"}}, "Unknown unit"),
        (lambda t: t.drop(TARGETS), {}, "usual name of a target"),
        (lambda t: t.select(TARGETS), {}, "usual name of an input"),
        (lambda t: t.with_columns(tree=np.arange(40) % 2), {}, "only 2 of 'tree'"),
    ],
)
def test_unusable_tables_get_a_clear_message(example, change, options, message):
    with pytest.raises(sw.StemwiseError, match=message):
        sw.read_specimens(change(example), **options)


def test_a_code_for_missing_in_a_column_of_unknown_kind_is_not_a_value():
    table = sw.example_specimens().with_columns(score=pl.Series([-9999, *range(39)]))
    assert sw.read_specimens(table, targets="score").set_aside["row"].to_list() == [1]
