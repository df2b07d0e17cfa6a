"""Other norms, the sine map, hybrids, a user's optimizer in an encoding, and L-SHADE."""

import math

import numpy as np
import pytest

import boltztune as bt
from boltztune.optimizers.encodings import make_box

UNIT = {"x": bt.Float(0, 1)}


def sphere(params):
    return sum((value - 0.3) ** 2 for value in params.values())


def drive(optimizer, f, n_trials):
    while optimizer.n_told < n_trials:
        optimizer.tell([f(params) for params in optimizer.ask()])
        yield optimizer


def build(name, n_variables=3, n_trials=200, **params):
    space = {f"x{at}": bt.Float(0, 1) for at in range(n_variables)}
    return bt.OptimizerSpec.parse(name, **params).build(bt.Problem(space, n_trials, 0))


@pytest.mark.parametrize("p", ["0.5", "1", "2", "3", "500", "inf"])
def test_a_value_is_its_blocks_norm_over_the_largest(p):
    box, rng = make_box(UNIT, f"octonion-l{p}", "default"), np.random.default_rng(0)
    points = 0.5 + box.sample(rng, 20) / 2
    expected = np.linalg.norm(points, float(p), axis=1) / np.linalg.norm(np.ones(8), float(p))
    assert np.allclose([params["x"] for params in box.decode(points)], expected)
    fractions = np.linspace(0, 1, 11)[:, None]
    back = box.points_at(fractions, rng)
    assert np.allclose(box.fractions(back), fractions) and (box.clip(back) == back).all()


def test_the_sine_map():
    box = make_box({"x": bt.Float(0.1, 0.9), "n": bt.Int(5, 100)}, "quaternion-sine", "paper")
    middle, corner = box.decode(np.array([[0.5] * 8, [0.0] * 8]))
    assert middle == {"x": pytest.approx(0.4 / (math.sin(1) + 1e-5)), "n": 56}
    assert corner == {"x": 0.9, "n": 100}


@pytest.mark.parametrize(
    "name", ["hs:real+real", "hs:real+quaternion-sine", "hs:quaternion-l0", "hs:real+"]
)
def test_what_is_no_encoding(name):
    with pytest.raises(bt.InputError, match="no encoding"):
        bt.OptimizerSpec.parse(name)


@pytest.mark.parametrize("name", ["hs", "pso", "l-shade"])
def test_a_hybrid_has_one_population_whose_values_belong_to_its_points(name):
    hybrid = build(f"{name}:real+quaternion+octonion-l1", shares="equal")
    for _ in drive(hybrid, sphere, 200):
        twin = hybrid.twins[hybrid._turn]
        assert np.allclose(list(map(sphere, twin.box.decode(twin.points))), twin.values)
        assert twin.values.min() == hybrid.best_value
    assert np.ptp(hybrid.n_trials) <= 10


def test_shares_go_to_the_encoding_that_succeeds():
    """A quaternion seldom comes near an end of its range, and often near the middle."""
    shares = []
    for best in (0, 0.56):
        hybrid = build("random:real+octonion", 8)
        *_, hybrid = drive(
            hybrid, lambda x, best=best: sum((v - best) ** 2 for v in x.values()), 200
        )
        shares.append(hybrid.n_trials[0] / 200)
    assert shares[0] > 0.55 > 0.5 > shares[1] > 0.1


class Corners:
    def __init__(self, problem, value=1.0):
        self.space, self.value = problem.space, value

    def ask(self):
        return [{name: self.value * (at % 4 == 0) for at, name in enumerate(self.space)}]

    def tell(self, values):
        pass


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("quaternion", [0.5] * 2), ("quaternion-l1", [0.25] * 2), ("real+quaternion", [1, 0.5])],
)
def test_a_users_optimizer_takes_any_encoding(encoding, expected):
    by_name = bt.OptimizerSpec.parse(f"{__name__}:Corners:{encoding}")
    assert by_name == bt.OptimizerSpec.parse(Corners, encoding=encoding)
    assert by_name.label == f"Corners:{encoding}"
    assert bt.minimize(sphere, UNIT, optimizer=by_name, n_trials=2).trials["x"].tolist() == expected


def test_a_user_keeps_a_parameter_called_encoding_and_is_held_to_the_box():
    class Own(Corners):
        def __init__(self, problem, encoding):
            super().__init__(problem)

    assert bt.OptimizerSpec.parse(Own, encoding="gray").params == {"encoding": "gray"}
    outside = bt.OptimizerSpec.parse(Corners, encoding="quaternion", value=2)
    with pytest.raises(bt.InputError, match=r"Corners.ask\(\) returned"):
        bt.minimize(sphere, UNIT, optimizer=outside)


def test_l_shade_shrinks_in_a_line_and_solves_rastrigin():
    """Tanabe and Fukunaga report an error of 0 on Rastrigin's function in ten dimensions."""

    def rastrigin(params):
        x = 10.24 * np.fromiter(params.values(), float) - 4
        return float(np.sum(x**2 - 10 * np.cos(2 * np.pi * x) + 10))

    shade = build("l-shade", 5, 20_000)
    assert shade.population == 90
    for _ in drive(shade, rastrigin, 20_000):
        assert abs(shade.population - (90 - 86 * shade.n_told / 20_000)) <= 0.6
    assert shade.best_value < 1e-8


def test_l_shade_remembers_lehmer_means_weighted_by_gain():
    shade = build("l-shade")
    shade._remember(np.array([0.5, 1]), np.array([0.2, 0.6]), np.array([3.0, 1]))
    assert (shade.mean_f[0], shade.mean_cr[0]) == pytest.approx((1.75 / 2.5, 0.48 / 1.2))


def test_only_the_brightest_firefly_may_move():
    firefly = build("fa@paper", variant="brightest")
    next(drive(firefly, sphere, 5))
    (moved,) = firefly.ask()
    assert np.abs(np.array(list(moved.values())) - firefly.points[firefly.best]).max() <= 0.1
