"""The user's own columns that models take. They travel with the rows as a frame of their own, under one name.

So an input may be called `share` or `stems`, and neither changes a working column nor is changed by one.
"""

import polars as pl

INPUTS = "model_inputs"


def packed(rows: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
    """The working `rows`, carrying these `inputs`."""
    if not inputs.width:
        return rows
    return rows.with_columns(inputs.to_struct(INPUTS))


def for_models(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows as a model reads them, with each input under its own header. They are for nothing else."""
    if INPUTS not in rows:
        return rows
    return rows.with_columns(rows[INPUTS].struct.unnest().get_columns())


def own_or_lent(own: pl.Series, lent: pl.Series) -> pl.Series:
    """A column with its gaps filled from another. Packed inputs are filled one by one."""
    if own.name != INPUTS:
        return own.fill_null(lent)
    fields = [each.fill_null(lent.struct.field(each.name)) for each in own.struct.unnest()]
    return pl.DataFrame(fields).to_struct(INPUTS)
