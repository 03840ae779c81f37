"""One round of questions: everything that there is to ask about a file is found before any of it is asked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from stemwise.core.errors import Answer, Question, Questions, StemwiseError
from stemwise.core.messages import Option, say
from stemwise.tables.options import KEYWORDS, ReadKeywords, added, with_keywords

Read = TypeVar("Read")
_MOST_ATTEMPTS = 12


def in_one_round(read: Callable[[ReadKeywords], Read], reading: ReadKeywords) -> Read:
    """The result of `read`, if it asks nothing.

    Where it asks, it is tried again with the supposed answers, only to find the questions that lie behind those.
    """
    asked: dict[str, Question] = {}
    shortcuts: dict[str, Answer] = {}
    for _ in range(_MOST_ATTEMPTS):
        try:
            result = read(reading)
        except Question as raised:
            new = [question for question in raised.questions if question.problem not in asked]
            asked |= {question.problem: question for question in new}
            if isinstance(raised, Questions):
                shortcuts |= {answer.meaning: answer for answer in raised.shortcuts}
            supposed = [question.supposed for question in new if question.supposed]
            options = [option for answer in supposed for option in answer.options if option.keyword in KEYWORDS]
            if not options:
                break
            reading = answered(reading, options)
        except StemwiseError:
            if not asked:
                raise
            break  # the supposed answers may be its cause
        else:
            if not asked:
                return result
            break
    questions = [question for question in asked.values() if not (shortcuts and question.may_lapse)]
    raise together(questions, list(shortcuts.values()))


def answered(reading: ReadKeywords, options: Sequence[Option]) -> ReadKeywords:
    """The keywords with these options added."""
    for option in options:
        earlier: Mapping[str, Any] = reading
        reading = with_keywords(
            reading, **{option.keyword: added(option.keyword, earlier.get(option.keyword), option.value)}
        )
    return reading


def together(questions: Sequence[Question], shortcuts: Sequence[Answer] = ()) -> Question:
    return questions[0] if len(questions) == 1 and not shortcuts else Questions(questions, shortcuts)


def ask(questions: Sequence[Question]) -> None:
    """Stop if there are any."""
    if questions:
        raise together(questions)


def ignoring(header: str) -> Answer:
    return Answer(say("Ignore {header!r}.", header=header), Option("ignore", [header]))


def confirming(rows: Sequence[int]) -> Answer:
    return Answer(say("The values are right."), Option("confirm", list(rows)))
