"""New rows from a network."""

import numpy as np

from boltztune.engines.population import resampled
from boltztune.engines.samplers import sampler_of
from boltztune.inference.annealing import Annealer
from boltztune.inference.equilibrium import Equilibrium, undirected_part
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.network import Network
from boltztune.machine.units import Units

MIN_POPULATION = 500  # fewer chains would not represent the modes' shares
MAX_POPULATION = 20_000


def sample_means(
    network: AnyNetwork,
    count: int,
    burn_in: int,
    backend: NumpyBackend,
    equilibrium: Equilibrium | None = None,
) -> np.ndarray:
    """Return the visible units' means given ``count`` samples of the hidden ones."""
    rbm = undirected_part(network)
    if equilibrium is not None and not equilibrium.holds_for(rbm):
        equilibrium = None
    parts = []
    for done in range(0, count, MAX_POPULATION):
        visible = _chains(rbm, min(MAX_POPULATION, count - done), burn_in, backend, equilibrium)
        parts.append(rbm.decode(backend.bernoulli(rbm.conditional([visible], 1))))
    means = np.concatenate(parts)
    if not isinstance(network, BeliefNetwork):
        return means[:, : network.units.n_units]
    for lower in reversed(network.rbms[:-1]):
        means = lower.decode(backend.bernoulli(means))
    return means


def draw_values(
    units: Units, means: np.ndarray, backend: NumpyBackend, graded: np.ndarray | None
) -> np.ndarray:
    """Return a draw from these means, in the user's units.

    ``graded`` marks the columns that keep their mean: a grey level is its unit's probability, and
    a draw of it would be black or white.
    """
    values = units.drawn_values(units.draw(means, backend), backend.rng)
    return values if graded is None else np.where(graded, units.expected_values(means), values)


def _chains(
    rbm: Network, count: int, burn_in: int, backend: NumpyBackend, equilibrium: Equilibrium | None
) -> np.ndarray:
    """Start from the model's own samples, or else anneal a population into its modes."""
    n_cooling = max(1, burn_in * 3 // 4)
    if equilibrium is None:
        annealer = Annealer(rbm, None, backend)
        population = annealer.run(max(count, MIN_POPULATION), n_cooling, resampling=True)
        chosen = backend.rng.permutation(resampled(population.log_weights, count, backend.rng))
        states, sampler = population.states[chosen], annealer.sampler
    else:
        states = equilibrium.draw(rbm, count, backend)
        sampler = sampler_of(rbm, int(backend.rng.integers(2**63)))
    sampler.sweep(states, burn_in - n_cooling)  # lets the copies of a chain drift apart
    return states
