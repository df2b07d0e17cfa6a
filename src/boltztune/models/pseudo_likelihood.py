"""The sum over columns of each one's log-probability given the others."""

import numpy as np
from scipy.special import logsumexp

from boltztune.engines.backends import sigmoid, softplus
from boltztune.models.networks import Directed, Network, Undirected

PIECE_VALUES = 2**16
MODERATE_WEIGHT = 30  # below this, exp(weight) is safe in float32
GAUSSIAN_REACH = 6  # standard deviations beyond the outermost mean
MAX_GRID = 512


def log_conditionals(network: Network, visible: np.ndarray) -> np.ndarray:
    """Return ``log p(column | other columns)``, shared evenly among a one-hot group's columns.

    Gaps and a DBM's second hidden layer are held at their mean-field values. A DBN answers with
    its bottom RBM.
    """
    machine = network.bottom if isinstance(network, Directed) else network
    assert isinstance(machine, Undirected)
    means = machine.infer(visible)
    values, inputs = means[0], machine.logits(means, 1)
    weights, bias, _ = (array.astype(values.dtype) for array in machine.layers[0])
    units, result = machine.units, np.empty(values.shape)

    bits = units.bernoulli
    result[:, bits] = _bernoulli(values[:, bits], inputs, weights[bits], bias[bits])
    for column in units.gaussian:
        result[:, column] = _gaussian(values[:, column], inputs, weights[column], bias[column])
    for group in (group for index in units.groups for group in index):
        others = inputs - values[:, group] @ weights[group]
        scores = bias[group] + _hidden_sums(others, weights[group])
        chosen = (values[:, group] * scores).sum(1) - logsumexp(scores, axis=1)
        result[:, group] = chosen[:, None] / len(group)
    return result


def _hidden_sums(inputs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return ``Σ_j softplus(inputs[r, j] + shifts[s, j])`` for each row r and shift s."""
    step = max(1, PIECE_VALUES // shifts.size)
    pieces = (inputs[start : start + step, None] for start in range(0, len(inputs), step))
    return np.concatenate([softplus(piece + shifts).sum(-1, dtype=np.float64) for piece in pieces])


def _bernoulli(
    values: np.ndarray, inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """A grey value scores both of its outcomes, in proportion."""
    if values.size == 0:
        return values
    is_binary = (values * values == values).all(1)
    quick = is_binary & (np.abs(weights).max() < MODERATE_WEIGHT)
    log_odds = np.empty(values.shape)
    if quick.any():
        log_odds[quick] = _log_odds_of_bits(values[quick], inputs[quick], weights)
    for row in np.flatnonzero(~quick):
        off = inputs[row] - values[row, :, None] * weights
        log_odds[row] = (softplus(off + weights) - softplus(off)).sum(1)
    log_odds += bias
    return values * log_odds - softplus(log_odds)


def _log_odds_of_bits(values: np.ndarray, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Use ``softplus(x ± w) − softplus(x) = log(σ(−x) + σ(x) exp(±w))``: it needs a single log."""
    factors = np.exp(np.concatenate([weights, -weights]))
    chosen = np.arange(len(weights)) + len(weights) * values.astype(np.intp)
    on, off, ones = sigmoid(inputs), sigmoid(-inputs), np.ones(weights.shape[1], weights.dtype)
    flips = np.empty(values.shape)
    for row, index in enumerate(chosen):
        terms = factors.take(index, axis=0)
        terms *= on[row]
        terms += off[row]
        flips[row] = np.log(terms, out=terms) @ ones
    return flips * (1 - 2 * values)


def _gaussian(
    values: np.ndarray, inputs: np.ndarray, weights: np.ndarray, bias: float
) -> np.ndarray:
    """The conditional is a mixture of unit normals, which a grid of step 1 integrates to 1e-8."""
    low = bias + np.minimum(weights, 0).sum() - GAUSSIAN_REACH
    high = bias + np.maximum(weights, 0).sum() + GAUSSIAN_REACH
    grid, step = np.linspace(low, high, min(int(high - low) + 2, MAX_GRID), retstep=True)
    others = inputs - values[:, None] * weights
    scores = _hidden_sums(others, np.outer(grid, weights).astype(inputs.dtype))
    normaliser = logsumexp(scores - (grid - bias) ** 2 / 2, axis=1) + np.log(step)
    return softplus(inputs).sum(1, dtype=np.float64) - (values - bias) ** 2 / 2 - normaliser
