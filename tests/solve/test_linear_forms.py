import numpy as np
import pytest

from stemwise.formula.equation import Formula
from stemwise.solve.objective import objective_of


@pytest.mark.parametrize(
    ("text", "solved", "is_exact"),
    [
        ("a + b*x + c*x^2", "abc", True),
        ("a*(1 - b*exp(-c*x))", "ab", True),
        ("where(x < 2, a*x, b) + c", "abc", True),
        ("a*x/(b + x)", "a", True),
        ("1.3 + a*x^b*c^x", "abc", False),
        ("10^a*x^b", "ab", False),
        ("x*sqrt(max(a + b*x + c*x^2, 0))", "abc", False),
        ("x^2/(a + b*x)^2", "ab", False),
        ("a*(1 - exp(-b*x))^c", "ac", False),
        ("(a^(1 - d) + b*exp(-c*x))^(1/(1 - d))", "ab", False),
        ("1/(1 + a*x) + b", "b", True),
        ("(1 + a*x^2)/(1 + b*sin(5*x) + c*cos(9*x) + d*x^5 + e*log(x) + f/x)", "abcdef", False),
    ],
)
def test_the_regression_found_in_a_formula_recovers_its_coefficients(text, solved, is_exact):
    formula, x = Formula.typed(text, ["x"]), np.linspace(1, 3, 30)[None]
    truth = np.linspace(0.4, 0.8, len(formula.coefficients))[None]
    objective = objective_of(formula)
    regression = objective.regressions[0]
    assert "".join(sorted(formula.coefficients[index] for index in regression.solved)) == solved
    assert regression.is_exact == is_exact
    blanked = truth.copy()
    blanked[:, regression.solved] = 0
    sample = objective.sample({"x": x}, formula({"x": x, **dict(zip(formula.coefficients, truth[0]))}), None)
    assert regression(blanked, sample) == pytest.approx(truth, rel=1e-3)
