"""New rows from a network."""

from itertools import pairwise

import numpy as np

from boltztune.inference.annealing import Chains, effective_size
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.network import Network
from boltztune.machine.units import Units

MIN_POPULATION = 500  # fewer chains would not represent the modes' shares
MAX_POPULATION = 20_000


def sample_means(
    network: AnyNetwork, count: int, burn_in: int, backend: NumpyBackend
) -> np.ndarray:
    """Return the visible units' means given ``count`` samples of the hidden ones."""
    if isinstance(network, BeliefNetwork):
        means = sample_means(network.top, count, burn_in, backend)
        for rbm in reversed(network.rbms[:-1]):
            means = rbm.decode(backend.bernoulli(means))
        return means
    sizes = [min(MAX_POPULATION, count - done) for done in range(0, count, MAX_POPULATION)]
    return np.concatenate([_anneal(network, size, burn_in, backend) for size in sizes])


def draw_values(
    units: Units, means: np.ndarray, backend: NumpyBackend, graded: np.ndarray | None
) -> np.ndarray:
    """Return a draw from these means, in the user's units.

    ``graded`` marks the columns that keep their mean: a grey level is its unit's probability, and
    a draw of it would be black or white.
    """
    values = units.drawn_values(units.draw(means, backend), backend.rng)
    return values if graded is None else np.where(graded, units.expected_values(means), values)


def _anneal(network: Network, count: int, burn_in: int, backend: NumpyBackend) -> np.ndarray:
    """Population annealing. Cooling alone would fill modes by their width, not their mass."""
    population = max(count, MIN_POPULATION)
    chains = Chains.from_base(network, population, backend)
    n_cooling = max(1, burn_in * 3 // 4)
    for old, new in pairwise(np.linspace(0, 1, n_cooling + 1).tolist()):
        chains.move(old, new)
        if new == 1 or effective_size(chains.log_weights) < population / 2:
            chains.resample()
    chains.keep(slice(count))
    for _ in range(burn_in - n_cooling):  # lets the copies of a chain drift apart
        network.sweep(chains.states, backend)
    return network.conditional(chains.states, 0)
