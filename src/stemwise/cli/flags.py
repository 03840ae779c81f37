"""A job's declarations as the signature from which cyclopts makes its flags and help."""

from collections.abc import Callable, Sequence
from inspect import Parameter as Slot
from inspect import Signature
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Group, Parameter

from stemwise.core.errors import OptionError
from stemwise.core.messages import say, sentences
from stemwise.core.units import imperial_unit
from stemwise.jobs.options.job import Declared, Job, Typed
from stemwise.jobs.options.kinds import Choice, Measure, Names, Number, Switch, Whole


def flags_of(job: type[Job], words: Sequence[str]) -> Typed:
    """The words of some flags, typed without the rest of the command."""
    app = App(default_command=command_for(job, only_flags=True), help_flags=(), version_flags=())
    try:
        return app(words, result_action="return_value", exit_on_error=False, print_error=False)[1]
    except CycloptsError as error:
        raise OptionError(str(error)) from error


def command_for(job: type[Job], only_flags: bool = False) -> Callable[..., tuple[type[Job], Typed]]:
    """A function that takes the job's flags, and gives their words unread."""
    headings = dict.fromkeys(each.heading for each in job.declared.values())
    groups = {heading: Group(str(heading or say("Options")), sort_key=place) for place, heading in enumerate(headings)}
    declared = job.declared
    if only_flags:
        declared = {name: each._replace(is_required=False) for name, each in declared.items() if not each.is_argument}
    slots = [_slot(name, each, groups[each.heading]) for name, each in declared.items()]
    signature = Signature(sorted(slots, key=lambda slot: slot.kind))

    def command(*arguments: Any, **flags: Any) -> tuple[type[Job], Typed]:
        given = {
            name: words
            for name, words in signature.bind(*arguments, **flags).arguments.items()
            if words not in (None, ())
        }
        return job, {name: each if type(each) is tuple else [str(each)] for name, each in given.items()}

    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {slot.name: slot.annotation for slot in slots}
    return command


def _slot(name: str, declared: Declared, group: Group) -> Slot:
    kind = declared.kind
    holds: Any = Literal[kind.choices] if isinstance(kind, Choice) else bool if isinstance(kind, Switch) else str
    default = Slot.empty if declared.is_required else None
    if declared.is_argument:
        place = Slot.VAR_POSITIONAL if kind.is_repeated else Slot.POSITIONAL_ONLY
        return Slot(name, place, default=default, annotation=Annotated[holds | None, Parameter(help=_help(declared))])
    flag = Parameter(
        name=f"--{declared.flag}",
        negative=f"--no-{declared.flag}" if declared.default is True else (),
        help=_help(declared),
        group=group,
        metavar=None if isinstance(kind, Switch) else type(kind).__name__.upper(),
    )
    holds = tuple[str, ...] if kind.is_repeated else holds
    return Slot(name, Slot.KEYWORD_ONLY, default=default, annotation=Annotated[holds | None, flag])


def _help(declared: Declared) -> str:
    kind, parts = declared.kind, [declared.help]
    if isinstance(kind, Measure):
        parts.append(say("In {unit}, or with a unit such as {other}.", unit=kind.unit, other=imperial_unit(kind.unit)))
    elif isinstance(kind, Names):
        parts.append(say("Put commas between them."))
    elif kind.is_repeated and not declared.is_argument:
        parts.append(say("May be repeated."))
    if kind.example and not isinstance(kind, Whole | Number):
        parts.append(
            say("For example: {example}", example=f'"{kind.example}"' if " " in kind.example else kind.example)
        )
    if not isinstance(kind, Switch) and (default := "".join(kind.write(declared.default))):
        parts.append(say("[default: {value}]", value=default))
    return str(sentences(*parts))
