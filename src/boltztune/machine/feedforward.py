"""A stack's inference as a feed-forward network with one more layer on top, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boltztune.machine.backends import sigmoid
from boltztune.machine.units import Units

UNROLLED_SWEEPS = 2


class Update(NamedTuple):
    """Recompute ``layer`` from ``factor`` times the one below and, if ``hears_above``, the next."""

    layer: int
    factor: int = 1
    hears_above: bool = False
    is_linear: bool = False  # then it is not squashed, and nothing of it is dropped


def unroll(depth: int, *, mean_field: bool) -> list[Update]:
    """Return a DBN's upward pass, or a DBM's with some sweeps of mean field after it."""
    layers = range(1, depth + 1)
    if not mean_field or depth == 1:
        return [Update(layer) for layer in layers]
    start = [Update(layer, 1 + (layer < depth)) for layer in layers]
    return start + [Update(layer, 1, layer < depth) for layer in layers] * UNROLLED_SWEEPS


class Node(NamedTuple):
    """One update as it ran. ``below`` and ``above`` are the positions of its inputs on the tape."""

    update: Update
    below: int
    above: int | None
    means: np.ndarray
    output: np.ndarray  # the means, after dropout


class Gradients(NamedTuple):
    parameters: list[np.ndarray]  # for ``weights + biases``
    first_input: np.ndarray  # for ``visible @ weights[0]``


@dataclass
class FeedForward:
    """``weights[l]`` and ``biases[l]`` lead into layer ``l + 1``; the last lead to the output."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    updates: Sequence[Update]

    def total_input(
        self, visible: np.ndarray, masks: Sequence[np.ndarray] | None = None
    ) -> np.ndarray:
        """Return the output units' input. ``masks`` multiply the hidden layers, for dropout."""
        return self._forward(visible, masks)[1]

    def gradients(
        self,
        visible: np.ndarray,
        units: Units,
        targets: np.ndarray,
        known: np.ndarray | None = None,
        masks: Sequence[np.ndarray] | None = None,
    ) -> Gradients:
        """Return the gradient of the rows' mean loss.

        The loss is ``log_partition(x) − targets · x`` over the ``known`` output units: the
        cross-entropy of bits and categories, and half the squared error of numbers.
        """
        tape, inputs = self._forward(visible, masks)
        errors = (units.mean(inputs) - targets) / len(targets)
        if known is not None:
            errors *= known
        depth = len(self.weights) - 1
        for_weights = {depth: tape[-1].output.T @ errors}
        for_biases = {depth: errors.sum(0)}
        for_outputs = {len(tape) - 1: errors @ self.weights[-1].T}
        for_first: dict[int, np.ndarray] = {}  # the input is the same in every sweep
        for position in reversed(range(1, len(tape))):
            if position not in for_outputs:
                continue
            (layer, factor, _, is_linear), below, above, means, output = tape[position]
            delta = for_outputs[position]
            if not is_linear:
                delta = delta * output * (1 - means)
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
        ordered = [sums[layer] for sums in (for_weights, for_biases) for layer in range(depth + 1)]
        return Gradients(ordered, for_first[0])

    def _forward(
        self, visible: np.ndarray, masks: Sequence[np.ndarray] | None
    ) -> tuple[list[Node], np.ndarray]:
        tape = [Node(Update(0), 0, None, visible, visible)]
        latest, first_input = {0: 0}, visible @ self.weights[0]
        for update in self.updates:
            layer = update.layer
            below, above = latest[layer - 1], latest[layer + 1] if update.hears_above else None
            upward = first_input if layer == 1 else tape[below].output @ self.weights[layer - 1]
            logits = update.factor * upward + self.biases[layer - 1]
            if above is not None:
                logits += tape[above].output @ self.weights[layer].T
            means = output = logits if update.is_linear else sigmoid(logits)
            if masks and not update.is_linear:
                output = means * masks[layer - 1]
            latest[layer] = len(tape)
            tape.append(Node(update, below, above, means, output))
        return tape, tape[-1].output @ self.weights[-1] + self.biases[-1]


def _add(sums: dict[int, np.ndarray], key: int, value: np.ndarray) -> None:
    if key in sums:
        sums[key] += value
    else:
        sums[key] = value
