"""The height job: compare models, keep the best, and fill the table's gaps."""

import warnings

from stemwise.core.errors import OptionError, StemwiseWarning
from stemwise.core.messages import Option, say
from stemwise.height.comparison import compare_height
from stemwise.height.filling import fill_heights
from stemwise.height.fitting import fit_height
from stemwise.height.rows import read_heights
from stemwise.jobs.options.fitting import HeightOptions
from stemwise.jobs.options.job import Outcome
from stemwise.jobs.running import results_of
from stemwise.report.height import height_report, height_summary


def run(job: HeightOptions) -> Outcome:
    """The gaps are filled by the mixed model, whichever model is best."""
    if len(job.trees) != 1:
        hint = say("Only {option} takes several.", option=Option("protocol", "galm"))
        raise OptionError(say("Give one file of trees, not {count}.", count=len(job.trees)), hint=hint)
    trees = read_heights(job.trees[0], [*job.models, *job.formula] or ["default"], warns=False, **job.reading)
    ranking = compare_height(trees, [*job.models, *job.formula] or None, **job.keywords("models", "formula"))
    mixed = ranking.models.get("mixed") or fit_height(trees, "mixed", seed=job.seed)
    with warnings.catch_warnings(action="ignore", category=StemwiseWarning):  # the summary says so in its place
        every_row = fill_heights(trees, mixed)
    filled = every_row if every_row["height_sd"].count() else None
    with results_of(job) as results:
        results.write({"report.html": height_report(ranking, trees, filled, mixed)})
        results.write_ranking(ranking)
        results.write({"mixed.json": mixed, "heights.csv": every_row, "reading.toml": trees.plan})
    return Outcome([*height_summary(ranking, trees, filled), results.told], ranking.best)
