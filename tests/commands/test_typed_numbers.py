"""A typed number is read as its writer meant it, or is asked about."""

import shlex

import pytest

from stemwise.cli.app import main, parsed
from stemwise.core.errors import OptionError, Question
from stemwise.core.messages import Option, addressing
from stemwise.jobs.command_line import as_flag, command_words
from stemwise.jobs.options.applying import InventoryOptions
from stemwise.jobs.options.kinds import Bounds, Measure, Number, Rows, Settings, Sizes, Values, Whole

LANGUAGES = ("en", "pt", "es")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_number_with_one_reading_has_it_in_every_language(language):
    numbers = {"12,5": 12.5, "12.5": 12.5, "0,125": 0.125, "1.2500": 1.25, "1234,567": 1234.567, ".125": 0.125}
    numbers |= {"1.200,5": 1200.5, "1,200.5": 1200.5, "1.200.000": 1.2e6, "1 200": 1200, "-1.234e3": -1234}
    numbers |= {"1.200,500": 1200.5, "1 200,500": 1200.5}
    with addressing(language=language):
        for typed, number in numbers.items():
            assert Number().read([typed], "level") == number
            assert Measure("m2").read([f"{typed} ha"], "area") == pytest.approx(10_000 * number)
            assert Values().read([f"a={typed}"], "fixed") == {"a": number}
            assert Bounds().read([f"a={typed}:inf"], "bounds") == {"a": (number, None)}
        for typed in ("1,2,3", "1.20.000", "1,200,5", "nan", "12 5", ""):
            with pytest.raises(OptionError, match=r"not a value|valor"):
                Number().read([typed], "level")


@pytest.mark.parametrize(("language", "typed"), [("en", "1,200"), ("pt", "1.200"), ("es", "1.200"), ("es", "1,200")])
@pytest.mark.parametrize(
    ("kind", "word", "value_of"),
    [
        (Number(), "{}", lambda number: number),
        (Measure("ha"), "{}ha", lambda number: number),
        (Values(), "a={}", lambda number: {"a": number}),
        (Bounds(), "a=0:{}", lambda number: {"a": (0, number)}),
    ],
)
def test_a_number_with_two_readings_is_asked_about_and_each_answer_settles_it(language, typed, kind, word, value_of):
    words = [word.format(typed)]
    with addressing(language=language):
        with pytest.raises(Question) as asked:
            kind.read(words, "option")
        values = [kind.read(kind.adding(words, each.option.value), "option") for each in asked.value.answers]
    assert values == [value_of(1200), value_of(1.2)]


def test_two_such_numbers_in_one_word_are_settled_in_turn():
    words = ["b=0:1", "a=1,200:1,200"]
    for choice in (1, 0):
        with pytest.raises(Question) as asked:
            Bounds().read(words, "bounds")
        words = Bounds().adding(words, asked.value.answers[choice].option.value)
    assert Bounds().read(words, "bounds") == {"b": (0, 1), "a": (1.2, 1200)}


def test_each_size_of_an_inner_plot_is_asked_about_in_an_imperial_run():
    kind, words = Sizes("20:100", "cm", "m2"), ["5:5"]
    with addressing(imperial=True):
        for _ in range(2):
            with pytest.raises(Question) as asked:
                kind.read(words, "inner_plot")
            words = kind.adding(words, asked.value.answers[0].option.value)
        assert kind.read(words, "inner_plot") == ("5in:5ft2",)


def test_whole_numbers_take_a_thousands_mark_and_lists_keep_their_commas():
    assert Whole().read(["1,200"], "fits") == 1200
    with pytest.raises(OptionError):
        Whole().read(["1.200"], "fits")
    with addressing(language="pt"):
        assert Whole().read(["1.200"], "fits") == 1200
        assert Rows().read(["22,345,1.200"], "confirm") == (22, 345, 1200)
        assert Settings().read(["net.hidden=40,200"], "settings") == {"net": {"hidden": [40, 200]}}
        with pytest.raises(Question):
            Settings().read(["net.epochs=1.000"], "settings")


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    "line",
    [
        "inventory t.csv --area 1.234 --breast-height 1.372 --target 2.125 --stump 1.125ft",
        "inventory t.csv --area 1.234ha --plot-area 1.125ac --imperial",
        "inventory t.csv --inner-plot 2.125:1.125ha --inner-plot 1in:2.125",
        "fit t.csv y~a*x+b --fix a=-1.234 --bound b=1.001:999.999",
        "taper t.csv --setting adam_net.rate=1.234",
    ],
)
def test_the_line_that_repeats_a_job_reads_back_in_every_language(line, language):
    kind, typed = parsed(line.split())
    job = kind.parse(typed)
    kind, typed = parsed(command_words(job))
    assert kind.parse({**typed, "language": [language]}) == job.but(language=language)


@pytest.mark.parametrize("header", ["Dap (cm)", "a;b", "R$ 5", 'the "x"', "l'arbre", "n°#", "Situação", "a*", "a\\b"])
def test_a_printed_option_can_be_pasted_into_a_shell(header):
    printed = as_flag(InventoryOptions, Option("ignore", [header]))
    assert shlex.split(printed) == ["--ignore", header]
    assert printed.endswith(("'", '"')) or header.isalpha()


@pytest.mark.parametrize(("word", "hint"), [("inventroy", "Did you mean 'inventory'"), ("--imperial", "comes first")])
def test_an_unknown_command_gets_a_hint(word, hint):
    with pytest.raises(SystemExit, match=hint):
        main([word, "plots.csv"])
