import math
from collections import Counter

import numpy as np
import pytest

from boltztune import Choice, Float, InputError, Int, Problem
from boltztune.optimizers import dimension_from_dict
from boltztune.optimizers.encodings import Box, make_box
from tests.optimizers.helpers import assert_share

GRID = (np.arange(6000) + 0.5) / 6000
PAPER = {"units": Int(5, 100), "rate": Float(0.1, 0.9), "momentum": Float(1e-5, 0.01)}
DIMENSIONS = [Float(-1, 3), Float(1e-3, 7, log=True), Int(1, 9), Int(1, 99, True), Choice([3, "a"])]


def test_integers_choices_and_decades_get_equal_shares():
    assert Counter(map(Int(1, 3).from_unit, GRID)) == {1: 2000, 2: 2000, 3: 2000}
    assert Counter(map(Choice(["a", "b"]).from_unit, GRID)) == {"a": 3000, "b": 3000}
    decades = Counter(math.floor(math.log10(Float(1e-3, 1, log=True).from_unit(u))) for u in GRID)
    assert decades == {-3: 2000, -2: 2000, -1: 2000}


def test_the_ends_are_exact():
    rate = Float(1e-3, 0.7, log=True)
    assert [rate.from_unit(0), rate.from_unit(1)] == [1e-3, 0.7]
    assert list(map(rate.from_axis, rate.axis)) == [1e-3, 0.7]


@pytest.mark.parametrize("dimension", DIMENSIONS)
def test_round_trips(dimension):
    for value in map(dimension.from_unit, GRID[::97]):
        assert dimension.from_unit(dimension.to_unit(value)) == pytest.approx(value)
    assert dimension_from_dict(dimension.to_dict(), "here") == dimension


def test_whole_bounds_of_a_real_parameter_stay_real():
    assert dimension_from_dict({"low": 0, "high": 1}, "here", real=True) == Float(0, 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"low": 2, "high": 1}, "empty. Valid are low < high"),
        ({"low": 0.0, "high": 1, "log": True}, "needs low > 0"),
        ({"low": "0", "high": 1}, "finite numbers"),
        ({"low": 0, "high": math.inf}, "finite numbers"),
        ({"low": math.nan, "high": 1}, "finite numbers"),
        ({"low": 1, "high": 2, "log": "no"}, "true or false"),
        ({"choices": []}, "one value or more"),
        ({"choices": "cd"}, "must be a list"),
        ({"choices": {"cd", "pcd"}}, "must be a list"),
        ({"min": 0, "max": 1}, "Valid are { low"),
    ],
)
def test_a_bad_variable_says_what_is_valid(entry, message):
    with pytest.raises(InputError, match=f"^space.toml, x: .*{message}"):
        dimension_from_dict(entry, "space.toml, x")


def test_a_bad_problem_says_what_is_valid():
    with pytest.raises(InputError, match="use Float"):
        Int(0.5, 3)
    with pytest.raises(InputError, match="Valid are Float"):
        Problem({"x": (0, 1)}, 5, 0)
    with pytest.raises(InputError, match="n_trials is 0"):
        Problem(PAPER, 0, 0)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_span(preset):
    space = {"x": Float(2, 6)}
    blocks = np.array([[0, 0, 0, 0], [1, 1, 1, 1], [0.5, 0.5, 0.5, 0.5], [1, 0, 0, 0]])
    assert [p["x"] for p in make_box(space, "quaternion", preset).decode(blocks)] == [2, 6, 4, 4]
    assert make_box(space, "octonion", preset).decode(np.ones((1, 8))) == [{"x": 6}]
    assert make_box(space, "complex", preset).decode(np.full((1, 2), 0.5)) == [{"x": 4}]


def test_span_with_one_component_is_the_unit_map():
    box = Box({"x": Float(2, 6)}, 1)
    values = [p["x"] for p in box.decode(box.sample(np.random.default_rng(0), 50))]
    assert values == (2 + 4 * np.random.default_rng(0).random(50)).tolist()


def test_the_paper_preset_moves_in_raw_units_and_rounds_halves_up():
    box = make_box(PAPER, "real", "paper")
    assert (box.low.tolist(), box.high.tolist()) == ([5, 0.1, 1e-5], [100, 0.9, 0.01])
    decoded = box.decode(np.array([[6.5, 0.3, 0.002], [6.49, 0.3, 0.002]]))
    assert decoded == [{"units": n, "rate": 0.3, "momentum": 0.002} for n in (7, 6)]


@pytest.mark.parametrize(
    ("encoding", "mean", "std"), [("quaternion", 0.56, 0.14), ("octonion", 0.57, 0.09)]
)
def test_span_favours_the_middle(encoding, mean, std):
    box = make_box({"x": Float(0, 1)}, encoding, "default")
    values = [p["x"] for p in box.decode(box.sample(np.random.default_rng(0), 20_000))]
    assert (np.mean(values), np.std(values)) == pytest.approx((mean, std), abs=0.009)


def test_the_literal_norm_is_degenerate_on_the_papers_ranges():
    box = make_box(PAPER, "quaternion-norm", "paper")
    decoded = box.decode(box.sample(np.random.default_rng(0), 20_000))
    corner = {"units": 5, "rate": 0.9, "momentum": 0.01}
    # The squared norm is chi-squared with four degrees of freedom.
    assert_share([p == corner for p in decoded], math.exp(-0.405) * 1.405)
