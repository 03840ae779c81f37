"""What every job does around its own work: its audience, its workers, and its folder of results."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from stemwise.core.files import require_result_folder, result_folder
from stemwise.core.messages import addressing, say
from stemwise.core.parallel import workers
from stemwise.core.records import SavedModel
from stemwise.core.results.frames import for_file
from stemwise.jobs.command_line import repeat_line
from stemwise.jobs.options.job import Job, Outcome
from stemwise.jobs.options.kinds import Folder
from stemwise.modelling.ranking import Ranking
from stemwise.report.parts.page import reporting
from stemwise.tables.formats.writing import Write, table_writer, write_table
from stemwise.tables.plan import ReadingPlan

UPDATED_MODEL = "updated_model.json"  # a taper model that upper diameters have updated
Content = str | bytes | pl.DataFrame | SavedModel | ReadingPlan | None


def run(job: Job) -> Outcome:
    values = vars(job)
    cores = values.get("jobs"), values.get("cluster")
    with (
        addressing(language=job.language, imperial=job.imperial, currency=values.get("currency", "")),
        nullcontext() if cores == (None, None) else workers(*cores),
        _reporting(job),
    ):
        if "out" in values and isinstance(job.declared["out"].kind, Folder):
            require_result_folder(values["out"], job.command)  # before any long work
        return job.work()


class Results:
    """A job's files, which move into its folder together. Tables are converted for the audience."""

    def __init__(self, job: Job, folder: Path, open_files: ExitStack) -> None:
        self._job, self._folder, self._open_files = job, folder, open_files
        self._writers: dict[str, Write] = {}
        self._names: list[str] = []

    def write(self, files: Mapping[str, Content], as_they_are: bool = False) -> None:
        """Each under its name, unless it is None. Tables in the user's own units are written `as_they_are`."""
        for name, content in files.items():
            if isinstance(content, pl.DataFrame):
                write_table(content if as_they_are else for_file(content), self._folder / name)
            elif isinstance(content, str | bytes):
                (self._folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            elif content is not None:
                content.save(self._folder / name)
        self._names += [name for name, content in files.items() if content is not None]

    def write_ranking(self, ranking: Ranking[Any], as_they_are: bool = False) -> None:
        """What every comparison gives: its table, the coefficients of all its equations, and the best model."""
        files = {"comparison.csv": ranking.table, "coefficients.csv": ranking.coefficient_table()}
        self.write({**files, "model.json": ranking.best}, as_they_are)

    def sink(self, table: str, batch: pl.DataFrame) -> None:
        """Add a batch to a long table."""
        name = f"{table}.{vars(self._job)['file_format']}"
        if name not in self._writers:
            self._writers[name] = self._open_files.enter_context(table_writer(self._folder / name))
        self._writers[name](for_file(batch))

    @property
    def told(self) -> str:
        names = [*self._names, *self._writers]
        return say("Wrote {files} to {folder}.", files=names, folder=str(vars(self._job)["out"]))


@contextmanager
def results_of(job: Job) -> Iterator[Results]:
    """Reports are to be rendered within this block."""
    # A run may be given the reading that it wrote before, and then adds to it.
    inputs = [path for path in job.files if path != vars(job).get("saved_reading")]
    with result_folder(vars(job)["out"], job.command, inputs) as folder, ExitStack() as open_files:
        open_files.enter_context(_reporting(job, folder / "figures"))
        yield Results(job, folder, open_files)


def _reporting(job: Job, figures: Path | None = None) -> AbstractContextManager[None]:
    title, seed = vars(job).get("title"), vars(job).get("seed")
    return reporting(title=title, repeat=repeat_line(job), seed=seed, inputs=job.files, figures=figures)
