"""Any undirected machine as an RBM: its even layers are visible, and its odd ones hidden."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units
from boltztune.machine.units.layer import Block


def as_rbm(network: Network) -> Network:
    """Return the RBM with the same energy. Its first visible units are the network's own."""
    if len(network.layers) == 1:
        return network
    visible_bias, hidden_bias = sides(network, network.biases)
    weights = np.zeros((len(visible_bias), len(hidden_bias)), visible_bias.dtype)
    for level, layer in enumerate(network.layers):
        link(network, weights, level)[:] = layer.weights
    base = np.concatenate(
        [network.base, np.zeros(len(visible_bias) - len(network.base), np.float32)]
    )
    even, odd = (reduce(_beside, network.layer_units[first::2]) for first in (0, 1))
    return Network(even, [Parameters(weights, visible_bias, hidden_bias)], base, hidden=[odd])


def as_layers(network: Network, rbm: Parameters) -> list[Parameters]:
    """Undo ``as_rbm``, for other parameters of the same shapes."""
    levels = range(len(network.biases))
    biases = [rbm[1 + level % 2][_span(network, level)].copy() for level in levels]
    weights = [link(network, rbm.weights, level).copy() for level in levels[:-1]]
    return list(map(Parameters, weights, biases, biases[1:]))


def sides(network: Network, layers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Join an array for each layer into one for the even layers and one for the odd."""
    even, odd = ([layers[level] for level in side] for side in (network.even, network.odd))
    return np.concatenate(even, axis=-1), np.concatenate(odd, axis=-1)


def link(network: Network, weights: np.ndarray, level: int) -> np.ndarray:
    """Return the view of the RBM's weights that joins a layer to the one above it."""
    lower, upper = _span(network, level), _span(network, level + 1)
    return weights[upper, lower].T if level % 2 else weights[lower, upper]


def _span(network: Network, level: int) -> slice:
    first = sum(map(len, network.biases[level % 2 : level : 2]))
    return slice(first, first + len(network.biases[level]))


def _beside(units: Units, hidden: Units) -> Units:
    """Return one layer of both. A hidden layer is one block, with a unit for each variable."""
    sizes, count = (units.n_columns, units.n_units, units.n_variables), hidden.n_units
    blocks = [*units.blocks, Block(hidden.blocks[0].type, *(slice(x, x + count) for x in sizes))]
    n_columns, n_units, n_variables = (size + count for size in sizes)
    return replace(
        units, blocks=blocks, n_columns=n_columns, n_units=n_units, n_variables=n_variables
    )
