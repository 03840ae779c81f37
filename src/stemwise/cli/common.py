"""What the commands share: flags for workers and folds, progress bars, and printing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from rich.console import Console

from stemwise.parallel import progress, workers

if TYPE_CHECKING:
    from stemwise.report.page import Block, Table


def _console(stderr: bool = False) -> Console:
    # Markup is off because users' labels, and units such as [cm], are plain text.
    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


@Parameter(name="*", group="Workers")
@dataclass(frozen=True)
class WorkFlags:
    jobs: Annotated[int | None, Parameter(help="How many cores to use. The default is all.")] = None
    cluster: Annotated[str | None, Parameter(help="The address of a Dask scheduler to run on.")] = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the block on these workers, with progress bars on a terminal."""
        from rich.progress import Progress, TaskID

        console = _console(stderr=True)
        tasks: dict[str, TaskID] = {}
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:

            def advance(label: str, done: int, total: int | None) -> None:
                if label not in tasks:
                    tasks[label] = bars.add_task(label)
                bars.update(tasks[label], completed=done, total=total, visible=done != total)

            with workers(self.jobs, self.cluster), progress(advance):
                yield


def listed(text: str | None) -> list[str] | None:
    """The names in a comma-separated option."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def show(blocks: Iterable["Block"]) -> None:
    """Print a report's blocks, other than pictures."""
    from stemwise.report.page import Cautions, Code, Headline, Table

    console = _console()
    for block in blocks:
        match block:
            case str():
                console.print(block, soft_wrap=True)
            case Headline(figures):
                show(f"{label}: {figure}" for label, figure in figures.items())
            case Cautions(sentences):
                show(f"Caution: {sentence}" for sentence in sentences)
            case Code(lines):
                show(f"  {line}" for line in lines)
            case Table():
                _print_table(console, block)


def _print_table(console: Console, table: "Table") -> None:
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for _, header, is_numeric in table.columns:
        grid.add_column(header, justify="right" if is_numeric else "left", overflow="fold")
    for is_emphasised, cells in table.rows():
        grid.add_row(*cells, style="bold green" if is_emphasised else None)
    if not console.is_terminal:
        console.width = 200  # a file or pipe has no edge to wrap at
    console.print(grid)
    show(filter(None, [table.caption, table.hidden and f"{table.hidden} more rows are not shown."]))  # type: ignore[list-item]
