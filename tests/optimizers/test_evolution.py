"""BSA, JADE and CoBiDE."""

import itertools

import numpy as np
import pytest

from tests.optimizers.helpers import ask, assert_share, build, reject, rejected, started


def central(n_members, n_variables):
    """Points so close to the middle that no move between them leaves the box."""
    return np.random.default_rng(1).uniform(0.49, 0.51, (n_members, n_variables))


def test_bsa_moves_all_members_by_one_signed_scale():
    optimizer = started("bsa", central(5, 6))
    optimizer.history = central(10, 6)[5:]
    scales, most_changed = [], []
    for _ in range(600):
        moves = reject(optimizer) - optimizer.points
        changed = moves != 0
        if changed.any():
            ratios = moves[changed] / (optimizer.history - optimizer.points)[changed]
            assert ratios == pytest.approx(ratios[0])
            scales.append(ratios[0])
            most_changed.append(changed.sum(axis=1).max())
    assert_share(np.array(scales) < 0, 0.5)
    assert_share(np.abs(scales) < 3, 0.6827)
    assert_share(np.array(most_changed) == 1, 0.5)


def test_bsa_never_evaluates_its_history_and_redraws_what_strays():
    assert len(build("bsa").ask()) == 5
    trials = rejected(started("bsa", f=1000), 50)
    assert ((trials > 0) & (trials < 1)).all()


@pytest.mark.parametrize("name", ["bsa", "jade", "cobide"])
def test_a_trial_replaces_only_its_own_parent_and_only_if_better(name):
    optimizer = started(name, values=[5, 5, 5, 1, 9])
    parents, trials = optimizer.points.copy(), ask(optimizer)
    optimizer.tell([4, 5, 6, 2, 8])
    won = np.array([[True], [False], [False], [False], [True]])
    assert (optimizer.points == np.where(won, trials, parents)).all()


def test_jade_learns_from_winners_and_archives_their_parents():
    optimizer = started("jade")
    reject(optimizer)
    assert (optimizer.mu_f, optimizer.mu_cr, len(optimizer.archived)) == (0.5, 0.5, 0)
    parents = optimizer.points.copy()
    optimizer.ask()
    optimizer.f[:2] = optimizer.cr[:2] = 0.2, 0.8
    optimizer.tell([-1, -1, 9, 9, 9])
    assert (optimizer.mu_f, optimizer.mu_cr) == pytest.approx((0.518, 0.5))
    assert sorted(optimizer.archived.tolist()) == sorted(parents[:2].tolist())
    optimizer.tell([-2] * len(optimizer.ask()))
    assert len(optimizer.archived) == 5


def test_jade_scale_factors():
    optimizer = started("jade", population=20_000, space=1)
    optimizer.ask()
    assert ((optimizer.f > 0) & (optimizer.f <= 1)).all()
    assert_share(optimizer.f == 1, 0.067)


def test_jade_mutates_towards_the_best_with_two_other_members():
    x = central(3, 1)
    optimizer, orders = started("jade", x), []
    for _ in range(100):
        trials = reject(optimizer)
        difference = (trials[1] - x[1]) / optimizer.f[1] - (x[0] - x[1])
        orders.append((difference / (x[0] - x[2])).item())
    assert np.abs(orders) == pytest.approx(1)
    assert_share(np.array(orders) > 0, 0.5)


def test_jade_goes_halfway_to_a_bound_that_it_would_cross():
    optimizer = started("jade", [[0.02], [0.1], [0.9]])
    assert rejected(optimizer, 50).min() == 0.01


def test_cobide_crosses_over_along_the_principal_axes():
    points = [[0.45, 0.45], [0.5, 0.5], [0.55, 0.55], [0.42, 0.56], [0.57, 0.48]]
    optimizer, slopes = started("cobide", points, pb=1), []
    for _ in range(40):
        optimizer.cr[:] = 0
        moves = reject(optimizer) - points
        assert np.abs(moves[:, 0]) == pytest.approx(np.abs(moves[:, 1]))
        slopes += np.sign(moves.prod(axis=1)).tolist()
    assert {1, -1} <= set(slopes)


@pytest.mark.parametrize("pb", [0, 1])
def test_cobide_with_full_crossover_tries_the_mutant(pb):
    x = central(5, 6)
    optimizer = started("cobide", x, pb=pb)
    optimizer.cr[:] = 1
    for i, trial in enumerate(ask(optimizer)):
        others = itertools.permutations(np.delete(x, i, axis=0), 3)
        assert any(np.allclose(trial, a + optimizer.f[i] * (b - c), 0, 1e-12) for a, b, c in others)


def test_cobide_reflects_at_the_bounds():
    optimizer = started("cobide", [[0.5], [0.1], [0.1], [0.4]], pb=0)
    trials = set()
    for _ in range(60):
        optimizer.f[:] = 1
        trials.add(round(reject(optimizer)[0, 0], 9))
    assert trials == {0.2, 0.4}  # 0.1 + (0.1 - 0.4) comes back as 0.2


def test_cobide_draws_and_winners_keep_theirs():
    many = build("cobide", 1, population=40_000)
    assert_share(many.f == 1, 0.307)
    assert_share(many.cr == 0, 0.142)
    assert_share(many.cr == 1, 0.194)
    optimizer = started("cobide")
    optimizer.f[:] = optimizer.cr[:] = 0.123
    optimizer.ask()
    optimizer.tell([-1, 9, 9, -1, 9])
    for kept in (optimizer.f == 0.123, optimizer.cr == 0.123):
        assert kept.tolist() == [True, False, False, True, False]


def test_cobide_survives_identical_members():
    assert (rejected(started("cobide", [[0.3] * 4] * 5, pb=1), 5) == 0.3).all()
