"""Simple facts about each column that a plot file only carries along, gathered over all its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from stemwise.tables.columns.cells import as_floats
from stemwise.tables.columns.header_kinds import OF_A_PLACE, OF_A_TIME, ORDINARY, header_kind
from stemwise.tables.columns.schema import plot_key
from stemwise.tables.columns.status import loss_words
from stemwise.tables.columns.words import split_header, vocabulary, words
from stemwise.tables.design.spare_cells import SpareCells, hashed
from stemwise.tables.plan import ReadingPlan

MOST_CODES = 12  # with more values, a column is a code only if they come again and again within plots
_MOST_LEVELS = 4  # in a plot, of numbers with decimals: the factors of nested plots
_LISTED_VALUES = 200
_SNIFFED_CELLS = 100
_CODE = r"^\w\w?$"
_MANY_REPEATS, _MOSTLY = 0.25, 0.75


@dataclass
class ColumnFacts:
    """Of the live trees' rows. An empty cell is a value too, except in a column of times."""

    header: str
    counts: Counter[str | None] = field(default_factory=Counter)  # of the commonest values
    by_plot: pl.DataFrame | None = None  # each `plot` and `stand` with its `value`, while that is needed
    varies_in_plots: bool = False
    is_code: bool = False  # and so no measurement or free text
    tells_trees_apart: bool = False  # whose labels repeat within their plot
    holds_codes: bool = False  # such as 'M' and 'F', where remarks or a rating would be
    losses: dict[str, str] = field(default_factory=dict)  # cells that say that a tree is dead or gone

    @property
    def kind(self) -> str | None:
        return header_kind(self.header)

    @property
    def is_ordinary(self) -> bool:
        return self.kind in ORDINARY and not self.holds_codes

    @property
    def values(self) -> list[str]:
        """The commonest first."""
        return [value for value, _ in sorted(self.counts.items(), key=_by_count) if value is not None]


class Census:
    """`headers` are the columns to count. Those of `worded` are only searched for words of loss."""

    def __init__(self, plan: ReadingPlan, headers: Sequence[str], worded: Sequence[str] = ()) -> None:
        self.plan, self.plots, self.rows, self._cells = plan, set[int](), 0, SpareCells()
        self.columns = {header: ColumnFacts(header) for header in (*headers, *worded)}
        self._counted = set(headers)

    def add(self, table: pl.DataFrame, labels: pl.DataFrame | None = None) -> None:
        """The next batch of a `Trees` table. `labels` has its rows' keys, if the table lacks them."""
        if not self.columns or not len(table):
            return
        rows = self._rows(table, table if labels is None else labels)
        is_live = table["status"].fill_null("live") == "live" if "status" in table else rows["plot"].is_not_null()
        is_live &= table["row"].is_first_distinct()  # the further stems of a row are copies of it
        live = rows.filter(is_live)
        if self._counted:
            self.plots.update(live["plot"].unique())
            self.rows += len(live)
        has_repeats = "tree" in live and len(live) - live["tree"].n_unique() >= _MANY_REPEATS * len(live)
        for header, facts in self.columns.items():
            name = "species" if (header,) == self.plan.role_headers("species") else header
            if facts.kind in _HOLDS_CODES and header in self._counted and not facts.holds_codes:
                facts.holds_codes = _HOLDS_CODES[facts.kind](self._cells.of(table, name))
            is_counted = header in self._counted and (not facts.is_ordinary or has_repeats)
            has_words = _has_letters(table, name)
            if not (is_counted or has_words):
                continue
            cells = self._cells.of(table, name).filter(is_live)
            if has_words:
                facts.losses |= loss_words(cells, anywhere=facts.kind in _HOLDS_CODES)
            if is_counted and (facts.is_code or not facts.varies_in_plots):
                _count(facts, live.with_columns(value=cells), has_repeats)

    def _rows(self, table: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
        if not self._counted:
            return table.select(plot="row")
        key = plot_key(labels)
        plot = hashed([labels[name] for name in key], len(table))
        stand = hashed([labels[name] for name in key if name in ("stratum", "stand")], len(table))
        rows = pl.DataFrame({"plot": plot, "stand": stand})
        if "tree" in table and not table["tree"].has_nulls():
            return rows.with_columns(
                tree=hashed([plot, *(table[n] for n in ("tree", "stem") if n in table)], len(table))
            )
        return rows


def _count(facts: ColumnFacts, rows: pl.DataFrame, has_repeats: bool) -> None:
    filled, is_time = rows["value"].count(), facts.kind in OF_A_TIME
    if is_time:
        if facts.kind == "age" and 2 * filled < len(rows):  # only some trees were cored
            return
        rows = rows.drop_nulls("value")
    counts = rows["value"].value_counts().sort("count", "value", descending=[True, False])
    facts.counts.update(dict(counts.head(_LISTED_VALUES).iter_rows()))
    if facts.varies_in_plots and facts.kind != "date":
        return
    pairs = rows.select("plot", "stand", "value").unique()
    facts.by_plot = pairs if facts.by_plot is None else pl.concat([facts.by_plot, pairs]).unique()
    if facts.varies_in_plots or facts.by_plot["plot"].is_unique().all():
        return
    facts.varies_in_plots = True
    is_plain = facts.kind in (*OF_A_PLACE, *OF_A_TIME, "count") and facts.kind != "age"
    facts.is_code = is_plain or _is_code(facts.header, counts.drop_nulls(), pairs.drop_nulls())
    if has_repeats and facts.is_code:
        repeats, left = (len(rows) - rows.n_unique(key) for key in (["tree"], ["tree", "value"]))
        facts.tells_trees_apart = repeats - left >= _MOSTLY * repeats > 0


def _is_code(header: str, counts: pl.DataFrame, pairs: pl.DataFrame) -> bool:
    """A code, a flag or a count, from each `value` with its `count`, and from the plots in which each is met."""
    numbers, filled = as_floats(counts["value"]), counts["count"].sum()
    are_numbers = not numbers.has_nulls()
    has_decimals = are_numbers and bool((numbers % 1 != 0).any())
    if len(counts) <= MOST_CODES:
        return not has_decimals or 2 * len(counts) <= filled
    repeats_in_plots = 2 * len(pairs) <= filled
    if has_decimals or split_header(header)[1]:
        return repeats_in_plots and len(pairs) <= _MOST_LEVELS * pairs["plot"].n_unique()
    may_be_a_tally = are_numbers and len(pairs) < filled and (numbers.head(MOST_CODES) == 1).any()
    return repeats_in_plots or may_be_a_tally


def _holds_codes(remarks: pl.Series) -> bool:
    written = remarks.drop_nulls()
    is_code = written.str.contains(_CODE) & (written.str.to_lowercase() != "ok")
    return bool(2 * is_code.sum() > len(written))


def _holds_loss_codes(ratings: pl.Series) -> bool:
    """The D of grades from A to D is none."""
    codes = set(ratings.drop_nulls().unique().str.to_lowercase())
    return bool(codes & set(words(vocabulary()["loss_codes"]))) and not {"b", "c"} <= codes


_HOLDS_CODES = {"remarks": _holds_codes, "rating": _holds_loss_codes}


def _has_letters(table: pl.DataFrame, header: str) -> bool:
    column = table[f"{header}_original" if f"{header}_original" in table else header]
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    return bool(column.drop_nulls().head(_SNIFFED_CELLS).cast(pl.String).str.contains(r"\p{L}").any())


def _by_count(entry: tuple[str | None, int]) -> tuple[int, str]:
    return -entry[1], entry[0] or ""
