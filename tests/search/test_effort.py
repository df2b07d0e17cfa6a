"""How many trials a search makes, on how many rows and threads."""

import threading

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune.reports import answer
from boltztune.search import one_search
from tests.cli.helpers import result
from tests.search.helpers import SMALL_SPACE, noisy_prototypes, stopped_after, timeless

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning"),
]
QUICK = {"space": SMALL_SPACE | {"n_iter": 1}, "n_jobs": 1}


def ticking():
    """Return a clock on which scoring a model takes a second, with the objective that moves it."""
    scored = []

    def objective(model, X):
        scored.append(model)
        return model.score(X)

    return {"clock": scored.__len__, "objective": objective, "prune": False}


@pytest.mark.parametrize(
    ("settings", "n_trials"),
    [
        ({}, 55),
        ({"timeout": 70}, 70),
        ({"timeout": 9}, 9),
        ({"timeout": 70, "n_trials": 55}, 55),
        ({"timeout": 70, "optimizer": "random"}, 55),
        ({"timeout": 70, "layerwise": True}, 70),
    ],
)
def test_a_timeout_alone_lifts_the_cap_of_auto(bits, settings, n_trials):
    assert bt.tune(bt.DBN((3, 3)), bits, **QUICK, **ticking(), **settings).n_trials == n_trials


def test_so_it_does_in_a_study_and_on_the_command_line(bits, tmp_path, capsys):
    """Without a cap, auto goes on until it stalls."""
    study = bt.compare(bits[:40], optimizers="auto,hs", runs=1, timeout=1e4, verbose=True, **QUICK)
    n_auto, n_hs = study.results["n_trials"]
    assert n_auto > n_hs == 55
    np.save(tmp_path / "bits.npy", bits[:40])
    (tmp_path / "space.toml").write_text("n_iter = 1\nlearning_rate = { low = 0.1, high = 1.0 }")
    flags = ["--space", tmp_path / "space.toml", "--timeout", 10_000, "--out", tmp_path / "out"]
    flags += ["--objective", "reconstruction"]
    assert result(capsys, "tune", tmp_path / "bits.npy", *flags)["n_trials"] > 55


def test_a_search_without_a_cap_resumes(bits, tmp_path):
    whole = bt.tune(bt.RBM(), bits, timeout=75, **QUICK, **ticking())
    with stopped_after(62):
        bt.tune(bt.RBM(), bits, timeout=75, out=tmp_path, **QUICK, **ticking())
    assert "After 62 trials" in answer(tmp_path)
    with pytest.raises(bt.InputError, match="trials"):
        bt.tune(bt.RBM(), bits, timeout=75, n_trials=55, out=tmp_path, **QUICK, **ticking())
    resumed = bt.tune(bt.RBM(), bits, timeout=75, out=tmp_path, **QUICK, **ticking())
    assert_frame_equal(timeless(resumed.trials), timeless(whole.trials))


@pytest.mark.parametrize(
    ("settings", "n_rows"),
    [
        ({}, 50),
        ({"optimizer": "random"}, 160),
        ({"space": SMALL_SPACE}, 160),
        ({"objective": "reconstruction"}, 160),
    ],
)
def test_only_autos_own_search_of_a_table_takes_a_subset(monkeypatch, capsys, settings, n_rows):
    monkeypatch.setattr(one_search, "_MOST_TRAINING_ROWS", 50)
    monkeypatch.setattr(one_search, "_MOST_VALIDATION_ROWS", 15)
    sizes, start = [], bt.RBM.start

    def counting_start(model, rows, *more, **options):
        sizes.append(len(rows))
        return start(model, rows, *more, **options)

    monkeypatch.setattr(bt.RBM, "start", counting_start)
    frame = pd.DataFrame(np.where(noisy_prototypes(200, 6)[0], "y", "n"), columns=list("abcdef"))
    bt.tune(bt.RBM(), frame, n_trials=2, n_jobs=1, verbose=True, **settings)
    assert (sizes[:2], sizes[-1]) == ([n_rows, n_rows], 200)
    line = "train on 50 rows and are scored on 15; the final model trains on all 200"
    printed = capsys.readouterr().err
    assert (line in printed) == (f"{line}, for fewer epochs." in printed) == (n_rows == 50)


def test_a_large_table_gets_fewer_trials_unless_told(monkeypatch, tmp_path, without_report):
    monkeypatch.setattr(one_search, "_MOST_TRAINING_ROWS", 50)
    frame = pd.DataFrame(np.where(noisy_prototypes(100, 4)[0], "y", "n"), columns=list("abcd"))
    for _ in ("searched", "read again"):
        assert bt.tune(bt.RBM(n_iter=1), frame, out=tmp_path).n_trials == 16
    assert bt.tune(bt.RBM(n_iter=1), frame, n_trials=17).n_trials == 17


@pytest.mark.parametrize(("engine", "releases_gil"), [("fused", True), ("dense", False)])
def test_trials_that_hold_the_gil_get_no_threads(bits, engine, releases_gil):
    threads = set()

    def scorer(model, X):
        threads.add(threading.current_thread())
        return model.score(X)

    bt.tune(bt.RBM(engine=engine), bits, space=SMALL_SPACE, objective=scorer, n_trials=4, n_jobs=2)
    assert (threads != {threading.main_thread()}) == releases_gil


def test_python_tunes_a_data_set_as_the_command_does(tmp_path, capsys):
    printed = result(capsys, "tune", "digits", "--trials", 2, "--out", tmp_path)
    tuned = bt.tune(bt.RBM(), bt.load_dataset("digits"), n_trials=2)
    assert (tuned.best_params, tuned.test_score) == (printed["best_params"], printed["test_score"])
