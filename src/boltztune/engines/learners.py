"""A feed-forward network in training: what every engine offers, and the plain one."""

import copy
from typing import Protocol

import numpy as np

from boltztune.engines.adam import Adam
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.units import Units


class Learner(Protocol):
    """A network with its output units, Adam's moments and a random stream."""

    def learn(
        self, states: np.ndarray, targets: np.ndarray, known: np.ndarray | None, rate: float
    ) -> None:
        """Take one step, with dropout, on the loss of ``FeedForward.gradients``.

        The weights first shrink by ``rate`` times the decay, which Adam's moments never see.
        """

    def worsened(self, n_rows: int, limits: np.ndarray, length: float) -> np.ndarray:
        """Return the last step's rows, each moved this far in the way that raises its loss most.

        ``limits`` holds each unit's lowest and highest state, to which the result is clipped.
        """

    def means(self, states: np.ndarray) -> np.ndarray:
        """Return the output units' means, without dropout."""

    def has_diverged(self) -> bool: ...

    def network(self) -> FeedForward:
        """Return a copy of the network."""


def start_learner(
    start: FeedForward,
    units: Units,
    *,
    batch_size: int,
    dropout: float,
    decay: float,
    engine: str,
    seed: int,
) -> Learner:
    """The fused engine is imported late: using a saved model should not wait for Numba."""
    if engine == "dense":
        return PlainLearner(start, units, dropout, seed, decay)
    from boltztune.engines.fused.backprop.network import FusedLearner

    return FusedLearner(start, units, batch_size, dropout, seed, decay)


class PlainLearner:
    """A ``Learner`` that runs the equations as they stand."""

    def __init__(
        self, start: FeedForward, units: Units, dropout: float, seed: int, decay: float = 0.0
    ) -> None:
        self._network, self._units, self._dropout = copy.deepcopy(start), units, dropout
        self._adam = Adam(self._network.weights + self._network.biases)
        self._rng, self._decay = np.random.default_rng(seed), decay

    def learn(
        self, states: np.ndarray, targets: np.ndarray, known: np.ndarray | None, rate: float
    ) -> None:
        masks = self._dropout_masks(len(states))
        gradients = self._network.gradients(states, self._units, targets, known, masks)
        for weights in self._network.weights:
            weights *= 1 - rate * self._decay
        self._adam.step(gradients.parameters, rate)
        self._last_step = states, gradients.first_input

    def worsened(self, n_rows: int, limits: np.ndarray, length: float) -> np.ndarray:
        states, for_first = self._last_step
        slopes = (for_first @ self._network.weights[0].T).astype(np.float64)
        direction = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-30)
        return np.clip(states + length * direction, *limits).astype(states.dtype)

    def means(self, states: np.ndarray) -> np.ndarray:
        return self._units.mean(self._network.total_input(states))

    def has_diverged(self) -> bool:
        return not all(np.isfinite(array).all() for array in self._adam.arrays)

    def network(self) -> FeedForward:
        return copy.deepcopy(self._network)

    def _dropout_masks(self, n_rows: int) -> list[np.ndarray]:
        if not self._dropout:
            return []
        shapes = [(n_rows, len(bias)) for bias in self._network.biases[:-1]]
        kept = [self._rng.random(shape, dtype=np.float32) >= self._dropout for shape in shapes]
        return [mask / np.float32(1 - self._dropout) for mask in kept]
