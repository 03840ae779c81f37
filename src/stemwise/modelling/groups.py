"""The test of whether species or other groups need their own coefficients, for any formula and table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.core.errors import DataError, did_you_mean
from stemwise.core.messages import say
from stemwise.formula.equation import Formula
from stemwise.modelling.significance import LEVEL, Significance
from stemwise.solve.least_squares import fit_formula, usable_rows
from stemwise.tables.columns.schema import plot_key, tree_key
from stemwise.tables.layout.row_groups import label_codes

MIN_PLOTS = 10
ENOUGH_UNITS = 6  # with fewer in a group, even signs that all agree have a chance of over 5%


def groups_differ(
    formula: Formula, start: Mapping[str, float] | None, inputs: Mapping[str, FloatArray], y: FloatArray,
    labels: pl.DataFrame, by: str, unit: str | None = None, seed: int = 0, weights: FloatArray | None = None,
) -> Significance:  # fmt: skip
    """`group_test` on arrays. `labels` has the same rows, with the columns `by` and `unit`."""
    from stemwise.solve.hypotheses.group_differences import DRAWS, group_difference  # imports SciPy

    for name in (by, unit):
        if name and name not in labels:
            raise DataError(say("There is no column {name!r}.", name=name), hint=did_you_mean(name, labels.columns))
    usable = usable_rows(formula, inputs, y, weights) & labels[by].is_not_null().to_numpy()
    unit, cautions = (unit, []) if unit else _usual_unit(labels.filter(usable), by)
    pairs = pl.DataFrame({"group": _units(labels, by), "unit": _units(labels, unit)}).with_row_index().filter(usable)
    pairs = pairs.with_columns(units=pl.col("unit").n_unique().over("group"))
    alone, pairs = pairs.filter(units=1)["group"].n_unique(), pairs.filter(pl.col("units") > 1)
    sizes = pairs.unique("group")["units"].sort(descending=True)
    nouns = {None: say("row"), "tree": say("tree"), "plot": say("plot")}
    named: dict[str, object] = {"by": by, "unit": nouns.get(unit, unit)}
    if len(sizes) < 2:
        raise DataError(say("The test needs two groups in {by!r} that each have more than one {unit}.", **named))
    if alone:
        cautions.append(say("Groups left out for having only one {unit}: {count:,}.", count=alone, **named))
    if sizes[1] < ENOUGH_UNITS:
        cautions.append(say("With so few independent units in a group, even a large difference may not show."))

    rows = pairs["index"].to_numpy()
    inputs, y = {name: inputs[name][rows] for name in formula.inputs}, y[rows]
    weights = None if weights is None else weights[rows]
    pooled = fit_formula(formula, inputs, y, weights=weights, start=start, seed=seed, screened=True)
    values, scale = {**inputs, **pooled.coefficients}, 1.0 if weights is None else np.sqrt(weights)
    groups, units = (label_codes(pairs[name]) for name in ("group", "unit"))
    found = group_difference(scale * formula.slopes(values), scale * (y - formula(values)), groups, units, seed)
    if not np.isfinite(found.f):
        raise DataError(say("Too few rows are left over to test, once each group has its own coefficients."))
    named |= {"groups": len(sizes), "share": found.share}
    finding = say("The {groups:,} groups in {by!r} are not shown to need their own coefficients.", **named)
    if found.p < LEVEL:
        finding = say(
            "The {groups:,} groups in {by!r} need their own coefficients, which remove about {share:.0%} of the "
            "squared error.",
            **named,
        )
    method = say(
        "The statistic is F. Its p is from {draws:,} draws of a wild bootstrap, which keeps each {unit} whole "
        "({count:,} in all).",
        draws=DRAWS,
        count=int(units.max()) + 1,
        unit=named["unit"],
    )
    return Significance(found.f, found.freedom, found.p, finding, method, tuple(cautions))


def _usual_unit(labels: pl.DataFrame, by: str) -> tuple[str | None, list[str]]:
    """Plots where there are enough, as trees of one plot are alike; or else trees; or else rows."""
    has_plots = "plot" in labels and "plot" not in by.split("/") and labels["plot"].count() > 0
    plots = len(np.unique(_units(labels.drop_nulls("plot"), "plot"))) if has_plots else 0
    if plots >= MIN_PLOTS:
        return "plot", []
    few = say("With only {count} plots, trees are taken as independent. If plots differ, p is too small.", count=plots)
    return "tree" if "tree" in labels else None, [few] if plots > 1 else []


def _units(labels: pl.DataFrame, unit: str | None) -> IntArray:
    """A number for each unit. A row with no label goes with its tree, or else stands alone."""
    if unit is None:
        return np.arange(len(labels))
    # Labels often restart. A plot is one unit with all its subplots and visits, and so is a tree with its stems.
    keys = {"plot": plot_key(labels, across_visits=True), "tree": tree_key(labels, across_visits=True)}
    names = keys.get(unit, [unit])
    key = labels.select(pl.struct(names[: names.index(unit) + 1])).to_series()
    lesser = _units(labels, "tree" if unit != "tree" and "tree" in labels else None)
    return np.where(labels[unit].is_null(), -1 - (lesser - lesser.min()), label_codes(key))
