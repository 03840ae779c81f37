"""An inventory stops at the typing slips that move a total."""

from collections.abc import Iterable

import polars as pl

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import Answer, Question
from stemwise.core.messages import Option, say
from stemwise.core.units import Size
from stemwise.tables.wording import rows_named

MOST_EFFECT = 0.01  # of a total
_STEM = ["row", "dbh"]  # a row of the file may hold several stems


def require_small(slips: pl.DataFrame, placed: Iterable[pl.DataFrame], weights: FloatArray) -> list[str]:
    """A caution, unless they move the basal area or the volume by too much. `weights` are by stratum, for each plot.

    Volume is taken to go with basal area times height, which is near enough and needs no model.
    """
    slips = slips.unique(_STEM, maintain_order=True)
    total_basal_area = total_volume = 0.0
    parts = []
    for rows in placed:
        rows = rows.filter(pl.col("expanded_area") > 0, status="live")
        basal_area = pl.col("expanded_area") * weights[rows["stratum_index"].to_numpy()]
        height = pl.col("height").fill_null(pl.col("height").median()).fill_null(1)
        rows = rows.select(*_STEM, "baf", basal_area=basal_area, volume=basal_area * height)
        total_basal_area += float(rows["basal_area"].sum())
        total_volume += float(rows["volume"].sum())
        parts.append(slips.join(rows, on=_STEM))
    # In an angle count a wrong dbh changes the stems, for which its share of the basal area is a fair measure.
    is_proportional = pl.col("baf").is_null() | (pl.col("dbh_correction") == 1)
    correction = pl.when(is_proportional).then(pl.col("dbh_correction") ** 2).otherwise(0)
    excesses = (
        pl.col("basal_area") * (1 - correction) / total_basal_area,
        pl.col("volume") * (1 - correction * pl.col("height_correction")) / total_volume,
    )
    trees = pl.concat(parts).with_columns(effect=pl.max_horizontal((each / (1 - each)).abs() for each in excesses))
    slips = trees.filter("is_slip")
    if len(large := trees.filter(pl.col("effect") > MOST_EFFECT)):
        raise _question(large)
    if slips["effect"].sum() > MOST_EFFECT:
        raise _question(slips)
    if slips.is_empty():
        return []
    named = rows_named(slips["row"].unique().sort())
    return [say("A dbh or height looks like a slip, but moves no total by 1%: {rows}.", rows=named)]


def _question(slips: pl.DataFrame) -> Question:
    worst, rows = slips.sort("effect").row(-1, named=True), slips["row"].unique().sort().to_list()
    sizes = [Size(worst[name], unit) for name, unit in (("dbh", "cm"), ("height", "m")) if worst[name]]
    return Question(
        say(
            "A dbh or height looks like a slip, and moves the totals by {effect:.0%}: {rows}.",
            effect=slips["effect"].sum(),
            rows=rows_named(rows),
        ),
        say("The tree on row {row} measures {sizes}.", row=worst["row"], sizes=sizes),
        say("Correct the file, unless it is right."),
        [Answer(say("The values are right."), Option("confirm", rows))],
    )
