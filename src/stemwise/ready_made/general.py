"""The taper model for any species, for which no tree need be felled."""

from dataclasses import replace

import numpy as np

from stemwise.core.errors import OptionError
from stemwise.core.messages import say
from stemwise.taper.geometry.bark import general_bark
from stemwise.taper.geometry.extent import Extent
from stemwise.taper.geometry.guard import Reach
from stemwise.taper.model import TaperModel
from stemwise.taper.prior.figures import stem_prior
from stemwise.taper.prior.general import general_profile
from stemwise.taper.prior.limits import LIMITS
from stemwise.taper.prior.species import GENERAL_NAMING
from stemwise.taper.prior.terms import SLENDERNESS_POWER
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.uncertainty.borrowed import borrowed_variation


def general_model(breast_height: float = 1.3) -> TaperModel:
    """The mean stem of many populations, with their bark, and errors that allow for yours being another.

    `breast_height` is where dbh is measured, in m.
    """
    if not 1 <= breast_height <= 2:
        raise OptionError(say("Breast height must lie between 1 and 2 m, not {value}.", value=breast_height))
    prior = stem_prior()
    extent = Extent(Reach(0.0, 1.0, breast_height), tuple(prior.dbh.tolist()), tuple(prior.height.tolist()))
    species, bark = GENERAL_NAMING.species, general_bark()
    bark = replace(bark, coefficients=np.tile(bark.coefficients, (len(species) + 1, 1)))
    shape = StemShape(general_profile(breast_height, species=species), "over", (extent,) * (len(species) + 1), bark)
    counts = dict(zip(("trees", "populations", "sources"), map(int, prior.counts)))
    source = say("{trees:,} felled or scanned trees of {populations} populations, from {sources} sources", **counts)
    shape = replace(shape, variation=replace(borrowed_variation(shape), slenderness_power=SLENDERNESS_POWER))
    return TaperModel(
        "general", shape, species, source=source, cautions=(LIMITS,), takes_any_species=True, naming=GENERAL_NAMING
    )
