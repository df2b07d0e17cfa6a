"""The partition function Z of an undirected network: by enumeration, or by annealing."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp, softmax

from boltztune.inference.annealing import Chains, effective_size
from boltztune.inference.gaps import clamped_chain
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.machine.rows import BLOCK_VALUES

EXACT_BITS = 20
SETTLING_SWEEPS = 50


def enumerated_bits(network: Network) -> float:
    """Return log2 of the number of states that ``exact_log_z`` would visit."""
    return min(_bits(network, network.odd), _bits(network, network.even))


def exact_log_z(network: Network) -> float:
    """Enumerate the odd or the even layers, whichever have fewer states; sum out the others."""
    kept = min(network.odd, network.even, key=lambda layers: _bits(network, layers))
    parts = (-network.free_energy(states, kept) for states in _all_states(network, kept))
    return float(logsumexp([logsumexp(part) for part in parts]))


def annealed_log_z(
    network: Network, n_chains: int, n_temperatures: int, backend: NumpyBackend
) -> tuple[float, float, float]:
    """Return AIS's estimate of log Z, its standard error, and the effective number of chains."""
    log_weights = Chains.from_base(network, n_chains, backend).travel(0, 1, n_temperatures)
    log_z = _base_log_z(network) + logsumexp(log_weights) - math.log(n_chains)
    stderr = softmax(log_weights).std(ddof=1) * math.sqrt(n_chains)
    return float(log_z), float(stderr), effective_size(log_weights)


def reverse_log_z(
    network: Network, visible: np.ndarray, n_temperatures: int, backend: NumpyBackend
) -> tuple[float, float]:
    """Return the log Z that reverse AIS from these rows implies, and its standard error.

    AIS errs low, which flatters the model; this errs high (Burda, Grosse and Salakhutdinov 2015).
    """
    settling = clamped_chain(network, visible.astype(np.float32), backend)
    for _ in range(SETTLING_SWEEPS):
        _, states = next(settling)
    estimates = _base_log_z(network) - Chains(network, states, backend).travel(1, 0, n_temperatures)
    return float(estimates.mean()), float(estimates.std(ddof=1) / math.sqrt(len(estimates)))


def _base_log_z(network: Network) -> float:
    n_hidden = sum(map(len, network.biases[1:]))
    visible = network.units.log_partition(network.base[None].astype(np.float64))[0]
    return float(visible + n_hidden * math.log(2))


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
