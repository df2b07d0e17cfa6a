"""A module and a line in the registry are all that a new unit type needs."""

import itertools

import numpy as np
import pytest
from scipy.special import comb, logsumexp

import boltztune as bt
from boltztune.machine.units import UNIT_TYPES
from tests.machine.binomial import TRIES, Binomial
from tests.models import tiny

VISIBLE = ["binomial", "bernoulli", "binomial"]
ROWS = np.array(list(itertools.product(range(TRIES + 1), range(2), range(TRIES + 1))), float)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(UNIT_TYPES, "binomial", Binomial)


def counts(n_rows):
    rng = np.random.default_rng(0)
    chance = rng.choice([0.15, 0.85], n_rows)
    return np.column_stack([rng.binomial(n, chance) for n in (TRIES, 1, TRIES)])


def enumerated(model):
    """Return the probability of each of ``ROWS``, from the energy alone."""
    log_p = logsumexp(tiny.joint(model, ROWS)[2], axis=1)
    log_p += np.log(comb(TRIES, ROWS[:, [0, 2]])).sum(1)
    return np.exp(log_p - logsumexp(log_p))


def random_model(kind=bt.RBM, hidden=(3,)):
    return tiny.random_model(kind, (3, *hidden), scale=0.6, data=counts(50), visible=VISIBLE)


def test_it_trains_to_near_the_true_likelihood(tmp_path):
    X = counts(2000)
    tries = np.array([TRIES, 1, TRIES])
    sides = [(comb(tries, X) * p**X * (1 - p) ** (tries - X)).prod(1) for p in (0.15, 0.85)]
    truth = np.log(np.mean(sides, axis=0)).mean()
    options = {"learning_rate": 0.05, "learning_rate_schedule": "late", "random_state": 0}
    untrained = bt.RBM(4, visible=VISIBLE, n_iter=0, **options).fit(X).log_likelihood(X).value
    bt.RBM(4, visible=VISIBLE, n_iter=30, **options).fit(X).save(tmp_path / "model")
    trained = bt.load(tmp_path / "model").log_likelihood(X).value
    assert trained - untrained > 0.95 * (truth - untrained)


@pytest.mark.parametrize("hidden", [3, 9])  # the hidden layer is enumerated, or the visible one
def test_its_scores_match_enumeration(hidden):
    model = random_model(hidden=(hidden,))
    p = enumerated(model)
    exact = model.log_likelihood(ROWS)
    np.testing.assert_allclose(exact.per_row, np.log(p), atol=1e-5)
    ais = model.log_likelihood(ROWS, method="ais", n_temperatures=300)
    assert ais.log_z == pytest.approx(exact.log_z, abs=4 * ais.stderr)
    p = p.reshape(TRIES + 1, 2, TRIES + 1)
    conditionals = sum(np.log(p / p.sum(axis, keepdims=True)) for axis in range(3))
    np.testing.assert_allclose(model.score_samples(ROWS), conditionals.ravel(), atol=1e-5)


@pytest.mark.parametrize(("kind", "hidden"), [(bt.RBM, (3,)), (bt.DBM, (3, 2))])
def test_its_samples_and_filled_gaps_match_enumeration(kind, hidden):
    model, n_samples = random_model(kind, hidden), 20_000
    p = enumerated(model)
    samples = model.sample(n_samples, burn_in=60, random_state=0)
    shares = (samples[:, None] == ROWS).all(2).mean(0)
    assert (np.abs(shares - p) < 4.5 * np.sqrt(p / n_samples) + 1 / n_samples).all()

    p = p * (ROWS[:, 2] == 3) / p[ROWS[:, 2] == 3].sum()
    mean = p @ ROWS
    deviation = np.sqrt(p @ (ROWS - mean) ** 2)
    filled, spread = model.impute([[np.nan, np.nan, 3]], return_std=True)
    assert (np.abs(filled[0] - mean) <= 4.5 * deviation / np.sqrt(256 * 20) + 1e-9).all()
    np.testing.assert_allclose(spread[0], deviation, rtol=0.05, atol=1e-7)
