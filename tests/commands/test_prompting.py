"""Questions in a terminal, which is simulated here by streams that say they are one."""

import io
import sys
import warnings

import numpy as np
import pytest

import stemwise as sw
from stemwise.cli.app import main
from stemwise.core.errors import Answer, Question, Questions, warn
from stemwise.core.messages import Option
from stemwise.jobs.options.applying import InventoryOptions
from stemwise.jobs.options.job import Outcome

FLAG = Question(
    "What is the flag?",
    answers=[
        Answer("It marks the dead.", Option("columns", {"dead": "flag"}), (Option("status_codes", {"y": "dead"}),)),
        Answer("It is harmless.", Option("ignore", ["flag (old)"])),
    ],
)
SLIP = Question("Is row 7 right?", answers=[Answer("It is.", Option("confirm", [7, 9]))])
ROUND = Questions([FLAG, SLIP], [Answer("Nothing else matters.", Option("ignore", ["rest"]))])


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run(monkeypatch):
    """Runs an inventory that raises `errors` in turn. Gives the job that then ran, and what the terminal showed."""

    def running(errors, replies, flags="", stream=Terminal):
        def work(job):
            if errors:
                raise errors.pop(0)
            done.append(job)
            return Outcome([])

        done = []
        monkeypatch.setattr(InventoryOptions, "run", work)
        monkeypatch.setattr(sys, "stdin", stream("".join(f"{reply}\n" for reply in replies)))
        monkeypatch.setattr(sys, "stderr", screen := Terminal())
        main(["inventory", "trees.csv", *flags.split()])
        return done[0], screen.getvalue()

    return running


def test_all_questions_are_shown_first_and_every_option_of_an_answer_is_added(run):
    job, screen = run([ROUND], ["7", "1", "1"], "--confirm 3 --column dbh=DAP")
    assert (job.columns, job.status_codes) == ({"dbh": "DAP", "dead": "flag"}, {"y": "dead"})
    assert job.confirm == (3, 7, 9)
    assert screen.index("Is row 7 right?") < screen.index("Answer to question 1")
    assert "Choose from: 1, 2, a, q." in screen
    assert "added: --column dead=flag --confirm 7,9 --status y=dead\n" in screen


def test_a_shortcut_ends_the_round_and_a_later_round_is_asked_too(run):
    job, screen = run([ROUND, SLIP], ["2", "a", "1"])
    assert (job.ignore, job.confirm) == (("flag (old)", "rest"), (7, 9))
    assert '--ignore "flag (old)" --ignore rest --confirm 7,9' in screen


def test_options_may_be_typed_and_a_mistake_in_them_costs_one_line(run):
    job, screen = run([SLIP], ["--aera 3", "--area wide", "--ignore 'a", "--area 3 --ignore 'a b'"], "--area 2")
    assert (job.area, job.ignore) == (3, ("a b",))
    assert "Did you mean --area?" in screen
    assert "'wide' is not a value" in screen


def test_a_number_with_two_readings_is_prompted_for(run):
    assert run([], ["1"], "--area 1.200 --language pt")[0].area == 1200


@pytest.mark.parametrize("replies", [["1", "q"], []])
def test_the_user_may_stop(run, replies):
    with pytest.raises(SystemExit, match="Stopped"):
        run([ROUND], replies)


def test_a_script_is_never_prompted(run):
    with pytest.raises(SystemExit, match=r'(?s)1\. What is the flag.*--ignore "flag \(old\)".*2\. Is row 7'):
        run([ROUND], ["1", "1"], stream=io.StringIO)


def test_only_our_own_warnings_are_cautions(monkeypatch, capsys):
    def work(job):
        np.log(np.zeros(1))
        warn("Take care.")
        return Outcome([])

    monkeypatch.setattr(InventoryOptions, "run", work)
    monkeypatch.setattr(sys, "warnoptions", [])
    with warnings.catch_warnings(action="always"):
        main(["inventory", "trees.csv"])
    assert capsys.readouterr().err == "Caution: Take care.\n"


@pytest.mark.parametrize("keeps", [True, False])
def test_kept_answers_serve_the_next_reading_of_the_folder(keeps, tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    (data / "trees.csv").write_text("plot,plot_area,dbh,status\n" + "1,400,20,Z\n1,400,25,live\n2,400,30,live\n")
    monkeypatch.chdir(tmp_path)

    def asks_until_told(job):
        read = sw.read_trees(job.trees, **job.reading)
        if read.unknown_codes:
            raise Question("What is Z?", answers=[Answer("Dead.", Option("status_codes", {"Z": "dead"}))])
        job.out.mkdir(exist_ok=True)
        read.plan.save(job.out / "reading.toml")
        return Outcome([])

    monkeypatch.setattr(InventoryOptions, "run", asks_until_told)
    monkeypatch.setattr(sys, "stdin", Terminal("1\ny\n" if keeps else "1\n\n"))
    monkeypatch.setattr(sys, "stderr", Terminal())
    main(["inventory", "data/trees.csv"])
    assert (data / "stemwise.toml").exists() == keeps
    assert sw.read_trees(data / "trees.csv").table["status"][0] == ("dead" if keeps else None)
