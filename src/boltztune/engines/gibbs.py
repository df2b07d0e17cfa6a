"""Block Gibbs chains of an RBM: what an engine offers for them, and its plain version.

A chain is a row of visible states, in float32; the hidden units are summed out between sweeps.
"""

from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from boltztune.machine.backends import NumpyBackend, softplus
from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units


class Bases(NamedTuple):
    """The biases of some models without weights, a row for each."""

    visible: np.ndarray
    hidden: np.ndarray

    def log_z(self, units: Units) -> np.ndarray:
        hidden = np.logaddexp(0, self.hidden.astype(np.float64)).sum(1)
        return units.log_partition(self.visible.astype(np.float64)) + hidden

    def draw(self, units: Units, origins: np.ndarray, backend: NumpyBackend) -> np.ndarray:
        """Return a row of visible states from each of the models that ``origins`` lists."""
        return np.ascontiguousarray(units.draw(units.mean(self.visible)[origins], backend))


class Gradient(NamedTuple):
    """The data's statistics less the chains'. ``weights`` may be padded with zeros."""

    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    hidden_mean: np.ndarray  # of the data


class Sampler(Protocol):
    """An RBM's parameters, with a random stream."""

    def load(self, parameters: Parameters, up: float = 1, down: float = 1) -> None:
        """Take a copy of these parameters. ``up`` and ``down`` are as in ``Network``."""

    def log_weights(self, states: np.ndarray) -> np.ndarray:
        """Return −F, but for the units' ``log_measure``, which is the same in every model."""

    def sweep(self, states: np.ndarray, n_sweeps: int) -> None:
        """Move the chains in place."""

    def anneal(
        self, states: np.ndarray, bases: Bases, origins: np.ndarray, betas: np.ndarray
    ) -> np.ndarray:
        """Sweep once at each β but the first, and return the gains in log importance weight.

        Chain i has the energy ``β E + (1 − β) E_base``, with the base ``origins[i]``.
        """

    def gradient(
        self, data: np.ndarray, chains: np.ndarray, offsets: tuple[np.ndarray, np.ndarray]
    ) -> Gradient:
        """Return the gradient, centred on these visible and hidden offsets, as scratch arrays."""


class PlainSampler:
    """The machine's own equations, for any unit type."""

    def __init__(self, units: Units, seed: int) -> None:
        self._units, self._backend = units, NumpyBackend(seed)

    def load(self, parameters: Parameters, up: float = 1, down: float = 1) -> None:
        layer = Parameters(*(array.astype(np.float32) for array in parameters))
        self._rbm = Network(self._units, [layer], up=up, down=down)

    def log_weights(self, states: np.ndarray) -> np.ndarray:
        return -self._rbm.free_energy([states]) - self._units.log_measure(states)

    def sweep(self, states: np.ndarray, n_sweeps: int) -> None:
        layers = [states, None]
        for _ in range(n_sweeps):
            self._rbm.sweep(layers, self._backend)
        states[:] = layers[0]

    def anneal(
        self, states: np.ndarray, bases: Bases, origins: np.ndarray, betas: np.ndarray
    ) -> np.ndarray:
        rbm, layers, gains = self._rbm, [states, states], np.zeros(len(states))
        visible_base, hidden_base = bases.visible[origins], bases.hidden[origins]
        for old, new in pairwise(betas.tolist()):
            slope = rbm.total_input(layers, 1) - hidden_base
            heated = hidden_base + new * slope
            gains += (new - old) * (layers[0] * (rbm.biases[0] - visible_base)).sum(1)
            gains += (softplus(heated) - softplus(hidden_base + old * slope)).sum(1)
            rbm.sweep(layers, self._backend, order=(1,), inputs={1: heated})
            heated = visible_base + new * (rbm.total_input(layers, 0) - visible_base)
            rbm.sweep(layers, self._backend, order=(0,), inputs={0: heated})
        states[:] = layers[0]
        return gains

    def gradient(
        self, data: np.ndarray, chains: np.ndarray, offsets: tuple[np.ndarray, np.ndarray]
    ) -> Gradient:
        def statistics(visible: np.ndarray) -> tuple[np.ndarray, ...]:
            hidden = self._rbm.conditional([visible], 1)
            products = (visible - offsets[0]).T @ (hidden - offsets[1]) / len(visible)
            return products, visible.mean(0), hidden.mean(0)

        of_data = statistics(data)
        weights, visible, hidden = map(np.subtract, of_data, statistics(chains))
        return Gradient(weights, visible, hidden, of_data[2])
