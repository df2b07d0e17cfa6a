"""Chains that travel between the independent-columns model and a trained one."""

from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import softmax

from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network


class Chains:
    """Gibbs chains on the geometric path from the base model (β = 0) to the network (β = 1).

    The odd layers are summed out of the importance weights.
    """

    def __init__(self, network: Network, states: list[np.ndarray], backend: NumpyBackend) -> None:
        self.network, self.states, self.backend = network, states, backend
        self.log_weights = np.zeros(len(states[0]))

    @classmethod
    def from_base(cls, network: Network, count: int, backend: NumpyBackend) -> Self:
        means = np.repeat(network.units.mean(network.base[None]), count, axis=0)
        hidden = [np.full((count, len(bias)), 0.5, np.float32) for bias in network.biases[1:]]
        states = [network.units.draw(means, backend), *map(backend.bernoulli, hidden)]
        return cls(network, states, backend)

    def move(self, old: float, new: float) -> None:
        """Reweight the chains from one β to the next, then take a Gibbs sweep there."""
        network, states = self.network, self.states
        linear = sum(states[layer] @ network.biases[layer] for layer in network.even)
        self.log_weights += (new - old) * (linear - states[0] @ network.base)
        heated = {}
        for layer in network.odd:
            inputs, units = network.total_input(states, layer), network.layer_units[layer]
            heated[layer] = new * inputs
            if new != old:
                self.log_weights += units.log_partition(heated[layer])
                self.log_weights -= units.log_partition(old * inputs)
        network.sweep(states, self.backend, order=network.odd, inputs=heated)
        heated = {layer: new * network.total_input(states, layer) for layer in network.even}
        heated[0] += (1 - new) * network.base
        network.sweep(states, self.backend, order=(*network.even[1:], 0), inputs=heated)

    def travel(self, start: float, end: float, n_temperatures: int) -> np.ndarray:
        """Anneal from one β to another and return the log importance weights."""
        for old, new in pairwise(np.linspace(start, end, n_temperatures + 1).tolist()):
            self.move(old, new)
        return self.log_weights

    def resample(self) -> None:
        """Copy heavy chains over light ones, by systematic resampling, and forget the weights."""
        count, rng = len(self.log_weights), self.backend.rng
        marks = (np.arange(count) + rng.random()) / count
        chosen = np.searchsorted(np.cumsum(softmax(self.log_weights)), marks).clip(max=count - 1)
        self.keep(rng.permutation(chosen))

    def keep(self, index: np.ndarray | slice) -> None:
        self.states = [state[index] for state in self.states]
        self.log_weights = np.zeros(len(self.states[0]))


def effective_size(log_weights: np.ndarray) -> float:
    """Return how many equally weighted chains these are worth."""
    return float(1 / np.square(softmax(log_weights)).sum())
