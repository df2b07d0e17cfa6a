"""Stopping poor trials early."""

import random
import sqlite3
import weakref
from concurrent.futures import Future
from contextlib import closing

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune.results.reading import StoredStudy
from boltztune.results.records import Trial
from boltztune.search.loop import run_trials
from boltztune.search.pruning import Pruner
from boltztune.search.workers import Workers
from tests.cli.helpers import result
from tests.search.helpers import noisy_prototypes, stopped_after, timeless

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning"),
]
WIDE = {"n_components": bt.Int(2, 12), "learning_rate": bt.Float(0.003, 1, log=True), "n_iter": 9}


def tune(X, estimator=None, y=None, **settings):
    settings = {"space": WIDE, "n_trials": 30, "n_jobs": 1} | settings
    return bt.tune(bt.RBM() if estimator is None else estimator, X, y, **settings)


def stored_trials(folder):
    with StoredStudy(folder) as stored:
        return stored.trials(stored.searches().index[0])


def test_completed_trials_are_those_of_an_unpruned_search_and_take_fewer_epochs(bits, tmp_path):
    whole = tune(bits, optimizer="random")
    pruned = tune(bits, optimizer="random", prune=True, out=tmp_path)
    is_done = pruned.trials["status"] == "done"
    assert set(whole.trials["status"]) == {"done"}
    assert_frame_equal(timeless(pruned.trials[is_done]), timeless(whole.trials[is_done]))
    assert pruned.n_trials == 30 and pruned.n_failed == 0
    assert pruned.trials["score"][is_done].min() <= whole.trials["score"].nsmallest(3).max()
    assert sum(trial.curve[-1][0] for trial in stored_trials(tmp_path)) < 30 * 9 / 2


@pytest.mark.parametrize("optimizer", ["auto", "qihs", "pso:quaternion", "optuna-tpe"])
def test_threads_and_interruptions_change_nothing(bits, tmp_path, optimizer):
    settings = {"optimizer": optimizer, "prune": True}
    whole = tune(bits, **settings)
    with stopped_after(13):
        tune(bits, out=tmp_path, **settings, n_jobs=2)
    resumed = tune(bits, out=tmp_path, **settings, n_jobs=3)
    assert (whole.trials["status"] == "stopped").sum() >= 10
    assert_frame_equal(timeless(resumed.trials), timeless(whole.trials))
    assert np.array_equal(resumed.best_model.components_, whole.best_model.components_)


class Uninformed(Workers):
    """Takes all trials at once, so that none knows a threshold."""

    def capacity(self):
        return 1000


@pytest.mark.parametrize("seed", range(5))
def test_a_worker_that_knows_no_threshold_leads_to_the_same_trials(seed):
    def submit(number, point, thresholds):
        draw, curve = random.Random(number * 100 + seed), []
        trial = Trial(number, {}, np.nan, "failed", 0, "diverged")
        for rung, epochs in enumerate((1, 3, 9)):
            if draw.random() < 0.1:
                break
            curve.append((epochs, score := point["x"] + draw.random() / epochs))
            if rung == 2 or (rung < len(thresholds) and score > thresholds[rung]):
                trial = Trial(number, {}, score, "done" if rung == 2 else "stopped", 0)
                break
        future = Future()
        future.set_result(trial._replace(curve=tuple(curve)))
        return future

    def run(workers):
        optimizer = bt.OptimizerSpec.parse("random").build(bt.Problem({"x": bt.Float(0, 1)}, 80, 0))
        return repr(list(run_trials(optimizer, workers, submit, 80, Pruner(False, prunes=True))))

    assert run(Uninformed(None)) == run(Workers(None))
    assert all(status in run(Workers(None)) for status in ("done", "stopped", "failed"))


def test_an_optimizer_hears_of_a_stopped_trial_as_worse_than_the_leader():
    pruner = Pruner(greater_is_better=True, prunes=True)
    assert pruner.enter(Trial(1, {}, 0.9, "done", 0, curve=((1, 0.5), (9, 0.9)))) == -0.9
    second = pruner.judged(Trial(2, {}, 0.95, "done", 0, curve=((1, 0.3), (9, 0.95))))
    assert (second.status, second.score, second.curve) == ("stopped", 0.3, ((1, 0.3),))
    assert pruner.enter(second) == pytest.approx(-0.7)


def test_a_leader_that_went_on_to_overfit_stops_no_trial_that_is_ahead_of_its_end():
    pruner = Pruner(greater_is_better=False, prunes=True)
    pruner.enter(Trial(1, {}, 0.6, "done", 0, curve=((1, 0.2), (9, 0.6))))
    assert pruner.thresholds(2) == (0.6,)


@pytest.mark.parametrize(
    ("estimator", "more", "epochs"),
    [
        (bt.DBN((4, 4)), {}, [1, 3, 12, 18]),
        (bt.DBN((4, 4)), {"layerwise": True}, [10, 12, 18]),
        (bt.DBM((4, 4), n_joint_iter=9), {}, [19, 21, 27]),
        (bt.DBNClassifier((4, 4), n_finetune_iter=18, early_stopping=False), {}, [20, 24, 36]),
    ],
)
def test_rungs_lie_where_a_stack_can_be_judged(tmp_path, estimator, more, epochs):
    X, y = noisy_prototypes()
    tune(X, estimator, y, n_trials=6, out=tmp_path, **more)
    last_done = [trial for trial in stored_trials(tmp_path) if trial.status == "done"][-1]
    assert [position for position, _ in last_done.curve] == epochs
    assert all(score is not None for _, score in last_done.curve)


def test_no_more_runs_are_held_than_there_are_threads(bits, monkeypatch):
    alive, counts, start = weakref.WeakSet(), [], bt.RBM.start

    def counting_start(*arguments, **options):
        alive.add(run := start(*arguments, **options))
        counts.append(len(alive))
        return run

    monkeypatch.setattr(bt.RBM, "start", counting_start)
    tune(bits, n_jobs=2, n_trials=60)
    assert len(counts) > 60 and max(counts) <= 2


def test_the_flags_and_what_a_folder_insists_on(tmp_path, capsys):
    def statuses(name, *flags):
        result(capsys, "tune", "--trials", 12, "--out", tmp_path / name, *flags)
        return {trial.status for trial in stored_trials(tmp_path / name)}

    assert "stopped" in statuses("a") & statuses("b", "--optimizer", "hs", "--prune")
    assert "stopped" not in statuses("c", "--no-prune") | statuses("d", "--optimizer", "hs")
    with pytest.raises(bt.InputError, match="prune"):
        bt.tune(
            bt.RBM(),
            bt.load_dataset("digits"),
            n_trials=12,
            prune=False,
            out=tmp_path / "a",
            validation=None,
        )
    with pytest.raises(bt.InputError, match="True or False"):
        tune(np.eye(9), prune="no")


def test_a_study_prunes_all_or_only_auto(bits, tmp_path):
    for prune, expected in (None, ["auto"]), (True, ["auto", "hs"]):
        out = tmp_path / str(prune)
        settings = {"space": WIDE, "runs": 1, "n_trials": 12, "n_jobs": 1, "prune": prune}
        bt.compare(bits, optimizers="auto,hs", objective="reconstruction", out=out, **settings)
        with closing(sqlite3.connect(out / "study.sqlite")) as database:
            rows = database.execute(
                "SELECT DISTINCT optimizer FROM searches JOIN trials ON search = id "
                "WHERE trials.status = 'stopped' ORDER BY 1"
            )
            assert [name for (name,) in rows] == expected
