"""Writing a run's answers as a reading, and keeping it in a folder of data."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import tomli_w

from stemwise.core.files import output_file
from stemwise.tables.options import LATEST, ReadOptions
from stemwise.tables.readings.form import FOLDER_FILE, VERSION, Reading, digest_of, load_readings

OF_ONE_FILE = ("confirm", "visit", "skip_visit", "treeless", "ignore_rest")
_NOT_KEPT = ("saved_reading", "plots")
_PREFACE = """\
# How stemwise reads files with these headers. Give it with --reading, or keep it beside them as stemwise.toml.
# What stands under `files` holds only for the file with that SHA-256 digest.
"""


def save_reading(path: Path, answers: ReadOptions, used: Sequence[str], source: Path | None) -> None:
    """`used` are the headers of the file `source` that another must have, for the answers to hold for it too."""
    options = {name: _plain(value) for name, value in answers.given.items() if name not in _NOT_KEPT}
    own = {name: options.pop(name) for name in OF_ONE_FILE if name in options and options[name] != [LATEST]}
    _write(path, [Reading(tuple(used), options, {digest_of(source): own} if own and source else {})], [source])


def keep_reading(written: Path, folder: Path) -> Path:
    """Add a run's reading to the folder's own, in place of any for the same headers. Gives that file."""
    [new, *_], path = load_readings(written), folder / FOLDER_FILE
    others = []
    for earlier in load_readings(path) if path.exists() else []:
        if set(earlier.headers) == set(new.headers):
            new = replace(new, files={**earlier.files, **new.files})
        else:
            others.append(earlier)
    # The first that fits a file is taken, so the most particular come first.
    _write(path, sorted([new, *others], key=lambda reading: -len(reading.headers)), [])
    return path


def _write(path: Path, readings: Sequence[Reading], inputs: Sequence[object]) -> None:
    entries = [{name: value for name, value in asdict(reading).items() if value} for reading in readings]
    with output_file(path, inputs) as scratch:
        text = tomli_w.dumps({"stemwise_reading": VERSION})
        for entry in entries:
            text += "\n[[reading]]\n" + _as_entry(entry)
        scratch.write_text(_PREFACE + text, "utf-8")


def _as_entry(entry: dict[str, Any]) -> str:
    return tomli_w.dumps({"reading": entry}).removeprefix("[reading]\n")


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "items"):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [str(item) if isinstance(item, tuple) else _plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value
