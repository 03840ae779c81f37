import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from stemwise.formula.expression import apply, as_expr, symbol
from stemwise.formula.parsing import parse_expression
from stemwise.formula.program import Program
from stemwise.learn import boosting
from stemwise.learn.genetic import has_pole
from stemwise.learn.registry import fit_learner
from stemwise.learn.simplify import simplified, with_coefficients

X = np.random.default_rng(0).uniform(0.5, 3, (200, 3)).round(1)
Y = np.exp(-X[:, 0]) + X[:, 1] / X[:, 2]


@pytest.mark.parametrize("depth", [1, 10])
def test_the_arrays_predict_what_catboost_does(depth):
    pytest.importorskip("catboost")
    model = boosting.train_catboost(X, Y, {"iterations": 30, "depth": depth})
    trees = boosting.as_arrays(model)
    borders = trees.thresholds[np.isfinite(trees.thresholds)]
    new = np.vstack([X, 3 * X - 3, *(np.outer(borders * nudge, [1, 1, 1]) for nudge in (1, 1 + 1e-9, 1 + 1e-6))])
    assert_allclose(trees.predict(new), model.predict(new), rtol=1e-12)
    assert np.isnan(trees.predict(np.array([[1, np.nan, 1]]))).all()


def test_tuning_keeps_groups_whole_and_picks_the_lower_error(monkeypatch):
    pytest.importorskip("catboost")
    monkeypatch.setattr(boosting, "TUNING_GRID", {"depth": (2,), "learning_rate": (1e-4, 0.3)})
    groups, trained, train = np.arange(200) // 10, [], boosting.train_catboost
    monkeypatch.setattr(boosting, "train_catboost", lambda x, y, more: trained.append(x) or train(x, y, more))
    monkeypatch.setattr(boosting, "run_tasks", lambda function, tasks, label: list(map(function, tasks)))
    x = np.column_stack([X, groups])
    trees = fit_learner("catboost", x, Y, groups=groups, iterations=20, tune=True)
    assert np.std(trees.predict(x) - Y) < 0.3 * np.std(Y)
    assert len(trained) == 11
    assert all(set(np.bincount(rows[:, 3].astype(int))) <= {0, 10} for rows in trained)


leaves = st.sampled_from([symbol("x"), symbol("y"), 0.7 * symbol("x"), -2 * symbol("y"), as_expr(1.5), as_expr(-0.25)])
expressions = st.recursive(
    leaves,
    lambda part: (
        st.builds(apply, st.sampled_from(["add", "subtract", "multiply", "divide"]), part, part)
        | st.builds(apply, st.sampled_from(["exp", "log"]), part)
    ),
    max_leaves=10,
)


@given(st.lists(expressions, min_size=8, max_size=8))
def test_simplifying_changes_no_value(some):
    inputs = {"x": X[:, 0] + 0.013, "y": X[:, 1] + 0.007}
    for expression in some:
        if not has_pole(expression, inputs, (-1e4, 1e4)):
            formula, constants = with_coefficients(simplified(expression), ("x", "y"))
            assert_allclose(formula(inputs | constants) - Program([expression])(inputs)[0], 0, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "constants"),
    [("2*x + 3*x - 4*(0.5*x + 2)", 2), ("(2*x)*(3*y)/(5*x + 7)", 2), ("3*exp(2*x + 4) + 7*log(5*y)", 4)],
)
def test_simplifying_leaves_no_redundant_constant(text, constants):
    assert len(with_coefficients(simplified(parse_expression(text)), ("x", "y"))[1]) == constants


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("1e-9/(x - 0.55555)", True), ("log(x - 0.05)", True), ("1/((x - 0.5)^2 + 1e-6)", True), ("1/(x + 0.5)", False)],
)
def test_poles_are_found_between_the_points(text, verdict):
    assert has_pole(parse_expression(text), {"x": np.linspace(0, 1, 11)}, (-10, 10)) is verdict


def test_evolution_recovers_a_formula_and_repeats():
    pytest.importorskip("pyoperon")
    y = 2 + 3 * X[:, 1] / X[:, 2]
    first, second = (
        fit_learner("genetic_programming", X, y, population=100, generations=21, max_nodes=15) for _ in "ab"
    )
    assert_allclose(first.predict(X + 0.05), 2 + 3 * (X[:, 1] + 0.05) / (X[:, 2] + 0.05), rtol=1e-3)
    assert (first.formula.text, first.coefficients) == (second.formula.text, second.coefficients)


def test_the_true_formula_is_rejected_if_it_has_a_plausible_pole():
    pytest.importorskip("pyoperon")
    plausible = np.linspace(-0.3, 3, 2000)[:, None]
    found = fit_learner(
        "genetic_programming", X[:, :1], 1 / X[:, 0], population=100, generations=5, plausible=plausible
    )
    assert np.abs(found.predict(np.linspace(-0.3, 3, 10**5)[:, None])).max() < 4
