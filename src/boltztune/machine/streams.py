"""A random stream for each row, so that its answer does not depend on the rows beside it."""

import numpy as np
from scipy import special

from boltztune.machine.backends import NumpyBackend

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mixed(keys: np.ndarray, seed: int) -> np.ndarray:
    """Derive new 64-bit keys with SplitMix64's finaliser."""
    x = (keys.astype(np.uint64) + np.uint64(1)) * _GOLDEN + np.uint64(seed)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def keys_of(values: np.ndarray, seed: int) -> np.ndarray:
    """Return a key for each row, which equal rows share."""
    with np.errstate(over="ignore"):
        words = np.nan_to_num(values.astype(np.float32) + np.float32(0), nan=-np.pi).view(np.uint32)
    return mixed(words @ (mixed(np.arange(values.shape[1]), 0) | np.uint64(1)), seed)


def as_keys(seed: int | np.ndarray, n_rows: int) -> np.ndarray:
    return seed if isinstance(seed, np.ndarray) else mixed(np.arange(n_rows), seed)


class RowBackend(NumpyBackend):
    """Every draw has a row for each key. It hashes the keys by a new multiply-shift function."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys, self._shared = (keys >> np.uint64(32)).astype(np.uint32), NumpyBackend(0).rng
        self.rng = self  # type: ignore[assignment]

    def uniform(self, shape: tuple[int, ...]) -> np.ndarray:
        factors, offsets = self._shared.integers(2**32, size=(2, *shape[1:]), dtype=np.uint32)
        words = np.multiply.outer(self._keys, factors)
        words += offsets
        words >>= 9
        return (words.view(np.int32).astype(np.float32) + np.float32(0.5)) * np.float32(2**-23)

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        return special.ndtri(self.uniform(shape))

    def random(self, n_rows: int) -> np.ndarray:
        """As a generator's, for the unit types."""
        return self.uniform((n_rows,)).astype(np.float64)
