"""Timed searches with real trainings. test_schedule.py has the decisions."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import boltztune as bt
from boltztune.results.reading import StoredStudy
from tests.search.helpers import SMALL_SPACE, noisy_prototypes, stopped_after

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
X = noisy_prototypes(160, 8)[0]


@pytest.fixture
def tune(epoch_clock):
    """Searches where longer is better."""

    def length(model, X):
        return -1 / model.n_iter if len(model.history_) == model.n_iter else -2

    settings = {"objective": length, "clock": epoch_clock, "n_jobs": 1, "timeout": 3}
    return lambda out, **more: bt.tune(bt.RBM(), X, out=out, **settings, **more)


def trainings(folder):
    with closing(sqlite3.connect(folder / "study.sqlite")) as database:
        return database.execute("SELECT stage, request, ended FROM trainings").fetchall()


@pytest.mark.usefixtures("without_report")
@pytest.mark.parametrize("n_trainings", [1, 3])
def test_the_trainings_after_the_trials_are_stored_and_not_made_again(tune, tmp_path, n_trainings):
    with stopped_after(n_trainings, "trainings"):
        tune(tmp_path)
    kept = trainings(tmp_path)
    with StoredStudy(tmp_path) as stored:
        n_trials = len(stored.trials(1))
    assert len(kept) == n_trainings
    resumed = tune(tmp_path)
    assert set(kept) <= set(trainings(tmp_path))
    assert resumed.n_trials == n_trials
    assert np.isfinite(resumed.best_model.score(X))


def test_a_smaller_validation_is_told_in_the_log_and_the_report(tune, tmp_path, capsys):
    tune(tmp_path, verbose=True)
    for text in capsys.readouterr().err, (tmp_path / "report.html").read_text():
        assert "that of a smaller training" in " ".join(text.split())


@pytest.mark.parametrize("space", [None, SMALL_SPACE])
def test_it_ends_early_and_says_so_where_nothing_can_be_gained(tmp_path, capsys, space):
    settings = {"timeout": 1e5, "n_jobs": 1, "verbose": True, "space": space}
    bt.tune(bt.RBM(n_iter=2), X[:40], objective=lambda m, X: 1, out=tmp_path, **settings)
    assert "nothing left to gain" in capsys.readouterr().err
    assert "The search ended early" in (tmp_path / "report.html").read_text()


def test_with_no_time_a_density_is_still_trained_beyond_the_probe():
    found = bt.tune(bt.RBM(), X, objective="likelihood", timeout=1e-3, n_jobs=1)
    assert found.trials["n_iter"].max() <= 12
    assert found.best_model.n_iter > 48
