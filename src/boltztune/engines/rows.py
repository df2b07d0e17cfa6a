"""Data that has been validated once and is then read in pieces, by any number of threads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from boltztune.engines.units import Units

BLOCK_VALUES = 2**18  # a block's temporaries stay in the processor's cache


class Scaling(NamedTuple):
    """The training mean and deviation of each Gaussian column; 0 and 1 for the others."""

    offset: np.ndarray
    deviation: np.ndarray


@dataclass(frozen=True, eq=False)
class Rows:
    """A matrix in its compact form (bytes, floats or CSR), with its unit types.

    ``dense`` yields ``values * scale`` as ``dtype``, standardised by ``scaling`` if that is set.
    NaN marks a gap.
    """

    values: Any
    units: Units
    has_gaps: bool = False
    scale: float = 1.0
    dtype: type = np.float32
    scaling: Scaling | None = None
    feature_names: np.ndarray | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def take(self, index: np.ndarray | slice) -> "Rows":
        """Return some of the rows."""
        return replace(self, values=self.values[index])

    def standardised(self, scaling: Scaling | None) -> "Rows":
        """Return the same rows in the model's own units."""
        return self if scaling is self.scaling else replace(self, scaling=scaling)

    def dense(self, index: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return rows as an ordinary array, which may be a view and so must not be written to."""
        block = self.values[index]
        if sparse.issparse(block):
            block = block.toarray()
        if self.scale != 1:
            block = block * self.dtype(self.scale)
        if self.scaling is not None:
            block = (block - self.scaling.offset) / self.scaling.deviation
        return np.ascontiguousarray(block, dtype=self.dtype)

    def blocks(self, width: int = 0) -> Iterator[np.ndarray]:
        """Yield all rows in dense pieces, sized for temporaries ``width`` wide."""
        step = max(64, BLOCK_VALUES // max(self.shape[1], width))
        for start in range(0, len(self), step):
            yield self.dense(slice(start, start + step))

    @property
    def _is_plain_bytes(self) -> bool:
        is_array = isinstance(self.values, np.ndarray)
        return is_array and self.values.dtype == np.uint8 and self.scaling is None

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of each column's known values. A column with none gets a neutral value."""
        total = np.zeros(self.shape[1])
        if self._is_plain_bytes:
            # 257 bytes cannot overflow 16 bits, and narrow sums are several times faster.
            for start in range(0, len(self), 257):
                total += self.values[start : start + 257].sum(0, dtype=np.uint16)
            return total * self.scale / len(self)
        if not self.has_gaps and not self.units.has_gaussian:
            for block in self.blocks():
                total += block.sum(0)
            return total / len(self)
        count = np.zeros(self.shape[1])
        for block in replace(self, dtype=np.float64).blocks():
            total += np.nansum(block, axis=0)
            count += (~np.isnan(block)).sum(0)
        neutral = np.full(self.shape[1], 0.5)
        neutral[self.units.gaussian] = 0
        for index in self.units.groups:
            neutral[index] = 1 / index.shape[1]
        return np.where(count > 0, total / np.maximum(count, 1), neutral)

    @cached_property
    def own_scaling(self) -> Scaling | None:
        """The scaling that standardises these rows' Gaussian columns, if there are any."""
        if not self.units.has_gaussian:
            return None
        columns = self.units.gaussian
        squares, count = np.zeros((2, len(columns)))
        for block in replace(self, dtype=np.float64).blocks():
            residuals = block[:, columns] - self.mean[columns]
            squares += np.nansum(residuals**2, axis=0)
            count += (~np.isnan(residuals)).sum(0)
        spread = np.sqrt(squares / np.maximum(count, 1))
        varies = spread > 1e-12 * np.abs(self.mean[columns])
        scaling = Scaling(np.zeros(self.shape[1]), np.ones(self.shape[1]))
        scaling.offset[columns] = self.mean[columns]
        scaling.deviation[columns] = np.where(varies, spread, 1)
        return scaling

    @cached_property
    def for_training(self) -> "Rows":
        """These rows standardised by their own statistics; shared by all trials of a search."""
        if self.own_scaling is None:
            return self
        scaled = self.standardised(self.own_scaling)
        if sparse.issparse(self.values):
            return scaled
        return Rows(np.concatenate(list(scaled.blocks())), self.units, self.has_gaps)

    @cached_property
    def looks_binary(self) -> bool:
        """Whether the first rows hold only bits. It picks the faster of two equal formulas."""
        head = self.dense(slice(16))
        return bool((head * head == head).all())
