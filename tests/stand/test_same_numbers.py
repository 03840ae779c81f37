"""One simulated forest, written and read in several ways, gives the same numbers in every command."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stemwise as sw
from stemwise.cli.app import main

LABELS = ["cluster", "plot", "tree", "row", "count"]
# These come from random draws, which go by a tree's label or row. So they agree only as two seeds do.
DRAWN = ["model_se", "year_model_se", "height_se", "taper_se"]
PRICES = {"product": ["saw", "pulp"], "length": [4.0, 2.0], "min_top": [18, 8], "price": [60, 20]}


def tally():
    """Three clusters of two plots, whose labels and trees' labels restart. Each row is of one to three stems."""
    rng, rows = np.random.default_rng(0), np.arange(48)
    dbh = (rng.uniform(14, 40, 48) + rows // 16).round(1)
    height = (1.3 + 2.6 * dbh**0.62 * (0.9 + 0.1 * (rows // 16)) * rng.lognormal(0, 0.04, 48)).round(1)
    labels = {"cluster": rows // 16 + 1, "plot": rows // 8 % 2 + 1, "tree": rows % 8 + 1}
    return pl.DataFrame(labels | {"plot_area": 400, "dbh": dbh, "height": height, "count": rng.integers(1, 4, 48)})


def remeasured():
    """Some heights are missing, one tree shrinks, and one has no dbh."""
    first = tally().drop("count").with_columns(visit=2015)
    second = first[1:].with_columns(
        pl.col("dbh") + pl.when(pl.int_range(pl.len()) == 9).then(-2).otherwise(2), visit=2020
    )
    trees, place = pl.concat([first, second.with_columns(pl.col("height") + 1)]), pl.int_range(pl.len())
    trees = trees.with_columns(status=pl.lit("live"))
    return trees.with_columns(pl.when(place != 61).then("dbh"), pl.when(pl.col("tree") % 2 == 0).then("height"))


def run(folder, command, trees, *options):
    """The tables that a command writes, by name."""
    folder.mkdir(exist_ok=True)
    trees.write_csv(path := folder / "trees.csv")
    sw.taper_equation("ormerod_1973", b1=0.7).save(model := folder / "model.json")
    pl.DataFrame(PRICES).write_csv(prices := folder / "prices.csv")
    (out := folder / "out").mkdir()
    words = {
        "inventory": [path, f"--taper={model}", "--jobs=1", f"--out={out}"],
        "height": [path, "--models=mixed", "--jobs=1", f"--out={out}"],
        "predict": [model, path, "--jobs=1", f"--out={out}/predictions.csv"],
        "buck": [model, path, f"--products={prices}", "--jobs=1", f"--out={out}"],
        "check": [path, f"--out={out}"],
    }
    main([command, *map(str, words[command]), *options])
    return {each.stem: pl.read_csv(each, infer_schema_length=None) for each in out.glob("*.csv")}


def assert_same(found, expected, but=()):
    """The solver stops within 1e-8 or so of its optimum, wherever the order of the plots has it start."""
    assert found.keys() == expected.keys() and found
    for name in found:
        numbers = (each[name].select(pl.selectors.numeric()).drop(but, strict=False) for each in (found, expected))
        assert len(found[name]) == len(expected[name]), name
        assert_frame_equal(*numbers, rel_tol=1e-6, abs_tol=1e-6, check_dtypes=False)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing takes most of a command's time, and changes no number."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, file, **_: None)


COMMANDS = ["inventory", "height", "predict", "buck", "check"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_language(command, tmp_path):
    trees = remeasured() if command == "inventory" else tally()
    english = run(tmp_path / "en", command, trees)
    for language in ("pt", "es"):
        assert_same(run(tmp_path / language, command, trees, f"--language={language}"), english)


@pytest.mark.parametrize("command", COMMANDS)
def test_labels_that_restart_and_labels_that_do_not(command, tmp_path):
    trees = remeasured() if command == "inventory" else tally()
    plot = 10 * pl.col("cluster") + pl.col("plot")
    unique = trees.with_columns(plot=plot, tree=10 * plot + pl.col("tree"))
    found, expected = run(tmp_path / "restart", command, trees), run(tmp_path / "unique", command, unique)
    assert_same(found, expected, [*LABELS, *DRAWN])
    if command == "inventory":
        assert found["totals"]["height_se"][-1] == pytest.approx(expected["totals"]["height_se"][-1], rel=0.2)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_tally_and_its_expanded_copy(command, tmp_path):
    trees = tally()
    if command in ("inventory", "height"):  # a height is measured on one stem
        trees = trees.with_columns(pl.when(count=1).then("height"))
    copies = np.repeat(np.arange(len(trees)), trees["count"])
    expanded = trees[copies].drop("count").with_columns(tree=pl.int_range(pl.len()))
    found, expected = run(tmp_path / "tally", command, trees), run(tmp_path / "expanded", command, expanded)
    for name in found.keys() & {"trees", "heights", "predictions", "as_read"}:
        if command == "inventory":
            found[name] = found[name].with_columns(pl.col("stems_per_ha") / pl.col("count"))
        found[name] = found[name][copies]
    if command == "buck":
        found["logs"] = found["logs"].join(pl.DataFrame({"row": copies + 2}), on="row", maintain_order="right_left")
    assert_same(found, expected, [*LABELS, *DRAWN])
    if command == "inventory":
        assert found["totals"]["model_se"][-1] == pytest.approx(expected["totals"]["model_se"][-1], rel=0.05)
