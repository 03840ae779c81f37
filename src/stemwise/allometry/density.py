"""Each tree's wood density: oven-dry weight over green volume, in g/cm3."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import DataError
from stemwise.core.messages import Option, say
from stemwise.core.species import species_key
from stemwise.tables.any_table import read_table
from stemwise.tables.columns.words import vocabulary, words
from stemwise.tables.trees import read_trees
from stemwise.trees.standing import numbers

if TYPE_CHECKING:
    from stemwise.tables.any_table import TableLike

DensityLike: TypeAlias = "float | TableLike | None"
SPECIES_SD = 0.071  # g/cm3: the error that the R package BIOMASS gives to a density that is its species' mean
GENUS_SD = 0.09  # assumed, of a species about the mean of its genus
_LIGHTEST, _HEAVIEST = 0.08, 1.5
_NUMBER = re.compile(r"\s*(\d*[.,]?\d+)\s*(?:g/cm[3³]|kg/m[3³]|t/m[3³])?\s*")
_SOURCES = ("column", "given", "species", "genus", "stand")


def in_grams(values: FloatArray) -> FloatArray:
    """From g/cm3 or kg/m3, whose ranges lie far apart."""
    grams = np.where(values > _HEAVIEST, values / 1000, values)
    if (wrong := (grams < _LIGHTEST) | (grams > _HEAVIEST)).any():
        problem = say("{value:g} is not the density of any wood.", value=float(values[wrong][0]))
        raise DataError(problem, hint=say("Give it in g/cm3 or kg/m3, such as 0.55 or 550."))
    return grams


@dataclass(frozen=True, eq=False)
class WoodDensity:
    """A tree's own value comes first. Then one `number`; or else its species' mean, its genus's, and the stand's."""

    number: float | None = None
    by_species: Mapping[str, float] = field(default_factory=dict)  # by `species_key`
    by_genus: Mapping[str, float] = field(default_factory=dict)
    mean: float = np.nan
    sd: float = GENUS_SD
    counts: Mapping[str, int] = field(default_factory=dict)  # of trees, by source
    sampled: Mapping[str, int] = field(default_factory=dict)  # the trees that gave a species its mean, if no sheet did

    @classmethod
    def of(cls, given: DensityLike) -> Self:
        """From a number, a sheet of `species` and `wood_density`, a mapping by species, or nothing."""
        if given is None:
            return cls()
        if isinstance(given, str) and (typed := _NUMBER.fullmatch(given)):
            given = float(typed[1].replace(",", "."))
        if isinstance(given, Real | float):
            return cls(float(in_grams(np.array([given], float))[0]))
        if isinstance(given, Mapping) and all(isinstance(value, Real) for value in given.values()):
            given = {"species": list(given), "wood_density": [float(value) for value in given.values()]}
        table = read_table(given)
        known = vocabulary(__package__)["columns"]
        header, columns = table.find(*words(known["bare_density"])), None
        if header and not table.find(*words(known["wood_density"])):
            columns = {"wood_density": header}
        sheet = read_trees(table, ("species", "wood_density"), columns=columns).table.drop_nulls("wood_density")
        return cls()._knowing(zip(sheet["species"], in_grams(numbers(sheet, "wood_density"))))

    def settled(self, batches: Iterable[pl.DataFrame]) -> Self:
        """With the stand's mean, and the means of species that only the trees' own column has, from one pass."""
        if self.number is not None:
            return self
        own = pl.col("own")
        sums = {"trees": pl.len(), "known": own.count(), "total": own.sum(), "squares": own.pow(2).sum()}
        parts = [_labelled(rows.drop_nulls("dbh")).group_by("species").agg(**sums) for rows in batches]
        table = pl.concat(parts).group_by("species").sum().sort("species")
        means = table.filter(pl.col("known") > 0).select("species", pl.col("total") / pl.col("known"))
        sampled = Counter[str]()
        for label, count in table.select("species", "known").iter_rows():
            if count and species_key(label) not in self.by_species:
                sampled[species_key(label)] += count
        density = replace(self._knowing(means.rows()), sampled=dict(sampled))
        found = [density._for_species(label) for label in table["species"]]
        gaps, values = (table["trees"] - table["known"]).to_numpy(), np.array([each[0] for each in found])
        counts = defaultdict(int, column=int(table["known"].sum()))
        for (_, source), count in zip(found, gaps.tolist()):
            counts[source] += count
        if not (known := sum(counts.values()) - counts["stand"]) and counts["stand"]:
            hint = say(
                "Add a column wood_density, or give one number or a sheet with these species, as in {option}.",
                option=Option("wood_density", 0.55),
            )
            raise DataError(say("No tree has a wood density."), hint=hint)
        mean = (float(table["total"].sum()) + np.nansum(gaps * values)) / max(known, 1)
        variance = (float(table["squares"].sum()) + np.nansum(gaps * values**2)) / max(known, 1) - mean**2
        return replace(density, mean=float(mean), sd=float(np.sqrt(max(variance, GENUS_SD**2))), counts=dict(counts))

    def fill(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with `wood_density`, `wood_density_source`, and the `wood_density_sd` of a value that is a mean."""
        labels, own = _labelled(rows).get_columns()
        distinct = labels.unique().append(pl.Series([""])).unique()  # never empty
        found = [self._for_species(label) for label in distinct]
        place = labels.replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32)
        values = pl.Series([each[0] for each in found], dtype=pl.Float64).fill_nan(None)
        sources = pl.Series([each[1] for each in found], dtype=pl.String)
        spreads = pl.Series([self._sd(label, source) for label, (_, source) in zip(distinct, found)], dtype=pl.Float64)
        return rows.with_columns(
            wood_density=own.fill_null(values.gather(place)),
            wood_density_source=pl.when(own.is_null()).then(sources.gather(place)).otherwise(pl.lit("column")),
            wood_density_sd=spreads.gather(place) * own.is_null(),
        )

    def notes(self) -> Iterator[str]:
        if self.number is not None:
            yield say("Wood density is {value:.3g} g/cm³ for every tree that has none of its own.", value=self.number)
            return
        yield say(
            "Trees by their source of wood density: their own {column:,}, their species {species:,}, their genus "
            "{genus:,}, and the stand's mean of {mean:.3g} g/cm³ {stand:,}.",
            mean=self.mean,
            **{name: self.counts.get(name, 0) for name in _SOURCES if name != "given"},
        )

    def _knowing(self, values: Iterable[tuple[str | None, float]]) -> Self:
        """With the means of further species. Those that it knows stay as they are."""
        by_species = _means((key, value) for label, value in values if (key := species_key(label)))
        by_species |= self.by_species
        by_genus = _means((key.split()[0], value) for key, value in by_species.items())
        return replace(self, by_species=by_species, by_genus=by_genus)

    def _sd(self, label: str, source: str) -> float:
        """How far these trees' mean density may be from the value that they are given."""
        if source == "species":
            return float(SPECIES_SD / np.sqrt(self.sampled.get(species_key(label), 1)))
        return {"given": 0.0, "genus": GENUS_SD, "stand": self.sd}[source]

    def _for_species(self, label: str) -> tuple[float, str]:
        if self.number is not None:
            return self.number, "given"
        if (key := species_key(label)) in self.by_species:
            return self.by_species[key], "species"
        genus = key.partition(" ")[0]
        if genus in self.by_genus:
            return self.by_species.get(genus, self.by_genus[genus]), "genus"
        return self.mean, "stand"


def _labelled(rows: pl.DataFrame) -> pl.DataFrame:
    """`species`, with "" for none, and the trees' `own` densities."""
    own = in_grams(numbers(rows, "wood_density")) if "wood_density" in rows else np.full(len(rows), np.nan)
    labels = rows["species"].fill_null("") if "species" in rows else pl.repeat("", len(rows), eager=True)
    return pl.DataFrame({"species": labels, "own": pl.Series(own, nan_to_null=True)})


def _means(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    groups = defaultdict[str, list[float]](list)
    for key, value in pairs:
        groups[key].append(float(value))
    return {key: sum(values) / len(values) for key, values in groups.items()}
