"""Filling gaps by Gibbs sampling, with the known entries held fixed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from boltztune.engines.backends import NumpyBackend, sigmoid
from boltztune.engines.units import Units
from boltztune.models.networks import Directed, Network, Undirected, hidden_means, visible_logits

CHAIN_VALUES = 2**13  # a few small rows get several chains each, at next to no cost
MAX_CHAINS = 256


class Filling(NamedTuple):
    """Rows with their gaps filled. A known entry has its value and no variance.

    ``last`` holds every entry's mean in the last sweep of one chain, from which to draw.
    """

    mean: np.ndarray
    variance: np.ndarray
    last: np.ndarray


def fill(network: Network, visible: np.ndarray, n_sweeps: int, backend: NumpyBackend) -> Filling:
    """Average the conditional means over ``n_sweeps`` sweeps, after a quarter as many to settle."""
    n_chains = int(np.clip(CHAIN_VALUES // visible.size, 1, MAX_CHAINS))
    repeated = np.tile(visible.astype(np.float32), (n_chains, 1))
    if isinstance(network, Directed):
        chain = _directed_chain(network, repeated, backend)
    else:
        assert isinstance(network, Undirected)
        chain = (means for means, _ in clamped_chain(network, repeated, backend))
    for _ in range(n_sweeps // 4):
        next(chain)
    first, second = np.zeros((2, *repeated.shape))
    for _ in range(n_sweeps):
        means = next(chain)
        first += means
        second += means * means
    mean, square = (x.reshape(n_chains, *visible.shape).mean(0) / n_sweeps for x in (first, second))
    variance = mean * (1 - mean)
    gaussian = network.units.gaussian
    variance[:, gaussian] = 1 + (square - mean**2)[:, gaussian]
    missing = np.isnan(visible)
    return Filling(np.where(missing, mean, visible), variance * missing, means[: len(visible)])


def clamped_chain(
    network: Undirected, visible: np.ndarray, backend: NumpyBackend
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Yield the visible means and all states after each sweep. NaN marks the free entries."""
    missing = np.isnan(visible)
    start = np.repeat(network.visible_means(network.base[None]), len(visible), axis=0)
    states = network.upward_pass(np.where(missing, start, visible))
    while True:
        for layer in (*network.odd, *network.even[1:]):
            states[layer] = backend.bernoulli(sigmoid(network.logits(states, layer)))
        means = network.visible_means(network.logits(states, 0))
        states[0] = np.where(missing, network.units.draw(means, backend), visible)
        yield means, states


def _directed_chain(
    network: Directed, visible: np.ndarray, backend: NumpyBackend
) -> Iterator[np.ndarray]:
    """Yield the visible means after each sweep over a DBN, with the gaps summed out."""
    known, layers = ~np.isnan(visible), network.layers
    states = [np.where(known, visible, 0), *map(backend.bernoulli, network.infer(visible)[1:])]
    units = [network.units, *(Units("bernoulli", len(x.visible_bias)) for x in layers[1:])]
    while True:
        states[-1] = backend.bernoulli(hidden_means(layers[-1], states[-2]))
        for level in reversed(range(1, len(layers))):
            below = layers[level - 1]
            logits = visible_logits(below, states[level])
            gain = visible_logits(layers[level], states[level + 1])
            gain += states[level - 1] @ below.weights
            mask = known if level == 1 else None
            _flip_parents(
                states[level], gain, logits, below.weights, units[level - 1], mask, backend
            )
        yield network.visible_means(logits)


def _flip_parents(
    parents: np.ndarray,
    gain: np.ndarray,
    logits: np.ndarray,
    weights: np.ndarray,
    units: Units,
    known: np.ndarray | None,
    backend: NumpyBackend,
) -> None:
    """Resample ``parents`` in place, one unit at a time, since they explain each other away.

    ``gain`` is the part of each unit's log-odds that the others leave alone, and ``logits`` the
    children's input, which is kept up to date.
    """
    partition = units.log_partition(logits, known)
    draws = backend.uniform(parents.shape)
    for unit, column in enumerate(np.ascontiguousarray(weights.T)):
        sign = 1 - 2 * parents[:, unit]
        proposed = logits + sign[:, None] * column
        proposed_partition = units.log_partition(proposed, known)
        flip = draws[:, unit] < sigmoid(sign * gain[:, unit] - (proposed_partition - partition))
        logits[flip], partition[flip] = proposed[flip], proposed_partition[flip]
        parents[flip, unit] += sign[flip]
