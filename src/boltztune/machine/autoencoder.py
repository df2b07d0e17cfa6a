"""The autoencoder: a stack unrolled into an encoder, a linear code and a decoder."""

from dataclasses import dataclass

import numpy as np

from boltztune.machine.belief import AnyNetwork
from boltztune.machine.feedforward import FeedForward, Update, unroll
from boltztune.machine.units import Units


def mirrored(weights: list[np.ndarray], biases: list[np.ndarray]) -> FeedForward:
    """Return the network of an encoder's layers and then a decoder's, with the code between."""
    code = len(weights) // 2
    updates = [Update(layer, is_linear=layer == code) for layer in range(1, len(weights))]
    return FeedForward(weights, biases, updates)


@dataclass(frozen=True, eq=False)
class Autoencoder:
    """A ``mirrored`` network, and the pretrained stack that fills the gaps of its input."""

    stack: AnyNetwork
    network: FeedForward

    @property
    def units(self) -> Units:
        return self.stack.units

    @property
    def widest(self) -> int:
        return self.stack.widest

    def infer(self, visible: np.ndarray) -> list[np.ndarray]:
        """Return the visible states with their gaps filled, and the codes."""
        visible = fill_gaps(self.stack, visible)
        return [visible, self._half(0).total_input(visible)]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return self.units.mean(self._half(1).total_input(codes))

    def reconstruct(self, visible: np.ndarray) -> np.ndarray:
        return self.decode(self.infer(visible)[-1])

    def _half(self, number: int) -> FeedForward:
        depth = len(self.stack.layers)
        own = slice(number * depth, (number + 1) * depth)
        updates = unroll(depth - 1, mean_field=False)
        return FeedForward(self.network.weights[own], self.network.biases[own], updates)


def fill_gaps(stack: AnyNetwork, visible: np.ndarray) -> np.ndarray:
    """Return the states with their gaps filled by the stack's mean field."""
    return stack.infer(visible)[0] if np.isnan(visible).any() else visible
