from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from stemwise.cli.common import WorkFlags, listed, show
from stemwise.cli.reading import ReadFlags


def taper(
    stems: Path,
    /,
    *,
    out: Path = Path("result"),
    models: str = "default",
    formula: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    folds: int = 10,
    by: Literal["tree", "plot", "stratum"] = "tree",
    test_share: float | None = None,
    bark: Literal["over", "under"] | None = None,
    pool: Annotated[bool, Parameter(negative=())] = False,
    covariates: str = "",
    seed: int = 0,
    read: ReadFlags = ReadFlags(),
    work: WorkFlags = WorkFlags(),
) -> None:
    """Compare taper models on held-out trees and keep the best.

    Parameters
    ----------
    stems
        Felled stems: tree, dbh, height, and a diameter d at each height h.
    out
        The folder for report.html, comparison.csv and model.json.
    models
        Names with commas between, or one of the sets default, equations and all. See `stemwise models`.
    formula
        Your own equation to compare as well, such as "d ~ b1*dbh*(1 - h/height)^b2". May be repeated.
    folds
        How many folds of cross-validation.
    by
        What is held out whole.
    test_share
        Hold out this share once, such as 0.2, in place of cross-validation.
    bark
        Which diameters to fit. The default is over bark, with a bark model if the file has both.
    pool
        Fit all species as one.
    covariates
        Further tree columns for the models that can use them, such as age, with commas between.
    seed
        Decides the folds and every search.
    """
    from stemwise.workflows.taper import run_taper

    choice = {
        "models": [*(listed(models) or []), *formula],
        "covariates": listed(covariates),
        "bark": bark,
        "pool": pool,
    }
    with work.running():
        blocks = run_taper(stems, out, read.options(), folds=folds, by=by, test_share=test_share, seed=seed, **choice)
    show(blocks)
