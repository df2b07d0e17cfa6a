"""Numbers as ordered bins. Unlike a bell curve, bins can be sharp, skewed or mostly zero."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from boltztune.machine.units.base import ValueReader
from boltztune.machine.units.bins import Bins, cut_into_bins
from boltztune.machine.units.categorical import Categorical
from boltztune.machine.units.ordinal import hat_basis, smooth_basis

_NO_BINS = cut_into_bins(np.zeros(0))


class Binned(Categorical):
    """One column of numbers, and a unit for each of its bins."""

    takes_fractions = False
    recodes = True
    stands_alone = True
    _cutting: ClassVar[dict[str, bool]] = {}

    def __init__(self, n_variables: int = 1, n_columns: int = 1) -> None:
        super().__init__(1, 1)
        self.bins = _NO_BINS

    @property
    def width(self) -> int:
        return len(self.bins.shares)

    @cached_property
    def basis(self) -> np.ndarray:
        return smooth_basis(self.bins.means, self.bins.shares)

    def first_invalid(self, values: np.ndarray) -> None:
        return None

    def calibrated(self, read: ValueReader) -> Self:
        values = np.concatenate(list(read())).ravel()
        return self._with_bins(cut_into_bins(values, **self._cutting))

    def state_numbers(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), -1, self.bins.find(values))

    def encode(self, values: np.ndarray) -> np.ndarray:
        one_hot = np.vstack([self.support, np.full(self.width, np.nan)]).astype(np.float32)
        return one_hot[self.state_numbers(values)[:, 0]]

    def expected_values(self, means: np.ndarray) -> np.ndarray:
        # Measured from a bin, rounding in the chances cannot move a number that is far from 0.
        origin = self.bins.means[self.bins.shares.argmax()]
        return origin + means @ (self.bins.means - origin)[:, None]

    def deviations(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        squares = (self.bins.means - self.expected_values(means)) ** 2 + self.bins.variances
        return np.sqrt((means * squares).sum(1, keepdims=True))

    def drawn_values(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.bins.draw(states.argmax(1), rng)[:, None]

    def log_density_within(self, values: np.ndarray) -> np.ndarray:
        return self.bins.log_density_within(values) + self.log_scale

    @property
    def log_scale(self) -> np.ndarray:
        return np.log([self.bins.deviation])

    def calibration(self) -> dict[str, np.ndarray]:
        return self.bins.as_vectors()

    def with_calibration(self, arrays: Mapping[str, np.ndarray]) -> Self:
        return self._with_bins(Bins.from_vectors(arrays))

    def _with_bins(self, bins: Bins) -> Self:
        units = type(self)()
        units.bins = bins
        return units


class OpenBinned(Binned):
    """A number under direct couplings, which place it within its bin, so that fewer bins do.

    Either end has a bin for one row, whose bias says how likely a value beyond it is. Trends are
    left to the couplings: in the basis they would make a mode where all columns are extreme.
    """

    _cutting: ClassVar = {"open_ended": True}

    @cached_property
    def basis(self) -> np.ndarray:
        return hat_basis(self.width)


class Levels(Binned):
    """Ordered categories that are written as numbers in one column, such as grades 1 to 6.

    Each value of training is a bin. Its probability is no density, and a gap gets the likeliest.
    """

    _cutting: ClassVar = {"each_value_alone": True}

    def filled_values(self, means: np.ndarray) -> np.ndarray:
        return self.bins.means[means.argmax(1), None]

    def log_density_within(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(values.shape) + self.log_scale
