"""Options as the command line writes them."""

import os
import re
import shlex
from functools import reduce
from pathlib import Path

from stemwise.core.messages import Option, addressing
from stemwise.jobs.options.groups import Workers
from stemwise.jobs.options.job import Job
from stemwise.jobs.options.kinds import Place, Text


def as_flag(job: type[Job], option: Option) -> str:
    """How a message names an option on the command line."""
    declared = job.declared.get(option.keyword)
    if declared and declared.is_argument:
        return option.keyword.upper()
    words = _flag_words(job, option) or [f"--{declared.flag if declared else option.keyword.replace('_', '-')}"]
    return " ".join(map(_pasteable, words))


def command_words(job: Job) -> list[str]:
    """What follows `stemwise` to do this job. Workers are left out, since no result depends on them."""
    arguments, flags = [], []
    with addressing(imperial=job.imperial):
        for name, value in job.given.items():
            if job.declared[name].is_argument:
                arguments += job.declared[name].kind.write(value)
            elif name not in Workers.declared:
                flags += _flag_words(type(job), Option(name, value))
    looks_like_a_flag = any(word.startswith("-") for word in arguments)
    return [job.command, *flags, "--", *arguments] if looks_like_a_flag else [job.command, *arguments, *flags]


def command_line(job: Job, windows: bool = os.name == "nt") -> str:
    """To paste into a POSIX shell, or into the Windows Command Prompt."""
    return " ".join(map(_for_windows if windows else shlex.quote, ["stemwise", *command_words(job)]))


def repeat_line(job: Job, windows: bool = os.name == "nt") -> str:
    """The line for a report, which others read and may run elsewhere: it tells nothing of this computer's folders."""
    names = [path.name for path in job.files]

    def short(path: Path | str) -> Path | str:
        if isinstance(path, str):  # the words for some models
            return reduce(lambda words, file: words.replace(str(file), str(short(file))), job.files, path)
        return Path(*path.parts[-2 if names.count(path.name) > 1 else -1 :]) if path.is_absolute() else path

    paths = {name: value for name, value in job.given.items() if isinstance(job.declared[name].kind, Place)}
    changes = {name: tuple(map(short, each)) if type(each) is tuple else short(each) for name, each in paths.items()}
    if "out" in changes:
        changes["out"] = job.declared["out"].default or Path(f"{job.command}-result")
    return command_line(job.but(**changes), windows)


def _flag_words(job: type[Job], option: Option) -> list[str]:
    declared = job.declared.get(option.keyword)
    flag, kind = (declared.flag, declared.kind) if declared else (option.keyword.replace("_", "-"), Text())
    if option.value is None or isinstance(option.value, bool):
        return {None: [], True: [f"--{flag}"], False: [f"--no-{flag}"]}[option.value]
    words = kind.words_for(option.value)
    pairs = ([f"--{flag}={word}"] if word.startswith("-") else [f"--{flag}", word] for word in words)
    return [word for pair in pairs for word in pair]


def _pasteable(word: str) -> str:
    """Quoted for this computer's shell, and where possible in the way that every shell reads alike."""
    if re.fullmatch(r"[\w+=:.,/-]+", word):
        return word
    if not re.search(r"""["$`!%\\]""", word):
        return f'"{word}"'
    return _for_windows(word) if os.name == "nt" else shlex.quote(word)


def _for_windows(word: str) -> str:
    """`subprocess.list2cmdline` leaves ^, & and % to the prompt, which would turn dbh^2 into dbh2."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    pieces = word.split("%") if word.count("%") > 1 else [word]
    return "^%".join('"' + re.sub(r'(\\+)(?="|$)', r"\1\1", piece).replace('"', '""') + '"' for piece in pieces)
