"""The report of a comparison of volume or biomass equations."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from stemwise.allometry.comparison import AllometryRanking
from stemwise.allometry.equations import Allometry
from stemwise.allometry.fitting import OWN_FIT
from stemwise.core.blocks.kinds import Block, Cautions, Code, Headline, Picture, Table
from stemwise.core.messages import number, say, sentences
from stemwise.core.results.frames import declare
from stemwise.core.results.glossary import Quantity
from stemwise.core.units import Size, shown, symbol
from stemwise.modelling.statistics import error_statistics
from stemwise.report.check import reading_blocks
from stemwise.report.parts import figures
from stemwise.report.parts.accounts import left_out_blocks
from stemwise.report.parts.coefficients import coefficients_block
from stemwise.report.parts.held_out import error_tables, held_out_headline, ranking_caption
from stemwise.report.parts.page import Section, render_report
from stemwise.trees.standing import numbers

_ERRORS = ("rmse", "rmse_percent", "bias_percent")
_COEFFICIENTS_PRINTED = 24


def allometry_summary(ranking: AllometryRanking) -> list[Block]:
    """What the command prints."""
    reasons = ranking.sample.left_out["reason"].value_counts(sort=True).iter_rows()
    left_out = [say("Left out {count:,} trees: {reason}.", count=count, reason=reason) for reason, count in reasons]
    best = _model_blocks(ranking.best, _COEFFICIENTS_PRINTED)
    return [*reading_blocks(ranking.sample.read), *left_out, _ranking_table(ranking), _headline(ranking), *best]


def allometry_report(ranking: AllometryRanking) -> str:
    sample, best, held_out = ranking.sample, ranking.best, ranking.held_out
    caption = say("Measured trees (grey), and the best equation's value for each (green).")
    sizes = Picture(partial(_sizes_figure, held_out, best), caption, "sizes")
    observed, predicted = (numbers(held_out, name) for name in ("observed", "predicted"))
    agreement = Picture(partial(figures.agreement_figure, observed, predicted, best.label, best.unit), "", "agreement")
    opening = [*left_out_blocks(say("Trees left out"), sample.left_out), _headline(ranking)]
    unused = [each for each in (sample.left_out, sample.read.set_aside) if len(each)]
    bias = (100 - 100 * pl.col("predicted").sum() / pl.col("observed").sum()).alias("bias_percent")
    errors = error_tables(held_out, [*error_statistics(), bias], _ERRORS, _rmse(best.unit))
    sections = [
        Section(say("The best model"), [*opening, *_model_blocks(best), sizes]),
        Section(say("Ranking"), [_ranking_table(ranking), figures.ranking_picture(ranking.table, best.unit)]),
        Section(say("Held-out errors of the best model"), [agreement, *errors]),
        Section(say("The data"), [*sample.read.reading, *(Table.of(t, caption=say("Rows not used.")) for t in unused)]),
    ]
    return render_report(say("Volume and biomass equations"), sample.read.source, sections)


def _headline(ranking: AllometryRanking) -> Headline:
    best = ranking.table.filter("best").row(0, named=True)
    rmse, bias = f"{Size(best['rmse'], ranking.best.unit)}", f"{number(best['bias_percent'], 'z.1f')}%"
    return held_out_headline(best, rmse, bias, ranking.best.rows)


def _ranking_table(ranking: AllometryRanking) -> Table:
    caption = ranking_caption(ranking.folds, say("trees"))
    table = declare(ranking.with_verdicts(), _rmse(ranking.best.unit))
    return Table.of(table, "rank", "model", *_ERRORS, "r2", "verdict", caption=caption, emphasis="best")


def _model_blocks(model: Allometry, most: int | None = None) -> list[Block]:
    table, unit = model.coefficient_table(), symbol(model.unit) or say("the target's own unit")
    caption = [say("Dbh is in cm and height in m, and the result is in {unit}.", unit=unit)]
    if "factor" in table["coefficient"]:
        caption.append(
            say("A species with under {count} trees has the pooled equation times its factor.", count=OWN_FIT)
        )
        table = table.filter(
            (pl.col("coefficient") == "factor") | (pl.col("coefficient") != "factor").all().over("species")
        )
    if most and len(table) > most:
        table, caption = table.head(most), [*caption, say("The rest are in coefficients.csv.")]
    notes = [*model.notes()]
    if model.sites:
        sd = np.median([each.scatter for each in model.equations]) * model.site_share**0.5
        notes.append(
            say(
                "The trees of one site share an error with an SD of {sd:.1%}, judged from {count:,} sites.",
                sd=sd,
                count=model.sites,
            )
        )
    coefficients = coefficients_block(table, sentences(*caption), 6)
    return [sentences(*notes), Code(model.lines()), coefficients, Cautions(model.cautions)]


def _rmse(unit: str) -> dict[str, Quantity]:
    """Volumes and weights differ too much in size for one number of decimals."""
    return {"rmse": Quantity(say("RMSE"), unit)}


def _sizes_figure(held_out: pl.DataFrame, model: Allometry) -> Figure:
    figure, (axes,) = figures.new_figure(height=4.4)
    for name, colour in (("observed", figures.GREY), ("predicted", figures.GREEN)):
        figures.scatter(axes, shown(numbers(held_out, "dbh"), "cm"), shown(numbers(held_out, name), model.unit), colour)
    axes.set(xlabel=figures.axis(say("Dbh"), "cm"), ylabel=figures.axis(model.label, model.unit), ylim=(0, None))
    return figure
