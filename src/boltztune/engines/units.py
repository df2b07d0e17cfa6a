"""The types of the visible units, and their distributions given the hidden ones."""

import copy
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from boltztune._errors import InputError
from boltztune.engines.backends import Array, NumpyBackend, softplus

HALF_LOG_2PI = 0.5 * float(np.log(2 * np.pi))


class Units:
    """Which columns are Bernoulli, Gaussian (of unit variance) or part of a one-hot group.

    ``groups`` holds one index matrix (groups × size) for each group size, so that all groups of
    a size are handled in one operation.
    """

    def __init__(self, visible: str | Iterable[str], n_columns: int) -> None:
        self.n_columns = n_columns
        self.visible = visible if isinstance(visible, str) else _type_names(visible, n_columns)
        members: dict[str, list[int] | range] = {}
        if isinstance(visible, str):
            members[visible] = range(n_columns)
        else:
            members = _columns_by_type(self.visible)
        self.bernoulli = _as_index(members.pop("bernoulli", []))
        self.gaussian = _as_index(members.pop("gaussian", []))
        by_size = defaultdict(list)
        for name, columns in members.items():
            if name.partition(":")[0] != "categorical":
                raise InputError(
                    f'visible holds {name!r}. Use "bernoulli", "gaussian", or "categorical:NAME" '
                    "for each column of a one-hot group."
                )
            by_size[len(columns)].append(columns)
        self.groups = [np.array(groups) for groups in by_size.values()]
        self.all_bernoulli = len(self.bernoulli) == n_columns
        self.all_gaussian = len(self.gaussian) == n_columns
        self.has_gaussian = len(self.gaussian) > 0

    def on(self, backend: NumpyBackend) -> "Units":
        """Return the same units with their index arrays on the backend's device."""
        moved = copy.copy(self)
        moved.gaussian = backend.put(self.gaussian)
        moved.groups = [backend.put(index) for index in self.groups]
        return moved

    def mean(self, logits: Array, backend: NumpyBackend) -> Array:
        """Return the expected values, given each unit's total input."""
        if self.all_gaussian:
            return logits + 0  # callers write to the result
        means = backend.sigmoid(logits)
        if self.has_gaussian:
            means[:, self.gaussian] = logits[:, self.gaussian]
        for index in self.groups:
            means[:, index] = backend.softmax(logits[:, index])
        return means

    def draw(self, means: Array, backend: NumpyBackend) -> Array:
        """Return one sample for each row of expected values."""
        if self.all_gaussian:
            return backend.as_float(means + backend.normal(means.shape))
        values = backend.bernoulli(means)
        if self.has_gaussian:
            centres = means[:, self.gaussian]
            values[:, self.gaussian] = backend.as_float(centres + backend.normal(centres.shape))
        for index in self.groups:
            cumulative = means[:, index].cumsum(-1)
            threshold = backend.uniform((len(means), len(index), 1))
            passed = backend.as_float(threshold < cumulative)
            passed[..., -1] = 1  # rounding may leave the total just short of 1
            passed[..., 1:] = passed[..., 1:] - passed[..., :-1]
            values[:, index] = passed
        return values

    def log_partition(self, logits: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Return ``log Σ_v exp(v·logits + log_measure(v))`` per row, over the ``known`` columns."""
        terms = softplus(logits)
        if self.has_gaussian:
            terms[:, self.gaussian] = 0.5 * logits[:, self.gaussian] ** 2 + HALF_LOG_2PI
        for index in self.groups:
            # SciPy's logsumexp costs far more per call, and a DBN's sweep makes one for each unit.
            members = logits.T[index]  # (group, member, row): sums run along whole rows
            top = members.max(1)
            totals = top + np.log(np.exp(members - top[:, None]).sum(1))
            terms[:, index] = totals.T[..., None] / index.shape[1]
        if known is not None:
            terms *= known
        return terms.sum(1, dtype=np.float64)

    def log_measure(self, values: np.ndarray) -> np.ndarray:
        """Return the part of ``−energy`` that no parameter touches: ``−v²/2`` per Gaussian unit."""
        return -0.5 * np.square(values[:, self.gaussian]).sum(1, dtype=np.float64)

    def independent_bias(self, means: np.ndarray, margin: float = 1e-3) -> np.ndarray:
        """Return the biases that give these column means without any hidden unit."""
        shares = np.clip(means.astype(np.float64), margin, 1 - margin)
        bias = np.log(shares / (1 - shares))
        bias[self.gaussian] = means[self.gaussian]
        for index in self.groups:
            bias[index] = np.log(shares[index])
        return bias.astype(np.float32)


def _as_index(columns: list[int] | range) -> np.ndarray:
    return np.arange(len(columns)) if isinstance(columns, range) else np.array(columns, np.intp)


def _type_names(visible: Iterable[str], n_columns: int) -> list[str]:
    types = [str(name) for name in visible] if isinstance(visible, Iterable) else []
    if len(types) != n_columns:
        raise InputError(
            f"visible names {len(types)} unit types, but the data has {n_columns} columns. "
            "Give one type for all columns, or one for each."
        )
    return types


def _columns_by_type(types: Iterable[str]) -> dict[str, list[int] | range]:
    members: dict[str, list[int]] = defaultdict(list)
    for column, name in enumerate(types):
        members[name].append(column)
    return dict(members)
