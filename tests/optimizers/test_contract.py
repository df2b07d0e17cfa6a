"""What every optimizer promises, under every encoding and preset, through the real trial loop."""

import math
import random

import numpy as np
import pytest

import boltztune as bt
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS, built_in
from tests.optimizers.helpers import build, cube

ENCODABLE = [name for name in OPTIMIZERS if built_in(name).takes_encoding]
ENCODINGS = ["complex", "quaternion", "octonion-l1", "quaternion-norm", "real+quaternion"]
SWEEP = bt.OptimizerSpec.parse("cs", variant="sweep")
PLAIN = [*OPTIMIZERS, SWEEP]
EVERY = [
    *PLAIN,
    *ALIASES,
    *(f"{name}:{encoding}" for name in ENCODABLE for encoding in ENCODINGS),
    *(f"{name}{encoding}@paper" for name in ENCODABLE for encoding in ("", ":quaternion")),
    "hs:real+octonion@paper",
    "hs:quaternion-sine",
]
SPACE = {
    "rate": bt.Float(1e-3, 3, log=True),
    "shift": bt.Float(-2, 2),
    "units": bt.Int(1, 3),
    "size": bt.Int(1, 200, log=True),
    "kind": bt.Choice(["a", None, (1, 2)]),
    "fixed": bt.Float(0.25, 0.25),
    "fixed_int": bt.Int(7, 7),
}


def label(optimizer):
    return getattr(optimizer, "label", optimizer)


every = pytest.mark.parametrize("optimizer", EVERY, ids=label)
plain = pytest.mark.parametrize("optimizer", PLAIN, ids=label)


def bowl(params):
    return sum((value - 1) ** 2 for value in params.values() if isinstance(value, int | float))


def search(optimizer, space=SPACE, f=bowl, n_trials=27, **options):
    calls = []

    def recorded(params):
        calls.append(params)
        return f(params)

    return bt.minimize(recorded, space, optimizer=optimizer, n_trials=n_trials, **options), calls


@every
def test_values_have_the_right_type_and_range_and_the_budget_is_exact(optimizer):
    result, calls = search(optimizer)
    assert (len(calls), result.n_trials, result.n_failed) == (27, 27, 0)
    for params in calls:
        assert list(params) == list(SPACE)
        assert params["kind"] in SPACE["kind"].choices
        for name in SPACE.keys() - {"kind"}:
            assert type(params[name]) is type(SPACE[name].low)
            assert SPACE[name].low <= params[name] <= SPACE[name].high
    assert result.best_params == min(calls, key=bowl)
    assert result.best_value == bowl(result.best_params)


@every
def test_a_budget_below_the_population_is_exact(optimizer):
    assert [len(search(optimizer, n_trials=n)[1]) for n in (1, 3)] == [1, 3]


@every
def test_the_seed_alone_decides_the_trials(optimizer):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    one, two, other = (
        search(optimizer, n_jobs=n_jobs, random_state=seed)[0].trials.drop(columns="seconds")
        for n_jobs, seed in ((1, 5), (2, 5), (1, 6))
    )
    assert one.equals(two)
    assert not one.equals(other)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@every
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_failures_are_counted_and_never_win(optimizer):
    outcomes = []

    def fragile(params):
        # The whole initial population fails, and after it every second trial.
        outcomes.append(bowl(params) if len(outcomes) > 8 and len(outcomes) % 2 else math.nan)
        if len(outcomes) % 4 == 1:
            raise RuntimeError("no luck")
        return outcomes[-1]

    result, calls = search(optimizer, f=fragile)
    assert (len(calls), result.n_failed) == (27, 18)
    assert result.best_value == np.nanmin(outcomes)
    assert all(-2 <= params["shift"] <= 2 for params in calls)


@every
@pytest.mark.parametrize("n_variables", [1, 12])
def test_few_and_many_variables(optimizer, n_variables):
    result, calls = search(optimizer, cube(n_variables, 0, 4), n_trials=23)
    points = np.array([list(params.values()) for params in calls])
    assert points.shape == (23, n_variables)
    assert ((points >= 0) & (points <= 4)).all()
    assert result.n_failed == 0
    assert len(np.unique(points, axis=0)) >= 5


@plain
def test_both_ends_of_an_integer_range_occur(optimizer):
    # Five fresh draws miss an end with probability 0.13, so four searches do so with 0.0003.
    searches = (
        search(optimizer, {"n": bt.Int(1, 3)}, n_trials=8, random_state=s) for s in range(4)
    )
    assert {params["n"] for _, calls in searches for params in calls} == {1, 2, 3}


@plain
def test_a_space_with_one_point(optimizer):
    space = {"x": bt.Float(2, 2, log=True), "k": bt.Choice(["only"])}
    assert search(optimizer, space, n_trials=22)[1] == [{"x": 2, "k": "only"}] * 22


@plain
def test_choices_may_be_any_objects(optimizer):
    arrays = [np.zeros(2), np.ones(2), np.full(2, 2.0)]
    result, calls = search(optimizer, {"w": bt.Choice(arrays)}, lambda p: p["w"].sum(), 14)
    assert result.n_failed == 0
    assert all(any(params["w"] is array for array in arrays) for params in calls)


@plain
def test_ask_repeats_until_told_and_tell_counts(optimizer):
    optimizer = build(optimizer)
    with pytest.raises(bt.InputError, match="0 candidates"):
        optimizer.tell([1.0])
    for _ in range(3):
        batch = optimizer.ask()
        optimizer.ask()[0].clear()
        assert optimizer.ask() == batch
        with pytest.raises(bt.InputError, match="one value per candidate"):
            optimizer.tell([0.0] * (len(batch) + 1))
        optimizer.tell([math.nan] * len(batch))
    batch = optimizer.ask()
    optimizer.tell([-1.0] * len(batch))
    assert (optimizer.best_params, optimizer.best_value) == (batch[0], -1)
