"""Rectified linear units, as normal units of variance 1 that are truncated at 0.

Unlike the noisy approximation of Nair and Hinton (2010), they have an exact partition function.
"""

import math

import numpy as np

from boltztune.machine.backends import Array, NumpyBackend, libraries_of
from boltztune.machine.units.base import HiddenLayer, UnitType

_ROOT_HALF, _ROOT_TWO_OVER_PI = math.sqrt(0.5), math.sqrt(2 / math.pi)
_LEAST_MEAN, _NEWTON_STEPS, _N_POINTS = 1e-3, 3, 64
_FAR_BELOW = -30.0  # a state is then exponential, and the normal tail would underflow


class Rectified(UnitType):
    def log_measure(self, states: np.ndarray) -> np.ndarray:
        return -0.5 * np.square(states)

    def log_partition(self, inputs: Array) -> Array:
        """``x² / 2 + log Φ(x) + log √(2π)``, where the first two terms must not cancel."""
        (xp, special), above, below = libraries_of(inputs), inputs.clip(min=0), inputs.clip(max=0)
        from_below = xp.log(special.erfcx(-_ROOT_HALF * below) / _ROOT_TWO_OVER_PI)
        return from_below + above * above / 2 + xp.log(2 * special.ndtr(above))

    def mean(self, inputs: Array, backend: NumpyBackend) -> Array:
        xp, _ = libraries_of(inputs)
        return xp.asarray(_mean(xp.asarray(inputs, dtype=xp.float64)), dtype=inputs.dtype)

    def mean_square(self, means: np.ndarray) -> np.ndarray:
        return (1 + _inputs_of(means) * means.clip(_LEAST_MEAN)).astype(means.dtype)

    def draw(self, means: Array, backend: NumpyBackend) -> Array:
        inputs, (_, special) = _inputs_of(means), libraries_of(means)
        near, shares = inputs.clip(min=_FAR_BELOW), 1 - backend.uniform(means.shape)
        states = near - special.ndtri(shares * special.erfc(-_ROOT_HALF * near) / 2)
        return backend.as_float(states.clip(min=0) * _FAR_BELOW / inputs.clip(max=_FAR_BELOW))

    def first_bias(self, means: np.ndarray, margin: float) -> np.ndarray:
        return _inputs_of(means.clip(margin))

    def outcomes(
        self, others: np.ndarray, weights: np.ndarray, bias: np.ndarray, hidden: HiddenLayer
    ) -> tuple[np.ndarray, np.ndarray]:
        """The density is cut off at 0, so it takes Gauss and Legendre's points."""
        half = max(super().outcomes(others, weights, bias, hidden)[0].max(), 1) / 2
        points, shares = np.polynomial.legendre.leggauss(_N_POINTS)
        grid = half * (points + 1)
        return grid[:, None], self.log_measure(grid) + np.log(half * shares)

    def first_invalid(self, values: np.ndarray) -> tuple[int, int, str] | None:
        for row, column in np.argwhere(values < 0)[:1].tolist():
            return row, column, "a rectified unit is never negative"
        return None


def _mean(inputs: Array) -> Array:
    """``x + φ(x) / Φ(x)``."""
    _, special = libraries_of(inputs)
    return (inputs + _ROOT_TWO_OVER_PI / special.erfcx(-_ROOT_HALF * inputs)).clip(min=0)


def _inputs_of(means: Array) -> Array:
    """Invert ``_mean`` by Newton's method. Its slope is the variance."""
    xp, _ = libraries_of(means)
    wanted = xp.asarray(means, dtype=xp.float64).clip(min=_LEAST_MEAN)
    inputs = wanted - xp.exp(-_ROOT_HALF * wanted * wanted) / wanted
    for _ in range(_NEWTON_STEPS):
        reached = _mean(inputs)
        inputs = inputs + (wanted - reached) / (1 + reached * (inputs - reached))
    return inputs
