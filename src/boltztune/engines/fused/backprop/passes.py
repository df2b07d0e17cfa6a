"""What surrounds the matrix products, in one pass over memory each. Arrays are padded."""

import numpy as np

from boltztune.engines.constants import ADAM_FIRST_DECAY
from boltztune.engines.fused.compiling import entry_point
from boltztune.engines.fused.maths import adam, mix, sigmoid, uniform
from boltztune.engines.fused.simd import (
    LANES,
    clamp,
    fma,
    is_less,
    lane_numbers,
    load,
    store,
    swap_float_mode,
    total,
    zeros,
)

_REGISTERS = 2  # two sigmoids at a time hide each other's latency
_STEP = _REGISTERS * LANES
_TINY = 1e-30  # a row that is fitted perfectly has no slope, and stays


@entry_point
def set_float_mode(mode: int) -> int:
    """Set how this thread treats denormals, and return the mode that it had."""
    return swap_float_mode(np.uint32(mode))


@entry_point
def activate(
    output: np.ndarray,
    upward: np.ndarray,
    bias: np.ndarray,
    shape: tuple[int, int],
    factor: float,
    hears_above: bool,
    is_linear: bool,
    dropout: float,
    key: int,
) -> None:
    """Sum a layer's inputs, squash them and drop some. ``output`` has the input from above."""
    stride, gain = output.shape[1], 1 / (1 - dropout)
    for row in range(shape[0]):
        row_key = mix(key, row)
        for unit in range(0, shape[1], _STEP):
            place = row * stride + unit
            x = fma(load(upward, place, _REGISTERS), factor, load(bias, unit, _REGISTERS))
            if hears_above:
                x = x + load(output, place, _REGISTERS)
            if not is_linear:
                x = sigmoid(x)
            if dropout:
                x = x * is_less(dropout, uniform(row_key, lane_numbers(_REGISTERS) + unit)) * gain
            store(output, place, x)


@entry_point
def pass_back(
    slopes: np.ndarray,
    output: np.ndarray,
    for_bias: np.ndarray,
    shape: tuple[int, int],
    factor: float,
    is_linear: bool,
    dropout: float,
) -> None:
    """Turn the loss's slopes for a layer's output into those for its input from below."""
    stride = output.shape[1]
    for row in range(shape[0]):
        for unit in range(0, shape[1], _STEP):
            place = row * stride + unit
            delta = load(slopes, place, _REGISTERS)
            if not is_linear:
                x = load(output, place, _REGISTERS)
                delta = delta * x * fma(x, dropout - 1, 1.0)
            store(for_bias, unit, load(for_bias, unit, _REGISTERS) + delta)
            store(slopes, place, delta * factor)


@entry_point
def climb(
    slopes: np.ndarray, rows: np.ndarray, limits: np.ndarray, n_rows: int, length: float
) -> None:
    """Replace each row's slopes by the row, moved this far along them and kept within limits."""
    stride = rows.shape[1]
    for start in range(0, n_rows * stride, stride):
        squares = zeros(_REGISTERS)
        for place in range(start, start + stride, _STEP):
            squares = fma(load(slopes, place, _REGISTERS), load(slopes, place, _REGISTERS), squares)
        factor = length / np.sqrt(total(squares) + _TINY)
        for unit in range(0, stride, _STEP):
            place = start + unit
            moved = fma(load(slopes, place, _REGISTERS), factor, load(rows, place, _REGISTERS))
            low, high = load(limits, unit, _REGISTERS), load(limits, stride + unit, _REGISTERS)
            store(slopes, place, clamp(moved, low, high))


@entry_point
def adam_step(
    state: np.ndarray,
    shape: tuple[int, int],
    scale: float,
    kept: float,
    rate: float,
    epsilon: float,
) -> None:
    """``state`` stacks a matrix, its gradient over ``scale``, and the moments as decaying sums."""
    stride, plane = state.shape[2], state.shape[1] * state.shape[2]
    for row in range(shape[0]):
        for place in range(row * stride, row * stride + shape[1], LANES):
            gradient = load(state, plane + place, 1) * scale
            first, second = load(state, 2 * plane + place, 1), load(state, 3 * plane + place, 1)
            first, second, spread = adam(first, second, gradient, ADAM_FIRST_DECAY, epsilon)
            store(state, 2 * plane + place, first)
            store(state, 3 * plane + place, second)
            shrunk = load(state, place, 1) * kept
            store(state, place, fma(first / spread, -rate, shrunk))
