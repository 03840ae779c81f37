"""Simulated upper diameters on some trees of `example_plots`, with the form of `example_stems`."""

import numpy as np
import polars as pl

from stemwise.examples.plots import example_plots
from stemwise.ready_made.coefficients import published

_HEIGHT_SHARE, _READING_SD, _FORM_SD = 0.3, 0.7, 0.035


def upper_diameters(seed: int = 0) -> pl.DataFrame:
    """`plot`, `tree`, `h` [m], `d` and its `error` [cm], for the thickest tree that has a height in each plot."""
    generator = np.random.default_rng(seed)
    measured = example_plots().drop_nulls("height")
    trees = measured.filter(pl.col("dbh").rank("ordinal", descending=True).over("plot") == 1)
    rows = []
    for plot, tree, species, dbh, height in trees.select("plot", "tree", "species", "dbh", "height").iter_rows():
        model, h = published(species, "kozak_1988"), round(_HEIGHT_SHARE * height, 1)
        stem = model.shape.stems(model.trees_of({"dbh": [dbh], "height": [height]}))
        [d] = dbh * stem.diameter(np.array([h])) / stem.diameter(np.array([1.3])) * generator.lognormal(0, _FORM_SD)
        rows.append((plot, tree, h, round(d + generator.normal(0, _READING_SD), 1), _READING_SD))
    return pl.DataFrame(rows, ["plot", "tree", "h", "d", "error"], orient="row")
