"""Arrays as the kernels want them."""

import math

import numpy as np

CACHE_LINE = 64
ALWAYS_OFF = -1e30  # the bias of a padding unit


def aligned_zeros(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line; a split vector costs two loads."""
    size = math.prod(shape)
    spare = np.zeros(size + CACHE_LINE // 4, np.float32)
    skip = -spare.ctypes.data % CACHE_LINE // 4
    return spare[skip : skip + size].reshape(shape)


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def pad(rows: np.ndarray, width: int, filler: float = 0) -> np.ndarray:
    """Return an aligned copy of a vector or a matrix, with its last axis filled up to ``width``."""
    result = aligned_zeros(*rows.shape[:-1], width)
    result[..., : rows.shape[-1]], result[..., rows.shape[-1] :] = rows, filler
    return result


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba types writable and read-only arrays apart, and would compile for each."""
    view = array.view()
    view.flags.writeable = False
    return view
