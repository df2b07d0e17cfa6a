"""The Python side of fused backpropagation. It owns every array, as the kernels check nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from boltztune.engines.constants import ADAM_FIRST_DECAY, adam_factors
from boltztune.engines.fused.backprop import passes
from boltztune.engines.fused.backprop.products import BLOCK, multiply
from boltztune.engines.fused.memory import aligned_zeros, pad, round_up
from boltztune.engines.fused.simd import FLUSH_DENORMALS
from boltztune.machine.feedforward import FeedForward, Update
from boltztune.machine.units import Units

_PLAIN, _LEFT_TRANSPOSED, _RIGHT_TRANSPOSED = (False, False), (True, False), (False, True)


_padded = partial(round_up, multiple=BLOCK)


class _Trained:
    """A matrix or a bias, stacked with its gradient and with Adam's two moments."""

    def __init__(self, start: np.ndarray) -> None:
        self.shape = n_rows, n_columns = np.atleast_2d(start).shape
        self.state = aligned_zeros(4, _padded(n_rows) if start.ndim == 2 else 1, _padded(n_columns))
        self.values, self.gradient = self.state[:2]
        self.values[:n_rows, :n_columns] = start
        self._own_shape = start.shape

    def unpadded(self, plane: np.ndarray) -> np.ndarray:
        return plane[: self.shape[0], : self.shape[1]].copy().reshape(self._own_shape)


class _Node(NamedTuple):
    """One update, with the positions of its inputs on the tape and its own arrays."""

    update: Update
    below: int
    above: int | None
    dropout: float
    output: np.ndarray
    slopes: np.ndarray


class FusedLearner:
    """The twin of ``learners.Learner``, for batches of up to ``batch_size`` rows."""

    def __init__(
        self,
        start: FeedForward,
        units: Units,
        batch_size: int,
        dropout: float,
        seed: int,
        decay: float = 0.0,
    ) -> None:
        self._updates, self._units, self._decay = start.updates, units, decay
        self._rng, self._n_steps = np.random.default_rng(seed), 0
        self._weights, self._biases = ([*map(_Trained, x)] for x in (start.weights, start.biases))
        self._widths = [len(start.weights[0]), *map(len, start.biases)]
        self._height, widest = _padded(batch_size), _padded(max(self._widths))
        self._upward = [self._for_batch(layer) for layer in range(len(self._widths))]
        self._strips = aligned_zeros(BLOCK * BLOCK + self._height * widest)
        self._masks = np.zeros(self._height * widest // BLOCK, np.int64)

        inputs = self._for_batch(0)
        self._tape = [_Node(Update(0), 0, None, 0.0, inputs, self._for_batch(0))]
        # Bits are squashed on the way, and any other output units afterwards.
        last = Update(len(start.weights), is_linear=not units.all_bernoulli)
        latest = {0: 0}
        for update in (*start.updates, last):
            layer = update.layer
            above = latest[layer + 1] if update.hears_above else None
            share = 0.0 if update.is_linear or update is last else float(dropout)
            arrays = self._for_batch(layer), self._for_batch(layer)
            self._tape.append(_Node(update, latest[layer - 1], above, share, *arrays))
            latest[layer] = len(self._tape) - 1

    def learn(
        self, states: np.ndarray, targets: np.ndarray, known: np.ndarray | None, rate: float
    ) -> None:
        n_rows = len(states)
        with _denormals_flushed():
            means = self._forward(states, self._draw_key())
            errors = self._tape[-1].slopes[:n_rows, : self._widths[-1]]
            np.subtract(means, targets, out=errors)
            if known is not None:
                errors *= known
            self._backward(n_rows)
            self._n_steps += 1
            factor, epsilon = adam_factors(self._n_steps, ADAM_FIRST_DECAY)
            for group, kept in (self._weights, 1.0 - rate * self._decay), (self._biases, 1.0):
                for x in group:
                    passes.adam_step(x.state, x.shape, 1 / n_rows, kept, rate * factor, epsilon)

    def adversarial(self, n_rows: int, limits: np.ndarray, length: float) -> np.ndarray:
        inputs, width = self._tape[0], self._widths[0]
        padded = pad(limits, _padded(width))
        with _denormals_flushed():
            self._down(inputs.slopes, self._upward[1], 0, n_rows)
            passes.climb(inputs.slopes, inputs.output, padded, n_rows, float(length))
        return inputs.slopes[:n_rows, :width].copy()

    def means(self, states: np.ndarray) -> np.ndarray:
        means = np.empty((len(states), self._widths[-1]), np.float32)
        with _denormals_flushed():
            for start in range(0, len(states), self._height):
                batch = slice(start, start + self._height)
                means[batch] = self._forward(states[batch], None)
        return means

    def has_diverged(self) -> bool:
        return not all(np.isfinite(x.values).all() for x in (*self._weights, *self._biases))

    def network(self) -> FeedForward:
        weights, biases = (
            [x.unpadded(x.values) for x in xs] for xs in (self._weights, self._biases)
        )
        return FeedForward(weights, biases, self._updates)

    def _forward(self, states: np.ndarray, key: int | None) -> np.ndarray:
        """Return the output's means. Without a key, nothing is dropped."""
        n_rows, tape, widths = len(states), self._tape, self._widths
        tape[0].output[:n_rows, : widths[0]] = states
        for position, (update, below, above, dropout, output, _) in enumerate(tape[1:], 1):
            layer, upward = update.layer, self._upward[update.layer]
            if layer > 1 or position == 1:  # the input is the same in every sweep
                self._up(upward, tape[below].output, layer - 1, n_rows)
            if above is not None:
                self._down(output, tape[above].output, layer, n_rows)
            passes.activate(
                output,
                upward,
                self._biases[layer - 1].values,
                (n_rows, widths[layer]),
                float(update.factor),
                update.hears_above,
                update.is_linear,
                0.0 if key is None else dropout,
                (key or 0) + layer,
            )
        output = tape[-1].output[:n_rows, : widths[-1]]
        return output if self._units.all_bernoulli else self._units.mean(output)

    def _backward(self, n_rows: int) -> None:
        """Pass the slopes of the tape's last node down. Each sum begins with its first term."""
        tape, for_first = self._tape, self._upward[1]
        reached, has_gradient = {len(tape) - 1}, set[int]()

        def add_to_gradient(level: int, lower: np.ndarray, upper: np.ndarray) -> None:
            weights = self._weights[level]
            shape, adds = (weights.shape[0], n_rows, weights.shape[1]), level in has_gradient
            self._multiply(weights.gradient, lower, upper, shape, _LEFT_TRANSPOSED, adds)
            has_gradient.add(level)

        for_first.fill(0)
        for bias in self._biases:
            bias.gradient.fill(0)
        for position in reversed(range(1, len(tape))):
            if position not in reached:
                continue
            (layer, factor, _, is_linear), below, above, dropout, output, slopes = tape[position]
            for_bias, shape = self._biases[layer - 1].gradient, (n_rows, self._widths[layer])
            is_linear |= position == len(tape) - 1  # the output's slopes are for its input already
            passes.pass_back(slopes, output, for_bias, shape, float(factor), is_linear, dropout)
            if layer == 1:
                for_first += slopes
            else:
                add_to_gradient(layer - 1, tape[below].output, slopes)
                self._down(tape[below].slopes, slopes, layer - 1, n_rows, below in reached)
                reached.add(below)
            if above is not None:  # then the factor is 1
                add_to_gradient(layer, slopes, tape[above].output)
                self._up(tape[above].slopes, slopes, layer, n_rows, above in reached)
                reached.add(above)
        add_to_gradient(0, tape[0].output, for_first)

    def _up(
        self, result: np.ndarray, lower: np.ndarray, level: int, n_rows: int, adds: bool = False
    ) -> None:
        weights = self._weights[level]
        self._multiply(result, lower, weights.values, (n_rows, *weights.shape), _PLAIN, adds)

    def _down(
        self, result: np.ndarray, upper: np.ndarray, level: int, n_rows: int, adds: bool = False
    ) -> None:
        weights = self._weights[level]
        shape = n_rows, *weights.shape[::-1]
        self._multiply(result, upper, weights.values, shape, _RIGHT_TRANSPOSED, adds)

    def _multiply(self, *arguments: object) -> None:
        multiply(*arguments, self._strips, self._masks)

    def _for_batch(self, layer: int) -> np.ndarray:
        return aligned_zeros(self._height, _padded(self._widths[layer]))

    def _draw_key(self) -> int:
        return int(self._rng.integers(2**62))


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """An unused weight's moments decay into denormals, which are slow."""
    mode = passes.set_float_mode(FLUSH_DENORMALS)
    try:
        yield
    finally:
        passes.set_float_mode(mode)
