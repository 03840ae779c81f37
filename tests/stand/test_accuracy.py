"""A corner of benchmarks/inventory_accuracy.py: repeated inventories of a simulated forest whose truth is known."""

import runpy
from pathlib import Path


def test_stock_and_change_from_some_heights_are_unbiased_and_within_their_limits():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/inventory_accuracy.py"))
    cells = benchmark["measure"](benchmark["make_forest"](), "clusters", 12, ("some",))
    assert len(cells) == 6
    assert not cells["misses"].any(), cells
    assert cells["bias_se"].max() < 0.01  # so a change that is 3% low would show
