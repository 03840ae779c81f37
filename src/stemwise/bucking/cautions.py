"""What a user should hear about a price list, once it has met the trees."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

import polars as pl

from stemwise.bucking.products import PriceList
from stemwise.bucking.sources import MeasuredStems, ModelledStems
from stemwise.errors import DataError


def species_cautions(
    products: PriceList, tree_species: Collection[str | None], source: ModelledStems | MeasuredStems
) -> list[str]:
    """A price list may cover species that these trees lack, but a misspelt one would leave its trees unpriced."""
    listed, present = products.species, {(name or "").lower(): name for name in tree_species}
    model = source.model if isinstance(source, ModelledStems) else None
    known = {name.lower() for name in (model.species if model else ())}
    unknown = [key for key in listed if key not in present and key not in known]
    unlisted = [key for key in present if key not in listed]
    for key in unknown if not (model and model.takes_any_species) else ():
        close = get_close_matches(key, unlisted, n=1, cutoff=0.8)
        if close or (present and len(unlisted) == len(present)):
            named = _quoted([name for name in present.values() if name]) or "none"
            raise DataError(
                f"The price list has an unknown species, {listed[key]!r}.",
                f"Did you mean {present[close[0]]!r}?" if close else f"The trees' species are: {named}.",
                "Correct it, or remove its rows.",
            )
    cautions = [f"No tree is of {_quoted([listed[key] for key in unknown])}, which the price list names."] * bool(
        unknown
    )
    if unpriced := [present[key] or "no species" for key in unlisted if not len(products.cells_for(None))]:
        cautions.append(f"The price list has no product for trees of {_quoted(unpriced)}, so they give no logs.")
    return cautions


def product_cautions(products: PriceList, possible: Sequence[bool], made: Sequence[bool], method: str) -> list[str]:
    cautions = []
    for name, is_possible, is_made in zip(products.names, possible, made):
        if not is_possible:
            least = products.cells.filter(pl.col("product") == name).sort("min_top", "length").row(0, named=True)
            cautions.append(
                f"No tree can make {name!r}: its least demanding log is {least['length']:g} m with a top of "
                f"{least['min_top']:g} cm. Check its sizes, units and species."
            )
        elif not is_made:
            rival = "products listed before it take the wood" if method == "priority" else "other products pay more"
            cautions.append(f"No log of {name!r} is cut: {rival}, or its own limits rule it out.")
    return cautions


def set_aside_cautions(count: int) -> list[str]:
    return [f"Values that cannot be right were left empty in {count:,} rows, which set_aside lists."] * bool(count)


def extrapolation_cautions(outside: int, trees: int) -> list[str]:
    sentence = f"{outside:,} of {trees:,} trees are outside the sizes that the taper model was fitted to."
    return [sentence] if outside else []


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:10])) + ", ..." * (len(names) > 10)
