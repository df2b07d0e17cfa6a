"""Rectified units against quadrature and SciPy's truncated normal."""

import numpy as np
import pytest
from scipy import integrate, stats

from boltztune.machine.backends import NumpyBackend, open_backend
from boltztune.machine.units.rectified import Rectified

INPUTS = np.array([[-300, -40, -12, -3, -0.5, 0, 0.7, 4, 25.0]])
UNITS = Rectified(INPUTS.size)


def moment(x, power):
    peak = max(x, 0)
    reach = peak + 40 / max(-x, 2)
    value, _ = integrate.quad(
        lambda h: h**power * np.exp(h * x - h * h / 2 - peak**2 / 2), 0, reach
    )
    return value


def test_the_partition_function_and_the_moments_equal_quadrature():
    mass, first, second = (np.array([moment(x, power) for x in INPUTS[0]]) for power in range(3))
    means = UNITS.mean(INPUTS, NumpyBackend(0))
    log_mass = np.log(mass) + INPUTS[0].clip(0) ** 2 / 2
    np.testing.assert_allclose(UNITS.log_partition(INPUTS)[0], log_mass, rtol=1e-7)
    np.testing.assert_allclose(means[0], first / mass, rtol=1e-6)
    np.testing.assert_allclose(UNITS.mean_square(means)[0], second / mass, rtol=1e-4)
    np.testing.assert_allclose(UNITS.first_bias(means, 1e-3), INPUTS, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("device", ["cpu", "torch-cpu"])
def test_draws_are_truncated_normal(device):
    if device != "cpu":
        pytest.importorskip("torch")
    backend = open_backend(device, 0)
    inputs = backend.put(INPUTS.repeat(5000, axis=0).astype(np.float32))
    drawn = backend.get(UNITS.draw(UNITS.mean(inputs, backend), backend))
    for x, own in zip(INPUTS[0], drawn.T, strict=True):
        assert stats.kstest(own, stats.truncnorm(-x, np.inf, loc=x).cdf).pvalue > 1e-4
    log_mass = backend.get(UNITS.log_partition(inputs[:1]))
    np.testing.assert_allclose(log_mass, UNITS.log_partition(INPUTS), rtol=1e-5)
