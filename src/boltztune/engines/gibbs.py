"""Block Gibbs chains of an RBM, by the machine's own equations.

A chain is a row of visible states, in float32; the hidden units are summed out between sweeps.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from boltztune.engines.solver import follow
from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units


class Bases(NamedTuple):
    """The biases of some models without weights, a row for each."""

    visible: np.ndarray
    hidden: np.ndarray

    def log_z(self, rbm: Network) -> np.ndarray:
        pairs = zip(rbm.layer_units, self, strict=True)
        return np.add(*(units.log_partition(bias.astype(np.float64)) for units, bias in pairs))

    def draw(self, units: Units, origins: np.ndarray, backend: NumpyBackend) -> np.ndarray:
        """Return a row of visible states from each of the models that ``origins`` lists."""
        return np.ascontiguousarray(units.draw(units.mean(self.visible)[origins], backend))


def contrast(
    data: list[Array], model: list[Array], offsets: list[Array], backend: NumpyBackend
) -> list[Array]:
    """Return the data's statistics less the model's: for each layer's weights, then each bias.

    With ``offsets`` the weights' are centred, after the hidden offsets have followed the data.
    """
    share, model_share = 1 / len(data[0]), 1 / len(model[0])
    for_biases = [  # on a small batch, NumPy's mean costs three times its sum
        (x - y).sum(0) * share if len(x) == len(y) else x.sum(0) * share - y.sum(0) * model_share
        for x, y in zip(data, model, strict=True)
    ]
    for_weights = []
    for low, high in pairwise(range(len(data))):
        left, right = [data[low], model[low]], [data[high] * share, model[high] * -model_share]
        if offsets:  # centering's two outer products ride along in the one matrix product
            follow(offsets[high], right[0].sum(0))
            left += [offsets[low][None], for_biases[low][None]]
            right += [-for_biases[high][None], -offsets[high][None]]
        for_weights.append(backend.xp.concat(left).T @ backend.xp.concat(right))
    return for_weights + for_biases


class Sampler:
    """An RBM's parameters and a random stream, for any unit type."""

    def __init__(self, rbm: Network, seed: int) -> None:
        self._rbm, self._backend = rbm, NumpyBackend(seed)

    def load(self, parameters: Parameters, up: float = 1, down: float = 1) -> None:
        """Take a copy of these parameters. ``up`` and ``down`` are as in ``Network``."""
        layer = Parameters(*(array.astype(np.float32) for array in parameters))
        self._rbm = replace(self._rbm, layers=[layer], up=up, down=down)

    def log_weights(self, states: np.ndarray) -> np.ndarray:
        """Return −F, but for the units' ``log_measure``, which is the same in every model."""
        return -self._rbm.free_energy([states]) - self._rbm.units.log_measure(states)

    def sweep(self, states: np.ndarray, n_sweeps: int) -> None:
        """Move the chains in place."""
        layers = [states, None]
        for _ in range(n_sweeps):
            self._rbm.sweep(layers, self._backend)
        states[:] = layers[0]

    def anneal(
        self, states: np.ndarray, bases: Bases, origins: np.ndarray, betas: np.ndarray
    ) -> np.ndarray:
        """Sweep once at each β but the first, and return the gains in log importance weight.

        Chain i has the energy ``β E + (1 − β) E_base``, with the base ``origins[i]``.
        """
        rbm, layers, gains = self._rbm, [states, states], np.zeros(len(states))
        visible_base, hidden_base = bases.visible[origins], bases.hidden[origins]
        partition = rbm.hidden_units.log_partition
        for old, new in pairwise(betas.tolist()):
            slope = rbm.total_input(layers, 1) - hidden_base
            heated = hidden_base + new * slope
            gains += (new - old) * (layers[0] * (rbm.biases[0] - visible_base)).sum(1)
            gains += partition(heated) - partition(hidden_base + old * slope)
            rbm.sweep(layers, self._backend, order=(1,), inputs={1: heated})
            heated = visible_base + new * (rbm.total_input(layers, 0) - visible_base)
            rbm.sweep(layers, self._backend, order=(0,), inputs={0: heated})
        states[:] = layers[0]
        return gains

    def gradient(
        self, data: np.ndarray, chains: np.ndarray, offsets: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Return the ``contrast`` of these two sets of visible states, as scratch arrays."""
        of_data, of_chains = ([x, self._rbm.conditional([x], 1)] for x in (data, chains))
        return contrast(of_data, of_chains, offsets, self._backend)
