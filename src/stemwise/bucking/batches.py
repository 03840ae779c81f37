"""What every job that goes through trees a batch at a time keeps: its tables, and an account of the input rows."""

from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl

from stemwise.taper.requests import warn

Sink = Callable[[str, pl.DataFrame], None]


class Tables:
    """Tables that grow by batches. With a `sink`, every batch goes to it by name, and only the first is kept."""

    def __init__(self, sink: Sink | None) -> None:
        self._sink, self._kept = sink, dict[str, list[pl.DataFrame]]()
        self.rows = Counter[str]()

    def add(self, name: str, batch: pl.DataFrame) -> None:
        self.rows[name] += len(batch)
        if self._sink:
            self._sink(name, batch)
        self.keep(name, batch)

    def keep(self, name: str, batch: pl.DataFrame) -> None:
        """As `add`, for a table that is not an output."""
        if not (kept := self._kept.setdefault(name, [])) or not self._sink:
            kept.append(batch)

    def __getitem__(self, name: str) -> pl.DataFrame:
        return pl.concat(self._kept[name])


def warn_unless_shown(cautions: Sequence[str], sink: Sink | None) -> None:
    """A script may read only the tables. A caller with a sink writes reports, and shows the cautions there."""
    for caution in () if sink else cautions:
        warn(caution)


def count_into(counts: Counter[str], labels: pl.Series) -> None:
    counts.update(dict(labels.value_counts().iter_rows()))


def accounting_table(counts: Counter[str]) -> pl.DataFrame:
    rows = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    return pl.DataFrame(rows, {"use": pl.String, "rows": pl.Int64}, orient="row")
