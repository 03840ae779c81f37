"""Outputs are written whole or not at all, and never over an input."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stemwise.errors import DataError

PathLike = str | os.PathLike[str]
LEDGER = ".stemwise-results"


@contextmanager
def output_folder(folder: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written.

    `inputs` are the job's sources. Those that are paths are never replaced.
    """
    folder = Path(folder)
    sources = _sources(inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".stemwise-", dir=folder) as scratch:
            yield Path(scratch)
            moves = {written: folder / written.name for written in Path(scratch).iterdir()}
            for target in moves.values():
                _require_replaceable(target, sources)
            for written, target in moves.items():
                written.replace(target)
    except OSError as error:
        raise DataError(
            f"Cannot write to {folder}: {error.strerror or error}.",
            hint="Check that it is a folder with free space and that its files are not open, or choose another.",
        ) from error


@contextmanager
def result_folder(folder: PathLike, command: str, inputs: Collection[object] = ()) -> Iterator[Path]:
    """As `output_folder`, for files whose names the user did not choose: only this command's own are replaced.

    A user's trees.csv, or another command's model.json, may be in the way. So the folder keeps a list of its results.
    """
    with output_folder(folder, inputs) as scratch:
        yield scratch
        ledger = Path(folder, LEDGER)
        earlier = set(ledger.read_text("utf-8", errors="replace").splitlines()) if ledger.is_file() else set()
        entries = {f"{command}: {path.name}": Path(folder, path.name) for path in sorted(scratch.iterdir())}
        for entry, target in entries.items():
            _require_replaceable(target, _sources(inputs))
            if target.exists() and entry not in earlier:
                raise DataError(
                    f"{target} was not written by `stemwise {command}`, and would be overwritten.",
                    hint="Choose another folder for the output, or move that file.",
                )
        taken = {entry.partition(": ")[2] for entry in entries}
        kept = {entry for entry in earlier if entry.partition(": ")[2] not in taken}
        (scratch / LEDGER).write_text("\n".join(sorted({*kept, *entries})) + "\n", encoding="utf-8")


@contextmanager
def output_file(path: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is written."""
    path = Path(path)
    with output_folder(path.parent, inputs) as scratch:
        yield scratch / path.name


def _sources(inputs: Iterable[object]) -> list[Path]:
    return [Path(source) for source in inputs if isinstance(source, str | os.PathLike) and Path(source).exists()]


def _require_replaceable(target: Path, sources: list[Path]) -> None:
    if target.is_dir():
        raise DataError(f"{target} is a folder.", hint="Choose another name for the output.")
    if target.exists() and any(target.samefile(source) for source in sources):
        raise DataError(f"{target} is an input, and would be overwritten.", hint="Choose another place for the output.")
