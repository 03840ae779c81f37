"""Outputs are written whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stemwise.errors import DataError

PathLike = str | os.PathLike[str]


@contextmanager
def output_folder(folder: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written.

    `inputs` are the job's sources. Those that are paths are never replaced.
    """
    folder = Path(folder)
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike) and Path(source).exists()]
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
def output_file(path: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is written."""
    path = Path(path)
    with output_folder(path.parent, inputs) as scratch:
        yield scratch / path.name


def _require_replaceable(target: Path, sources: list[Path]) -> None:
    if target.is_dir():
        raise DataError(f"{target} is a folder.", hint="Choose another name for the output.")
    if target.exists() and any(target.samefile(source) for source in sources):
        raise DataError(f"{target} is an input, and would be overwritten.", hint="Choose another place for the output.")
