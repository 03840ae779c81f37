"""The part of a report that shows what upper diameters taught the taper model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from stemwise.core.blocks.kinds import Block, Picture, Table
from stemwise.core.messages import say
from stemwise.core.results.glossary import GLOSSARY
from stemwise.core.units import Size, shown
from stemwise.report.parts.figures import GREEN, GREY, ORANGE, literal, new_figure
from stemwise.report.parts.page import Section
from stemwise.taper.prediction.teaching import Teaching
from stemwise.taper.updating.diameters import UpperDiameters

_MOST_SPECIES, _MOST_POINTS, _MOST_ROWS = 3, 1_000, 50


def upper_diameter_sections(teaching: Teaching | None) -> list[Section]:
    if not (teaching and teaching.diameters):
        return []
    caption = say(
        "The stem of a middling measured tree, before and after the update. Each diameter is scaled to that tree."
    )
    blocks: list[Block] = [*teaching.notes(), Picture(partial(_stems_figure, teaching), caption, "upper_diameters")]
    if len(wild := teaching.wild):
        blocks.append(Table.of(wild.head(_MOST_ROWS), caption=say("Diameters that were weighed down.")))
    return [Section(say("Upper diameters"), blocks)]


def _stems_figure(teaching: Teaching) -> Figure:
    assert teaching.diameters
    labels = teaching.diameters.table["species"].fill_null("")
    commonest = labels.value_counts().sort("count", "species", descending=[True, False])["species"][:_MOST_SPECIES]
    figure, panels = new_figure(len(commonest), height=4.2)
    for axes, label in zip(panels, commonest):
        places = np.flatnonzero(labels == label)
        _draw_species(axes, teaching, teaching.diameters.take(places[:: -(-len(places) // _MOST_POINTS)]), label)
        axes.legend(frameon=False, fontsize=8)
    return figure


def _draw_species(axes: Any, teaching: Teaching, diameters: UpperDiameters, label: str) -> None:
    trees, before, after = diameters.trees, teaching.before.model, teaching.after.model
    middle = np.argsort(trees.dbh)[[len(trees) // 2]]
    tree, h, is_under = trees.take(middle), diameters["h"], diameters["is_under"]
    zone = diameters.table["zone"][middle] if "zone" in diameters.table else None
    updated = replace(tree, species=np.broadcast_to(after.known.indices([label], fall_back=True, zones=zone), 1))
    heights = np.linspace(0, 1, 120)[:, None] ** 1.3 * tree.height
    for shape, own, name, style in (
        (before.shape, tree, say("Before"), {"color": GREY, "linestyle": "--"}),
        (after.shape, updated, say("After"), {"color": GREEN}),
    ):
        axes.plot(shown(shape.stems(own).diameter(heights), "cm"), shown(heights, "m"), label=str(name), **style)

    expected = before.shape.stems(trees).diameter(h)
    if is_under.any():
        expected = expected * np.where(is_under, before.shape.bark_ratio(h, trees, "under"), 1)
    there = h / trees.height * tree.height
    scaled = diameters["d"] / np.maximum(expected, 1e-9) * before.shape.stems(tree).diameter(there[:, None])[:, 0]
    is_wild, is_drawn = diameters["is_wild"], expected > 0.1 * trees.dbh
    for chosen, name, marks in (
        (is_drawn & ~is_wild, say("Measured"), {"color": GREEN, "alpha": 0.5, "s": 12, "linewidths": 0}),
        (is_drawn & is_wild, say("Weighed down"), {"color": ORANGE, "marker": "x", "s": 24}),
    ):
        if chosen.any():
            axes.scatter(shown(scaled[chosen], "cm"), shown(there[chosen], "m"), label=str(name), **marks)
    sizes = say("dbh {dbh:.3g}, height {height:.3g}", dbh=Size(tree.dbh[0], "cm"), height=Size(tree.height[0], "m"))
    axes.set_title(f"{literal(label[:30])}\n{sizes}".strip(), fontsize=9)
    axes.set(xlabel=GLOSSARY["d"].header, ylabel=GLOSSARY["h"].header, xlim=0, ylim=0)
