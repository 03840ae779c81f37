"""Several taper models as one, in which the first that knows a species serves it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import polars as pl

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.core.blocks.kinds import Block
from stemwise.core.errors import OptionError
from stemwise.core.messages import say
from stemwise.core.records import Record
from stemwise.core.results.glossary import BARK
from stemwise.formula.listing import Listing, NotExportable
from stemwise.ready_made.general import general_model
from stemwise.taper.geometry.stems import StemBatch, merged
from stemwise.taper.model import TaperModel
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.updating.diameters import Contradiction, Outcome, UpperDiameters
from stemwise.taper.updating.update import FormUpdate
from stemwise.trees.batch import TreeBatch
from stemwise.trees.species import FirstThatKnows


@dataclass(frozen=True, eq=False, repr=False)
class ListedModel(TaperModel, kind="listed_model"):
    """Published or given equations for a list of species. It has no pooled form, so the general model stands in."""

    def for_any_species(self) -> TaperModel:
        return joined_model({self.name: self, "general": general_model()})


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinedShape(StemShape):
    """Each tree gets the stems of its own part. `variation` only tells whether all have one, and the least freedom."""

    parts: tuple[StemShape, ...]
    naming: FirstThatKnows
    sides: tuple[str, ...]

    @property
    def breast_height(self) -> float:
        return max(part.breast_height for part in self.parts)

    @property
    def barks(self) -> tuple[str, ...]:
        return self.sides

    def split(self, trees: TreeBatch) -> Iterator[tuple[IntArray, StemShape, TreeBatch]]:
        for number, places, species in self.naming.split(trees.species):
            yield places, self.parts[number], replace(trees.take(places), species=species)

    def stems(self, trees: TreeBatch, bark: str | None = None) -> StemBatch:
        return self._merged(trees, lambda part, own: part.stems(own, self.side(bark)))

    def drawn_stems(self, trees: TreeBatch, seed: int, bark: str | None = None) -> StemBatch:
        return self._merged(trees, lambda part, own: part.drawn_stems(own, self._seed(part, seed), self.side(bark)))

    def drawn_mean_stems(self, trees: TreeBatch, seed: int, bark: str | None = None, sign: int = 1) -> StemBatch:
        side = self.side(bark)
        return self._merged(trees, lambda part, own: part.drawn_mean_stems(own, self._seed(part, seed), side, sign))

    def bark_ratio(self, h: FloatArray, trees: TreeBatch, bark: str | None) -> FloatArray:
        ratio = np.ones(np.shape(h))
        for places, part, own in self.split(trees):
            ratio[..., places] = part.bark_ratio(h[..., places], own, self.side(bark))
        return ratio

    def outside(self, trees: TreeBatch) -> BoolArray:
        flags = np.zeros(len(trees), bool)
        for places, part, own in self.split(trees):
            flags[places] = part.outside(own)
        return flags

    def doubtful(self, trees: TreeBatch, possible: BoolArray) -> BoolArray:
        flags = np.zeros(len(trees), bool)
        if not trees.measured:
            return flags
        for places, part, own in self.split(trees):
            flags[places] = part.doubtful(own, possible[places])
        return flags

    def _merged(self, trees: TreeBatch, stems: Callable[[StemShape, TreeBatch], StemBatch]) -> StemBatch:
        return merged([(places, stems(part, own)) for places, part, own in self.split(trees)])

    def _seed(self, part: StemShape, seed: int) -> int:
        """Different models err independently."""
        return seed + self.parts.index(part)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JoinedModel(TaperModel):
    """`models` are in their order, under the names by which results call them."""

    models: Mapping[str, TaperModel]

    def for_any_species(self) -> TaperModel:
        if any(model.takes_any_species or not model.species for model in self.models.values()):
            return self
        name, last = list(self.models.items())[-1]
        return joined_model({**self.models, name: last.for_any_species()})

    def updated_by(self, diameters: UpperDiameters) -> tuple[TaperModel, Outcome]:
        """Each model learns from the trees that it serves."""
        models, contradictions = dict(self.models), list[Contradiction]()
        counts, is_wild = np.zeros((2, len(diameters)), bool)
        for number, places, species in cast(FirstThatKnows, self.known).split(diameters.trees.species):
            name, own = list(models)[number], diameters.take(places)
            models[name], outcome = models[name].updated_by(replace(own, trees=replace(own.trees, species=species)))
            counts[places], is_wild[places] = outcome.counts, outcome.is_wild
            contradictions += outcome.contradictions
        return joined_model(models), Outcome(counts, is_wild, tuple(contradictions))

    def with_update(self, update: FormUpdate) -> TaperModel:
        """It is the first model's."""
        name, first = next(iter(self.models.items()))
        return joined_model({**self.models, name: first.with_update(update)})

    def summary(self) -> list[Block]:
        lead = say("Taper models {names}. The first that knows a species serves it.", names=list(self.models))
        return [lead, *(block for model in self.models.values() for block in model.summary())]

    def exercise(self) -> list[Any]:
        return [values for model in self.models.values() for values in model.exercise()]

    def listing(self) -> Listing:
        raise NotExportable(say("It is several models. Export each on its own."))

    def saved(self) -> Record:
        return _Joined(self.models)

    def _coefficient_tables(self) -> list[pl.DataFrame]:
        tables = ((name, table) for name, model in self.models.items() for table in model._coefficient_tables())
        return [table.select(pl.lit(name).alias("model"), pl.all()) for name, table in tables]


@dataclass(frozen=True, eq=False)
class _Joined(Record, kind="joined_model"):
    models: Mapping[str, Record]

    def restored(self) -> Record:
        return joined_model(self.models)  # type: ignore[arg-type]


def joined_model(given: Mapping[str, TaperModel]) -> JoinedModel:
    """Results are on the sides of the bark that all the models have."""
    models: dict[str, TaperModel] = {}
    for name, model in given.items():
        models |= model.models if isinstance(model, JoinedModel) else {name: model}
    if (first := next(iter(models.values()))).shape.breast_height != 1.3 and _is_general(models.get("general")):
        models["general"] = general_model(first.shape.breast_height)  # the same trees are measured at one height
    shapes = tuple(model.shape for model in models.values())
    if not (sides := tuple(side for side in BARK if all(side in shape.barks for shape in shapes))):
        bases = [say("{name} is {side}", name=name, side=BARK[model.shape.basis]) for name, model in models.items()]
        raise OptionError(say("These models have no side of the bark in common: {bases}.", bases=bases))
    for shape in shapes:
        shape.profile.require_solid()
    naming = FirstThatKnows.of([replace(model.known, name=name) for name, model in models.items()])
    variations = [shape.variation for shape in shapes if shape.variation]
    variation = min(variations, key=lambda each: each.freedom) if len(variations) == len(shapes) else None
    extents = (*(extent for shape in shapes for extent in shape.extents), shapes[-1].extents[-1])
    shape = JoinedShape(
        first.shape.profile, sides[0], extents, None, variation, parts=shapes, naming=naming, sides=sides
    )
    return JoinedModel(
        " + ".join(models),
        shape,
        naming.species,
        tuple(dict.fromkeys(name for model in models.values() for name in model.covariates)),
        cautions=tuple(dict.fromkeys(caution for model in models.values() for caution in model.cautions)),
        naming=naming,
        models=models,
    )


def _is_general(model: TaperModel | None) -> bool:
    return model is not None and model.name == "general" and model.shape.breast_height == 1.3
