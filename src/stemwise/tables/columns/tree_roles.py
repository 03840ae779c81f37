"""Which column of a table of standing trees is which, by plain headers and plain words. Doubts are asked about."""

import re
from collections.abc import Sequence

import numpy as np

from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.tables.any_table import PlainTable
from stemwise.tables.asking import ask
from stemwise.tables.columns.cells import is_missing
from stemwise.tables.columns.header_kinds import header_kind, names_a_part, of_kinds
from stemwise.tables.columns.roles import Roles, assign_roles, further_roles, ignored_headers
from stemwise.tables.columns.schema import TIMES
from stemwise.tables.columns.status import loss_words
from stemwise.tables.columns.words import header_key, meanings, squeezed
from stemwise.tables.options import LATEST, ReadOptions

_OF_SECTIONS = {"d", "d_ub", "section_girth", "bark", "single_bark", "double_bark"}
_MOST_WORDS = 30  # in a column of statuses
# Crossed diameters are both taken on nearly every tree, are close, and either may be the larger.
_NEARLY_ALL, _OUT_OF_ROUND, _FEWEST_PAIRS = 0.9, 0.25, 5


def tree_roles(table: PlainTable, required: Sequence[str], options: ReadOptions) -> Roles:
    roles = assign_roles(table, options.columns, "h" in required, ignored_headers(table, options))
    unused = {"section", "section_length"}
    if not roles.keys() & {"h", "h_percent"}:  # with no heights on the stem, a column such as 'CI' is something else
        unused |= _OF_SECTIONS - {*required, *options.columns}
    roles = {role: headers for role, headers in roles.items() if role not in unused}
    if _is_another_kind_of_state(table, roles, options):
        del roles["status"]
    for role, header in _plain_headers(table, free_headers(table, roles, options)).items():
        if role not in roles and options.columns.get(role) != "":
            roles[role] = (header,)
    for role in ("subplot", "cluster"):
        if role in roles and "plot" not in roles:
            roles["plot"] = roles.pop(role)
    if "visit" not in roles and set(options.visit) - {LATEST}:  # the user speaks of visits, so a time must name them
        times = of_kinds(free_headers(table, roles, options), "year", "date", "occasion", "age")
        if times:
            roles["visit"] = (times[0],)
    ask([*_several_diameters(table, roles, options), *_whose_area(roles, options)])
    return roles


def free_headers(table: PlainTable, roles: Roles, options: ReadOptions) -> list[str]:
    """Those that have no role, and that the user has not said to ignore."""
    further = {role: headers for role, headers in further_roles(table, roles, options).items() if role != "age"}
    taken = {header for headers in (*roles.values(), *further.values()) for header in headers}
    taken.update(ignored_headers(table, options))
    return [header for header, kind in table.table.schema.items() if header not in taken and not kind.is_nested()]


def worded_headers(table: PlainTable, roles: Roles, options: ReadOptions) -> tuple[str, ...]:
    """The columns of species and remarks in which a plain word says that some tree is dead."""
    headers = [*roles.get("species", ()), *of_kinds(free_headers(table, roles, options), "remarks")]
    return tuple(h for h in headers if not names_a_part(h) and loss_words(table.labels(h), sure_only=True))


def clock_headers(table: PlainTable, roles: Roles, options: ReadOptions) -> dict[str, str]:
    """The columns that may tell when a plot was measured. One of them may also be the visit."""
    headers = [*roles.get("visit", ()), *free_headers(table, roles, options)]
    clocks = {kind: of_kinds(headers, kind) for kind in TIMES if options.columns.get(kind) != ""}
    clocks |= {kind: list(roles[kind]) for kind in TIMES if kind in roles}
    return {kind: own[0] for kind, own in clocks.items() if own}


def _is_another_kind_of_state(table: PlainTable, roles: Roles, options: ReadOptions) -> bool:
    """'Estado' may be a state of Brazil, so such a header needs a status among its cells."""
    if "status" not in roles or "status" in options.columns or any(":" not in str(c) for c in options.status_codes):
        return False
    [header] = roles["status"]
    is_weak = meanings("weak_headers").get(squeezed(header)) == "status"
    return is_weak and not any(word in meanings("status") for word in _words_in(table, header))


def _plain_headers(table: PlainTable, free: Sequence[str]) -> dict[str, str]:
    """The roles that just one header plainly has."""
    found: dict[str, list[str]] = {}
    for header in free:
        if role := _plain_role(table, header):
            found.setdefault(role, []).append(header)
    return {role: headers[0] for role, headers in found.items() if len(headers) == 1}


def _plain_role(table: PlainTable, header: str) -> str | None:
    kind = header_kind(header)
    if kind not in (None, "dead", "live", "visit", "cluster", "subplot", "expansion", "baf", "radius"):
        return None
    if kind in ("expansion", "baf", "radius"):
        return kind if _may_hold_numbers(table, header) else None
    if not table.table[header].count():
        return None
    if kind in ("visit", "cluster", "subplot"):
        return kind
    words = _words_in(table, header)
    if not words or names_a_part(header):
        return None
    if kind and words <= meanings("flags").keys():
        says_no = any(meanings("flags")[word] == "no" for word in words)
        return kind if kind == "dead" or says_no else None  # where only the live are ticked, is an empty cell dead?
    are_words = all(len(word) > 2 and word in meanings("status") for word in words)
    return "status" if are_words and loss_words(table.labels(header), sure_only=True) else None


def _may_hold_numbers(table: PlainTable, header: str) -> bool:
    """A column that is empty so far may be filled further down a long file."""
    return table.is_numeric(header) and (table.table[header].count() > 0 or not table.is_whole)


def _words_in(table: PlainTable, header: str) -> set[str]:
    """Nothing, if there are too many for codes."""
    if table.table[header].head(10 * _MOST_WORDS).n_unique() > _MOST_WORDS:
        return set()
    cells = table.labels(header).drop_nulls().unique().head(_MOST_WORDS + 1)
    return {squeezed(cell.removesuffix(".0")) for cell in cells if not is_missing(cell)}


def _several_diameters(table: PlainTable, roles: Roles, options: ReadOptions) -> list[Question]:
    """DBH1 and DBH2 may be crossed diameters of one stem, two stems of a forked tree, or two visits."""
    if {"dbh", "girth", "forks"} & options.columns.keys():
        return []
    for role in ("dbh", "girth"):
        headers = _numbered_headers(table, role, roles, options)
        if len(headers) > 1 and not (list(roles.get(role, ())) == headers and _look_crossed(table, headers)):
            first, others, last = headers[0], headers[1:], headers[-1]
            answers = [
                Answer(
                    say("They are the stems of forked trees."),
                    Option("columns", {role: first, "forks": "+".join(others)}),
                ),
                Answer(
                    say("They are visits. Take the last, without the trees that it lacks."),
                    Option("columns", {role: last}),
                    (Option("drop", [f"{last}="]),),
                ),
            ]
            if role == "dbh":
                mean = Option("columns", {role: "+".join(headers)})
                answers.append(Answer(say("They are of one stem, and are to be averaged."), mean))
            return [
                Question(
                    say("Columns {headers!r} each hold a size at breast height.", headers=headers), answers=answers
                )
            ]
    return []


def _numbered_headers(table: PlainTable, role: str, roles: Roles, options: ReadOptions) -> list[str]:
    """Such as 'dbh' and 'dbh2' or 'stem 2', or 'dbh_2015' and 'dbh_2020'. Compass points are plain, and left out."""
    own = list(roles.get(role, ()))
    if len(own) > 1 and not re.search(r"(\d|[ab])$", header_key(own[0])):
        return []
    known = meanings("unsettled_headers") | meanings("headers")
    stems = {word for word, name in known.items() if name == role or (name == "stem" and own)}
    numbered = []
    for header in free_headers(table, roles, options):
        found = re.fullmatch(r"([a-z]{3,}?)([1-9]|19\d\d|20\d\d)", header_key(header))
        if found and found[1] in stems and _may_hold_numbers(table, header):
            numbered.append(header)
    return own + numbered if own or not roles.keys() & {"dbh", "girth"} else []


def _look_crossed(table: PlainTable, headers: Sequence[str]) -> bool:
    first, second = (table.numbers_and_faults(header)[0] for header in headers)
    has_both, has_any = (first > 0) & (second > 0), (first > 0) | (second > 0)
    if has_any.sum() < _FEWEST_PAIRS:
        return table.is_whole or bool(has_both.any())
    ratios = second[has_both] / first[has_both]
    are_close = np.count_nonzero(np.abs(ratios - 1) <= _OUT_OF_ROUND) >= _NEARLY_ALL * has_any.sum()
    has_grown = np.count_nonzero(ratios > 1) > _NEARLY_ALL * np.count_nonzero(ratios != 1)
    return bool(are_close and not has_grown)


def _whose_area(roles: Roles, options: ReadOptions) -> list[Question]:
    if not {"stand", "stratum_area"} <= roles.keys() or "stand_area" in roles or "stratum_area" in options.columns:
        return []
    [header] = roles["stratum_area"]
    if header_key(header) not in meanings("either_area"):
        return []
    answers = [
        Answer(say("It is each stand's."), Option("columns", {"stand_area": header})),
        Answer(say("It is the whole stratum's."), Option("columns", {"stratum_area": header})),
    ]
    return [
        Question(
            say("There are stands within strata, and {header!r} may be the area of either.", header=header),
            answers=answers,
        )
    ]
