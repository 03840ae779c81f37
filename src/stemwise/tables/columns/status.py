"""The words and codes for live, dead, missing and cut trees."""

import re
from collections.abc import Mapping

import polars as pl

from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say, say_count
from stemwise.tables.columns.cells import is_missing, number_in
from stemwise.tables.columns.header_kinds import names_a_part
from stemwise.tables.columns.words import meanings, squeezed, telling_words, vocabulary, words
from stemwise.tables.wording import first_few

REMOVALS = ("cut", "outside")  # the ways of being missing that the column `removal` tells apart
SUCH_TREES = {
    "live": say("These trees are live."),
    "dead": say("These trees are dead."),
    "cut": say("These trees were cut."),
    "missing": say("These trees are missing."),
    "outside": say("These rows are not in the sample."),
}
_INITIALS = ({"l": "live", "d": "dead"}, {"v": "live", "m": "dead"})  # which are plain only as a pair
_GRAVEST_FIRST = ("outside", "dead", "cut", "missing", "live")
_LISTED_CODES = 15


def is_broken(trees: pl.DataFrame) -> pl.Expr:
    """Trees whose `height` is that of a break, as their code says and no `broken_height` gives it apart."""
    if "status_code" not in trees or "broken_height" in trees:
        return pl.lit(False)
    return (
        pl.col("status_code").cast(pl.String).str.to_lowercase().is_in(words(vocabulary()["broken"])).fill_null(False)
    )


def statuses(codes: pl.Series, given: Mapping[str, str]) -> tuple[pl.Series, tuple[str, ...]]:
    """Each row's meaning, and the codes that are not known, whose rows are null. No code means live."""
    by_option = {str(code).strip().casefold(): status for code, status in given.items()}
    written = codes.drop_nulls().unique().to_list()
    initials = {code.casefold() for code in written if not is_missing(code)}
    by_option = next((pair for pair in _INITIALS if pair.keys() == initials), {}) | by_option
    plain = _plain_statuses({squeezed(code) for code in written})
    status_of = {
        code: by_option.get(code.casefold()) or plain.get(squeezed(code)) or ("live" if is_missing(code) else None)
        for code in written
    }
    status = codes.fill_null("").replace_strict(status_of | {"": "live"}, return_dtype=pl.String)
    return status, tuple(sorted(code for code, meaning in status_of.items() if meaning is None))


def _plain_statuses(written: set[str]) -> dict[str, str]:
    """The words that need no question. In a stand that is marked for felling, a tree to 'cut' still stands."""
    is_marked = bool(written & set(words(vocabulary()["left_standing"])))
    doubtful = words(vocabulary()["of_stands"])
    return {
        word: meaning
        for word, meaning in meanings("status").items()
        if word not in doubtful and not (is_marked and meaning == "cut")
    }


def flag_of(cell: str) -> bool | None:
    """Yes or no, in words or as a number, such as a year of death."""
    number, word = number_in(cell), meanings("flags").get(squeezed(cell))
    return number > 0 if number is not None else word == "yes" if word else None


def status_in(remark: str, sure_only: bool = False, anywhere: bool = False) -> str | None:
    """The status that a remark or one of its clauses states: 'dead, leaning' does, and 'dead top' says live.

    With `anywhere`, so do 'cut 2019' and any clause with a word for dead that is not about a part of the tree.
    """
    known = []
    for clause in re.split(r"[,;/(.+]| - ", remark[:200]):
        own = [word for word in telling_words(clause) if not (anywhere and word.isdigit())]
        if "".join(own) in meanings("status"):
            known.append("".join(own))
        elif anywhere and not names_a_part(clause):
            known += [word for word in own if meanings("status").get(word) == "dead"]
    if sure_only:
        known = [clause for clause in known if clause in words(vocabulary()["certain"])]
    return min(map(meanings("status").__getitem__, known), key=_GRAVEST_FIRST.index, default=None)


def loss_words(cells: pl.Series, sure_only: bool = False, anywhere: bool = False) -> dict[str, str]:
    """The cells that say that a tree is dead or gone, each with its meaning. See `status_in`."""
    losses = [word for word, meaning in meanings("status").items() if meaning != "live"]
    written = cells.drop_nulls().unique(maintain_order=True)
    letters = written.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[^a-z]", "")
    found = {cell: status_in(cell, sure_only, anywhere) for cell in written.filter(letters.str.contains_any(losses))}
    return {cell: meaning for cell, meaning in found.items() if meaning and meaning != "live" and not is_missing(cell)}


def flag_meanings(role: str, cells: pl.Series) -> dict[str, str]:
    """What the cells of a column of `dead` or `live` flags mean, where that is not live."""
    found = {}
    for cell in cells.drop_nulls().unique():
        flag = flag_of(cell)
        if flag is None and not is_missing(cell):
            found[cell] = status_in(cell) or "live"
        elif flag == (role == "dead"):
            found[cell] = "dead"
    return {cell: meaning for cell, meaning in found.items() if meaning != "live"}


def code_question(header: str, code: str) -> Question:
    answers = [Answer(such, Option("status_codes", {code: meaning})) for meaning, such in SUCH_TREES.items()]
    return Question(
        say("Unknown status code {code!r} in column {header!r}.", code=code[:40], header=header), answers=answers
    )


def unknown_codes_message(codes: tuple[str, ...]) -> tuple[str, str]:
    """The problem, and what to do."""
    listed, option = first_few(codes, _LISTED_CODES), Option("status_codes", {codes[0][:30]: "live"})
    problem = say_count(
        "Unknown status code: {codes}.", "Unknown status codes: {codes}.", count=len(codes), codes=listed
    )
    return problem, say("Say whether each is live, dead or missing, as in {option}.", option=option)
