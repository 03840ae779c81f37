"""Limits on values are few, and have names."""

import ast
from pathlib import Path

import stemwise.tables


def unnamed_limits(path):
    """Numbers other than 0, 1 and 2 within a comparison."""
    comparisons = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Compare)]
    numbers = {each for node in comparisons for each in ast.walk(node) if isinstance(each, ast.Constant)}
    return [each.lineno for each in numbers if type(each.value) in (int, float) and each.value not in (0, 1, 2)]


def test_the_readers_have_few_unnamed_limits():
    paths = Path(stemwise.tables.__file__).parent.rglob("*.py")
    found = [f"{path.name}:{line}" for path in paths for line in unnamed_limits(path)]
    assert len(found) <= 30, found
