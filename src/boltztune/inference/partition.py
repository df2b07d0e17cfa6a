"""The partition function Z of an undirected network: exactly, from below, and by reverse AIS."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from boltztune.engines.gibbs import Sampler
from boltztune.inference.modes import plain_base
from boltztune.machine.network import Network
from boltztune.machine.rows import BLOCK_VALUES

EXACT_BITS = 20


def enumerated_bits(network: Network) -> float:
    """Return log2 of the number of states that ``exact_log_z`` would visit."""
    return min(_bits(network, network.odd), _bits(network, network.even))


def exact_log_z(network: Network) -> float:
    """Enumerate the odd or the even layers, whichever have fewer states; sum out the others."""
    kept = min(network.odd, network.even, key=lambda layers: _bits(network, layers))
    parts = (-network.free_energy(states, kept) for states in _all_states(network, kept))
    return float(special.logsumexp([special.logsumexp(part) for part in parts]))


def least_log_z(rbm: Network, visible: np.ndarray) -> float:
    """Return a proven floor: the mass of these distinct states, or of the hidden ones near them."""
    floor = -math.inf
    if not rbm.hidden_units.has_unbounded:
        hidden = _distinct(rbm.conditional([visible], 1).round())
        floor = special.logsumexp(-rbm.free_energy([None, hidden], rbm.odd))
    if not rbm.units.has_unbounded:
        floor = max(floor, special.logsumexp(-rbm.free_energy([_distinct(visible)])))
    return float(floor)


def reverse_log_z(
    rbm: Network, sampler: Sampler, starts: np.ndarray, n_temperatures: int
) -> np.ndarray:
    """Return the log Z that reverse AIS from each of these states implies.

    Their mean errs high if they are samples of the model (Burda, Grosse and Salakhutdinov 2015).
    From other rows, it misses whatever mass lies in modes that they cannot reach.
    """
    base, origins = plain_base(rbm), np.zeros(len(starts), np.intp)
    gains = sampler.anneal(starts.copy(), base, origins, np.linspace(1, 0, n_temperatures + 1))
    return base.log_z(rbm)[0] - gains


def _distinct(states: np.ndarray) -> np.ndarray:
    return np.array(list({row.tobytes(): row for row in states + 0.0}.values()), np.float64)


def _bits(network: Network, layers: range) -> float:
    types = [block.type for layer in layers for block in network.layer_units[layer].blocks]
    return sum(
        math.inf if kind.support is None else kind.n_variables * math.log2(len(kind.support))
        for kind in types
    )


def _all_states(network: Network, layers: range) -> Iterator[list[np.ndarray]]:
    """Yield every joint state of these layers, in blocks, by counting in mixed radix."""
    variables = [
        (layer, variable.units, variable.support)
        for layer in layers
        for variable in network.layer_units[layer].variables
    ]
    count = math.prod(len(choices) for _, _, choices in variables)
    step = max(1, BLOCK_VALUES // network.widest)
    for start in range(0, count, step):
        numbers = np.arange(start, min(start + step, count))
        states = [np.zeros((len(numbers), len(bias))) for bias in network.biases]
        for layer, columns, choices in variables:
            numbers, digits = np.divmod(numbers, len(choices))
            states[layer][:, columns] = choices[digits]
        yield states
