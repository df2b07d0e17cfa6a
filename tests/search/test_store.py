import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune._outputs import RECEIPTS
from boltztune.results.reading import StoredStudy
from boltztune.results.store import Store
from tests.search.helpers import SMALL_SPACE, timeless

pytestmark = pytest.mark.usefixtures("without_report")


class Interrupting:
    """A scorer that counts its calls, and presses Ctrl-C at one of them."""

    def __init__(self, at=None):
        self.at, self.n_calls = at, 0

    def __call__(self, model, X):
        self.n_calls += 1
        if self.n_calls == self.at:
            raise KeyboardInterrupt
        return model.score(X)


def tune(X, out, estimator=None, **settings):
    settings = {"space": SMALL_SPACE, "n_trials": 20, "n_jobs": 1, "prune": False} | settings
    return bt.tune(bt.RBM() if estimator is None else estimator, X, out=out, **settings)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def edit(folder, statement):
    with closing(sqlite3.connect(folder / "study.sqlite")) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("at", "settings"),
    [
        (7, {"optimizer": "auto"}),
        (7, {"optimizer": "random"}),
        (7, {"optimizer": "qihs"}),
        (7, {"optimizer": "hyperopt-tpe"}),
        (15, {"optimizer": "optuna-tpe"}),
        (21, {"optimizer": "pso"}),
        (11, {"estimator": bt.DBN(n_components=(4, 4)), "layerwise": True}),
        (14, {"estimator": bt.DBM(n_components=(4, 4), n_joint_iter=1), "layerwise": True}),
    ],
)
def test_an_interrupted_search_resumes_where_it_was(bits, tmp_path, at, settings):
    unbroken, rest = Interrupting(), Interrupting()
    whole = tune(bits, None, objective=unbroken, **settings)
    with pytest.raises(KeyboardInterrupt):
        tune(bits, tmp_path, objective=Interrupting(at), **settings)
    resumed = tune(bits, tmp_path, objective=rest, **settings)
    assert rest.n_calls - (unbroken.n_calls - (at - 1)) in (1, 2)  # which check the scorer
    assert_frame_equal(timeless(resumed.trials), timeless(whole.trials))
    assert np.array_equal(resumed.best_model.transform(bits), whole.best_model.transform(bits))


def test_a_finished_search_is_only_read(bits, tmp_path):
    settings = {"estimator": bt.DBN(n_components=(4, 4)), "test": 0.2, "n_trials": 4}
    first = tune(bits, tmp_path, objective=Interrupting(), **settings)
    assert set(contents(tmp_path)) == {"study.sqlite", "model.safetensors", "trials.csv", RECEIPTS}
    (tmp_path / "trials.csv").unlink()
    again = tune(bits, tmp_path, objective=Interrupting(at=3), **settings)
    assert repr(again) == repr(first)
    assert_frame_equal(again.trials, first.trials)
    assert np.array_equal(again.best_model.transform(bits), first.best_model.transform(bits))
    assert (tmp_path / "trials.csv").exists()


def test_other_settings_or_data_are_refused_and_nothing_changes(bits, tmp_path):
    tune(bits, tmp_path, n_trials=3)
    before = contents(tmp_path)
    changes = {
        "trials = 3, not 4": {"n_trials": 4},
        "seed = 0, not 1": {"random_state": 1},
        "optimizer": {"optimizer": "hs"},
        "objective": {"objective": "imputation"},
        "space": {"space": SMALL_SPACE | {"n_iter": 5}},
        "parameters": {"estimator": bt.RBM(momentum=0.123)},
        "validation": {"validation": 0.3},
        "other data": {"X": bits[::-1]},
    }
    for message, change in changes.items():
        with pytest.raises(bt.InputError, match=message):
            tune(**{"X": bits, "out": tmp_path, "n_trials": 3} | change)
    with pytest.raises(bt.InputError, match="work of `tune`"):
        bt.compare(bits, out=tmp_path)
    assert contents(tmp_path) == before


def test_files_of_other_origin_are_not_overwritten(bits, tmp_path):
    (tmp_path / "trials.csv").write_text("mine")
    with pytest.raises(bt.InputError, match="in the way"):
        tune(bits, tmp_path)
    assert contents(tmp_path) == {"trials.csv": b"mine"}


def test_a_folder_in_which_all_failed_can_be_used_again(bits, tmp_path):
    with pytest.raises(bt.InputError, match="ZeroDivisionError"):
        tune(bits, tmp_path, objective=lambda model, X: 1 / 0, n_trials=3)
    assert tune(bits, tmp_path, objective=lambda model, X: model.score(X), n_trials=3).n_failed == 0


def test_a_search_restarts_when_its_candidates_differ(bits, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        tune(bits, tmp_path, objective=Interrupting(7))
    edit(tmp_path, "UPDATE trials SET params = '{}' WHERE number = 3")
    with pytest.warns(bt.BoltztuneWarning, match="starts again"):
        resumed = tune(bits, tmp_path, objective=Interrupting())
    whole = tune(bits, None, objective=Interrupting())
    assert_frame_equal(timeless(resumed.trials), timeless(whole.trials))


def test_a_folder_in_use_is_refused_but_can_be_read(bits, tmp_path):
    with Store(tmp_path, "tune", {}):
        with pytest.raises(bt.InputError, match="in use"):
            tune(bits, tmp_path)
        with StoredStudy(tmp_path) as stored:
            assert stored.searches().empty
    assert tune(bits, tmp_path, n_trials=2).n_trials == 2


def test_newer_foreign_and_damaged_files_are_refused(bits, tmp_path):
    tune(bits, tmp_path, n_trials=2)
    path = tmp_path / "study.sqlite"
    whole = path.read_bytes()
    edit(tmp_path, "PRAGMA user_version = 4")
    for content, message in [
        (path.read_bytes(), "Upgrade boltztune"),
        (b"", "not a boltztune study"),
        (b"a,b\n" * 100, "cannot be read"),
        (whole[:5000], "cannot be read"),
    ]:
        path.write_bytes(content)
        with pytest.raises(bt.InputError, match=message):
            tune(bits, tmp_path, n_trials=2)
        assert path.read_bytes() == content
