"""The allometry job: compare equations of volume or biomass, and keep the best."""

from stemwise.allometry.comparison import compare_allometry
from stemwise.jobs.options.fitting import AllometryOptions
from stemwise.jobs.options.job import Outcome
from stemwise.jobs.running import results_of
from stemwise.report.allometry import allometry_report, allometry_summary


def run(job: AllometryOptions) -> Outcome:
    models = [*job.models, *job.formula] or None
    ranking = compare_allometry(job.table, models=models, **job.keywords("models", "formula"), **job.reading)
    with results_of(job) as results:
        results.write({"report.html": allometry_report(ranking)})
        results.write_ranking(ranking)
        results.write({"held_out_predictions.csv": ranking.held_out, "tree_volumes.csv": ranking.sample.volumes})
        results.write({"reading.toml": ranking.sample.read.plan})
    return Outcome([*allometry_summary(ranking), results.told], ranking.best)
