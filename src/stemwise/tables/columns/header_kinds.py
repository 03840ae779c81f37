"""What the words of a header say about a column of a plot file."""

from collections.abc import Sequence
from functools import lru_cache

from stemwise.tables.columns.words import (
    header_key,
    meanings,
    normalised,
    split_header,
    squeezed,
    telling_words,
    unit_named,
)

ORDINARY = ("ordinary", "rating", "remarks", "row", "pit")  # kinds that change no total
OF_A_TIME = ("visit", "occasion", "year", "date", "age")
OF_A_PLACE = ("place", "scope", "cluster", "subplot")
# In a header of several known words, such as 'census date', the first of these wins.
_PRECEDENCE = ("baf", "expansion", "radius", "subplot", "cluster", "date", "age", "year", "occasion", "visit")

_NEVER_ORDINARY = {"dead", "live", "count", "expansion", "age", "visit", "occasion"}
_RATED = ("stem", "dbh", "height")
_AXES = ("x", "y", "z")


@lru_cache(maxsize=4096)
def header_kind(header: str) -> str | None:
    """One of the vocabulary's `design_headers`, or None."""
    known, words = meanings("design_headers"), telling_words(header)
    kind = known.get(squeezed(header.split("(")[0])) or known.get(header_key(header)) or known.get("".join(words))
    kinds = {known.get(word) for word in words if not unit_named(word)}
    is_per_land = {"ha", "ac"} & {split_header(header)[1], *map(unit_named, words)}
    if is_per_land and "baf" not in (kind, *kinds):
        return "expansion" if kind in ("count", "expansion") or kinds <= {"count", "expansion"} else None
    if kind:
        return None if kind == "part" else kind
    if "remarks" in kinds:
        return "remarks"
    if kinds & {"ordinary", "rating"}:
        return _ordinary_kind([word for word in words if word not in _AXES])  # the x of 'cut (x)' is no coordinate
    if None in kinds and "baf" not in kinds:
        return None
    return next((each for each in (*_PRECEDENCE, "place", "scope") if each in kinds), None)


def _ordinary_kind(words: Sequence[str]) -> str | None:
    """'Crown position' and 'stem quality' change no total. 'Dead class' and 'trees in class' may."""
    known = meanings("design_headers")
    kinds = set(map(known.get, words))
    if kinds & _NEVER_ORDINARY or set(map(meanings("status").get, words)) - {None, "live"}:
        return None
    if "ordinary" in kinds:
        return "ordinary"
    roles = meanings("unsettled_headers") | meanings("headers")
    is_of_the_tree = all(known.get(word) == "rating" or roles.get(word) in _RATED for word in words)
    return "rating" if "rating" in kinds and is_of_the_tree else None


def of_kinds(headers: Sequence[str], *kinds: str) -> list[str]:
    """In the order of `kinds`."""
    return [header for kind in kinds for header in headers if header_kind(header) == kind]


def names_a_part(header: str) -> bool:
    """Whether it speaks of a part of a tree or of an earlier time, as 'dead top' and 'previous status' do."""
    return any(meanings("design_headers").get(word) == "part" for word in telling_words(header))


def time_unit(header: str) -> str | None:
    """ "years" or "months", where a header of ages says which."""
    return next(filter(None, map(meanings("time_units").get, normalised(header).split("_"))), None)
