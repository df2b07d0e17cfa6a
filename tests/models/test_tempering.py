"""Trajectory tempering and the mode-aware estimates, against enumeration."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import boltztune as bt
from boltztune.engines.gibbs import Sampler
from boltztune.inference.annealing import Annealer
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units
from boltztune.training.ptt.jumps import Jumps
from boltztune.training.ptt.ladder import Ladder
from boltztune.training.ptt.rebalancing import bias_shift, rebalance
from boltztune.training.ptt.trajectory import AisEstimate, Trajectory
from tests.models import tiny

SHARES = np.array([0.6, 0.3, 0.1])
CENTRES = np.random.default_rng(0).random((3, 60)) < 0.5
PTT = {"algorithm": "ptt", "batch_size": 100, "learning_rate_schedule": "linear", "random_state": 0}


def clusters(n_rows):
    """Modes so far apart that no Gibbs chain crosses between them."""
    labels = np.repeat(range(3), (SHARES * n_rows).round().astype(int))
    return (CENTRES[labels] ^ (np.random.default_rng(1).random((n_rows, 60)) < 0.05)).astype(float)


def shares_of(rows, weights=None, centres=CENTRES):
    labels = np.abs(rows[:, None] - centres).sum(2).argmin(1)
    return np.bincount(labels, weights, len(centres)) / (
        len(rows) if weights is None else weights.sum()
    )


def exact_shares(rbm, centres=CENTRES):
    hidden = tiny.bit_rows(rbm.n_components)
    inputs = hidden @ rbm.components_ + rbm.intercept_visible_
    masses = softmax(hidden @ rbm.intercept_hidden_ + np.logaddexp(0, inputs).sum(1))
    return shares_of((inputs > 0).astype(float), masses, centres)


def assert_near_exact(model, X, method):
    exact, found = (model.log_likelihood(X, method=x, reverse=False) for x in ("exact", method))
    assert found.method.endswith(method)
    assert 0 < found.stderr < 0.3
    assert found.log_z == pytest.approx(exact.log_z, abs=4 * found.stderr)


@pytest.fixture(scope="module")
def tempered():
    return bt.RBM(8, learning_rate=0.5, n_iter=100, **PTT).fit(clusters(1000))


@pytest.fixture(scope="module")
def lopsided():
    """A wide mode, into which annealing from one base leads, and a narrow one with the mass."""
    rbm = tiny.random_model(bt.RBM, (60, 1))
    signs = np.where(CENTRES[0], 1.0, -1.0)
    rbm.components_, rbm.intercept_visible_ = 6 * signs[None], np.zeros(60)
    rbm.intercept_hidden_ = np.array([60 * np.log(2) + 10 - np.logaddexp(0, 6 * signs).sum()])
    return rbm


@pytest.mark.parametrize(
    ("rise", "is_lost", "n_moved"), [(8, True, 1), (0, True, 0), (8, False, 0)]
)
def test_a_chain_moves_to_a_rising_mode_that_has_none(rise, is_lost, n_moved):
    signs, units = np.where(CENTRES, 6.0, -6.0).T, Units.bits(60)
    before = Parameters(signs, np.zeros(60), 20 - (signs * CENTRES.T).sum(0) * 0.8)
    rbm = Network(units, [before])
    present, climbs, frozen = (Sampler(rbm, seed) for seed in range(3))
    ladder = Ladder(Trajectory(rbm, climbs, 0), frozen, before, 10, 0)
    present.load(before._replace(hidden_bias=before.hidden_bias + np.array([0, 0, rise])))
    chains = CENTRES[np.arange(10) % (2 if is_lost else 3)].astype("f")
    moved = chains.copy()
    ladder.rescue(CENTRES.astype("f"), moved, present)
    newcomers = moved[(moved != chains).any(1)]
    assert len(newcomers) == n_moved
    assert (np.abs(newcomers - CENTRES[2]).sum(1) < 5).all()


def test_a_mode_with_too_much_mass_gets_its_share_back(tempered):
    X, model = clusters(1000), copy.deepcopy(tempered)

    def correct():
        states = np.ascontiguousarray(model.sample(4000, random_state=0), "f")
        climb = AisEstimate(model.log_likelihood(X, method="exact").log_z, 0, states)
        return rebalance(model.fitted_.network, climb, X, seed=0)

    assert correct() is None
    hidden = model.transform(CENTRES)
    model.intercept_hidden_ = model.intercept_hidden_ + 0.7 * (hidden[2] - hidden[:2].mean(0))
    assert exact_shares(model)[2] > 0.35
    network, climb = correct()
    model.intercept_hidden_ = network.layers[0].hidden_bias
    np.testing.assert_allclose(exact_shares(model), SHARES, atol=0.06)
    np.testing.assert_allclose(shares_of(climb.states), SHARES, atol=0.06)
    exact = model.log_likelihood(X, method="exact").log_z
    assert climb.log_z == pytest.approx(exact, abs=4 * climb.stderr)


def test_samples_whose_halves_disagree_correct_nothing(tempered):
    X, rbm = clusters(1000), tempered.fitted_.network
    fair, skewed = X[np.arange(1000) * 7 % 1000], np.tile(X[::-1][:200], (5, 1))
    assert bias_shift(rbm, X, np.concatenate([skewed, skewed])) is not None
    assert bias_shift(rbm, X, np.concatenate([skewed, fair])) is None


def test_jumps_give_distant_modes_their_shares_and_log_z(tempered):
    """The chains all start in the rarest mode, and the anchors have the wrong shares too."""
    rbm, backend, X = tempered.fitted_.network, NumpyBackend(0), clusters(1000).astype("f")
    sampler, anchors, states = Sampler(rbm, 0), X[500::2], X[-100:].copy()
    shares, estimates = [], []
    for turn in range(60):
        jumps = Jumps(rbm, anchors, backend)
        if turn >= 10:
            shares.append(shares_of(states))
            estimates.append(jumps.log_z(states, sampler))
        jumps.move(states, sampler)
        sampler.sweep(states, 3)
    exact = exact_shares(tempered), tempered.log_likelihood(X, method="exact").log_z
    for found, truth in zip((shares, estimates), exact, strict=True):
        stderr = np.std(found, 0) / np.sqrt(len(found))
        assert (abs(np.mean(found, 0) - truth) < 4 * stderr).all()


@pytest.mark.parametrize(
    "options", [{"random_state": 2}, {"random_state": 0, "learning_rate": 1.5}], ids=str
)
def test_a_plain_fit_keeps_the_shares_of_many_sharp_modes(options):
    rng, planned = np.random.default_rng(0), softmax(np.arange(10) * np.log(0.65))
    centres = rng.random((10, 60)) < 0.5
    X = centres[rng.choice(10, 600, p=planned)] ^ (rng.random((600, 60)) < 0.005)
    rbm = bt.RBM(12, algorithm="ptt", n_iter=80, **options).fit(X)
    shares = shares_of(X.astype(float), centres=centres)
    stderr = np.sqrt(shares * (1 - shares) / 200)  # of what the chains show the gradient
    assert (abs(exact_shares(rbm, centres) - shares) < 4 * stderr).all()
    assert_near_exact(rbm, X, "ladder")


def test_ptt_learns_the_shares_of_distant_modes(tempered):
    np.testing.assert_allclose(exact_shares(tempered), SHARES, atol=0.06)
    samples = tempered.sample(2000, burn_in=20, random_state=0)
    np.testing.assert_allclose(shares_of(samples), exact_shares(tempered), atol=0.06)


@pytest.mark.parametrize("method", ["ladder", "ais"])
def test_log_z_of_distant_modes_is_within_its_standard_errors(tempered, method):
    assert_near_exact(tempered, clusters(100), method)


@pytest.mark.parametrize("visible", ["gaussian", "auto", "binned"])
def test_the_ladder_holds_for_every_unit_type(visible):
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    table = pd.DataFrame({"x": rng.normal(4 * kind), "y": rng.normal(-3 * kind), "z": kind % 2})
    if visible != "gaussian":
        table["colour"] = np.array(["red", "green", "blue"])[kind]
    table = table.mask(rng.random(table.shape) < 0.05)
    rbm = bt.RBM(6, visible=visible, init_scale=1, n_iter=60, **PTT).fit(table)
    assert_near_exact(rbm, table, "ladder")
    untrained = bt.RBM(6, visible=visible, init_scale=1, n_iter=0, random_state=0).fit(table)
    assert rbm.log_likelihood(table).value > untrained.log_likelihood(table).value + 0.3


def test_a_dbms_joint_stage_learns_the_shares_too():
    X, joint = clusters(1000), {"n_joint_iter": 200, "joint_learning_rate": 0.3}
    dbm = bt.DBM((12, 4, 2), n_iter=20, **joint, **PTT).fit(X)
    assert_near_exact(dbm, X[::10], "ladder")
    samples = dbm.sample(2000, burn_in=20, random_state=0)
    np.testing.assert_allclose(shares_of(samples), SHARES, atol=0.08)


def test_the_kept_samples_are_as_varied_as_new_ones():
    """Resampling copies chains. In a model this wide, hardly two samples should be the same."""
    rbm = bt.RBM(40, learning_rate=0.3, n_iter=20, **PTT).fit(clusters(1000))
    hidden = rbm.fitted_.equilibrium.hidden
    assert len(np.unique(hidden, axis=0)) > 0.95 * len(hidden)


def test_the_ladder_is_saved_and_ends_with_a_change_of_the_weights(tempered, tmp_path):
    tempered.save(tmp_path / "rbm.safetensors")
    rbm, X = bt.load(tmp_path / "rbm.safetensors"), clusters(100)
    before, after = (model.log_likelihood(X, method="ladder") for model in (tempered, rbm))
    assert (before.log_z, before.stderr) == (after.log_z, after.stderr)
    np.testing.assert_array_equal(
        *(x.sample(9, burn_in=4, random_state=0) for x in (tempered, rbm))
    )
    rbm.intercept_hidden_ = rbm.intercept_hidden_ + 1
    with pytest.raises(bt.InputError, match="no ladder"):
        rbm.log_likelihood(X, method="ladder")


def test_a_ladder_below_the_proven_floor_is_not_shown(tempered):
    fitted, X = tempered.fitted_, clusters(100)
    wrong = replace(fitted.equilibrium, log_z=fitted.equilibrium.log_z - 30)
    rbm = tempered._copy_with(replace(fitted, equilibrium=wrong))
    found = rbm.log_likelihood(X, method="ladder")
    assert found.method == "ais"
    assert found.value == pytest.approx(tempered.log_likelihood(X).value, abs=4 * found.stderr)


def test_a_narrow_mode_is_found_without_a_ladder(lopsided):
    far_from_it = np.zeros((1, 60))
    assert_near_exact(lopsided, far_from_it, "ais")
    assert (lopsided.sample(200, burn_in=100, random_state=0) == CENTRES[0]).mean() > 0.99


def test_an_estimate_below_the_floor_is_marked_and_wins_no_search(lopsided, monkeypatch):
    run = Annealer.run

    def missing_mass(*arguments, **options):
        chains = run(*arguments, **options)
        return chains._replace(log_weights=chains.log_weights - 50)

    monkeypatch.setattr(Annealer, "run", missing_mass)
    with pytest.warns(bt.BoltztuneWarning, match="proven floor"):
        found = lopsided.log_likelihood(CENTRES[:1], method="ais", reverse=False)
    assert (found.method, found.is_trusted) == ("floor", False)
    assert found.value <= 0

    space = {"n_components": bt.Int(21, 24), "n_iter": 2}
    with pytest.raises(bt.InputError, match="proven floor"):
        bt.tune(bt.RBM(), clusters(100), space=space, objective="likelihood", n_trials=2)


def test_adams_first_step_is_the_rate_for_every_weight():
    X = 0.03 + 0.9 * tiny.patterns(40)  # bits could equal the chains' sums, and leave no slope
    options = {"batch_size": 40, "weight_decay": 0, "random_state": 0}
    before, after = (
        bt.RBM(4, solver="adam", learning_rate=0.01, n_iter=n, **options).start(X) for n in (0, 1)
    )
    after.advance()
    step = after.snapshot().components_ - before.snapshot().components_
    np.testing.assert_allclose(np.abs(step), 0.01, rtol=0.01)


def test_the_l1_penalty_balances_the_likelihoods_slope():
    """At the optimum, a weight that is not 0 has a slope of the penalty times its sign."""
    X, penalty = tiny.patterns(200, 6), 0.003
    options = PTT | {"algorithm": "pcd", "n_chains": 1000, "weight_decay": 0, "init_scale": 1}
    rbm = bt.RBM(2, l1_penalty=penalty, learning_rate=0.5, n_iter=3000, **options).fit(X)
    visible, p = tiny.marginal(rbm)
    offset = rbm.transform(X).mean(0)
    slopes = (rbm.transform(X) - offset).T @ (X - X.mean(0)) / len(X)
    slopes -= (p[:, None] * (rbm.transform(visible) - offset)).T @ (visible - X.mean(0))
    strong = np.abs(rbm.components_) > 0.3
    assert strong.sum() >= 3
    np.testing.assert_allclose((slopes * np.sign(rbm.components_))[strong], penalty, rtol=0.25)
