"""The passes over whole matrices that a training step makes. LLVM vectorises the plain loops."""

import numpy as np

from boltztune.engines.constants import ADAM_EPSILON, ADAM_SECOND_DECAY
from boltztune.engines.fused.compiling import entry_point
from boltztune.engines.fused.simd import FLUSH_DENORMALS, LANES, swap_float_mode, transpose


@entry_point
def copy_transposed(source: np.ndarray, target: np.ndarray) -> None:
    height, width = source.shape
    for row in range(0, height, LANES):
        for column in range(0, width, LANES):
            transpose(source, row * width + column, width, target, column * height + row, height)


@entry_point
def add_two_outer_products(
    matrix: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> None:
    """``matrix += aᵀ b + cᵀ d``; the matrix may be larger."""
    for row in range(len(a)):
        line, left, right = matrix[row], a[row], c[row]
        for column in range(len(b)):
            line[column] += left * b[column] + right * d[column]


@entry_point
def penalise(values: np.ndarray, gradient: np.ndarray, l1: float, l2: float) -> None:
    """Add both penalties' slopes to a flat gradient."""
    first, second = np.float32(l1), np.float32(l2)
    for at in range(len(values)):
        pull = first if values[at] > 0 else -first if values[at] < 0 else np.float32(0)
        gradient[at] -= pull + second * values[at]


@entry_point
def propose(
    values: np.ndarray,
    gradient: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    adam_step: int,
    rate: float,
    momentum: float,
    decay: float,
    l1_penalty: float,
) -> None:
    """Turn a flat ``gradient`` into the step for ``values``. ``adam_step`` counts from 1.

    If it is 0, the step is by momentum. The L1 penalty shrinks a value towards 0 and stops there.
    """
    mode = swap_float_mode(FLUSH_DENORMALS)
    single = np.float32
    kept, fading, zero = single(momentum), single(decay), single(0)
    if adam_step:
        root = np.sqrt((1 - ADAM_SECOND_DECAY) / (1 - ADAM_SECOND_DECAY**adam_step))
        gain, penalty = single((1 - momentum) / (1 - momentum**adam_step)), single(l1_penalty)
        reach, floor = single(rate / root), single(ADAM_EPSILON / root)
        for at in range(len(values)):
            slope, old = gradient[at], values[at]
            first[at] = kept * first[at] + slope
            second[at] = single(ADAM_SECOND_DECAY) * second[at] + slope * slope
            own_rate = reach / (np.sqrt(second[at]) + floor)
            new, cut = old + own_rate * gain * first[at] - fading * old, own_rate * penalty
            gradient[at] = max(new - cut, zero) + min(new + cut, zero) - old
    else:
        own_rate, cut = single(rate), single(rate * l1_penalty / (1 - momentum))
        for at in range(len(values)):
            old = values[at]
            first[at] = kept * first[at] + own_rate * gradient[at] - fading * old
            new = old + first[at]
            gradient[at] = max(new - cut, zero) + min(new + cut, zero) - old
    swap_float_mode(mode)
