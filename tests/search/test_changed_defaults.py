"""A folder goes on as it began, though the defaults have changed since."""

import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import boltztune as bt
from boltztune.results.reading import StoredStudy
from boltztune.search import one_search, setups
from tests.search import interrupted
from tests.search.helpers import SMALL_SPACE, timeless
from tests.search.interrupted import N_KEPT, stopped_after

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning"),
]


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).parent / "interrupted-0.1", tmp_path / "released")


def change_the_defaults(monkeypatch):
    space = {"n_components": bt.Int(2, 3), "n_iter": 1}
    monkeypatch.setattr(setups, "default_space", lambda *_: space)
    monkeypatch.setattr(one_search, "default_starts", lambda *_: [{"n_components": 3}])


def read(folder):
    with StoredStudy(folder) as stored:
        (search,) = stored.searches().itertuples()
        return search, stored.trials(search.Index), stored.space(search.Index)


@pytest.mark.parametrize("model", [bt.RBM(), bt.RBM(algorithm="cd")])
def test_the_first_releases_search_goes_on_in_its_own_space(released, monkeypatch, model):
    _, before, _ = read(released / "table")
    change_the_defaults(monkeypatch)
    interrupted.table(released / "table", model)
    search, trials, space = read(released / "table")
    assert (len(before), len(trials), search.status) == (N_KEPT, 14, "finished")
    assert trials[:N_KEPT] == before
    assert list(space) == list(before[0].params)
    assert space["learning_rate"] == {"low": 0.01 / 8, "high": 2 / 8, "log": True}


def test_cd_resumes_where_it_was_the_default(released, monkeypatch):
    monkeypatch.setitem(bt.RBM.__init__.__kwdefaults__, "algorithm", "auto")
    _, before, _ = read(released / "table")
    interrupted.table(released / "table", bt.RBM(algorithm="cd"))
    assert read(released / "table")[1][:N_KEPT] == before
    with pytest.raises(bt.InputError, match="parameters"):
        interrupted.table(released / "table", bt.RBM(algorithm="pcd"))


@pytest.mark.parametrize(("name", "n_trials"), [("command", 9), ("pipeline", 8), ("timeout", 55)])
def test_the_first_releases_other_calls_resume(released, name, n_trials):
    if name == "pipeline" and LogisticRegression().get_params().get("penalty") != "deprecated":
        pytest.skip("the folder holds other defaults than this scikit-learn has")
    _, before, _ = read(released / name)
    for _ in ("resume", "read"):
        getattr(interrupted, name)(released / name)
        search, trials, _ = read(released / name)
        assert (search.status, len(trials)) == ("finished", n_trials)
        assert trials[:N_KEPT] == before


def test_the_first_releases_study_gains_runs_of_the_same_length(released):
    assert interrupted.study(released / "study", runs=2).results["n_trials"].tolist() == [55] * 4


def test_the_algorithm_is_stored_by_its_resolved_name(bits, tmp_path):
    bt.tune(bt.RBM(), bits, space=SMALL_SPACE, n_trials=1, out=tmp_path)
    assert read(tmp_path)[0].algorithm == "cd"


def test_a_new_search_keeps_its_space(tmp_path, monkeypatch):
    whole = interrupted.table(None)
    with stopped_after(N_KEPT):
        interrupted.table(tmp_path)
    monkeypatch.setattr(setups, "default_space", lambda *_: {"n_components": bt.Int(2, 3)})
    resumed = interrupted.table(tmp_path)
    assert_frame_equal(timeless(resumed.trials), timeless(whole.trials))
    assert resumed.best_params == whole.best_params


def test_a_studys_search_keeps_its_space(bits, tmp_path, monkeypatch):
    settings = {"optimizers": "auto", "runs": 1, "n_trials": 10, "n_jobs": 1}
    whole = bt.compare(bits, **settings).results
    with stopped_after(N_KEPT):
        bt.compare(bits, out=tmp_path, **settings)
    monkeypatch.setattr(setups, "default_space", lambda *_: {"n_components": bt.Int(2, 3)})
    resumed = bt.compare(bits, out=tmp_path, **settings).results
    assert_frame_equal(timeless(resumed), timeless(whole))


def test_after_new_first_guesses_further_stops_change_nothing(tmp_path, monkeypatch):
    with stopped_after(N_KEPT):
        interrupted.table(tmp_path / "once")
    _, before, _ = read(tmp_path / "once")
    shutil.copytree(tmp_path / "once", tmp_path / "twice")
    change_the_defaults(monkeypatch)
    with stopped_after(3):
        interrupted.table(tmp_path / "twice")
    once, twice = (interrupted.table(tmp_path / name).trials for name in ("once", "twice"))
    assert_frame_equal(timeless(once), timeless(twice))
    assert read(tmp_path / "twice")[1][:N_KEPT] == before
