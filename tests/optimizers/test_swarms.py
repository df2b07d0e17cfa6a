"""Random search, the particle swarms, cuckoo search and the fireflies."""

import math

import numpy as np
import pytest
from scipy import stats

from boltztune.optimizers.metaheuristics.cuckoo import levy_steps, mantegna_sigma
from tests.optimizers.helpers import ask, assert_share, build, cube, reject, run, started


def bowl(points):
    return ((points - 0.3) ** 2).sum(axis=1)


def test_random_search_ignores_values_and_batches():
    short = run(build("random", n_trials=300), bowl)[0]
    long = run(build("random", n_trials=700), lambda x: -bowl(x))[0]
    assert (short == long[:300]).all()


def test_the_best_of_nine_random_draws_averages_a_tenth():
    bests = [ask(build("random", 1, n_trials=9, seed=seed)).min() for seed in range(1000)]
    assert abs(np.mean(bests) - 0.1) < 4 * stats.sem(bests)


def test_pso_draws_per_coordinate_and_the_best_stands_still_at_first():
    optimizer = started("pso", space=500, w=0, c1=0, c2=1)
    old = optimizer.points.copy()
    new = ask(optimizer)
    ratios = (new[1] - old[1]) / (old[0] - old[1])
    assert stats.kstest(ratios, "uniform").pvalue > 1e-4
    assert (new[0] == old[0]).all()


def test_a_particle_keeps_a_worse_move_but_not_as_its_best():
    optimizer = started("pso")
    old = optimizer.points.copy()
    moved = reject(optimizer)
    assert (optimizer.points == old).all()
    assert (optimizer.positions == moved).all()
    assert (moved[1:] != old[1:]).all()


def test_inertia_carries_a_particle_until_a_wall_stops_it():
    optimizer = started("pso", [[0.5, 0.5]] * 2, w=0.5, c1=0, c2=0)
    optimizer.velocities[0] = [0.2, 4]
    assert ask(optimizer)[0] == pytest.approx([0.6, 1])
    assert optimizer.velocities[0] == pytest.approx([0.1, 0])


def test_aiwpso_counts_improved_personal_bests():
    optimizer = started("aiwpso@paper", values=[5] * 5)
    assert optimizer.w == 0.7
    for values, w in (([4, 4, 9, 9, 9], 0.9), ([4, 4, 6, 6, 6], 0.5)):
        optimizer.ask()
        optimizer.tell(values)
        assert optimizer.w == pytest.approx(w)


def test_levy_steps():
    assert mantegna_sigma(1.5) == pytest.approx(0.696575, abs=1e-6)
    steps = levy_steps(np.random.default_rng(0), 1.5, (20_000,))
    assert_share(steps < 0, 0.5)
    assert_share(np.abs(steps) < 0.63, 0.5)
    assert_share(np.abs(steps) > 10, 0.013)


@pytest.mark.parametrize("params", [{}, {"pa": 1}, {"pa": 0}, {"variant": "sweep"}])
def test_the_best_nest_never_gets_worse(params):
    optimizer, rng = started("cs", **params), np.random.default_rng(0)
    for _ in range(100):
        before = optimizer.values.min()
        optimizer.tell(rng.normal(size=len(optimizer.ask())))
        assert optimizer.values.min() <= before


def test_the_worst_nest_is_abandoned_even_for_a_worse_one():
    optimizer = started("cs", values=[1, 7, 2, 3, 4])
    fresh = reject(optimizer)[1]
    assert optimizer.values.tolist() == [1, math.inf, 2, 3, 4]
    assert (optimizer.points[1] == fresh).all()


def test_the_two_batches_of_a_sweep():
    optimizer = started("cs", space=1000, variant="sweep", values=[2, 1, 3, 4, 5])
    for _ in range(2):
        unchanged = (reject(optimizer) == optimizer.points).all(axis=1)
        assert unchanged.tolist() == [False, True, False, False, False]
        changed = reject(optimizer) != optimizer.points
        assert_share(changed[changed.any(axis=1)], 0.75)


def test_a_firefly_is_attracted_by_the_squared_distance():
    optimizer = started("fa", [[0.2], [0.7]], alpha=0)
    assert ask(optimizer)[:, 0] == pytest.approx([0.2, 0.7 - 0.5 * 0.7788], abs=1e-5)


def test_a_firefly_visits_frozen_positions_brightest_first():
    optimizer = started("fa", [[0.9], [0.5], [0.1]], [3, 2, 1], alpha=0)
    y = 0.9
    for bright in (0.1, 0.5):
        y += math.exp(-((bright - y) ** 2)) * (bright - y)
    assert ask(optimizer)[0, 0] == pytest.approx(y)


def test_the_brightest_firefly_walks_by_a_shrinking_step():
    optimizer = started("fa", [[0.5] * 1000] * 2)
    steps = reject(optimizer)[0] - 0.5
    assert stats.kstest(steps, stats.uniform(-0.1, 0.2).cdf).pvalue > 1e-4
    assert optimizer.alpha == pytest.approx(0.2 * 0.97)


def test_fireflies_do_not_care_where_the_origin_is():
    here = run(build("fa@paper", cube(3), 50), bowl)[0]
    there = run(build("fa@paper", cube(3, 10, 11), 50), lambda x: bowl(x - 10))[0]
    assert there - 10 == pytest.approx(here, abs=1e-9)


def test_the_default_gamma_allows_for_the_encoding():
    gammas = [build(name).gamma for name in ("fa", "fa:octonion", "fa:octonion@paper")]
    assert gammas == [1, 1 / 8, 1]
    assert build("fa:octonion", gamma=2).gamma == 2
