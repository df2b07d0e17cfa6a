"""Joint training of all layers of a DBM, on any backend."""

from collections.abc import Sequence

import numpy as np

from boltztune.engines.backends import Array, NumpyBackend
from boltztune.engines.dense import Batches, all_moderate
from boltztune.engines.records import OFFSET_RATE, Parameters
from boltztune.engines.rows import Rows

MEAN_FIELD_SWEEPS = 8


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
        self.backend, self.units = backend, rows.units.on(backend)
        self.batches = Batches(rows, rows.mean, backend)
        self.batch_size, self.gibbs_steps, self.decays = batch_size, gibbs_steps, decays
        self.offsets: list[Array] = []
        self.chains: list[Array] = []

    def train(self, order: np.ndarray, learning_rate: float) -> None:
        """Take one step for each batch of the rows in ``order``."""
        order = self.batches.index(order)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(order), self.batch_size):
                data = self.mean_field(*self.batches.read(order[start : start + self.batch_size]))
                self._move_offsets(data)
                self._advance_chains(data)
                self.learn(data, self.chains, learning_rate)

    def is_finite(self) -> bool:
        return all_moderate([*self.weights, *self.biases])

    def parameters(self) -> list[Parameters]:
        arrays = zip(self.weights, self.biases, self.biases[1:], strict=False)
        return [Parameters(*map(self.backend.get, layer)) for layer in arrays]

    def mean_field(self, visible: Array, missing: Array | None) -> list[Array]:
        """Return every layer's means, given the known visible values."""
        top, means = len(self.weights), [visible]
        for layer in range(1, top + 1):
            upward = (2 if layer < top else 1) * (means[-1] @ self.weights[layer - 1])
            means.append(self.backend.sigmoid(upward + self.biases[layer]))
        from_visible = visible @ self.weights[0]
        for _ in range(MEAN_FIELD_SWEEPS):
            if missing is not None:
                means[0] = self.backend.xp.where(missing, self._conditional(means, 0), visible)
                from_visible = means[0] @ self.weights[0]
            for layer in range(1, top + 1):
                means[layer] = self._conditional(means, layer, from_visible if layer == 1 else None)
        return means

    def learn(self, data: list[Array], model: list[Array], learning_rate: float) -> None:
        """Move the parameters along the centred gradient between two sets of states."""
        concat, add_scaled = self.backend.xp.concat, self.backend.add_scaled
        pairs = list(zip(data, model, strict=True))
        bias_gradients = [seen.mean(0) - dreamt.mean(0) for seen, dreamt in pairs]
        centred = [concat(pair) - offset for pair, offset in zip(pairs, self.offsets, strict=True)]
        n_data = len(data[0])
        for layer, weights in enumerate(self.weights):
            above = centred[layer + 1]
            signed = concat([above[:n_data] / n_data, above[n_data:] / -len(model[0])])
            gradient = centred[layer].T @ signed
            bias_gradients[layer] -= gradient @ self.offsets[layer + 1]
            bias_gradients[layer + 1] -= self.offsets[layer] @ gradient
            weights *= 1 - learning_rate * self.decays[layer]
            add_scaled(weights, learning_rate, gradient)
        for bias, gradient in zip(self.biases, bias_gradients, strict=True):
            add_scaled(bias, learning_rate, gradient)

    def _conditional(self, states: list[Array], layer: int, upward: Array | None = None) -> Array:
        logits = self.biases[layer]
        if layer < len(self.weights):
            logits = logits + states[layer + 1] @ self.weights[layer].T
        if layer == 0:
            return self.units.mean(logits, self.backend)
        if upward is None:
            upward = states[layer - 1] @ self.weights[layer - 1]
        return self.backend.sigmoid(logits + upward)

    def _draw(self, means: Array, layer: int) -> Array:
        return self.backend.bernoulli(means) if layer else self.units.draw(means, self.backend)

    def _move_offsets(self, data: list[Array]) -> None:
        if not self.offsets:
            self.offsets = [self.backend.put(self.batches.mean), *(x.mean(0) for x in data[1:])]
        for offset, means in zip(self.offsets[1:], data[1:], strict=True):
            offset += OFFSET_RATE * (means.mean(0) - offset)

    def _advance_chains(self, data: list[Array]) -> None:
        if not self.chains:
            self.chains = [self._draw(means, layer) for layer, means in enumerate(data)]
        layers = range(len(self.chains))
        for _ in range(self.gibbs_steps):
            for layer in (*layers[::2], *layers[1::2]):
                self.chains[layer] = self._draw(self._conditional(self.chains, layer), layer)
