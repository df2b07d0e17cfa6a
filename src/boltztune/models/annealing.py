"""Chains that travel between the independent-columns model and a trained one."""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

from boltztune.engines.backends import NumpyBackend, sigmoid, softplus
from boltztune.models.networks import Directed, Network, Undirected, visible_logits

MIN_POPULATION = 500  # fewer chains would not represent the modes' shares
MAX_POPULATION = 20_000


class Chains:
    """Gibbs chains on the geometric path from the base model (β = 0) to the network (β = 1).

    The odd layers are summed out of the importance weights.
    """

    def __init__(self, network: Undirected, states: list[np.ndarray], backend: NumpyBackend):
        self.network, self.states, self.backend = network, states, backend
        self.log_weights = np.zeros(len(states[0]))

    @classmethod
    def from_base(cls, network: Undirected, count: int, backend: NumpyBackend) -> "Chains":
        means = np.repeat(network.visible_means(network.base[None]), count, axis=0)
        hidden = [np.full((count, len(bias)), 0.5, np.float32) for bias in network.biases[1:]]
        states = [network.units.draw(means, backend), *map(backend.bernoulli, hidden)]
        return cls(network, states, backend)

    def move(self, old: float, new: float) -> None:
        """Reweight the chains from one β to the next, then take a Gibbs sweep there."""
        network, states, backend = self.network, self.states, self.backend
        linear = sum(states[layer] @ network.biases[layer] for layer in network.even)
        self.log_weights += (new - old) * (linear - states[0] @ network.base)
        for layer in network.odd:
            logits = network.logits(states, layer)
            heated = new * logits
            if new != old:
                self.log_weights += (softplus(heated) - softplus(old * logits)).sum(1)
            states[layer] = backend.bernoulli(sigmoid(heated))
        for layer in network.even[1:]:
            states[layer] = backend.bernoulli(sigmoid(new * network.logits(states, layer)))
        logits = new * network.logits(states, 0) + (1 - new) * network.base
        states[0] = network.units.draw(network.visible_means(logits), backend)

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
        chosen = rng.permutation(chosen)
        self.states = [state[chosen] for state in self.states]
        self.log_weights = np.zeros(count)


def effective_size(log_weights: np.ndarray) -> float:
    """Return how many equally weighted chains these are worth."""
    return float(1 / np.square(softmax(log_weights)).sum())


def sample_means(network: Network, count: int, burn_in: int, backend: NumpyBackend) -> np.ndarray:
    """Return the visible units' means given ``count`` samples of the hidden ones."""
    if isinstance(network, Directed):
        means = sample_means(network.top, count, burn_in, backend)
        for layer in network.layers[-2:0:-1]:
            means = sigmoid(visible_logits(layer, backend.bernoulli(means)))
        return network.visible_means(visible_logits(network.layers[0], backend.bernoulli(means)))
    assert isinstance(network, Undirected)
    sizes = [min(MAX_POPULATION, count - done) for done in range(0, count, MAX_POPULATION)]
    return np.concatenate([_anneal(network, size, burn_in, backend) for size in sizes])


def _anneal(network: Undirected, count: int, burn_in: int, backend: NumpyBackend) -> np.ndarray:
    """Population annealing. Cooling alone would fill modes by their width, not their mass."""
    population = max(count, MIN_POPULATION)
    chains = Chains.from_base(network, population, backend)
    n_cooling = max(1, burn_in * 3 // 4)
    for old, new in pairwise(np.linspace(0, 1, n_cooling + 1).tolist()):
        chains.move(old, new)
        if new == 1 or effective_size(chains.log_weights) < population / 2:
            chains.resample()
    chains.states = [state[:count] for state in chains.states]
    chains.log_weights = chains.log_weights[:count]
    for _ in range(burn_in - n_cooling):  # lets the copies of a chain drift apart
        chains.move(1.0, 1.0)
    return network.visible_means(network.logits(chains.states, 0))
