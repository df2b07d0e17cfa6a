"""The box that an optimizer moves in, and how a point in it becomes parameter values.

A point is a flat vector: one block of ``block`` components for each variable in turn.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltztune.optimizers.protocol import Params
from boltztune.optimizers.space import Dimension

Array = NDArray[np.float64]

BLOCK_SIZES = {"real": 1, "complex": 2, "quaternion": 4, "octonion": 8}
VALID_ENCODINGS = (
    f"{', '.join(BLOCK_SIZES)}; with another norm, as quaternion-l1 or octonion-linf; "
    "quaternion-norm and quaternion-sine; and hybrids such as real+quaternion"
)
_NAME = re.compile(r"(complex|quaternion|octonion)-l(inf|\d{1,3}(?:\.\d{1,3})?)")
_OF_THE_FIRST_PAPER = ("quaternion-norm", "quaternion-sine")


class Encoding(NamedTuple):
    block: int
    p: float = 2  # of the norm


def read_encoding(name: str) -> Encoding:
    """Raise ``KeyError`` unless this names one encoding."""
    if (found := _NAME.fullmatch(name)) and float(found[2]):
        return Encoding(BLOCK_SIZES[found[1]], float(found[2]))
    return Encoding(BLOCK_SIZES["quaternion" if name in _OF_THE_FIRST_PAPER else name])


def is_encoding(name: str) -> bool:
    """A hybrid has to express any value in each of its parts, which the first paper's cannot."""
    parts = name.split("+")
    can_mix = len(set(parts)) == len(parts) and set(parts).isdisjoint(_OF_THE_FIRST_PAPER)
    try:
        return all(map(read_encoding, parts)) and (len(parts) == 1 or can_mix)
    except KeyError:
        return False


class Box:
    """The unit cube. A block's p-norm, over the largest possible, is a fraction of the range.

    With ``rounds`` the fraction is laid on the variable's own axis, as in the papers, so that the
    ends of an integer range get half a share.
    """

    def __init__(
        self, space: Mapping[str, Dimension], block: int, rounds: bool = False, p: float = 2
    ) -> None:
        self.space, self.block, self.rounds, self.p = space, block, rounds, p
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
        fractions = self.fractions(points)
        if self.rounds:
            positions = self._axis_low * (1 - fractions) + self._axis_high * fractions
            return self._values(positions, "from_axis")
        return self._values(fractions, "from_unit")

    def fractions(self, points: Array) -> Array:
        """Return where each variable lies in its range."""
        if self.block == 1:
            return points
        if self.p == 2:
            return self._norms(points) / math.sqrt(self.block)
        blocks = points.reshape(len(points), -1, self.block)
        largest = blocks.max(axis=2, keepdims=True)  # taken out, so that no power underflows
        shares = np.divide(blocks, largest, out=np.ones_like(blocks), where=largest > 0)
        return largest[..., 0] * np.mean(shares**self.p, axis=2) ** (1 / self.p)

    def points_at(self, fractions: Array, rng: np.random.Generator) -> Array:
        """Return points with these fractions: in a random direction, or else on the diagonal."""
        drawn = self.sample(rng, len(fractions))
        blocks = (
            drawn.reshape(*fractions.shape, -1) * (fractions / self.fractions(drawn))[..., None]
        )
        fits = blocks.max(axis=2, keepdims=True) <= 1
        return np.where(fits, blocks, fractions[..., None]).reshape(len(fractions), -1)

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

    def fractions(self, points: Array) -> Array:
        return (points - self.low) / np.where(self.high > self.low, self.high - self.low, 1)

    def points_at(self, fractions: Array, rng: np.random.Generator) -> Array:
        return self.low + (self.high - self.low) * fractions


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


class SineBox(Box):
    """LibOPT's first map: ``(U − L) / (2 (sin‖q‖ + 1e-5))``, clamped to the range.

    It never gives less than half the range's width.
    """

    def decode(self, points: Array) -> list[Params]:
        widths = self._axis_high - self._axis_low
        return self._values(widths / (2 * (np.sin(self._norms(points)) + 1e-5)), "from_axis")


def make_box(space: Mapping[str, Dimension], encoding: str, preset: str) -> Box:
    if encoding in _OF_THE_FIRST_PAPER:
        return (NormBox if encoding == "quaternion-norm" else SineBox)(space, 4)
    if encoding == "real" and preset == "paper":
        return RawBox(space)
    block, p = read_encoding(encoding)
    return Box(space, block, preset == "paper", p)
