"""Real numbers, standardised, as normal units of variance 1."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.units.base import UnitType, ValueReader

_HALF_LOG_2PI = 0.5 * float(np.log(2 * np.pi))


class Gaussian(UnitType):
    recodes = True

    def __init__(self, n_variables: int, n_columns: int = 1) -> None:
        super().__init__(n_variables, n_columns)
        self.offset: np.ndarray = np.zeros(n_variables)
        self.deviation: np.ndarray = np.ones(n_variables)

    def log_measure(self, states: np.ndarray) -> np.ndarray:
        return -0.5 * np.square(states)

    def log_partition(self, inputs: np.ndarray) -> np.ndarray:
        return 0.5 * inputs * inputs + _HALF_LOG_2PI

    def mean(self, inputs: Array, backend: NumpyBackend) -> Array:
        return inputs + 0

    def mean_square(self, means: np.ndarray) -> np.ndarray:
        return 1 + np.square(means)

    def draw(self, means: Array, backend: NumpyBackend) -> Array:
        return backend.as_float(means + backend.normal(means.shape))

    def first_bias(self, means: np.ndarray, margin: float) -> np.ndarray:
        return means

    def calibrated(self, read: ValueReader) -> Self:
        total, count, squares = np.zeros((3, self.n_variables))
        for values in read():
            total += np.nansum(values, axis=0)
            count += (~np.isnan(values)).sum(0)
        offset = total / np.maximum(count, 1)
        for values in read():
            squares += np.nansum((values - offset) ** 2, axis=0)
        spread = np.sqrt(squares / np.maximum(count, 1))
        varies = spread > 1e-12 * np.abs(offset)
        return self.with_calibration({"offset": offset, "deviation": np.where(varies, spread, 1)})

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.deviation

    def expected_values(self, means: np.ndarray) -> np.ndarray:
        return means * self.deviation + self.offset

    def deviations(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.sqrt(variances) * self.deviation

    @property
    def log_scale(self) -> np.ndarray:
        return np.log(self.deviation)

    def calibration(self) -> dict[str, np.ndarray]:
        return {"offset": self.offset, "deviation": self.deviation}

    def with_calibration(self, arrays: Mapping[str, np.ndarray]) -> Self:
        units = type(self)(self.n_variables)
        units.offset = arrays["offset"].reshape(self.n_variables)
        units.deviation = arrays["deviation"].reshape(self.n_variables)
        if units.deviation.min() <= 0:
            raise ValueError("a standard deviation is not positive")
        return units
