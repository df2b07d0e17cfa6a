"""Gaussian and categorical units, mixed with Bernoulli ones."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

import boltztune as bt
from tests.devices import TORCH_DEVICES
from tests.models import tiny

VISIBLE = ["bernoulli", *["categorical:a"] * 3, "gaussian", *["categorical:b"] * 2]
GRID, STEP = np.linspace(-9500, 10_500, 201, retstep=True)


def mixed_rows(bits, first, real, second):
    return np.column_stack([bits, np.eye(3)[first], real, np.eye(2)[second]])


def mixed_data(n_rows=400):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, n_rows)
    return mixed_rows(group == 0, group, 1000 * (group + rng.normal(-0.5, 0.5, n_rows)), group % 2)


def every_row():
    return mixed_rows(
        *map(np.array, zip(*itertools.product([0, 1], range(3), GRID, range(2)), strict=True))
    )


def mixed_model(kind=bt.RBM, hidden=(3,)):
    return tiny.random_model(kind, (7, *hidden), scale=0.7, data=mixed_data(), visible=VISIBLE)


def brute_force_density(model):
    """Return p over ``every_row``, from the energy alone."""
    rows, column = every_row(), mixed_data()[:, 4]
    rows[:, 4] = (rows[:, 4] - column.mean()) / column.std()
    log_p = logsumexp(tiny.joint(model, rows)[2], axis=1) - rows[:, 4] ** 2 / 2
    return np.exp(log_p - logsumexp(log_p)) / STEP


def test_the_likelihood_is_a_density_in_the_users_units():
    rbm = mixed_model()
    exact = rbm.log_likelihood(every_row())
    assert np.exp(exact.per_row).sum() * STEP == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(np.exp(exact.per_row), brute_force_density(rbm), rtol=1e-4)
    ais = rbm.log_likelihood(mixed_data(), method="ais", n_temperatures=300)
    assert ais.log_z == pytest.approx(exact.log_z, abs=4 * ais.stderr)


def test_a_wide_layer_is_summed_out_over_valid_rows_only():
    visible, data = VISIBLE[:4], mixed_data()[:, :4]
    rbm = tiny.random_model(bt.RBM, (4, 30), scale=0.3, data=data, visible=visible)
    result = rbm.log_likelihood(np.unique(every_row()[:, :4], axis=0))
    assert result.method == "exact"
    assert np.exp(result.per_row).sum() == pytest.approx(1)


def test_pseudo_likelihood_sums_each_variables_conditional():
    rbm = mixed_model()
    p = brute_force_density(rbm).reshape(2, 3, len(GRID), 2)
    expected = sum(np.log(p / p.sum(axis, keepdims=True)) for axis in range(4)) - np.log(STEP)
    np.testing.assert_allclose(rbm.score_samples(every_row()), expected.ravel(), atol=1e-4)


@pytest.mark.parametrize(("kind", "hidden"), [(bt.RBM, (3,)), (bt.DBM, (3, 2))])
def test_samples_and_filled_gaps_respect_the_types(kind, hidden):
    model, rows = mixed_model(kind, hidden), every_row()
    p = brute_force_density(model) * STEP
    mean, deviation = p @ rows, np.sqrt(p @ rows**2 - (p @ rows) ** 2)
    samples = model.sample(5000, burn_in=60, random_state=0)
    for group in (slice(1, 4), slice(5, 7)):
        assert (np.sort(samples[:, group])[:, -2:] == [0, 1]).all()
    assert (np.abs(samples.mean(0) - mean) < 4.5 * deviation / np.sqrt(5000)).all()

    p = p * rows[:, 0] * rows[:, 6] / (p @ (rows[:, 0] * rows[:, 6]))
    mean = p @ rows
    deviation = np.sqrt(p @ (rows - mean) ** 2)
    filled, spread = model.impute([[1, *[np.nan] * 4, 0, 1]], return_std=True)
    assert (np.abs(filled[0] - mean) <= 4.5 * deviation / np.sqrt(256 * 20) + 1e-9).all()
    np.testing.assert_allclose(spread[0], deviation, rtol=0.05, atol=1e-9)


@pytest.mark.parametrize("device", ["cpu", *TORCH_DEVICES])
@pytest.mark.parametrize(
    "model", [bt.RBM(10), bt.DBN((10, 8)), bt.DBM((10, 8), n_joint_iter=5)], ids=repr
)
def test_mixed_data_with_gaps_is_learnt(model, device):
    X = mixed_data()
    X[::5, 4], X[1::7, 1:4] = np.nan, np.nan
    options = {"n_iter": 30, "learning_rate": 0.05, "device": device, "random_state": 0}
    filled = model.set_params(visible=VISIBLE, **options).fit(X).impute(X, n_sweeps=40)
    truth = mixed_data()
    assert np.std(filled[::5, 4] - truth[::5, 4]) < 0.8 * truth[:, 4].std()
    assert (filled[1::7, 1:4].argmax(1) == truth[1::7, 1:4].argmax(1)).mean() > 0.9
    assert np.isfinite(model.log_likelihood(X).value)


def test_scale_and_offset_change_only_the_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 3))
    scale, offset = np.array([1, 1000, 1]), np.array([0, 0, 1e10])
    small, large = (
        bt.RBM(8, visible="gaussian", n_iter=30, random_state=0).fit(data)
        for data in (X, X * scale + offset)
    )
    rebuilt = large.reconstruct(X * scale + offset)
    np.testing.assert_allclose((rebuilt - offset) / scale, small.reconstruct(X), atol=0.02)
    error = np.mean((rebuilt - (X * scale + offset)) ** 2)
    assert large.reconstruction_error(X * scale + offset) == pytest.approx(error, rel=1e-6)
    np.testing.assert_allclose(large.reconstruct((X * scale + offset)[:1]), rebuilt[:1], rtol=1e-12)


@pytest.mark.parametrize("group", [[1, 1, 0], [0, 0, 0], [1, np.nan, 0]])
def test_a_broken_group_is_refused(group):
    X = mixed_data()
    X[17, 1:4] = group
    with pytest.raises(bt.InputError, match=r"row 17.*column 1 is not one-hot"):
        bt.RBM(visible=VISIBLE).fit(X)
