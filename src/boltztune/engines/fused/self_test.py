"""A tiny kernel that leans on Numba as the others do, so that a changed Numba shows at once."""

import numpy as np

from boltztune.engines.fused.compiling import entry_point, with_fixed_types
from boltztune.engines.fused.maths import sigmoid
from boltztune.engines.fused.simd import FLUSH_DENORMALS, LANES, load, swap_float_mode, total


@entry_point
def _sum_of_sigmoids(logits: np.ndarray) -> float:
    mode = swap_float_mode(FLUSH_DENORMALS)
    result = total(sigmoid(load(logits, 0, 1)))
    swap_float_mode(mode)
    return result


def run() -> None:
    if abs(with_fixed_types(_sum_of_sigmoids)(np.zeros(LANES, np.float32)) - LANES / 2) > 1e-3:
        raise ArithmeticError("a compiled sigmoid gave a wrong result")
