"""A stack's inference as a feed-forward network with a softmax on top, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from boltztune.machine.backends import sigmoid

UNROLLED_SWEEPS = 2


class Update(NamedTuple):
    """Recompute ``layer`` from ``factor`` times the one below and, if ``hears_above``, the next."""

    layer: int
    factor: int
    hears_above: bool


def unroll(depth: int, *, mean_field: bool) -> list[Update]:
    """Return a DBN's upward pass, or a DBM's with some sweeps of mean field after it."""
    layers = range(1, depth + 1)
    if not mean_field or depth == 1:
        return [Update(layer, 1, False) for layer in layers]
    start = [Update(layer, 1 + (layer < depth), False) for layer in layers]
    return start + [Update(layer, 1, layer < depth) for layer in layers] * UNROLLED_SWEEPS


class Node(NamedTuple):
    """One update as it ran. ``below`` and ``above`` are the positions of its inputs on the tape."""

    update: Update
    below: int
    above: int | None
    means: np.ndarray
    output: np.ndarray  # the means, after dropout


@dataclass
class FeedForward:
    """``weights[l]`` and ``biases[l]`` lead into layer ``l + 1``; the last lead to the classes."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    updates: Sequence[Update]

    def probabilities(
        self, visible: np.ndarray, masks: Sequence[np.ndarray] | None = None
    ) -> np.ndarray:
        return self._forward(visible, masks)[1]

    def gradients(
        self, visible: np.ndarray, targets: np.ndarray, masks: Sequence[np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """Return the mean cross-entropy's gradient for ``weights + biases``.

        ``masks`` multiply the hidden layers' outputs, for dropout.
        """
        tape, errors = self._forward(visible, masks)
        errors[np.arange(len(targets)), targets] -= 1
        errors /= len(targets)
        depth = len(self.weights) - 1
        for_weights = {depth: tape[-1].output.T @ errors}
        for_biases = {depth: errors.sum(0)}
        for_outputs = {len(tape) - 1: errors @ self.weights[-1].T}
        for_first: dict[int, np.ndarray] = {}  # the input is the same in every sweep
        for position in reversed(range(1, len(tape))):
            if position not in for_outputs:
                continue
            (layer, factor, _), below, above, means, output = tape[position]
            delta = for_outputs[position] * output * (1 - means)
            _add(for_biases, layer - 1, delta.sum(0))
            if layer == 1:
                _add(for_first, 0, factor * delta)
            else:
                _add(for_weights, layer - 1, tape[below].output.T @ (factor * delta))
                _add(for_outputs, below, (factor * delta) @ self.weights[layer - 1].T)
            if above is not None:
                _add(for_weights, layer, delta.T @ tape[above].output)
                _add(for_outputs, above, delta @ self.weights[layer])
        for_weights[0] = visible.T @ for_first[0]
        return [sums[layer] for sums in (for_weights, for_biases) for layer in range(depth + 1)]

    def _forward(
        self, visible: np.ndarray, masks: Sequence[np.ndarray] | None
    ) -> tuple[list[Node], np.ndarray]:
        tape = [Node(Update(0, 1, False), 0, None, visible, visible)]
        latest, first_input = {0: 0}, visible @ self.weights[0]
        for update in self.updates:
            layer = update.layer
            below, above = latest[layer - 1], latest[layer + 1] if update.hears_above else None
            upward = first_input if layer == 1 else tape[below].output @ self.weights[layer - 1]
            logits = update.factor * upward + self.biases[layer - 1]
            if above is not None:
                logits += tape[above].output @ self.weights[layer].T
            means = sigmoid(logits)
            latest[layer] = len(tape)
            tape.append(
                Node(update, below, above, means, means * masks[layer - 1] if masks else means)
            )
        return tape, softmax(tape[-1].output @ self.weights[-1] + self.biases[-1], axis=1)


def _add(sums: dict[int, np.ndarray], key: int, value: np.ndarray) -> None:
    if key in sums:
        sums[key] += value
    else:
        sums[key] = value
