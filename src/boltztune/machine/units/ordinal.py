"""Ordered categories: a one-hot group whose weights are smooth from one category to the next."""

from functools import cached_property

import numpy as np

from boltztune.machine.units.categorical import Categorical

_SEGMENTS = 4


class Ordinal(Categorical):
    @cached_property
    def basis(self) -> np.ndarray:
        return smooth_basis(np.arange(self.width), np.full(self.width, 1 / self.width))


def smooth_basis(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return states × features: hat functions over the states' order, and their values."""
    n_segments = min(_SEGMENTS, len(values) - 1)
    if n_segments == 0:
        return np.zeros((1, 1))
    positions = np.linspace(0, n_segments, len(values))
    hats = np.maximum(1 - np.abs(positions[:, None] - np.arange(n_segments + 1)), 0)
    centred = values - shares @ values
    return np.column_stack([hats, centred / np.sqrt(shares @ centred**2)])
