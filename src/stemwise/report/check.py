"""How a table was read, and what looks wrong in it."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from stemwise.report.page import Block, Headline, Picture, Section, Table
from stemwise.tables import plain
from stemwise.tables.stems import Stems
from stemwise.tables.trees import Trees

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PROFILES = 24
_LIST_HEADERS = {"row": "Row", "tree": "Tree", "reason": "Reason"}


def reading_blocks(read: Stems | Trees | plain.Table) -> list[Block]:
    """What every run says: how the table was read, and how much of it was set aside."""
    blocks: list[Block] = list(read.reading)
    if not isinstance(read, plain.Table) and (count := len(read.set_aside)):
        row, reason = read.set_aside.select("row", "reason").row(0)
        what = f"{count:,} row{'s' * (count > 1)}"
        what = f"Set aside {what}" if isinstance(read, Stems) else f"Set aside a value in {what}"
        blocks.append(f"{what}{', first' * (count > 1)}: row {row}, where {reason}.")
    return blocks


def check_sections(read: Stems | Trees | plain.Table, columns: pl.DataFrame, suspicious: pl.DataFrame) -> list[Section]:
    """The whole account. `columns` describes each column, and `suspicious` has `row`, `tree` and `reason`."""
    formats = {"lowest": ".6g", "median": ".6g", "highest": ".6g", "filled": ","}
    headers = {name: name.replace("_", " ").capitalize() for name in columns.columns}
    described = Table(columns, headers=headers, formats=formats)
    if isinstance(read, plain.Table):
        hint = "No dbh or stem diameters were recognised, so this is read as a plain table."
        return [Section("How it was read", [*read.reading, hint, described]), *_listed("Not numbers", suspicious)]
    are_stems = isinstance(read, Stems)
    flagged = suspicious["tree"].n_unique() if are_stems else len(suspicious)
    counts = {"Stems": read.table["tree"].n_unique()} if are_stems else {}
    counts |= {"Rows kept": len(read.table), f"{'Rows' if are_stems else 'Values'} set aside": len(read.set_aside)}
    counts |= {"Suspicious trees, kept": flagged}
    headline = Headline({label: f"{count:,}" for label, count in counts.items()})
    return [
        Section("How it was read", [*read.reading, headline, described]),
        *_listed("Set aside", read.set_aside),
        *_listed("Suspicious, and kept", suspicious),
        Section("The trees", _pictures(read, suspicious)),
    ]


def _listed(title: str, rows: pl.DataFrame) -> list[Section]:
    headers = {name: header for name, header in _LIST_HEADERS.items() if rows[name].null_count() < len(rows)}
    return [Section(title, [Table(rows, headers=headers)])] if len(rows) else []


def _pictures(read: Stems | Trees, suspicious: pl.DataFrame) -> list[Block]:
    table = read.table.select(name for name in ("tree", "dbh", "height", "h", "d", "d_ub", "row") if name in read.table)
    table = table.with_columns(flagged=pl.col("row").is_in(suspicious["row"].implode()))
    if not isinstance(read, Stems):
        has_heights = "height" in table.columns and table["height"].count() > 0
        return [Picture(partial(sizes_figure, table, has_heights), "Suspicious trees are orange.")]
    blocks: list[Block] = [Picture(partial(all_stems_figure, table), "Every measurement; suspicious ones are orange.")]
    slips_first = suspicious.sort(~pl.col("reason").str.contains("decimal point"), maintain_order=True)
    if trees := slips_first["tree"].unique(maintain_order=True).to_list():
        shown = trees[:MAX_PROFILES]
        caption = "Suspicious stems. Flagged rows are orange; the cross is the dbh, and the triangle the tip."
        caption += f" These are {len(shown)} of {len(trees):,}." * (len(trees) > len(shown))
        draw = partial(profiles_figure, table.filter(pl.col("tree").is_in(shown)), shown, read.breast_height)
        blocks.append(Picture(draw, caption))
    return blocks


def profiles_figure(table: pl.DataFrame, trees: list[str], breast_height: float) -> "Figure":
    """A panel for each of `trees`, from a table of stems with a boolean column `flagged`."""
    from stemwise.report import figures

    d = "d" if "d" in table.columns else "d_ub"
    figure, panels = figures.new_figure(4, -(-len(trees) // 4), height=2.3)
    for place, (axes, tree) in enumerate(zip(panels, trees)):
        stem = table.filter(pl.col("tree") == tree)
        flagged = stem.filter("flagged")
        axes.plot(stem["h"], stem[d], "o-", markersize=2.5, linewidth=1, color=figures.GREEN)
        axes.plot(flagged["h"], flagged[d], "o", markersize=6, color=figures.ORANGE)
        axes.plot(breast_height, stem["dbh"][0], "x", color="black")
        axes.plot(stem["height"][0], 0, "^", color=figures.GREY)
        axes.set_title(f"Tree {figures.plain(tree[:24])}", fontsize=10)
        axes.set(xlabel="Height (m)" * (place >= len(trees) - 4), ylabel="Diameter (cm)" * (place % 4 == 0))
    for axes in panels[len(trees) :]:
        axes.set_visible(False)
    return figure


def all_stems_figure(table: pl.DataFrame) -> "Figure":
    from stemwise.report import figures

    d = pl.col("d" if "d" in table.columns else "d_ub")
    figure, (left, right) = figures.new_figure(2)
    trees = table.unique("tree", maintain_order=True)
    figures.scatter(left, trees["dbh"].to_numpy(), trees["height"].to_numpy())
    left.set(xlabel="dbh (cm)", ylabel="Total height (m)")
    relative = table.select("flagged", x=pl.col("h") / pl.col("height"), y=d / pl.col("dbh"))
    for rows, colour in (
        (relative.filter(~pl.col("flagged")), figures.GREEN),
        (relative.filter("flagged"), figures.ORANGE),
    ):
        figures.scatter(right, rows["x"].to_numpy(), rows["y"].to_numpy(), colour)
    right.set(xlabel="Height / total height", ylabel="Diameter / dbh")
    return figure


def sizes_figure(table: pl.DataFrame, has_heights: bool) -> "Figure":
    from stemwise.report import figures

    figure, panels = figures.new_figure(1 + has_heights)
    panels[0].hist(table["dbh"].drop_nulls().to_numpy(), bins=30, color=figures.GREEN)
    panels[0].set(xlabel="dbh (cm)", ylabel="Trees")
    if has_heights:
        measured = table.drop_nulls(["dbh", "height"])
        for rows, colour in (
            (measured.filter(~pl.col("flagged")), figures.GREEN),
            (measured.filter("flagged"), figures.ORANGE),
        ):
            figures.scatter(panels[1], rows["dbh"].to_numpy(), rows["height"].to_numpy(), colour)
        panels[1].set(xlabel="dbh (cm)", ylabel="Total height (m)")
    return figure
