"""A feed-forward network in training, by the equations as they stand."""

import copy

import numpy as np

from boltztune.engines.constants import ADAM_FIRST_DECAY
from boltztune.engines.rule import UpdateRule
from boltztune.engines.solver import Solver, Variables
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.units import Units


class Learner:
    """A network with its output units, Adam's moments and a random stream."""

    def __init__(
        self, start: FeedForward, units: Units, dropout: float, seed: int, decay: float = 0.0
    ) -> None:
        self._network, self._units, self._dropout = copy.deepcopy(start), units, dropout
        variables = Variables(self._network.weights, self._network.biases)
        self._adam = Solver(variables, UpdateRule(momentum=ADAM_FIRST_DECAY, solver="adam"))
        self._rng, self._decay = np.random.default_rng(seed), decay

    def learn(
        self, states: np.ndarray, targets: np.ndarray, known: np.ndarray | None, rate: float
    ) -> None:
        """Take one step, with dropout, down the loss of ``FeedForward.gradients``.

        The weights also shrink by ``rate`` times the decay, which Adam's moments never see.
        """
        masks = self._dropout_masks(len(states))
        gradients = self._network.gradients(states, self._units, targets, known, masks)
        self._adam.step(gradients.parameters, -rate, rate * self._decay)
        self._last_step = states, gradients.first_input

    def adversarial(self, n_rows: int, limits: np.ndarray, length: float) -> np.ndarray:
        """Return the last step's rows, each moved this far in the way that raises its loss most.

        ``limits`` holds each unit's lowest and highest state, to which the result is clipped.
        """
        states, for_first = self._last_step
        slopes = (for_first @ self._network.weights[0].T).astype(np.float64)
        direction = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-30)
        return np.clip(states + length * direction, *limits).astype(states.dtype)

    def means(self, states: np.ndarray) -> np.ndarray:
        return self._units.mean(self._network.total_input(states))

    def has_diverged(self) -> bool:
        return not all(
            np.isfinite(array).all() for array in self._network.weights + self._network.biases
        )

    def network(self) -> FeedForward:
        return copy.deepcopy(self._network)

    def _dropout_masks(self, n_rows: int) -> list[np.ndarray]:
        if not self._dropout:
            return []
        shapes = [(n_rows, len(bias)) for bias in self._network.biases[:-1]]
        kept = [self._rng.random(shape, dtype=np.float32) >= self._dropout for shape in shapes]
        return [mask / np.float32(1 - self._dropout) for mask in kept]
