"""Running an inventory as a user who answers its questions would."""

import pytest

import stemwise as sw
from stemwise.core.errors import Question
from stemwise.tables.asking import answered

VOLUME = "0.00004*dbh^2*height"


def run(table, **options):
    return sw.inventory(table, volume=VOLUME, **options)


def per_ha(table, **options):
    """Stems and basal area."""
    found = dict(run(table, **options).totals.select("variable", "per_ha").iter_rows())
    return found["stems"], found["basal_area"]


def asked(table, **options):
    with pytest.raises(Question) as raised:
        run(table, **options)
    return raised.value


def keywords_of(answer):
    return {option.keyword: option.value for option in answer.options}


def with_answer(table, wanted, **options):
    """The options with an answer that the run offers."""
    [answer, *_] = [each for each in asked(table, **options).answers if keywords_of(each) == wanted]
    return answered(options, answer.options)
