"""The partition function Z of an undirected network: by enumeration, or by annealing."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import logsumexp, softmax

from boltztune.engines.backends import NumpyBackend, softplus
from boltztune.engines.rows import BLOCK_VALUES
from boltztune.models.annealing import Chains, effective_size
from boltztune.models.gaps import clamped_chain
from boltztune.models.networks import Undirected

EXACT_BITS = 20
SETTLING_SWEEPS = 50


def enumerated_bits(network: Undirected) -> float:
    """Return log2 of the number of states that ``exact_log_z`` would visit."""
    return min(_odd_bits(network), _even_bits(network))


def exact_log_z(network: Undirected) -> float:
    """Enumerate the odd or the even layers, whichever have fewer states; sum out the others."""
    if _odd_bits(network) <= _even_bits(network):
        parts = (_log_weight_of_odd(network, x) for x in _all_states(network, network.odd))
    else:
        parts = (network.log_weight(x) for x in _all_states(network, network.even))
    return float(logsumexp([logsumexp(part) for part in parts]))


def annealed_log_z(
    network: Undirected, n_chains: int, n_temperatures: int, backend: NumpyBackend
) -> tuple[float, float, float]:
    """Return AIS's estimate of log Z, its standard error, and the effective number of chains."""
    log_weights = Chains.from_base(network, n_chains, backend).travel(0, 1, n_temperatures)
    log_z = _base_log_z(network) + logsumexp(log_weights) - math.log(n_chains)
    stderr = softmax(log_weights).std(ddof=1) * math.sqrt(n_chains)
    return float(log_z), float(stderr), effective_size(log_weights)


def reverse_log_z(
    network: Undirected, visible: np.ndarray, n_temperatures: int, backend: NumpyBackend
) -> tuple[float, float]:
    """Return the log Z that reverse AIS from these rows implies, and its standard error.

    AIS errs low, which flatters the model; this errs high (Burda, Grosse and Salakhutdinov 2015).
    """
    settling = clamped_chain(network, visible.astype(np.float32), backend)
    for _ in range(SETTLING_SWEEPS):
        _, states = next(settling)
    estimates = _base_log_z(network) - Chains(network, states, backend).travel(1, 0, n_temperatures)
    return float(estimates.mean()), float(estimates.std(ddof=1) / math.sqrt(len(estimates)))


def _base_log_z(network: Undirected) -> float:
    n_hidden = sum(map(len, network.biases[1:]))
    visible = network.units.log_partition(network.base[None].astype(np.float64))[0]
    return float(visible + n_hidden * math.log(2))


def _odd_bits(network: Undirected) -> float:
    return sum(len(network.biases[layer]) for layer in network.odd)


def _even_bits(network: Undirected) -> float:
    units = network.units
    if units.has_gaussian:
        return math.inf
    visible = len(units.bernoulli) + sum(len(x) * math.log2(x.shape[1]) for x in units.groups)
    return visible + sum(len(network.biases[layer]) for layer in network.even[1:])


def _all_states(network: Undirected, layers: Sequence[int]) -> Iterator[list[np.ndarray]]:
    """Yield every joint state of these layers, in blocks, by counting in mixed radix."""
    variables: list[tuple[int, np.ndarray, np.ndarray]] = []  # layer, columns, values they can take
    for layer in layers:
        bits = np.arange(len(network.biases[layer])) if layer else network.units.bernoulli
        variables += [(layer, column, np.array([[0], [1]])) for column in bits[:, None]]
        if layer == 0:
            variables += [(0, x, np.eye(len(x))) for index in network.units.groups for x in index]
    count = math.prod(len(choices) for _, _, choices in variables)
    step = max(1, BLOCK_VALUES // max(map(len, network.biases)))
    for start in range(0, count, step):
        numbers = np.arange(start, min(start + step, count))
        states = [np.zeros((len(numbers), len(bias))) for bias in network.biases]
        for layer, columns, choices in variables:
            numbers, digits = np.divmod(numbers, len(choices))
            states[layer][:, columns] = choices[digits]
        yield states


def _log_weight_of_odd(network: Undirected, states: list[np.ndarray]) -> np.ndarray:
    total = network.units.log_partition(network.logits(states, 0))
    for layer in network.odd:
        total += states[layer] @ network.biases[layer]
    for layer in network.even[1:]:
        total += softplus(network.logits(states, layer)).sum(1)
    return total
