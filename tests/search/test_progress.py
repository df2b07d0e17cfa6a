import threading

import pytest

import boltztune as bt
from boltztune.running import progress
from tests.search.helpers import SMALL_SPACE


def test_the_estimate_comes_early_and_leaves_out_the_start_up(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(progress, "perf_counter", lambda: clock[0])
    with progress.Display(verbose=True) as display:
        display.start(done=0, total=1000, work=1000)
        for clock[0] in (50.0, 52.0, 54.0):  # 50 s to start, then 2 s for each ten trials
            display.advance(10, 10)
    assert capsys.readouterr() == ("", "30 of 1,000 trials, about 3 min left\n")


@pytest.mark.parametrize("is_cached", [True, False])
def test_compiling_is_announced(monkeypatch, capsys, is_cached):
    monkeypatch.setattr(progress, "kernels_are_cached", lambda _: is_cached)
    progress.Display(verbose=True).compile()
    assert ("Compiling" in capsys.readouterr().err) != is_cached


def test_a_log_hears_of_a_long_step_or_trial(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(progress, "perf_counter", lambda: clock[0])
    display = progress.Display(verbose=True)
    display.start(done=0, total=None, work=1)
    for clock[0] in (29.0, 31.0, 32.0):
        display.tick()
    display.advance(70, 1)
    display.step("Scoring")
    for clock[0] in (60.0, 62.0):
        display.tick()
    assert capsys.readouterr().err == "0 trials (31 s so far)\nScoring (30 s so far)\n"


def test_the_display_lives_on_while_the_caller_is_busy(monkeypatch):
    monkeypatch.setattr(progress, "_LONGEST_SILENCE", 0)
    heard = threading.Event()
    monkeypatch.setattr(progress.Display, "note", lambda self, text: heard.set())
    with progress.Display(verbose=True) as display:
        display.step("Scoring")
        assert heard.wait(60)


def test_a_terminal_shows_a_steps_text_as_it_is(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.Display(verbose=True) as display:
        display.step("Reading [bold]a.csv")
        display.tick()
    assert "Reading [bold]a.csv" in capsys.readouterr().err


def test_every_stage_of_a_tune_is_named(bits, tmp_path, monkeypatch, without_report):
    steps = []
    monkeypatch.setattr(progress.Display, "step", lambda self, text: steps.append(text))
    bt.tune(bt.RBM(), bits, space=SMALL_SPACE, n_trials=2, test=0.2, out=tmp_path, verbose=True)
    assert steps[0] == "Preparing the rows"
    assert [step for step in steps if step][-4:] == [
        "Training the final model",
        "Scoring the final model",
        "Comparing with PCA",
        "Writing the report",
    ]
