"""Bits. A value between 0 and 1, such as a grey level, stands for the chance of a 1."""

import numpy as np

from boltztune.machine.backends import Array, NumpyBackend, sigmoid, softplus
from boltztune.machine.units.base import HiddenLayer, UnitType

_MODERATE_WEIGHT = 30  # below this, exp(weight) is safe in float32


class Bernoulli(UnitType):
    takes_fractions = True

    @property
    def support(self) -> np.ndarray:
        return np.array([[0.0], [1.0]])

    def log_partition(self, inputs: np.ndarray) -> np.ndarray:
        return softplus(inputs)

    def mean(self, inputs: Array, backend: NumpyBackend) -> Array:
        return backend.sigmoid(inputs)

    def mean_square(self, means: np.ndarray) -> np.ndarray:
        return means

    def draw(self, means: Array, backend: NumpyBackend) -> Array:
        return backend.bernoulli(means)

    def first_bias(self, means: np.ndarray, margin: float) -> np.ndarray:
        shares = np.clip(means, margin, 1 - margin)
        return np.log(shares / (1 - shares))

    def log_conditional(
        self,
        states: np.ndarray,
        inputs: np.ndarray,
        weights: np.ndarray,
        bias: np.ndarray,
        hidden: HiddenLayer,
    ) -> np.ndarray:
        """All bits at once, by their log-odds. A grey value scores both outcomes, in proportion."""
        is_binary = (states * states == states).all(1)
        is_quick = is_binary & hidden.all_bernoulli & (np.abs(weights).max() < _MODERATE_WEIGHT)
        log_odds = np.empty(states.shape)
        if is_quick.any():
            log_odds[is_quick] = _log_odds_of_bits(states[is_quick], inputs[is_quick], weights)
        for row in np.flatnonzero(~is_quick):
            off = inputs[row] - states[row, :, None] * weights
            log_odds[row] = hidden.log_partition(off + weights) - hidden.log_partition(off)
        log_odds += bias
        return states * log_odds - self.log_partition(log_odds)


def _log_odds_of_bits(bits: np.ndarray, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Use ``softplus(x ± w) − softplus(x) = log(σ(−x) + σ(x) exp(±w))``: it needs a single log."""
    factors = np.exp(np.concatenate([weights, -weights]))
    chosen = np.arange(len(weights)) + len(weights) * bits.astype(np.intp)
    on, off, ones = sigmoid(inputs), sigmoid(-inputs), np.ones(weights.shape[1], weights.dtype)
    flips = np.empty(bits.shape)
    for row, index in enumerate(chosen):
        terms = factors.take(index, axis=0)
        terms *= on[row]
        terms += off[row]
        flips[row] = np.log(terms, out=terms) @ ones
    return flips * (1 - 2 * bits)
