import math
import random
import threading
import time

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS
from boltztune.search.loop import attempt, run_trials
from boltztune.search.pruning import Pruner
from boltztune.search.replay import ReplayMismatch
from boltztune.search.workers import Workers
from tests.search.helpers import timeless

UNIT = {"x": bt.Float(0, 1)}
ENCODED = ["pso:complex", "jade:quaternion", "cs:octonion", "hs:quaternion-norm", "ihs@paper"]


def bowl(params):
    return (params["x"] - 0.3) ** 2


def build(name, n_trials=20, seed=0):
    return bt.OptimizerSpec.parse(name).build(bt.Problem(UNIT, n_trials, seed))


@pytest.mark.parametrize("optimizer", [*OPTIMIZERS, *ALIASES, *ENCODED])
def test_budget_is_exact_and_integers_are_integers(optimizer):
    calls = []

    def f(params):
        calls.append(params)
        return bowl(params) - abs(params["n"] - 2)

    space = {"n": bt.Int(1, 3), **UNIT}
    results = [
        bt.minimize(f, space, optimizer=optimizer, n_trials=13, random_state=seed)
        for seed in range(6)
    ]
    assert len(calls) == 6 * 13
    assert {type(params["n"]) for params in calls} == {int}
    assert {1, 3} <= {params["n"] for params in calls} <= {1, 2, 3}
    for result in results:
        assert result.best_params in calls
        assert result.best_value == f(result.best_params) == result.trials["score"].min()


def test_seeds_hold_on_threads_and_leave_global_state_alone():
    def uneven(params):
        time.sleep(params["x"] / 500)
        return bowl(params)

    numpy_state, python_state = np.random.get_state()[1].copy(), random.getstate()  # noqa: NPY002
    one, two, other = (
        bt.minimize(uneven, UNIT, optimizer="pso", n_trials=23, n_jobs=n, random_state=seed).trials
        for n, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert_frame_equal(timeless(one), timeless(two))
    assert not set(one["x"][:5]) & set(other["x"][:5])
    assert np.array_equal(np.random.get_state()[1], numpy_state)  # noqa: NPY002
    assert random.getstate() == python_state


def test_a_batch_really_runs_on_two_threads():
    meeting = threading.Barrier(2, timeout=20)
    result = bt.minimize(lambda p: meeting.wait(), UNIT, optimizer="random", n_trials=4, n_jobs=2)
    assert result.n_failed == 0


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: math.nan, lambda: -math.inf, str])
def test_failures_are_counted_and_never_win(failure):
    result = bt.minimize(lambda p: failure() if p["x"] < 0.5 else p["x"], UNIT, optimizer="random")
    assert result.n_trials == 55
    assert result.n_failed == (result.trials["x"] < 0.5).sum() > 0
    assert result.best_value == result.trials["x"][result.trials["x"] >= 0.5].min()


def test_when_all_fail_the_first_cause_is_shown():
    causes = iter(range(100))

    def f(params):
        raise KeyError(f"cause {next(causes)}")

    with pytest.raises(bt.InputError, match=r"All 6 trials failed.*KeyError: 'cause 0'"):
        bt.minimize(f, UNIT, n_trials=6)


def test_a_timed_search_is_a_prefix_of_the_untimed_one():
    def slow(params):
        time.sleep(0.01)
        return bowl(params)

    timed = bt.minimize(slow, UNIT, optimizer="ihs", n_trials=500, timeout=0.1, n_jobs=2).trials
    whole = bt.minimize(bowl, UNIT, optimizer="ihs", n_trials=500).trials
    assert 1 <= len(timed) < 500
    assert_frame_equal(timeless(timed), timeless(whole)[: len(timed)])


def test_plain_values_pass_through_and_the_function_cannot_alter_the_record():
    def f(params):
        return params.pop("score") * params["scale"]

    result = bt.minimize(f, {"score": bt.Float(1, 2), "scale": 10}, n_trials=5)
    assert result.best_value == result.best_params["score"] * result.best_params["scale"]
    assert np.allclose(result.trials["score"], 10 * result.trials["param_score"])


@pytest.mark.parametrize(
    "arguments", [{"n_trials": 0}, {"n_trials": 10**9}, {"timeout": -1}, {"n_jobs": 0}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(bt.InputError, match=next(iter(arguments))):
        bt.minimize(bowl, UNIT, **arguments)


class Fixed:
    def __init__(self, batch):
        self.batch = batch

    def ask(self):
        return self.batch

    def tell(self, values):
        pass


def test_a_users_optimizer_is_held_to_the_space():
    space = {"n": bt.Int(1, 3)}
    result = bt.minimize(lambda p: p["n"], space, optimizer=Fixed([{"n": np.float64(2)}]))
    assert type(result.best_params["n"]) is int
    for batch in ([], {"n": 1}, [{}], [{"n": 1, "m": 1}], [{"n": 4}], [{"n": 1.5}], [{"n": None}]):
        with pytest.raises(bt.InputError, match=r"Fixed\.ask\(\) returned .* It must return"):
            bt.minimize(lambda p: p["n"], space, optimizer=Fixed(batch))


def test_replay_evaluates_only_what_is_missing():
    evaluated = []

    def run(optimizer, replayed=()):
        def submit(number, point, thresholds):
            evaluated.append(number)
            return workers.submit(lambda f: attempt(lambda: f(point), number, lambda: 0))

        workers = Workers(bowl)
        return list(run_trials(optimizer, workers, submit, 20, Pruner(False), replayed=replayed))

    whole = run(build("pso"))
    evaluated.clear()
    resumed = run(build("pso"), whole[:7])
    assert evaluated == list(range(8, 21))
    assert [trial[:4] for trial in resumed] == [trial[:4] for trial in whole]
    with pytest.raises(ReplayMismatch):
        run(build("pso", seed=1), whole[:7])
