"""Whole searches against JADE's published results and against a separate implementation."""

import numpy as np
import pytest

from tests.optimizers.helpers import ask, build, cube


def best_value(optimizer, f):
    """Search with ``f`` on the box's own coordinates. Decoding would take most of the time."""
    optimizer.box.decode = lambda points: [{}] * len(points)
    best, left = np.inf, optimizer.problem.n_trials
    while left > 0:
        optimizer.ask()
        values = f(optimizer.candidates)
        best, left = min(best, values[:left].min()), left - len(values)
        optimizer.tell(values.tolist())
    return best


def sphere(x):
    return (x**2).sum(axis=1)


def rastrigin(x):
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)


def ackley(x):
    radius, waves = np.sqrt((x**2).mean(axis=1)), np.cos(2 * np.pi * x).mean(axis=1)
    return 20 - 20 * np.exp(-0.2 * radius) + np.e - np.exp(waves)


# Zhang and Sanderson (2009), Table IV. The mean on the sphere is set by the worst of 50 runs, so
# it only gives an upper limit.
@pytest.mark.parametrize(
    ("f", "bound", "iterations", "archive", "low", "high"),
    [
        (sphere, 100, 1500, True, 0, 1e-50),
        (sphere, 100, 1500, False, 0, 1e-50),
        (rastrigin, 5.12, 1000, True, 1.4e-5, 1.4e-3),
        (ackley, 32, 500, True, 3.0e-10, 3.0e-8),
        (ackley, 32, 500, False, 8.2e-11, 8.2e-9),
    ],
)
def test_jade_reaches_its_published_values(f, bound, iterations, archive, low, high):
    space, budget = cube(30, -bound, bound), 100 * (1 + iterations)
    runs = [
        build("jade@paper", space, budget, s, population=100, archive=archive) for s in range(3)
    ]
    median = np.median([best_value(optimizer, f) for optimizer in runs])
    print(f"median {median:.1e}")
    assert low <= median <= high


@pytest.mark.parametrize(
    ("name", "params", "lower_quartile", "upper_quartile"),
    [
        ("hs", {}, 3.8e-5, 1.4e-4),
        ("ihs", {}, 1.5e-6, 3.9e-4),
        ("ghs", {}, 8.7e-3, 2.3e-2),
        ("nghs", {}, 1.0e-5, 5.7e-5),
        ("sghs", {}, 3.1e-3, 2.2e-2),
        ("psf-hs", {}, 1.2e-4, 1.0e-3),
        ("pso", {}, 1.2e-5, 1.7e-4),
        ("aiwpso", {}, 4.3e-7, 2.2e-5),
        ("cs", {}, 1.1e-3, 7.6e-3),
        ("cs", {"variant": "sweep"}, 1.1e-2, 4.8e-2),
        ("fa", {}, 1.9e-4, 4.7e-4),
        ("bsa", {}, 6.1e-4, 2.6e-3),
        ("jade", {}, 5.1e-7, 1.1e-5),
        ("cobide", {}, 2.0e-5, 8.7e-4),
    ],
)
def test_median_on_a_shifted_bowl(name, params, lower_quartile, upper_quartile):
    runs = [build(name, seed=seed, **params) for seed in range(51)]
    median = np.median([best_value(optimizer, shifted_bowl) for optimizer in runs])
    print(f"median {median:.1e}")
    assert lower_quartile / 2 <= median <= 2 * upper_quartile


def shifted_bowl(x):
    return sphere(x - [0.2, 0.4, 0.65, 0.85])


def test_median_of_random_search():
    median = np.median([shifted_bowl(ask(build("random", seed=s))).min() for s in range(101)])
    print(f"median {median:.1e}")
    assert 1.5e-2 / 2 <= median <= 2 * 3.1e-2
