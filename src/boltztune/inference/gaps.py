"""Filling gaps by Gibbs sampling, with the known entries held fixed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from boltztune.machine.autoencoder import Autoencoder
from boltztune.machine.backends import NumpyBackend, sigmoid
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.network import Network


class Moments(NamedTuple):
    """The distribution of each free unit. What stands at a known one means nothing.

    ``last`` holds the means in the last sweep, from which to draw.
    """

    mean: np.ndarray
    variance: np.ndarray
    last: np.ndarray


def moments_of_gaps(
    network: AnyNetwork | Autoencoder, visible: np.ndarray, n_sweeps: int, backend: NumpyBackend
) -> Moments:
    """Average the conditionals over ``n_sweeps`` sweeps, after a quarter as many to settle."""
    if isinstance(network, Autoencoder):  # it has no chain: its decoder gives the distribution
        means = network.reconstruct(visible)
        return Moments(means, np.maximum(network.units.mean_square(means) - means**2, 0), means)
    chain = chain_of_means(network, visible.astype(np.float32), backend)
    for _ in range(n_sweeps // 4):
        next(chain)
    first, second = np.zeros((2, *visible.shape))
    for _ in range(n_sweeps):
        means = next(chain)
        first += means
        second += network.units.mean_square(means)
    mean, square = first / n_sweeps, second / n_sweeps
    return Moments(mean, np.maximum(square - mean**2, 0), means)


def chain_of_means(
    network: AnyNetwork, visible: np.ndarray, backend: NumpyBackend, start: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Yield the visible means after each sweep. ``start`` is ``visible`` with its gaps filled."""
    if isinstance(network, BeliefNetwork):
        if all(rbm.hidden_units.all_bernoulli for rbm in network.rbms[:-1]):
            return _directed_chain(network, visible, backend, start)
        network = network.rbms[0]  # only bits can be flipped one at a time
    return (means for means, _ in clamped_chain(network, visible, backend, start))


def clamped_chain(
    network: Network, visible: np.ndarray, backend: NumpyBackend, start: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Yield the visible means and all states after each sweep. NaN marks the free entries."""
    start = network.with_base_means(visible) if start is None else start
    free, states = np.isnan(visible), network.upward_pass(start)
    while True:
        yield network.sweep(states, backend, free=free)[0], states


def _directed_chain(
    network: BeliefNetwork, visible: np.ndarray, backend: NumpyBackend, start: np.ndarray | None
) -> Iterator[np.ndarray]:
    """Yield the visible means after each sweep over a DBN, with the gaps summed out."""
    rbms, known = network.rbms, network.units.known_variables(visible)
    hidden = network.infer(visible if start is None else start)[1:]
    states: list[Any] = [np.nan_to_num(visible), *map(backend.bernoulli, hidden[:-1]), None]
    while True:
        states[-1] = rbms[-1].draw_hidden(states[-2], backend)
        for level in reversed(range(1, len(rbms))):
            below, pair = rbms[level - 1], states[level - 1 : level + 1]
            inputs = below.total_input(pair, 0)
            gain = rbms[level].total_input(states[level : level + 2], 0) + below.from_below(pair, 1)
            _flip_parents(
                below, states[level], gain, inputs, known if level == 1 else None, backend
            )
        yield network.units.mean(inputs)


def _flip_parents(
    rbm: Network,
    parents: np.ndarray,
    gain: np.ndarray,
    inputs: np.ndarray,
    known: np.ndarray | None,
    backend: NumpyBackend,
) -> None:
    """Resample ``parents`` in place, one bit at a time, since they explain each other away.

    ``gain`` is the part of each unit's log-odds that the others leave alone, and ``inputs`` the
    children's, which is kept up to date.
    """
    partition = rbm.units.log_partition(inputs, known)
    draws = backend.uniform(parents.shape)
    for unit, column in enumerate(np.ascontiguousarray(rbm.layers[0].weights.T)):
        sign = 1 - 2 * parents[:, unit]
        proposed = inputs + sign[:, None] * column
        proposed_partition = rbm.units.log_partition(proposed, known)
        flip = draws[:, unit] < sigmoid(sign * gain[:, unit] - (proposed_partition - partition))
        inputs[flip], partition[flip] = proposed[flip], proposed_partition[flip]
        parents[flip, unit] += sign[flip]
