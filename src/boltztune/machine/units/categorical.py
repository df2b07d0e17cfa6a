"""Categories: groups of units of which exactly one is on."""

import numpy as np

from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.units.base import UnitType


class Categorical(UnitType):
    takes_fractions = True

    @property
    def support(self) -> np.ndarray:
        return np.eye(self.width)

    def log_partition(self, inputs: np.ndarray) -> np.ndarray:
        # SciPy's logsumexp costs far more per call, and a DBN's sweep makes one for each unit.
        members = np.ascontiguousarray(self._grouped(inputs).T)  # sums run along whole rows
        top = members.max(0)
        return (top + np.log(np.exp(members - top).sum(0))).T

    def mean(self, inputs: Array, backend: NumpyBackend) -> Array:
        return backend.softmax(self._grouped(inputs)).reshape(inputs.shape)

    def mean_square(self, means: np.ndarray) -> np.ndarray:
        return means

    def draw(self, means: Array, backend: NumpyBackend) -> Array:
        cumulative = self._grouped(means).cumsum(-1)
        threshold = backend.uniform((*cumulative.shape[:2], 1))
        passed = backend.as_float(threshold < cumulative)
        passed[..., -1] = 1  # rounding may leave the total just short of 1
        passed[..., 1:] = passed[..., 1:] - passed[..., :-1]
        return passed.reshape(means.shape)

    def first_bias(self, means: np.ndarray, margin: float) -> np.ndarray:
        return np.log(np.clip(means, margin, 1 - margin))

    def state_numbers(self, values: np.ndarray) -> np.ndarray | None:
        members = self._grouped(values)
        gaps = np.isnan(members[..., 0])
        if not (gaps | (members.max(-1) == 1)).all():
            return None
        return np.where(gaps, -1, members.argmax(-1))

    def first_invalid(self, values: np.ndarray) -> tuple[int, int, str] | None:
        members = values.reshape(len(values), self.n_variables, -1)
        is_valid = (np.abs(members.sum(-1) - 1) < 1e-3) | np.isnan(members).all(-1)
        if is_valid.all():
            return None
        row, variable = np.argwhere(~is_valid)[0]
        advice = "Set exactly one of its columns to 1, or all to NaN if the category is unknown."
        return row, variable, f"is not one-hot. {advice}"

    def _grouped(self, array: Array) -> Array:
        """Return rows × units as rows × variables × width."""
        return array.reshape(len(array), array.shape[1] // self.width, self.width)
