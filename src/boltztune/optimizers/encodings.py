"""The box that an optimizer moves in, and how a point in it becomes parameter values.

A point is a flat vector: one block of ``block`` components for each variable in turn.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from boltztune.optimizers.protocol import Params
from boltztune.optimizers.space import Dimension

Array = NDArray[np.float64]

BLOCK_SIZES = {"real": 1, "complex": 2, "quaternion": 4, "octonion": 8, "quaternion-norm": 4}


class Box:
    """The unit cube. A block's norm, over the largest possible, is a fraction of the range.

    With ``rounds`` the fraction is laid on the variable's own axis, as in the papers, so that the
    ends of an integer range get half a share.
    """

    def __init__(self, space: Mapping[str, Dimension], block: int, rounds: bool = False) -> None:
        self.space, self.block, self.rounds = space, block, rounds
        self.n_variables = len(space)
        self.size = self.n_variables * block
        self.low, self.high = np.zeros(self.size), np.ones(self.size)
        self._axis_low, self._axis_high = np.array([d.axis for d in space.values()], float).T

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """Draw ``count`` fresh points."""
        return self.low + (self.high - self.low) * rng.random((count, self.size))

    def clip(self, points: Array) -> Array:
        return np.minimum(np.maximum(points, self.low), self.high)

    def decode(self, points: Array) -> list[Params]:
        fractions = points if self.block == 1 else self._norms(points) / math.sqrt(self.block)
        if self.rounds:
            positions = self._axis_low * (1 - fractions) + self._axis_high * fractions
            return self._values(positions, "from_axis")
        return self._values(fractions, "from_unit")

    def _norms(self, points: Array) -> Array:
        return np.sqrt(np.square(points).reshape(len(points), -1, self.block).sum(axis=2))

    def _values(self, numbers: Array, method: str) -> list[Params]:
        maps = [(name, getattr(dimension, method)) for name, dimension in self.space.items()]
        return [
            {name: convert(x) for (name, convert), x in zip(maps, row, strict=True)}
            for row in numbers.tolist()
        ]


class RawBox(Box):
    """Each variable in its own units: the papers' real-valued runs."""

    def __init__(self, space: Mapping[str, Dimension]) -> None:
        super().__init__(space, 1)
        self.low, self.high = self._axis_low, self._axis_high

    def decode(self, points: Array) -> list[Params]:
        return self._values(points, "from_axis")


class NormBox(Box):
    """The first paper read literally: Gaussian blocks, whose norm is clamped to the range."""

    def __init__(self, space: Mapping[str, Dimension], block: int) -> None:
        super().__init__(space, block)
        # There are no walls. These only keep a diverging swarm from overflowing.
        self.high = np.full(self.size, 1e100)
        self.low = -self.high

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        return rng.standard_normal((count, self.size))

    def decode(self, points: Array) -> list[Params]:
        return self._values(self._norms(points), "nearest")


def make_box(space: Mapping[str, Dimension], encoding: str, preset: str) -> Box:
    if encoding == "quaternion-norm":
        return NormBox(space, BLOCK_SIZES[encoding])
    if encoding == "real" and preset == "paper":
        return RawBox(space)
    return Box(space, BLOCK_SIZES[encoding], rounds=preset == "paper")
