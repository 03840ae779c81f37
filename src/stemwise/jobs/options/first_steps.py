"""The jobs that a new user starts with."""

from pathlib import Path

from stemwise.core.messages import say
from stemwise.jobs.options.groups import Reading, Report, Survey, Workers
from stemwise.jobs.options.job import Job, argument, option
from stemwise.jobs.options.kinds import Choice, File, Place, Switch


class DemoOptions(Job, Workers):
    command, summary = "demo", say("Run the whole chain on the built-in, simulated example.")

    out: Path = option(Place(), say("Folder"), say("For the example files and every result."), Path("stemwise-demo"))
    files_only: bool = option(Switch(), say("Files only"), say("Write the example files, and stop."))


class CheckOptions(Survey, Reading, Report, Job):
    command, summary = "check", say("Show how a file is read, and what looks wrong in it.")

    file: Path = argument(File(), say("Table"), say("A CSV, text, xlsx, xls, ods or Parquet file."))
    kind: str | None = option(
        Choice("stems", "trees", "table"), say("Kind"), say("What the file holds. By default its columns tell.")
    )
    out: Path = option(Place(), say("Folder"), say("For the report and the other results."), Path("stemwise-check"))
