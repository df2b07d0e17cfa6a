"""Arrays as the kernels want them."""

import numpy as np

CACHE_LINE = 64


def aligned_zeros(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line; a split vector costs two loads."""
    size = 1
    for length in shape:
        size *= length
    spare = np.zeros(size + CACHE_LINE // 4, np.float32)
    skip = -spare.ctypes.data % CACHE_LINE // 4
    return spare[skip : skip + size].reshape(shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba types writable and read-only arrays apart, and would compile for each."""
    view = array.view()
    view.flags.writeable = False
    return view
