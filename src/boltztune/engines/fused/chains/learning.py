"""The passes over whole matrices that a training step makes. LLVM vectorises the plain loops."""

from functools import cached_property
from typing import Any

import numpy as np

from boltztune.engines.fused.compiling import entry_point, inlined
from boltztune.engines.fused.maths import adam
from boltztune.engines.fused.simd import FLUSH_DENORMALS, LANES, swap_float_mode, transpose
from boltztune.engines.solver import Solver


@entry_point
def copy_transposed(source: np.ndarray, target: np.ndarray) -> None:
    height, width = source.shape
    for row in range(0, height, LANES):
        for column in range(0, width, LANES):
            transpose(source, row * width + column, width, target, column * height + row, height)


@entry_point
def add_two_outer_products(
    result: np.ndarray,
    matrix: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    d: np.ndarray,
) -> None:
    """``result = matrix + aᵀ b + cᵀ d``, without the matrix's padding."""
    for row in range(len(a)):
        target, line, left, right = result[row], matrix[row], a[row], c[row]
        for column in range(len(b)):
            target[column] = line[column] + left * b[column] + right * d[column]


@entry_point
def _penalise(values: np.ndarray, gradient: np.ndarray, l1: float, l2: float) -> None:
    first, second = np.float32(l1), np.float32(l2)
    for at in range(len(values)):
        pull = first if values[at] > 0 else -first if values[at] < 0 else np.float32(0)
        gradient[at] -= pull + second * values[at]


@inlined
def _shrunk(value: Any, cut: Any) -> Any:
    return max(value - cut, np.float32(0)) + min(value + cut, np.float32(0))


@entry_point
def _propose(arrays: tuple[np.ndarray, ...], gradient: np.ndarray, rates: Any) -> None:
    """Turn a flat gradient into the step. Without second moments, that is by momentum."""
    (values, first, second), single = arrays, np.float32
    rate, momentum, decay, cut = (
        single(rates[0]),
        single(rates[1]),
        single(rates[2]),
        single(rates[3]),
    )
    mode = swap_float_mode(FLUSH_DENORMALS)
    if len(second):
        for at in range(len(values)):
            first[at], second[at], spread = adam(
                first[at], second[at], gradient[at], momentum, rates[4]
            )
            old, reach = values[at], np.float32(1) / spread
            gradient[at] = _shrunk(old + reach * rate * first[at] - decay * old, reach * cut) - old
    else:
        for at in range(len(values)):
            old = values[at]
            first[at] = momentum * first[at] + rate * gradient[at] - decay * old
            gradient[at] = _shrunk(old + first[at], cut) - old
    swap_float_mode(mode)


class FusedSolver(Solver):
    """The same steps in one pass over each array, all of which are contiguous float32."""

    flush_steps = 0

    @cached_property
    def _flat(self) -> list[tuple[np.ndarray, ...]]:
        groups = zip(self._arrays, self._first, self._second, strict=True)
        return [tuple(array.reshape(-1) for array in group) for group in groups]

    def _penalise(self, weights: np.ndarray, gradient: np.ndarray, l1: float, l2: float) -> None:
        _penalise(weights.reshape(-1), gradient.reshape(-1), l1, l2)

    def _propose(
        self,
        number: int,
        gradient: np.ndarray,
        rate: float,
        decay: float,
        cut: float,
        epsilon: float,
    ) -> np.ndarray:
        rates = rate, float(self._rule.momentum), decay, cut, epsilon
        _propose(self._flat[number], gradient.reshape(-1), rates)
        return gradient
