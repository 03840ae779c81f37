"""A job's questions, asked in a terminal. The answers become options, as if they had been typed."""

import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from stemwise.cli.flags import flags_of
from stemwise.core.errors import Answer, Question, Questions, StemwiseError
from stemwise.core.messages import Option, say, sentences
from stemwise.core.typed_numbers import Retyped
from stemwise.jobs.command_line import as_flag
from stemwise.jobs.options.groups import Reading, Survey
from stemwise.jobs.options.job import Job, Typed
from stemwise.jobs.options.kinds import File, Files, Switch

_STOP, _YES = "q", ("y", "yes", "s", "sim", "si", "sí")


class Stopped(Exception):
    """The user chose not to answer."""


def can_prompt(job: type[Job], asked: Question) -> bool:
    is_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))
    return is_terminal and bool(_usable(job, asked.answers))


def answered(job: type[Job], typed: Typed, asked: Question) -> Typed:
    """Show all the questions, and ask for an answer to each. Gives the job's words with those of the answers."""
    questions = asked.questions
    shortcuts = _usable(job, asked.shortcuts) if isinstance(asked, Questions) else []
    letters = dict(zip("abcdefghij", shortcuts))
    numbered = [{str(n): each for n, each in enumerate(_usable(job, question.answers), 1)} for question in questions]
    _show(questions, numbered, letters)
    for number, choices in enumerate(numbered, 1):
        prompt = say("Answer to question {number}:", number=number) if len(questions) > 1 else say("Answer:")
        typed, is_shortcut = _one_answer(job, typed, prompt, choices, letters)
        if is_shortcut:
            break
    return typed


def added_flags(job: type[Job], before: Typed, after: Typed) -> str:
    """The options that the answers added, as they would be typed."""
    flags = []
    for name, words in after.items():
        for word in words:
            if word in before.get(name, ()):
                continue
            kind = job.declared[name].kind
            flags.append(
                as_flag(job, Option(name, kind.read([word], name) if isinstance(kind, Switch) else Retyped(word)))
            )
    return " ".join(flags)


def offer_to_keep(job: Job, answered: Collection[str]) -> None:
    """After a run that had answers about its file: add them to the reading of the file's folder."""
    kept = {*Reading.declared, *Survey.declared} - {"plots", "saved_reading"}  # a reading names no file
    tables = [name for name, each in job.declared.items() if each.is_argument and type(each.kind) in (File, Files)]
    if not (kept & set(answered) and tables and "out" in job.declared):
        return
    if not (written := vars(job)["out"] / "reading.toml").is_file():
        return
    from stemwise.tables.readings.saving import keep_reading

    folder = Path(job.declared[tables[0]].kind.write(vars(job)[tables[0]])[0]).expanduser().resolve().parent
    question = say("Keep the answers for every file with these headers in {folder}? (y/n)", folder=str(folder))
    try:
        if _reply(question).lower() in _YES:
            tell(say("They are kept in {path}.", path=str(keep_reading(written, folder))))
    except Stopped:
        return
    except StemwiseError as error:  # the results stand all the same
        tell(sentences(say("The answers were not kept."), error.problem, error.where, error.hint))


def tell(text: str = "") -> None:
    print(text, file=sys.stderr)


def _usable(job: type[Job], answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if all(option.keyword in job.declared for option in answer.options)]


def _show(questions: Sequence[Question], numbered: list[dict[str, Answer]], shortcuts: dict[str, Answer]) -> None:
    def show_answers(choices: dict[str, Answer]) -> None:
        for key, answer in choices.items():
            tell(_wrapped(answer.meaning, f"{key:>3}) ") + f"  [{' '.join(map(str, answer.options))}]")

    for number, (question, choices) in enumerate(zip(questions, numbered), 1):
        heading = say("Question {number} of {count}.", number=number, count=len(questions))
        tell()
        text = sentences(heading if len(questions) > 1 else "", question.problem, question.where, question.hint)
        tell(_wrapped(text))
        show_answers(choices)
    if shortcuts:
        tell()
        tell(say("Or, for several questions at once:"))
        show_answers(shortcuts)
    tell()
    tell(say("Type the number or letter of an answer, or options of your own. Type {key} to stop.", key=_STOP))


def _wrapped(text: str, label: str = "") -> str:
    width = shutil.get_terminal_size().columns - 1
    return textwrap.fill(str(text), width, initial_indent=label, subsequent_indent=" " * len(label))


def _one_answer(
    job: type[Job], typed: Typed, prompt: str, choices: dict[str, Answer], shortcuts: dict[str, Answer]
) -> tuple[Typed, bool]:
    """The job's words with one more answer, and whether that was a shortcut."""
    while True:
        reply = _reply(prompt)
        try:
            if answer := (choices | shortcuts).get(reply.lower()):
                return _with_options(job, typed, answer.options), reply.lower() in shortcuts
            if reply.startswith("-"):
                return _with_flags(job, typed, reply), False
            tell(say("Choose from: {names}.", names=", ".join([*choices, *shortcuts, _STOP])))
        except StemwiseError as error:
            tell(str(error))


def _reply(prompt: str) -> str:
    print(prompt, end=" ", file=sys.stderr, flush=True)  # `input` would prompt on stdout, which may be a file
    line = sys.stdin.readline()
    if not line:
        tell()
    if not line or line.strip().lower() == _STOP:
        raise Stopped
    return line.strip()


def _with_options(job: type[Job], typed: Typed, options: Sequence[Option]) -> Typed:
    words = dict(typed)
    for option in options:
        kind, value = job.declared[option.keyword].kind, option.value
        while value in (None, "") and not isinstance(kind, Switch):  # only the user knows it, as with a file's name
            value = _reply(f"{option}").strip("'\"")
        words[option.keyword] = kind.adding(words.get(option.keyword, ()), value)
    return words


def _with_flags(job: type[Job], typed: Typed, reply: str) -> Typed:
    lexer = shlex.shlex(reply, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # a backslash is part of a path
    try:
        flags = flags_of(job, list(lexer))
    except ValueError as error:
        raise StemwiseError(say("A quotation mark is not closed.")) from error
    words = dict(typed)
    for name, given in flags.items():
        kind = job.declared[name].kind
        with suppress(Question):  # that is for the next round
            kind.read(given, name)  # so that a mistake costs one line, and not the whole round
        words[name] = [*words.get(name, ()), *given] if kind.is_repeated else given
    return words
