"""Learn the prior over stem form from the field data, and write src/stemwise/taper/prior/figures.json.

Each population's stems are reduced to what they say about its mean form. Expectation-maximisation over the populations
then gives the general mean, and the covariances between them. The form of birch comes from the Nordic models.
"""

import json
import re
import tempfile
import warnings
import zlib
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from harness import field_data
from scipy.linalg import block_diag

import stemwise as sw
from stemwise.taper.geometry.bark import Bark, fit_bark
from stemwise.taper.geometry.stems import BUTT_SECTIONS, knot_heights
from stemwise.taper.monotone.posterior import summed_information, tree_evidence
from stemwise.taper.monotone.training import CURVATURE, departures, working_errors
from stemwise.taper.prior import figures
from stemwise.taper.prior.general import PLAIN_CORNERS, general_weights, volume_variance
from stemwise.taper.prior.terms import LINEAR_TERMS, SIZE_POWER, SIZE_TERMS, USUAL_DBH, centring, size_terms
from stemwise.taper.sample import Sample
from stemwise.taper.uncertainty.fitting import fit_variation
from stemwise.taper.uncertainty.variation import CORNERS, TERMS, CornerRows
from stemwise.trees.batch import POOLED, TreeBatch

CREDITS = {
    "brazil_eucalyptus_smalian": "Sollano Rabelo Braga, forestmangr",
    "brazil_eucalyptus_huber": "Sollano Rabelo Braga, forestmangr",
    "brazil_pinus_taeda": "Sergio V. S. da Costa Filho, timbeR",
    "brink_eucalyptus_cloeziana": "Brink and von Gadow 1986, in Oscar Garcia's dyntaper",
    "chile_eucalyptus_regnans": "Manuel Morales, in biometrics",
    "finland_spruce_tls": "Otto Saikkonen, University of Helsinki",
    "germany_spruce": "the German forest inventory; Kublin and others 2013",
    "ukraine_4_species": "Maksym Matsala",
    "usa_southern_pines": "LegacyTreeData, by Radtke and others (CC BY)",
    "usa_sweetgum": "David Lenhart, in Robinson and Hamann 2010",
}
FOLDS = 5
SLIP = 0.15  # a tree whose dbh is this far from its own profile, as a share, is left out
BLUNT = 0.25  # of dbh: stems this thick in their top twentieth have a commercial height, and teach only their bark
SMOOTH_POPULATIONS = 12.0, 15.0  # the weight of a smooth covariance in those of the level and of the slopes
MEAN_PRECISIONS = [0.05, 0.3, 0.3, 0.3, 0.3, 0.3, 0.15, 0.15]  # of the general mean's rows, beside one tree's
NORDIC = ("norway", "finland")
# Usual trees, well inside the sizes of the national models: each dbh [cm], stout, middling and slender.
TRIAL_DBH = np.repeat([12.0, 18, 24, 30], 3)
TRIAL_HEIGHTS = 18 * (TRIAL_DBH / USUAL_DBH) ** 0.6 * np.tile([0.85, 1, 1.15], 4)


def source_of(name):
    """Files by the same people are one source."""
    return CREDITS.get(name, name)


def breast_height_of(name):
    return 1.37 if name.startswith("usa") else 1.3


def consistent_trees(path, *further):
    """The rows and folds on which the peers' recorded scores were made."""
    table, numbers = pl.read_csv(path, infer_schema=False), ["dbh", "height", "h", "d", *further]
    table = table.select(name for name in ("tree", "species", *numbers) if name in table)
    diameter = "d" if "d" in table else "d_ub"
    table = (
        table.with_columns(pl.exclude("tree", "species").cast(float))
        .drop_nulls(["tree", "dbh", "height", "h", diameter])
        .unique(["tree", "h"], keep="first", maintain_order=True)
        .filter(pl.col(name).n_unique().over("tree") == 1 for name in ("dbh", "height"))
        .filter(pl.col("h") < pl.col("height"), pl.col(diameter) > 0, pl.col("height") > 3)
        .sort("tree", "h")
    )
    order = sorted(set(table["tree"]), key=lambda tree: (zlib.crc32(tree.encode()), tree))
    return table, table["tree"].replace_strict({tree: place % FOLDS for place, tree in enumerate(order)})


@cache
def read_populations():
    """For each file and species, its stems, with no tree whose dbh is a slip."""
    found = {}
    for path in sorted(field_data().glob("taper*/*.csv")):
        table = consistent_trees(path, "d_ub")[0]
        for (species,), rows in table.group_by("species" if "species" in table else pl.lit(""), maintain_order=True):
            tree = rows["tree"].rle_id().cast(int).to_numpy()
            dbh, height, h = (rows[name].to_numpy() for name in ("dbh", "height", "h"))
            d, d_ub = (rows[name].to_numpy() if name in rows else None for name in ("d", "d_ub"))
            trees, bark = TreeBatch(dbh, height, np.full(len(h), POOLED)), "under" if d is None else "over"
            diameters = (d_ub, None) if d is None else (d, d_ub)
            sample = Sample(trees, h, *diameters, tree, tree, (), bark, breast_height_of(path.stem))
            ratios = at_breast_height(sample)
            found[path.stem, species] = sample.take((np.abs(np.log(ratios / np.median(ratios))) < SLIP)[sample.owner])
    return found


def at_breast_height(sample):
    stems = zip(np.split(sample.h, sample.starts[1:]), np.split(sample.d, sample.starts[1:]))
    return np.array([np.interp(sample.breast_height, h, d) for h, d in stems]) / sample.trees.dbh


def weights_of(names):
    """Populations of one source share a crew and a method, so k of them count as the square root of k."""
    counts = Counter(source_of(name) for name, _ in names)
    return np.array([counts[source_of(name)] ** -0.5 for name, _ in names])


def smooth(sds):
    """A covariance of corners where nothing is known but that nearby parts of a stem depart together."""
    distance = np.abs(np.subtract.outer(CORNERS[:-1], CORNERS[:-1])) / 12
    return (0.975 * (1 + distance) * np.exp(-distance) + 0.025 * np.eye(TERMS)) * np.outer(sds, sds)


@dataclass
class Population:
    sample: Sample

    def __post_init__(self):
        self.rows, self.terms = CornerRows.of(self.sample), np.array(size_terms(*self.sizes)).T
        self.values, self.errors = departures(self.sample, self.rows), None

    @property
    def sizes(self):
        return self.sample.trees.dbh, self.sample.trees.height

    def refit(self, prior):
        """Its errors between trees, and what its stems say about the weights of the size terms."""
        dbh, linear = self.sizes[0], self.terms[:, :LINEAR_TERMS]
        information, evidence = tree_evidence(self.rows, self.values, *self.errors or (prior.form, prior.noise, dbh**0))
        vague = np.kron(np.diag([0.1, 1, 1]), np.linalg.inv(prior.form))
        weights = np.linalg.solve(
            summed_information(linear, linear, information) + vague, (linear.T @ evidence).ravel()
        )
        residuals = self.sample.rows.dbh * (self.values - self.rows.on(linear @ weights.reshape(-1, TERMS)))
        found = fit_variation(self.sample, residuals, held_out=False, prior=prior)
        scale = found.scale(self.sample.trees) / dbh
        usual = np.mean((scale / (dbh / USUAL_DBH) ** (SIZE_POWER - 1)) ** 2)
        self.errors, self.form, self.noise = (found.form, found.noise, scale), usual * found.form, usual * found.noise
        information, evidence = tree_evidence(self.rows, self.values, *working_errors(found.form, found.noise), scale)
        self.square, self.linear = (
            summed_information(self.terms, self.terms, information),
            (self.terms.T @ evidence).ravel(),
        )


def learn_errors(populations, weights):
    """The covariance between trees and the noise, each population's fitted with the others' as its prior."""
    sds = np.interp(CORNERS[:-1], [0, 6, 8, 13, 24, 35, 38], [0.08, 0.025, 0.012, 0.03, 0.05, 0.055, 0.04])
    prior = replace(figures.stem_prior(), form=smooth(sds), noise=(0.35 * sds) ** 2 + 1e-4)
    trees = np.array([len(each.terms) for each in populations])
    for _ in range(3):
        for each in populations:
            each.refit(prior)
        form, noise = zip(*((each.form, each.noise) for each in populations))
        shares = weights * trees / (trees + 15)
        prior = replace(prior, form=np.average(form, 0, shares), noise=np.average(noise, 0, shares))
    return prior.form, prior.noise


def smoothed(found, reference, share):
    """A covariance drawn by this share towards the shape of `reference`, with its variance of volume kept."""
    mixed = (1 - share) * found + share * reference * np.trace(found) / np.trace(reference)
    return mixed * volume_variance(found) / volume_variance(mixed)


def learn_form(populations, weights):
    form, noise = learn_errors(populations, weights)
    inputs = [each.terms[:, 1:LINEAR_TERMS] for each in populations]
    centres = np.array([each.mean(axis=0) for each in inputs])
    centre, reference = np.average(centres, 0, weights), 0.7 * form + 0.3 * smooth(np.sqrt(np.diag(form)))
    # A population's weights are `general` times the unknown means, plus `own` times its departures.
    general = np.array(
        [
            np.kron(
                np.column_stack([np.eye(SIZE_TERMS), np.outer(np.eye(SIZE_TERMS)[0], each - centre)]), np.eye(TERMS)
            )
            for each in centres
        ]
    )
    own = np.array([np.kron(centring(each).T, np.eye(TERMS)) for each in centres])
    square, linear = np.array([each.square for each in populations]), np.array([each.linear for each in populations])
    crossed, own_linear = own.mT @ square @ general, np.matvec(own.mT, linear)
    at_dbh = CORNERS[:-1] == BUTT_SECTIONS  # where the general stem is dbh, whatever a crew's habit
    precision = np.kron(np.diag(MEAN_PRECISIONS), np.linalg.inv(reference)) + np.diag(
        np.tile(1e12 * at_dbh, len(MEAN_PRECISIONS))
    )
    level = slope = reference / 2
    for _ in range(20):
        between = block_diag(level, slope, slope, *[CURVATURE * slope] * 3)
        spread = np.linalg.inv(own.mT @ square @ own + np.linalg.inv(between))
        gain = crossed.mT @ spread
        left = np.tensordot(weights, general.mT @ square @ general - gain @ crossed, 1) + precision
        mean = np.linalg.solve(left, weights @ (np.matvec(general.mT, linear) - np.matvec(gain, own_linear)))
        apart = np.matvec(spread, own_linear - crossed @ mean)
        doubt = np.linalg.inv(left)  # of the mean, without which the covariances would come out too small
        moments = np.average(spread + gain.mT @ doubt @ gain + apart[:, :, None] * apart[:, None], 0, weights)
        blocks = np.einsum("fifj->fij", moments.reshape(SIZE_TERMS, TERMS, SIZE_TERMS, TERMS))
        level, slope = (
            smoothed(found, reference, count / (count + weights.sum()))
            for found, count in zip((blocks[0], blocks[1:LINEAR_TERMS].mean(axis=0)), SMOOTH_POPULATIONS)
        )
    at_centres = np.linalg.solve(own, general)[:, :TERMS]  # a new population is as far from the fitted mean as this too
    mean, level = mean.reshape(-1, TERMS), level + np.average(at_centres @ doubt @ at_centres.mT, 0, weights)
    return {
        "mean": mean[:SIZE_TERMS],
        "stand": mean[SIZE_TERMS:],
        "centre": centre,
        "between": np.cov(centres.T, aweights=weights),
        "within": np.average([np.cov(each.T) for each in inputs], 0, weights),
        "level": level,
        "slope": slope,
        "form": form,
        "noise": noise,
    }


def learn_bark(samples):
    """The mean of the populations' curves, and their scatter about it where the volume is."""
    fits = {name: bark for name, sample in samples.items() if (bark := fit_bark(sample))}
    weights = weights_of(fits)
    general = Bark(np.average([bark.coefficients for bark in fits.values()], 0, weights), (0, np.inf))
    gaps = []
    for name, bark in fits.items():
        sample = samples[name]
        own, usual = (each.ratio(sample.h, sample.rows.dbh, sample.rows.height, POOLED) for each in (bark, general))
        gaps.append(np.sum(sample.d**2 * (own - usual)) / np.sum(sample.d**2 * usual * (1 - usual)))
    squares = np.square([[bark.row_scatter, bark.tree_scatter, gap] for bark, gap in zip(fits.values(), gaps)])
    unbiased = [1, 1, weights.sum() / (weights.sum() - 1)]
    return {"bark": general.coefficients[0], "bark_scatter": np.sqrt(np.average(squares, 0, weights) * unbiased)}


def learn_species(prior, species, models=NORDIC):
    """How a species departs from the general stem in these national models, beside which that stem has one vote.

    The butt stays as it is: the Nordic models give all their species a thicker one.
    """
    h = knot_heights(TRIAL_HEIGHTS, 1.3)[CORNERS[:-1]]
    general = PLAIN_CORNERS + np.mean(size_terms(TRIAL_DBH, TRIAL_HEIGHTS), axis=1) @ general_weights(prior)
    stems = [sw.built_in(name).diameter(h, TRIAL_DBH, TRIAL_HEIGHTS, species) / TRIAL_DBH for name in models]
    gaps = np.mean(stems, axis=2) - general
    return np.where(CORNERS[:-1] > BUTT_SECTIONS, gaps.sum(axis=0) / (len(models) + 1), 0)


def learn(samples):
    """The figures, from a mapping such as `read_populations` gives."""
    found, whole = learn_bark(samples), {}
    for name, sample in samples.items():
        if sample.bark == "under":  # put the general bark on, as thick as makes the stems pass through dbh
            ratio = Bark(found["bark"][None], (0, np.inf)).ratio(sample.h, sample.rows.dbh, sample.rows.height, POOLED)
            sample = replace(sample, d=sample.d / ratio, bark="over")
            sample = replace(sample, d=sample.d / at_breast_height(sample).mean())
        near_tip = (sample.d / sample.rows.dbh)[sample.h > 0.95 * sample.rows.height]
        if len(near_tip) < len(sample.starts) / 2 or np.median(near_tip) < BLUNT:
            whole[name] = Population(sample)
    dbh, height = np.hstack([each.sizes for each in whole.values()])
    counts = [sum(len(each.starts) for each in samples.values()), len(samples), len({source_of(n) for n, _ in samples})]
    sizes = {"dbh": [dbh.min(), dbh.max()], "height": [height.min(), height.max()], "counts": counts}
    form = learn_form(list(whole.values()), weights_of(whole))
    return form | {"birch": learn_species(replace(figures.stem_prior(), **form), "birch")} | found | sizes


def write(found, names, path):
    stored = {name: np.round(values, 7 if name == "noise" else 5).tolist() for name, values in found.items()}
    for name in figures.COVARIANCES:
        stored[name] = [row[: place + 1].round(5).tolist() for place, row in enumerate(np.linalg.cholesky(found[name]))]
    text = json.dumps({"data": {name: source_of(name) for name, _ in names}, "figures": stored}, indent=1)
    path.write_text(re.sub(r"\[[^\[\]]*\]", lambda row: "".join(row[0].split()), text) + "\n", encoding="utf-8")


@contextmanager
def prior_without(name):
    """Within this block, stemwise uses a prior that was learned without the whole source of this file."""
    others = {key: each for key, each in read_populations().items() if source_of(key[0]) != source_of(name)}
    shipped = figures.FILE
    with tempfile.TemporaryDirectory() as folder:
        write(learn(others), others, path := Path(folder, shipped.name))
        figures.FILE = path
        figures.stem_prior.cache_clear()
        yield
    figures.FILE = shipped
    figures.stem_prior.cache_clear()


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StemwiseWarning)
    populations = read_populations()
    write(learn(populations), populations, figures.FILE)
