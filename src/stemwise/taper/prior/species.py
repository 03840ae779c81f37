"""The species whose stems start from a form of their own: Europe's two tree birches, which share one.

No other species' national models brought held-out stems closer; see docs/accuracy.md.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.core.messages import say
from stemwise.taper.prior.figures import StemPrior
from stemwise.taper.prior.terms import LINEAR_TERMS
from stemwise.trees.batch import POOLED
from stemwise.trees.species import Match, Naming

AS_BIRCH = say("given the form of European birch, which is thinner than the general one")

# America's birches are not thin in the US system, so a name that may be theirs, such as "white birch", is not here.
_OTHER_NAMES = {
    "Betula pendula": (
        "B. pendula", "Betula verrucosa", "silver birch", "European white birch", "abedul común", "bouleau verruqueux",
        "Hängebirke", "Sandbirke", "hengebjørk", "vårtbjörk", "rauduskoivu",
    ),
    "Betula pubescens": (
        "B. pubescens", "Betula alba", "Betula celtiberica", "downy birch", "bouleau pubescent", "Moorbirke",
        "dunbjørk", "glasbjörk", "hieskoivu",
    ),
    "Betula spp.": (
        "Betula", "Betula sp", "Betula sp.", "Betula spp", "birch", "birches", "abedul", "vidoeiro", "bouleau",
        "betulla", "Birke", "berk", "birk", "bjørk", "björk", "koivu", "brzoza", "берёза",
    ),
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class GeneralNaming(Naming, kind="general_naming"):
    """Any other label gets the plain form, which is no fall-back and needs no remark."""

    @property
    def is_for_all(self) -> bool:
        return True

    @property
    def spellings(self) -> Mapping[str, int]:
        return dict.fromkeys(("birch", "Birch", "Betula"), self.aliases["birch"])

    def match(self, label: str | None, zone: str | None = None) -> Match:
        place = super().match(label).place
        return Match(POOLED) if place in (None, POOLED) else Match(place, AS_BIRCH)

    def served(self, trees: Mapping[tuple[str | None, str], int]) -> Iterator[str]:
        """Only the trees that were moved are worth a note."""
        return super().fall_backs(trees)

    def fall_backs(self, trees: Mapping[tuple[str | None, str], int]) -> Iterator[str]:
        return iter(())


GENERAL_NAMING = GeneralNaming(
    tuple(_OTHER_NAMES),
    {name: place for place, names in enumerate(_OTHER_NAMES.values()) for name in names},
    name="general",
    takes_any=True,
)


def own_weights(prior: StemPrior, labels: Sequence[str]) -> FloatArray:
    """`FormNet.own` before any tree is felled, for each of these species and then for the pool."""
    own = np.zeros((len(labels) + 1, LINEAR_TERMS, len(prior.birch)))
    for place, label in enumerate(labels):
        if GENERAL_NAMING.match(label).place != POOLED:
            own[place, 0] = prior.birch
    return own
