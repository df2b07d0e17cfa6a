"""Samples and filled gaps against exact distributions."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.models import tiny

MODELS = pytest.mark.parametrize(
    ("kind", "hidden"),
    [(bt.RBM, (3,)), (bt.DBN, (3, 2)), (bt.DBN, (3, 2, 2)), (bt.DBM, (3, 2)), (bt.DBM, (3, 2, 2))],
)


def assert_frequencies(samples, visible, p):
    counts = (samples[:, None] == visible).all(-1).sum(0)
    assert counts.sum() == len(samples)
    assert (np.abs(counts - len(samples) * p) < 4.5 * np.sqrt(len(samples) * p * (1 - p)) + 2).all()


@MODELS
def test_sample_frequencies_match_enumeration(kind, hidden):
    model = tiny.random_model(kind, (4, *hidden), scale=1.5)
    assert_frequencies(model.sample(10_000, burn_in=100, random_state=0), *tiny.marginal(model))


def test_two_distant_modes_get_their_shares():
    rbm = tiny.random_model(bt.RBM, (10, 6))
    rbm.components_ = np.full((6, 10), 4.0)
    rbm.intercept_hidden_, rbm.intercept_visible_ = np.full(6, -20.0), np.full(10, -12 + 0.15)
    visible, p = tiny.marginal(rbm)
    share = p[visible.mean(1) > 0.5].sum()
    assert 0.75 < share < 0.85
    samples = rbm.sample(4000, burn_in=200, random_state=0)
    # Resampling can at most about quadruple the variance of independent draws.
    tolerance = 4 * 2 * np.sqrt(share * (1 - share) / 4000)
    assert (samples.mean(1) > 0.5).mean() == pytest.approx(share, abs=tolerance)


def test_gibbs_leaves_the_distribution_unchanged():
    rbm = tiny.random_model(bt.RBM, (4, 3), random_state=0)
    visible, p = tiny.marginal(rbm)
    states = visible[np.random.default_rng(0).choice(len(p), 10_000, p=p)]
    assert_frequencies(rbm.gibbs(states), visible, p)
    assert (rbm.gibbs(states) != rbm.gibbs(states)).any()
    assert rbm.gibbs(states[0]).shape == (4,)


@MODELS
def test_imputation_matches_the_exact_conditionals(kind, hidden):
    model = tiny.random_model(kind, (6, *hidden), scale=1.5)
    row = np.array([1, np.nan, 0, np.nan, 1, 1])
    known = ~np.isnan(row)
    visible, p = tiny.marginal(model)
    agree = (visible[:, known] == row[known]).all(1)
    visible, p = visible[agree], p[agree] / p[agree].sum()

    filled, spread = model.impute([row], return_std=True, n_sweeps=10_000)
    np.testing.assert_array_equal(filled[0, known], row[known])
    # Allow for 10 sweeps between independent draws.
    np.testing.assert_allclose(filled[0], p @ visible, atol=4 * 0.5 / np.sqrt(1000))
    np.testing.assert_allclose(spread, np.sqrt(filled * (1 - filled)))
    assert_frequencies(model.impute(np.tile(row, (3000, 1)), draw=True, n_sweeps=40), visible, p)


def test_impute_keeps_a_data_frame_and_never_edits_its_input():
    X = pd.DataFrame(tiny.patterns(50) * 0.9, index=range(100, 150)).add_prefix("c")
    rbm = bt.RBM(5, n_iter=50, random_state=0).fit(X)
    holed = X.mask(np.eye(50, 12, dtype=bool))
    filled = rbm.impute(holed)
    assert holed.isna().sum().sum() == 12
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed, check_exact=True)
    assert filled.notna().all().all()


@pytest.mark.parametrize(
    "model", [bt.RBM(8), bt.DBN((8, 6)), bt.DBM((8, 6), n_joint_iter=10)], ids=repr
)
def test_fit_learns_from_the_known_entries_only(model):
    truth = tiny.patterns(600)
    holed = np.where(np.random.default_rng(1).random(truth.shape) < 0.4, np.nan, truth)
    model.set_params(n_iter=30, random_state=0).fit(holed)
    gaps = np.isnan(holed)
    filled = model.impute(holed, n_sweeps=30)
    by_means = np.square(np.nanmean(holed, axis=0) - truth)[gaps].mean()
    assert np.square(filled - truth)[gaps].mean() < 0.5 * by_means
    # Reading NaN as 0 would pull this down by 40%.
    assert filled[gaps].mean() == pytest.approx(truth[gaps].mean(), abs=0.05)


def test_scores_stay_comparable_between_rows_with_and_without_gaps():
    X = tiny.patterns(600, 30)
    rbm = bt.RBM(8, n_iter=30, random_state=0).fit(X)
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.4, np.nan, X)
    whole, partial = rbm.score_samples(X), rbm.score_samples(holed)
    assert abs(partial.mean() - whole.mean()) < 0.25 * whole.std()
    assert np.isnan(rbm.score_samples(np.full((1, 30), np.nan))).all()


def eight_clusters():
    rng = np.random.default_rng(0)
    centres, classes = rng.random((8, 60)) < 0.5, rng.integers(8, size=1200)
    return (centres[classes] ^ (rng.random((1200, 60)) < 0.08)).astype(np.float32), centres, classes


@pytest.mark.parametrize(
    "model",
    [
        bt.RBM(),
        bt.RBM(algorithm="pcd"),
        bt.RBM(algorithm="pl", n_iter=2),
        bt.DBN(),
        bt.DBM(),
        bt.RBM(0, direct=True, n_iter=2),
    ],
    ids=repr,
)
def test_default_samples_keep_the_shares_of_the_modes(model, tmp_path):
    X, centres, classes = eight_clusters()
    model.set_params(random_state=0).fit(X).save(tmp_path / "model.safetensors")
    drawn = bt.load(tmp_path / "model.safetensors").sample(2000, random_state=0)
    found = np.bincount((drawn[:, None] != centres).sum(2).argmin(1), minlength=8) / 2000
    assert abs(found - np.bincount(classes) / 1200).max() < 4 * np.sqrt(1 / 8 / 2000)
    assert np.array_equal(drawn, model.sample(2000, random_state=0))


def test_default_samples_keep_relations_that_no_cluster_shows():
    X = np.random.default_rng(0).integers(2, size=(3000, 25)).repeat(2, axis=1)
    model = bt.RBM(50, n_iter=20, random_state=0).fit(X)
    samples = (model.sample(2000, burn_in=x, random_state=0) for x in (None, 200))
    usual, at_equilibrium = ((x[:, ::2] == x[:, 1::2]).mean() for x in samples)
    assert usual > at_equilibrium - 0.01 > 0.85


def related_numbers(n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, n_columns))
    return 100 + (X + 0.3 * rng.normal(size=X.shape)) * rng.uniform(0.1, 50, n_columns)


@pytest.mark.parametrize("kind", [bt.RBM, bt.DBN, bt.DBM])
def test_samples_of_gaussian_units_have_the_spreads_and_correlations_of_the_data(kind, tmp_path):
    X = related_numbers(6)
    kind(visible="gaussian", random_state=0).fit(X).save(tmp_path / "model.safetensors")
    drawn = bt.load(tmp_path / "model.safetensors").sample(2000, random_state=0)
    error = np.sqrt(2 / len(X))  # of a difference in mean or correlation, at most
    assert (abs(drawn.mean(0) - X.mean(0)) < 4 * error * X.std(0)).all()
    assert drawn.std(0) == pytest.approx(X.std(0), rel=4 * error)
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(X.T), abs=4 * error)


def test_given_a_gaussian_number_the_others_follow_their_regression():
    X = related_numbers(6)
    value = X[:, 0].mean() + X[:, 0].std()
    model = bt.RBM(visible="gaussian", random_state=0).fit(X)
    drawn = (model.sample(2000, given={0: value}, random_state=0) - X.mean(0)) / X.std(0)
    correlations, error = np.corrcoef(X.T)[0], np.sqrt(3 / len(X))
    assert drawn.mean(0) == pytest.approx(correlations, abs=4 * error)
    assert drawn.std(0) == pytest.approx(np.sqrt(abs(1 - correlations**2)), abs=4 * error)


def test_many_gaussian_numbers_keep_their_spreads_and_constant_ones_stay():
    X = related_numbers(300)
    X[:, [1, 299]] = 0.25
    drawn = bt.RBM(visible="gaussian", random_state=0).fit(X).sample(2000, random_state=0)
    assert drawn.std(0) == pytest.approx(X.std(0), rel=4 / np.sqrt(len(X)))
    assert (drawn[:, [1, 299]] == 0.25).all()
