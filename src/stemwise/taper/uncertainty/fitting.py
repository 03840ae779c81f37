"""Estimating `Variation` from a model's residuals, starting from how stems vary in other populations."""

from dataclasses import replace

import numpy as np

from stemwise.core.arrays import FloatArray, IntArray
from stemwise.modelling.statistics import mean_squares
from stemwise.taper.prior.figures import StemPrior
from stemwise.taper.prior.general import prior_on, volume_variance
from stemwise.taper.prior.terms import SIZE_POWER, USUAL_DBH
from stemwise.taper.sample import Sample
from stemwise.taper.uncertainty.variation import CornerRows, Variation, size_design

MAX_TREES = 1500  # more add time and no accuracy to 14 variances and their correlations
PRIOR_TREES, PRIOR_ROWS = 6.0, 10.0  # the weights of the prior's scale and covariance, and of its noise
FREEDOM = 12.0  # of Student's t before any tree is felled: populations differ in how much they vary
POOLED_TREES = 15.0  # the weight of the pooled scale in a species' own
SHARED = 0.5  # of a population's departure from the prior, what the other species of its sample have too
ROUNDS = 6


def fit_variation(
    sample: Sample, residuals: FloatArray, held_out: bool, from_prior: bool = False, prior: StemPrior | None = None
) -> Variation:
    """From the residuals [cm] of every row, `held_out` or of the training fit.

    A model fitted `from_prior` knows its mean stem better than its trees alone would tell.
    """
    residuals, sample = residuals[sample.below_tip], sample.take(sample.below_tip)
    trees, owner, rows, prior = sample.trees, sample.owner, CornerRows.of(sample), prior or prior_on(sample.bark)
    tree_residual = np.bincount(owner, residuals / sample.rows.dbh) / np.bincount(owner)
    mean_factor = _mean_factor(sample, tree_residual, prior if from_prior else None)
    leverage = np.minimum(np.sum((size_design(trees, len(sample.species)) @ mean_factor) ** 2, axis=1), 0.5)
    # Held-out residuals include the error of the mean stem, and training residuals have been shrunk by it.
    residuals = residuals * np.sqrt(1 - leverage if held_out else 1 / (1 - leverage))[owner]
    expected = np.bincount(owner, rows.variance(prior.form, prior.noise))
    size_power, scales = _scales(sample, np.bincount(owner, residuals**2) / expected)
    scaled = residuals / (scales[trees.species] * trees.dbh**size_power)[owner]
    kept = owner % -(-len(trees) // MAX_TREES) == 0
    form, noise = _covariances(rows if kept.all() else CornerRows.of(sample.take(kept)), scaled[kept], prior)
    freedom = max(FREEDOM, PRIOR_TREES + len(trees)) if from_prior else max(len(trees) - 3, 2)
    return _with_other_species(Variation(form, noise, scales, size_power, mean_factor, float(freedom)), sample, prior)


def _scales(sample: Sample, squares: FloatArray) -> tuple[float, FloatArray]:
    """The power of dbh with which residuals grow, and each species' scale, from each tree's mean square [cm2]."""
    size, powers = np.log(sample.trees.dbh), np.linspace(0, 1.5, 31)
    squares, centred = np.maximum(squares, 1e-8), size - size.mean()
    deviance = len(size) * np.log(np.mean(squares * np.exp(-2 * powers[:, None] * centred), axis=1))
    power = float(powers[np.argmin(deviance + ((powers - SIZE_POWER) / 0.25) ** 2)])
    relative = squares * np.exp(-2 * power * size)
    usual = (USUAL_DBH ** (1 - SIZE_POWER) * np.exp((SIZE_POWER - power) * size.mean())) ** 2
    pooled = (relative.sum() + PRIOR_TREES * usual) / (len(size) + PRIOR_TREES)
    sums, counts = (
        np.bincount(sample.trees.species + 1, each, len(sample.species) + 1)[1:] for each in (relative, None)
    )
    own = (sums + POOLED_TREES * pooled) / (counts + POOLED_TREES)
    return power, np.sqrt([*own, pooled])


def _mean_factor(sample: Sample, tree_residual: FloatArray, prior: StemPrior | None) -> FloatArray:
    """A root of the covariance of a regression on species and size, allowing for trees of one plot being alike."""
    pool, plot = len(sample.species), np.unique(sample.plot[sample.starts], return_inverse=True)[1]
    design, alike = size_design(sample.trees, pool), intraclass_correlation(tree_residual, plot)
    # Each species is the pool plus its own departure, and sizes become dbh and slenderness about their means.
    to_shared = np.eye(design.shape[1])
    to_shared[: pool + 1, -3:] = [1, -design[:, -2].mean(), np.mean(design[:, -2] - design[:, -1])]
    to_shared[-2, -1] = -1
    design, precision = design @ to_shared, [*np.ones(pool), 1e-9, 0.02, 0.02]
    if prior:
        level, slope = (volume_variance(prior.form) / volume_variance(each) for each in (prior.level, prior.slope))
        precision = [*np.full(pool, level / (1 - SHARED)), level / SHARED if pool else level, slope, slope]
    weighted = design * (sample.trees.dbh / sample.trees.dbh.mean())[:, None]
    by_plot = np.stack([np.bincount(plot, column) for column in weighted.T], axis=1)
    bread = np.linalg.inv(weighted.T @ design + np.diag(precision))
    filling = (1 - alike) * weighted.T @ weighted + alike * by_plot.T @ by_plot + np.diag(precision)
    values, vectors = np.linalg.eigh(bread @ filling @ bread)
    factor = to_shared @ (vectors * np.sqrt(np.maximum(values, 0)))
    if pool == 1 and sample.trees.species.min() == 0:  # the pool is that species
        factor[1] = factor[0]
    return factor


def _with_other_species(variation: Variation, sample: Sample, prior: StemPrior) -> Variation:
    """The pool serves a species that was not felled, which may differ as much as populations do.

    The felled trees' scatter says nothing of that: a clone's trees are much alike, and unlike another clone's.
    """
    if not sample.species or sample.trees.species.min() < 0:  # the pool was felled itself
        return variation
    departure = np.zeros(len(variation.mean_factor))
    departure[len(sample.species)] = np.sqrt(volume_variance(prior.level)) / tree_volume_sd(variation, sample)
    return replace(variation, mean_factor=np.column_stack([variation.mean_factor, departure]))


def tree_volume_sd(variation: Variation, sample: Sample) -> float:
    """The relative SD of volume between the sample's trees, for a given dbh and height."""
    return float(np.sqrt(volume_variance(variation.form)) * np.mean(variation.scale(sample.trees) / sample.trees.dbh))


def intraclass_correlation(values: FloatArray, group: IntArray) -> float:
    """The one-way analysis-of-variance estimate, held between 0 and 0.9."""
    if not 3 <= group.max() + 1 <= len(values) - 2:
        return 0.0
    between, within, typical = mean_squares(values, group)
    return float(np.clip((between - within) / max(between + (typical - 1) * within, 1e-12), 0, 0.9))


def _covariances(rows: CornerRows, values: FloatArray, prior: StemPrior) -> tuple[FloatArray, FloatArray]:
    """The covariance of the corners and the noise at each, by expectation-maximisation."""
    shares, count = rows.shares, rows.shares.sum(axis=0)
    # A corner's variance moves slowly from a small start, as at breast height for a model that misses dbh.
    excess = (shares.T @ values**2 + 1e-9) / (shares.T @ rows.variance(prior.form, prior.noise) + 1e-9)
    start = np.sqrt((count * np.maximum(excess, 1) + PRIOR_ROWS) / (count + PRIOR_ROWS))
    form, noise = prior.form * np.outer(start, start), prior.noise * start**2
    for _ in range(ROUNDS):
        information, evidence = rows.normal_equations(values, shares @ noise)
        spread = np.linalg.inv(information + np.linalg.inv(form)).astype(float, copy=False)
        lines = np.matvec(spread, evidence)
        form = (lines.T @ lines + spread.sum(axis=0) + PRIOR_TREES * prior.form) / (len(lines) + PRIOR_TREES)
        squares = (values - rows.on(lines)) ** 2 + rows.doubt(spread)
        noise = (shares.T @ squares + PRIOR_ROWS * prior.noise) / (count + PRIOR_ROWS)
    return (form + form.T) / 2, noise
