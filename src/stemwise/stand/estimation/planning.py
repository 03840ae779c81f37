"""How the margin of the total volume would fall with more plots, and with felled trees."""

import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.stand.estimation.estimates import Estimator
from stemwise.stand.estimation.model_error import trial_weights
from stemwise.stand.inputs import for_models
from stemwise.stand.named_yields import VOLUME
from stemwise.stand.stem_volumes import StemVolumes
from stemwise.taper.uncertainty.felling import error_after_felling

FELLED, TIMES_THE_PLOTS = (0, 5, 10, 20), (1, 2, 4)


def felling_gains(stems: StemVolumes, trials: pl.DataFrame) -> FloatArray | None:
    """The share of the taper model's variance that is left after each of `FELLED`."""
    if stems.source.model.shape.variation is None or not len(trials):
        return None
    trees = stems.source.trees_of(for_models(trials))
    errors = error_after_felling(stems.source.model.shape, trees, trial_weights(trials), FELLED)
    now = errors[FELLED.index(0)]
    return (errors / now) ** 2 if now > 0 else None


def margins(estimator: Estimator, gains: FloatArray | None) -> pl.DataFrame:
    """The error of the heights is left as it is. Without `gains`, no tree is felled."""
    design, (sampled, height, taper) = estimator.design, estimator.forest_errors()
    rows, volume = [], estimator.variables.index(VOLUME)
    for times in TIMES_THE_PLOTS:
        shrinks = design.with_plots(design.plots * times).variance_shares().sum()
        shrinks /= design.variance_shares().sum() or 1
        more = sampled._replace(variance=sampled.variance * shrinks, dof=(sampled.dof + 1) * times - 1)
        for felled, gain in zip(FELLED, [1.0] if gains is None else gains):
            [margin] = estimator.figures(more, height, taper._replace(value=taper.value * gain), 1)["margin_percent"]
            rows.append((int(design.plots.sum() * times), felled, margin[volume]))
    return pl.DataFrame(rows, ["plots", "felled_trees", "margin_percent"], orient="row").fill_nan(None)
