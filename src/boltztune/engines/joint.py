"""Joint training of all layers of a DBM, on any backend."""

from collections.abc import Sequence

import numpy as np

from boltztune.engines.batches import Batches
from boltztune.engines.constants import OFFSET_RATE
from boltztune.engines.protocol import any_diverged
from boltztune.engines.stepping import Stepper
from boltztune.engines.ties import Ties
from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows

MEAN_FIELD_SWEEPS = 8


def mean_field(
    network: Network, visible: Array, missing: Array | None, backend: NumpyBackend
) -> list[Array]:
    """Return every layer's means after a fixed number of sweeps."""
    means = network.upward_pass(visible, backend)
    from_visible = network.from_below(means, 1)
    for _ in range(MEAN_FIELD_SWEEPS):
        network.mean_field_sweep(means, missing, from_visible, backend)
    return means


class JointTrainer:
    """Data statistics by mean field, model statistics by persistent chains, every layer centred.

    Layer 0 is the visible one. ``weights[l]`` joins layers ``l`` and ``l + 1``, and shrinks by
    ``decays[l]`` times the learning rate in each step.
    """

    def __init__(
        self,
        layers: Sequence[Parameters],
        rows: Rows,
        backend: NumpyBackend,
        *,
        batch_size: int,
        gibbs_steps: int,
        decays: Sequence[float],
    ) -> None:
        biases = [layers[0].visible_bias, *(layer.hidden_bias for layer in layers)]
        self.weights = [backend.put(layer.weights) for layer in layers]
        self.biases = [backend.put(bias) for bias in biases]
        shared = list(map(Parameters, self.weights, self.biases, self.biases[1:]))
        self.backend, self.network = backend, Network(rows.units.on(backend), shared)
        self.batches, self.ties = Batches(rows, rows.mean, backend), Ties(rows.units, backend)
        self._stepper = Stepper(self.batches, batch_size)
        self.gibbs_steps, self.decays = gibbs_steps, decays
        self.offsets: list[Array] = []
        self.chains: list[Array] = []

    def train(self, order: np.ndarray, learning_rate: float) -> None:
        """Take one step for each batch of the rows in ``order``."""
        self._stepper.run(self._step, order, learning_rate)

    def has_diverged(self) -> bool:
        return any_diverged(*self.weights, *self.biases)

    def parameters(self) -> list[Parameters]:
        return [Parameters(*map(self.backend.get, layer)) for layer in self.network.layers]

    def _step(self, index: Array, learning_rate: float) -> None:
        data = mean_field(self.network, *self.batches.read(index), self.backend)
        self._move_offsets(data)
        self._advance_chains(data)
        self._learn(data, self.chains, learning_rate)

    def _learn(self, data: list[Array], model: list[Array], learning_rate: float) -> None:
        """Move the parameters along the centred gradient between two sets of states."""
        concat, add_scaled = self.backend.xp.concat, self.backend.add_scaled
        pairs = list(zip(data, model, strict=True))
        bias_gradients = [of_data.mean(0) - of_model.mean(0) for of_data, of_model in pairs]
        centred = [concat(pair) - offset for pair, offset in zip(pairs, self.offsets, strict=True)]
        n_data = len(data[0])
        for layer, weights in enumerate(self.weights):
            above = centred[layer + 1]
            signed = concat([above[:n_data] / n_data, above[n_data:] / -len(model[0])])
            gradient = centred[layer].T @ signed
            if layer == 0:
                self.ties.project(gradient)
            bias_gradients[layer] -= gradient @ self.offsets[layer + 1]
            bias_gradients[layer + 1] -= self.offsets[layer] @ gradient
            weights *= 1 - learning_rate * self.decays[layer]
            add_scaled(weights, learning_rate, gradient)
        for bias, gradient in zip(self.biases, bias_gradients, strict=True):
            add_scaled(bias, learning_rate, gradient)

    def _move_offsets(self, data: list[Array]) -> None:
        if not self.offsets:
            self.offsets = [self.backend.put(self.batches.mean), *(x.mean(0) for x in data[1:])]
        for offset, means in zip(self.offsets[1:], data[1:], strict=True):
            offset += OFFSET_RATE * (means.mean(0) - offset)

    def _advance_chains(self, data: list[Array]) -> None:
        network = self.network
        if not self.chains:
            pairs = zip(network.layer_units, data, strict=True)
            self.chains = [units.draw(means, self.backend) for units, means in pairs]
        states = list(self.chains)
        for _ in range(self.gibbs_steps):
            network.sweep(states, self.backend, order=(*network.even, *network.odd))
        for chain, state in zip(self.chains, states, strict=True):
            chain[:] = state
