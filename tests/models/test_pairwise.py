"""Couplings between bits and categories, against enumeration and against a known chain."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import boltztune as bt

LINKS = np.array([0.8, -0.5, 0.3, 0.9, -0.7, 0.4, 0.6])


def chain(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    flips = rng.random((n_rows, 8)) > np.append(0.5, special.expit(2 * LINKS))
    return (flips.cumsum(1) % 2).astype(float)


@pytest.mark.parametrize("engine", ["auto", "dense"])
def test_an_ising_chain_s_couplings_are_recovered(engine):
    X, options = chain(4000), {"n_iter": 4, "learning_rate": 0.1, "engine": engine}
    model = bt.RBM(0, direct=True, learning_rate_schedule="late", random_state=0, **options).fit(X)
    stderr = np.cosh(LINKS.max()) ** 2 / np.sqrt(len(X))  # at most, with a link on either side
    true = np.diag(LINKS, 1) + np.diag(LINKS, -1)
    assert abs(model.couplings_ / 4 - true).max() < 4 * stderr
    strongest = np.argsort(-np.triu(model.couplings().to_numpy()).ravel())[:7]
    assert set(strongest) == {9 * at + 1 for at in range(7)}


@pytest.fixture(scope="module", params=[0, 3])
def mixed(request):
    """A model of five bits and two groups, with all its states and their probabilities."""
    X = chain(1500).astype(int)
    frame = pd.DataFrame(X[:, :5]).add_prefix("bit")
    frame["a"], frame["b"] = (np.array(list("xyz"))[X[:, at] + X[:, 7]] for at in (5, 6))
    model = bt.RBM(request.param, direct=True, n_iter=3, random_state=0).fit(frame)
    table = pd.DataFrame(itertools.product(*[(0, 1)] * 5, "xyz", "xyz"), columns=frame.columns)
    v, means = (
        model.encoder_.transform(table).astype(float),
        model.encoder_.transform(frame).mean(0),
    )
    logs = (
        v @ model.intercept_visible_ + (((v - means) @ model.couplings_) * (v - means)).sum(1) / 2
    )
    logs += np.logaddexp(0, v @ model.components_.T + model.intercept_hidden_).sum(1)
    return model, table, special.softmax(logs)


def test_the_likelihood_is_that_of_the_energy(mixed, tmp_path):
    model, table, chances = mixed
    model.save(tmp_path / "model.safetensors")
    exact = bt.load(tmp_path / "model.safetensors").log_likelihood(table)
    np.testing.assert_allclose(exact.per_row, np.log(chances), atol=1e-3)
    found = model.log_likelihood(table, method="ais", n_temperatures=100)
    assert found.is_trusted and abs(found.log_z - exact.log_z) < 4 * found.stderr

    gapped, same = table[:1].assign(bit1=np.nan, b=None), table.drop(columns=["bit1", "b"])
    marginal = np.log(chances[(same == same.iloc[0]).all(axis=1)].sum())
    assert marginal - 0.3 < model.log_likelihood(gapped).value < marginal + 1e-3


@pytest.mark.parametrize("given", [{}, {"a": "z", "bit0": 1}])
def test_samples_have_the_model_s_distribution(mixed, given):
    model, table, chances = mixed
    chances = chances * (table[list(given)] == pd.Series(given)).all(axis=1).to_numpy()
    v, weights = model.encoder_.transform(table), chances / chances.sum()
    drawn = model.encoder_.transform(model.sample(4000, given=given, burn_in=300, random_state=0))
    assert abs(drawn.T @ drawn / 4000 - (v.T * weights) @ v).max() < 4 * 0.5 / np.sqrt(4000)


def test_fills_and_scores_use_the_couplings():
    X = chain(2000)
    model = bt.RBM(0, direct=True, random_state=0).fit(X)
    spins = 2 * X[:50] - 1
    gapped = np.where(np.arange(8) == 0, np.nan, X[:50])
    np.testing.assert_allclose(
        model.impute(gapped)[:, 0], special.expit(2 * LINKS[0] * spins[:, 1]), atol=0.08
    )
    fields = spins @ (np.diag(LINKS, 1) + np.diag(LINKS, -1))
    assert (
        abs(model.score_samples(X[:50]) - special.log_expit(2 * spins * fields).sum(1)).mean() < 0.3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components is 0"),
        ({"direct": True, "algorithm": "cd"}, 'needs algorithm="pl"'),
        ({"direct": True, "early_stopping": True}, "neither early_stopping"),
        ({"direct": True, "n_models": 2}, "nor n_models"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(bt.InputError, match=message):
        bt.RBM(**options).fit(chain(50))


def test_a_search_for_likelihood_can_use_them(tmp_path):
    X = chain(600)
    model = bt.RBM(direct=True)
    result = bt.tune(model, X, objective="likelihood", n_trials=2, n_jobs=1, test=0.2, out=tmp_path)
    true = ((2 * X[:, 1:] - 1) * (2 * X[:, :-1] - 1)) @ LINKS - np.log(
        4 * np.cosh(LINKS).prod() * 64
    )
    assert result.best_params["direct"] and result.best_model.couplings_ is not None
    assert abs(result.test_score - true.mean()) < 4 * true.std() / np.sqrt(120)


def test_a_timed_search_turns_to_them_where_they_pay(tmp_path, epoch_clock):
    rng = np.random.default_rng(0)
    X = (rng.random((500, 40)) < 0.05).cumsum(1) % 2 ^ rng.integers(2, size=(500, 1))
    settings = {"timeout": 10, "clock": lambda: 40 * epoch_clock(), "n_jobs": 1, "out": tmp_path}
    result = bt.tune(bt.RBM(), X, objective="likelihood", **settings)
    assert result.best_params["direct"] and result.trials["direct"].isna().any()
    assert (tmp_path / "report.html").is_file()


def test_log_z_of_a_long_chain_is_within_its_error():
    links = np.tile(LINKS, 9) * 1.5
    flips = np.random.default_rng(0).random((500, 64)) > np.append(0.5, special.expit(2 * links))
    X = (flips.cumsum(1) % 2).astype(float)
    model = bt.RBM(0, direct=True, n_iter=0).fit(np.r_[X, 1 - X])  # whose means are a half
    model.couplings_[:] = 4 * (np.diag(links, 1) + np.diag(links, -1))
    found = model.log_likelihood(X, n_temperatures=1000, n_chains=50)
    true = np.log(2) + np.log(2 * np.cosh(links)).sum()
    assert found.is_trusted and abs(found.log_z - true) < 3 * found.stderr
