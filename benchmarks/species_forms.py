"""Whether the national models can tell the general model how a species differs. Each source is left out in turn.

Errors are ratios to those of the plain form, so under 1 is a gain.
"""

import warnings

import numpy as np
import polars as pl
from learn_prior import (
    NORDIC,
    TRIAL_DBH,
    TRIAL_HEIGHTS,
    learn_species,
    prior_without,
    read_populations,
    source_of,
)

import stemwise as sw
from stemwise.ready_made.national.us_species import us_species
from stemwise.taper.geometry.stems import BUTT_SECTIONS
from stemwise.taper.geometry.volumes import whole_smalian
from stemwise.taper.prior.figures import stem_prior
from stemwise.taper.prior.general import VOLUME_WEIGHTS
from stemwise.taper.sample import sample_of
from stemwise.taper.uncertainty.variation import CORNERS, CornerRows

BEHIND_US = source_of("usa_southern_pines")  # the US system was fitted to these trees, so they cannot vouch for it


def us_genus(genus):
    """Half of the genus's gap in volume, spread along the stem as populations differ. None if it has no equation."""
    naming, us = us_species().naming, sw.built_in("us")
    own = [name for place, name in enumerate(naming.species) if place not in naming.grouped]
    if not (kin := [name for name in own if name.split()[0] == genus]):
        return None
    general = sw.built_in("general", breast_height=us.shape.breast_height).volume(TRIAL_DBH, TRIAL_HEIGHTS)
    gap = np.mean([np.log(us.volume(TRIAL_DBH, TRIAL_HEIGHTS, name) / general) for name in kin])
    course = stem_prior().level @ VOLUME_WEIGHTS * (CORNERS[:-1] != BUTT_SECTIONS)
    return gap / 2 * course / (course @ VOLUME_WEIGHTS)


def scores(sample, departure):
    """The ratios of diameter and volume error, and the bias of the total without the departure and with it."""
    trees, true = sample.rows, whole_smalian(sample, sample.d)
    plain = sw.built_in("general", breast_height=sample.breast_height).diameter(sample.h, trees.dbh, trees.height)
    moved = plain + trees.dbh * CornerRows.of(sample).on(np.tile(departure, (len(true), 1)))
    before, after = whole_smalian(sample, plain), whole_smalian(sample, moved)
    diameter = np.linalg.norm(moved - sample.d) / np.linalg.norm(plain - sample.d)
    volume = np.linalg.norm(after - true) / np.linalg.norm(before - true)
    return f"{diameter:.2f} | {volume:.2f} | {before.sum() / true.sum() - 1:+.1%} | {after.sum() / true.sum() - 1:+.1%}"


def simulated_stems(model, species):
    """The national model's own stems, where we have no real ones."""
    tree, share = (each.ravel() for each in np.meshgrid(range(len(TRIAL_DBH)), np.linspace(0.03, 0.97, 20)))
    dbh, height = TRIAL_DBH[tree], TRIAL_HEIGHTS[tree]
    d = sw.built_in(model).diameter(share * height, dbh, height, species)
    rows = pl.DataFrame({"tree": tree, "dbh": dbh, "height": height, "h": share * height, "d": d})
    return sample_of(sw.read_stems(rows))


def main():
    print("| Stems | Moved by | Diameters | Volumes | Bias before | After |")
    for (name, species), sample in read_populations().items():
        if not species or sample.bark == "under" or source_of(name) == BEHIND_US:
            continue
        with prior_without(name):
            if (departure := us_genus(species.split()[0])) is not None:
                print(f"| {name} {species} | its genus in us | {scores(sample, departure)} |")
            if species in sw.built_in("norway").species:
                departure = learn_species(stem_prior(), species)
                print(f"| {name} {species} | norway and finland | {scores(sample, departure)} |")
    for left_out, other in (NORDIC, NORDIC[::-1]):
        departure = learn_species(stem_prior(), "birch", [other])
        print(f"| birch, simulated by {left_out} | {other} | {scores(simulated_stems(left_out, 'birch'), departure)} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StemwiseWarning)
    main()
