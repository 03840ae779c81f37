"""The test of groups, for the equations of any subject."""

from collections.abc import Mapping
from typing import Unpack

import polars as pl

from stemwise.core.errors import require_choice
from stemwise.core.messages import say
from stemwise.core.parallel import require_seed
from stemwise.curve.fitting import observe
from stemwise.curve.significance import curve_groups_differ
from stemwise.formula.parsing import parse_expression, split_sides
from stemwise.height.catalogue import CURVES
from stemwise.height.fitting import fit_named
from stemwise.height.rows import read_heights, with_weights
from stemwise.height.significance import tree_groups_differ
from stemwise.modelling.significance import Significance
from stemwise.tables.any_table import TableLike
from stemwise.tables.options import ReadKeywords
from stemwise.taper.equations.catalogue import EQUATIONS
from stemwise.taper.equations.fitting import fit_equation, stated_bark, typed_equation
from stemwise.taper.fitting import checked_stems
from stemwise.taper.sample import sample_of
from stemwise.taper.significance import stem_groups_differ


def group_test(
    table: TableLike,
    model: str,
    by: str = "species",
    *,
    unit: str | None = None,
    bark: str | None = None,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Significance:
    """Test whether species, clones or other groups need their own coefficients.

    Rows of one tree or plot are alike, so the usual F test finds differences that are not there. This one takes the
    same statistic, on the equation linearized at the pooled fit, and finds its p by the wild cluster bootstrap
    (Cameron, Gelbach and Miller 2008).

    Parameters
    ----------
    table : path or data frame
        Felled stems, trees with heights, or the columns of any formula.
    model : str
        A taper equation or a height curve by name, or a formula.
    by : str
        The column of groups. Rows that have none are left out.
    unit : str, optional
        The column whose rows may be alike. The default is "plot" from ten plots up, and otherwise "tree".
    bark : {"over", "under"}, optional
        For a taper equation, as in `fit_taper`.
    seed : int
    **reading
        See `ReadKeywords`.

    Returns
    -------
    Significance
        `p` is 0.0001 at the least.

    Examples
    --------
    >>> test = sw.group_test(sw.example_stems(60), "kozak_2004", by="species")
    >>> test.p < 0.05
    True
    """
    require_seed(seed)
    left, names = "", frozenset[str]()
    if "~" in model:
        left, right = (side.strip() for side in split_sides(model))
        names = frozenset(parse_expression(right).symbols)
    else:
        require_choice(say("equation"), model, [*EQUATIONS, *CURVES])
    if model in EQUATIONS or (left in ("d", "d_ub") and names >= {"h", "height"}):
        stems = checked_stems(table, **reading)
        sample = sample_of(stems, bark or stated_bark(model), pool=True, covariates=_further(names, stems.table))
        equation = EQUATIONS.get(model) or typed_equation(model, tuple(sample.rows.covariates))
        pooled = fit_equation(equation, sample, seed).pooled
        return stem_groups_differ(pooled, stems, sample, *_standard(stems.headers, by, unit), seed)
    if model in CURVES or (left == "height" and "dbh" in names):
        trees = read_heights(table, [model], **reading)
        rows = with_weights(trees.table, trees)
        curve = fit_named(model, rows, trees.breast_height, seed)[0]
        return tree_groups_differ(curve, rows, *_standard(trees.headers, by, unit), seed)
    return curve_groups_differ(observe(model, table, by=by, **reading), unit, seed)


def _further(names: frozenset[str], table: pl.DataFrame) -> list[str]:
    return sorted(names.intersection(table.columns) - {"h", "dbh", "height", "d", "d_ub"})


def _standard(headers: Mapping[str, str], by: str, unit: str | None) -> tuple[str, str | None]:
    """A column may be named by its own header, though it has been read as `species` or `plot`."""
    names = {header: name for name, header in headers.items()}
    return names.get(by, by), unit and names.get(unit, unit)
