"""Trees followed by their labels from visit to visit: which came in, which were lost, and which look wrong."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.messages import say
from stemwise.tables.wording import rows_named

SHRANK, REVIVED, RETURNED = say("it shrank"), say("it was dead before"), say("it was left out at the visit before")
_THINNER, _SHORTER = 0.5, 0.2  # cm, and a share of the height: more than a tape or a hypsometer errs
_MOST_ODD = 0.25  # of the trees that shrink or have no label, past which the labels do not follow them


class Following:
    """`ingrowth` and `mortality` have the variables a hectare of each of the `units`, since the visit before it.

    A plot's trees are kept until its last row has come, so a file in order of plots needs little memory.
    """

    def __init__(self, units: pl.DataFrame, keys: list[str], width: int) -> None:
        self._keys, self._waiting, self._flagged = keys, list[pl.DataFrame](), list[pl.DataFrame]()
        after = pl.col("unit_index").shift(-1).over("sampling_unit", order_by="visit_index")
        self._units = units.select("before", after=after, ends=pl.col("last_row").max().over("sampling_unit"))
        self.ingrowth, self.mortality = np.zeros((2, len(units), width))
        self._counts = np.zeros(4)  # live rows, and those with no label; trees met again, and those that could be

    def add(self, rows: pl.DataFrame, values: FloatArray) -> None:
        """The next rows that were worked, with what each adds to its unit's variables."""
        is_whole = pl.col("height_source").eq_missing("measured")
        is_whole &= pl.col("broken_height").is_null() if "broken_height" in rows else True
        trees = rows.select(
            *("sampling_unit", "unit_index", "visit_index", "row", "plot", "visit", "tree", "dbh"),
            label=pl.struct("sampling_unit", *self._keys).hash(),
            height=pl.when(is_whole).then("height"),
            is_live=(pl.col("status") == "live") & (pl.col("expansion") > 0),
            is_dead=pl.col("status") == "dead",
        )
        trees = trees.hstack(self._units[trees["unit_index"]]).with_columns(values=pl.Series(values))
        trees, last = pl.concat([*self._waiting, trees]), rows["row"].max()
        self._waiting = [trees.filter(pl.col("ends") > last)]
        if len(closed := trees.filter(pl.col("ends") <= last)):
            self._close(closed)

    @property
    def follows(self) -> bool:
        """Whether the labels are those of the same trees at each visit."""
        live, unlabelled, met, expected = self._counts
        shrank = (self.flagged["reason"] == SHRANK).sum()
        return bool(unlabelled <= _MOST_ODD * live and (met or not expected) and shrank <= max(_MOST_ODD * met, 5))

    @property
    def flagged(self) -> pl.DataFrame:
        return pl.concat(self._flagged).sort("row")

    def cautions(self) -> Iterator[str]:
        if not self.follows:
            yield say("The trees' labels do not follow them from visit to visit, so the change is not split up.")
            return
        for reason in (SHRANK, REVIVED, RETURNED):
            if len(rows := self.flagged.filter(reason=reason)["row"]):
                named = {"count": len(rows), "reason": reason, "rows": rows_named(rows)}
                yield say("Trees to check, which `flagged` lists ({count:,}), because {reason}: {rows}.", **named)
        if (self.flagged["reason"] == RETURNED).any():
            yield say("A tree that was left out lowers that visit's totals, and counts as lost and then as ingrowth.")

    def _close(self, rows: pl.DataFrame) -> None:
        trees = rows.group_by("label", "unit_index").agg(
            pl.col("visit_index", "row", "plot", "visit", "tree", "before", "after").first(),
            pl.col("dbh", "height").filter("is_live").max(),  # of a forked tree, its largest stem's
            pl.col("is_live", "is_dead").any(),
        )
        trees, label, is_live = trees.sort("label", "visit_index"), pl.col("label"), pl.col("is_live")

        def beside(name: str, steps: int = 1) -> pl.Expr:
            return pl.when(label.shift(steps) == label).then(pl.col(name).shift(steps))

        def lives_at(unit: str, steps: int) -> pl.Expr:
            return (beside("is_live", steps) & (beside("unit_index", steps) == pl.col(unit))).fill_null(False)

        trees = trees.with_columns(survived=is_live & lives_at("before", 1), survives=lives_at("after", -1))
        shrank = (pl.col("dbh") < beside("dbh") - _THINNER) | (pl.col("height") < (1 - _SHORTER) * beside("height"))
        back = pl.when(beside("is_live")).then(pl.lit(RETURNED)).when(beside("is_dead")).then(pl.lit(REVIVED))
        reason = pl.when("survived").then(pl.when(shrank).then(pl.lit(SHRANK))).otherwise(back)
        sizes = {"dbh_before": beside("dbh"), "height_before": beside("height")}
        flagged = trees.select(
            "row", "plot", "visit", "tree", "dbh", "height", reason=pl.when(is_live).then(reason), **sizes
        )
        self._flagged.append(flagged.drop_nulls(["reason", "tree"]))

        fates = trees.select("label", "unit_index", "survived", "survives")
        live = rows.filter("is_live").join(fates, on=["label", "unit_index"], maintain_order="left")
        new = live.filter(~pl.col("survived")).drop_nulls("before")
        lost = live.filter(~pl.col("survives")).drop_nulls("after")
        for sums, some, unit in ((self.ingrowth, new, "unit_index"), (self.mortality, lost, "after")):
            np.add.at(sums, some[unit].to_numpy(), some["values"].to_numpy().reshape(len(some), sums.shape[1]))
        self._counts += (len(live), live["tree"].null_count(), int(trees["survived"].sum()), min(len(new), len(lost)))
