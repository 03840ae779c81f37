"""A taper model as a listing: diameters, heights at a diameter and volumes, on each side of the bark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from stemwise.core.messages import say
from stemwise.core.results.glossary import BARK
from stemwise.core.units import Size, Unit
from stemwise.formula.expression import named, symbol
from stemwise.formula.listing import Function, Listing, NotExportable, error_fact, within
from stemwise.formula.vectors import constant, every, running
from stemwise.tables.columns.schema import MAX_DBH, MAX_HEIGHT
from stemwise.taper.geometry.knot_profile import KnotProfile
from stemwise.taper.geometry.profile import TABLE_FINENESS, Profile
from stemwise.taper.geometry.stems import STUMP
from stemwise.taper.geometry.traced_tree import H, TracedTree
from stemwise.taper.stem_shape import StemShape
from stemwise.taper.tracing.guard import breaks, guarded
from stemwise.taper.tracing.stems import StraightSides, knots, smooth_fall, smooth_volume
from stemwise.trees.batch import POOLED, Cohort
from stemwise.trees.species import Naming

# No argument has a capital, so these symbols are free. `Under` is 1 where the bark model is to be applied.
UNDER, START = cast(Any, (symbol("Under"), symbol("Start")))
_OWN_NAMES = ("section_end", *(name + side for name in ("diameter", "height_at", "volume") for side in ("", "_ub")))
_TARGET, _BOTTOM, _TOP = cast(Any, map(symbol, ("top_diameter", "bottom", "top")))


@dataclass(eq=False)
class StemListing(Listing):
    """`sides` are the sides of the bark, in words, on which it gives diameters."""

    sides: tuple[str, ...] = ()


def taper_listing(
    shape: StemShape,
    name: str,
    labels: tuple[str, ...],
    takes_others: bool,
    columns: tuple[str, ...],
    source: str,
    rmse: float | None,
    naming: Naming,
) -> StemListing:
    """`labels` are the model's species, `columns` its covariates, and `rmse` [cm] its held-out error.

    Where the `naming` is for all, the labels are exceptions, and the pooled form is the usual one.
    """
    shape.profile.require_solid()
    sides, extent = tuple(BARK[side] for side in shape.barks), shape.extents[POOLED]
    facts = [
        say("Model: {name}, {sides}.", name=name, sides=sides),
        *_facts(shape, () if naming.is_for_all else labels, source, rmse),
    ]
    listing = StemListing(say("Taper model"), facts, _OWN_NAMES, sides=sides)
    h = listing.size("h", say("Height on the stem"), "m")
    target = listing.size("d", say("Diameter to look for"), "cm")
    dbh = listing.size(
        "dbh",
        say("Dbh over bark at {height}", height=Size(shape.breast_height, "m")),
        "cm",
        **_fitted(shape, "dbh", 25),
    )
    height = listing.size("height", say("Total height"), "m", **_fitted(shape, "height", 20))
    bottom = listing.size("bottom", say("Stump height"), "m", default=STUMP)
    top = listing.size("top", say("Upper end of the section"), "m", default=np.inf)
    label = say("Top diameter ({unit}), or 0 for none", unit=Unit("cm"))
    top_diameter = listing.argument("top_diameter", label, unit="cm", default=0.0)
    places = {label: place for place, label in enumerate(labels)} | dict(naming.spellings)
    tells_species = len(labels) > 1 or bool(labels and takes_others)
    choice: dict[str, Any] = {"levels": tuple(places), "takes_others": takes_others, "usual_level": naming.usual or ""}
    species = [listing.argument("species", say("Species"), **choice)] if tells_species else []
    covariates = {name: listing.argument(name, name) for name in columns}

    indices = tuple(places.values())
    if takes_others or not labels:
        indices += (POOLED,)
    sizes: Any = dbh.symbol, height.symbol, POOLED, {name: each.symbol for name, each in covariates.items()}
    tree = TracedTree(listing, Cohort(*sizes), next(iter(species), None), indices)
    diameter, fall, volume = _stem_functions(tree, shape)

    size = [dbh, height, *covariates.values()]
    is_tree = [dbh.is_between(0, MAX_DBH), height.is_between(shape.breast_height, MAX_HEIGHT)]
    is_tree += [each.is_given for each in (*covariates.values(), *species)]
    is_on_stem = within(H, 0, height.symbol * (1 + 1e-12)), say("The height on the stem must be between 0 and the tip")
    is_section = [
        (within(_BOTTOM, 0, _TOP), _negative(say("Stump height"))),
        (_TARGET >= 0, _negative(say("Top diameter"))),
    ]
    start = min(extent.reach.lowest, STUMP) if extent.reach.highest < 1 else STUMP
    for place, side in enumerate(sides):
        suffix = "_ub" if place else ""
        listing.offer(
            f"diameter{suffix}",
            say("Diameter [cm] {side} at h", side=side),
            [h, *size, *species],
            diameter(h=np.minimum(H, height.symbol), Under=place),
            [*is_tree, is_on_stem],
        )
        listing.offer(
            f"height_at{suffix}",
            say("Height [m] where the stem first falls to d {side}, or NaN if it is never that thick", side=side),
            [target, *size, *species],
            fall(top_diameter=target.symbol, Start=start, Under=place),
            [*is_tree, (target.symbol >= 0, _negative(say("Diameter")))],
        )
        listing.offer(
            f"volume{suffix}",
            say("Volume [m3] {side} from bottom to the lowest of top, top_diameter and the tip", side=side),
            [*size, bottom, top, top_diameter, *species],
            volume(Under=place),
            [*is_tree, *is_section],
        )
    if dbh.span:
        listing.offer_range_check([*size, *species], tree.by_species(partial(_is_inside, shape)), is_tree)
    return listing


def _negative(label: str) -> str:
    return say("{label} must be a number, and not negative", label=label)


def _fitted(shape: StemShape, size: str, usual: float) -> dict[str, Any]:
    span = getattr(shape.extents[POOLED], size)
    if not np.isfinite(span[1]):
        return {"example": usual}
    return {"span": span, "example": round(np.mean(getattr(shape.extents[0], size)))}


def _stem_functions(tree: TracedTree, shape: StemShape) -> tuple[Function, Function, Function]:
    """The diameter at `h`, the first fall to `top_diameter` above `Start`, and the volume of a section."""
    listing, profile, height, debarked = tree.listing, shape.profile, tree.cohort.height, _debarking(tree, shape)
    integral: Callable[[Any, Any], Any]
    if isinstance(profile, KnotProfile):
        heights = knots(listing, height, profile.breast_height)
        diameters = profile.traced_knots(tree, heights)
        if shape.bark:
            diameters = running("minimum", named("diameters", diameters * debarked(heights)))
        at_knots = listing.helper(
            "knot_diameters", "Diameters [cm] at the knots, from the ground to the tip", diameters
        )
        sides = StraightSides(heights, named("diameters", at_knots()))
        diameter = listing.helper("stem_diameter", "The stem has straight sides between its knots", sides.diameter(H))
        falls_at, integral = sides.first_fall(_TARGET, START), sides.volume
    elif type(profile).stems is not Profile.stems:
        raise NotExportable(say("Its diameters cannot be written as a formula."))
    else:
        reaches = [extent.reach for extent in shape.extents]
        own = guarded(tree, profile, reaches)

        def diameter_at(h: Any) -> Any:
            return own(h) * debarked(h)

        diameter = listing.helper("stem_diameter", "Diameter [cm] on either side of the bark", diameter_at(H))
        falls_at, integral = (
            smooth_fall(diameter_at, _TARGET, START, height),
            partial(smooth_volume, listing, diameter_at, breaks(tree, profile, reaches)),
        )
        if not profile.smooth:
            heights = knots(listing, height, shape.breast_height, TABLE_FINENESS)
            integral = StraightSides(heights, named("diameters", diameter_at(heights))).volume
    fall = listing.helper("first_fall", "Where the stem first falls to top_diameter, going up [m]", falls_at)
    end = listing.helper("section_end", "The upper end [m] of a section", _section_end(fall, height))
    section = integral(named("foot", np.minimum(_BOTTOM, height)), named("head", end()))
    return diameter, fall, listing.helper("section_volume", "Volume [m3] of a section", section)


def _section_end(fall: Function, height: Any) -> Any:
    """As `section_volume` finds it: a stem that is never as thick as the top diameter ends where it starts."""
    foot, head = np.minimum(_BOTTOM, height), np.minimum(_TOP, height)
    cut = named("cut", fall(Start=foot))
    return np.where(_TARGET > 0, np.minimum(head, np.where(cut > foot, cut, foot)), head)


def _debarking(tree: TracedTree, shape: StemShape) -> Callable[[Any], Any]:
    if shape.bark is None:
        return lambda h: 1
    ratio = tree.by_species(lambda cohort: named("bark", shape.bark_ratio(H, cohort, "under")))
    function = tree.listing.helper("bark_ratio", "Diameter under bark over diameter over bark", ratio)
    return lambda h: np.where(UNDER, function(h=h), 1)


def _is_inside(shape: StemShape, cohort: Cohort) -> Any:
    ranges = shape.extents[cohort.species].ranges(dbh=cohort.dbh, height=cohort.height, **cohort.covariates)
    names = ["dbh", "height", *(f"column_{place}" for place in range(1, len(ranges) - 1))]  # a header may be any text
    return every(
        within(values, constant(f"least_{name}", least), constant(f"greatest_{name}", greatest))
        for name, (_, values, least, greatest) in zip(names, ranges)
    )


def _facts(shape: StemShape, species: tuple[str, ...], source: str, rmse: float | None) -> Iterator[str]:
    if source:
        yield say("Source: {source}.", source=source)
    if np.isfinite(shape.extents[POOLED].dbh[1]):
        for name, extent in zip(species or [say("All trees")], shape.extents):
            yield say("Fitted range, {name}: {sizes}.", name=name, sizes=extent.described)
    else:
        yield say("Fitted range: not known, as the coefficients were given.")
    yield error_fact(rmse and Size(rmse, "cm"))
