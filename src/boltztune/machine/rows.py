"""Data that has been validated once and is then read in pieces, by any number of threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from boltztune._limits import check_limit
from boltztune.machine.streams import mixed
from boltztune.machine.units import Units

BLOCK_VALUES = 2**18  # a block's temporaries stay in the processor's cache
_LARGER_FOR_CELLS = 4
_EVERYTHING = slice(None)


@dataclass(frozen=True, eq=False)
class Rows:
    """A matrix in its compact form (bytes, floats or CSR), with its unit types.

    The user's values are ``values * scale``, and NaN marks a gap. States come as ``dtype``, and
    need calibrated units. A row with the weight 2 counts as that row twice.
    """

    values: Any
    units: Units
    has_gaps: bool = False
    scale: float = 1.0
    dtype: type = np.float32
    feature_names: np.ndarray | None = None
    weights: np.ndarray | None = None
    clusters: np.ndarray | None = None  # rows with the same number are held out together
    places: np.ndarray | None = None  # where the rows stand in their file, which seeds their draws

    @classmethod
    def of_states(cls, states: np.ndarray) -> Self:
        """Wrap an array without gaps that needs no encoding, such as a hidden layer's means."""
        dtype = np.float64 if states.dtype == np.float64 else np.float32
        return cls(states, Units.bits(states.shape[1]), dtype=dtype)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def take(self, index: np.ndarray | slice) -> Self:
        """Return some of the rows."""
        by_row = {name: getattr(self, name) for name in ("values", "weights", "clusters", "places")}
        return replace(self, **{name: x[index] for name, x in by_row.items() if x is not None})

    def placed(self, first: int = 0) -> Self:
        """Return these rows with ``places``, counted from ``first`` unless they have some."""
        places = np.uint64(first) + np.arange(len(self), dtype=np.uint64)
        return self if self.places is not None else replace(self, places=places)

    def keys_by_place(self, seed: int) -> np.ndarray:
        return mixed(np.arange(len(self)) if self.places is None else self.places, seed)

    @cached_property
    def epoch_length(self) -> int:
        """The weights' sum if they are whole numbers, else the count of rows that have any."""
        if self.weights is None:
            return len(self)
        are_counts = (self.weights % 1 == 0).all()
        return int(self.weights.sum() if are_counts else np.count_nonzero(self.weights))

    def epoch_order(self, rng: np.random.Generator, *, shuffle: bool) -> np.ndarray:
        """Return an epoch's row numbers. A row comes as often as its weight says, on average."""
        order = np.arange(len(self))
        if self.weights is not None:
            shift = 0.5
            if (self.weights % 1).any():  # in the rows' own order, a pattern would beat with ours
                order, shift = rng.permutation(order), rng.random()
            ends = np.cumsum(self.weights[order]) * (self.epoch_length / self.weights.sum())
            places = np.searchsorted(ends, np.arange(self.epoch_length) + shift, "right")
            order = np.sort(order[places.clip(max=len(self) - 1)])
        return order[rng.permutation(len(order))] if shuffle else order

    def _unweighted(self) -> Self:
        """Return plain rows with the same distribution."""
        order = self.epoch_order(np.random.default_rng(0), shuffle=False)
        return replace(self, values=self.values[order], weights=None, clusters=None)

    def with_units(self, units: Units) -> Self:
        """Return the same rows as a model with these units sees them."""
        return self if units is self.units else replace(self, units=units)

    def beside(self, other: "Rows") -> Self:
        """Return these rows with the other's columns last, not yet calibrated."""
        names: list[Any] = []
        for at, part in enumerate((self.units, other.units)):  # groups of one name stay apart
            own = np.broadcast_to(part.visible, part.n_columns).tolist()
            names += [x.replace(":", f":{at}", 1) if isinstance(x, str) else x for x in own]
        values = np.hstack([self.dense(), other.dense()], dtype=np.float64)
        units, has_gaps = Units.named(names, len(names)), self.has_gaps or other.has_gaps
        return type(self)(values, units, has_gaps, dtype=np.float64, weights=self.weights)

    def dense(self, index: np.ndarray | slice = _EVERYTHING) -> np.ndarray:
        """Return values as an ordinary array, which may be a view and must not be written to."""
        block = self._unpacked(self.values[index])
        return np.ascontiguousarray(block, np.float64 if self.units.recodes else self.dtype)

    def states(self, index: np.ndarray | slice = _EVERYTHING) -> np.ndarray:
        """As ``dense``, in the model's own units."""
        return np.ascontiguousarray(self.units.encode(self.dense(index)), self.dtype)

    def pieces(self, width: int = 0) -> Iterator[slice]:
        """Cut the rows into pieces, sized for temporaries ``width`` wide."""
        return _slices(len(self), max(self.units.n_units, width))

    def pieces_for_cells(self) -> Iterator[slice]:
        """Larger ones, as the cell kernels keep their own work in the cache."""
        return _slices(len(self), self.units.n_units // _LARGER_FOR_CELLS + 1)

    def map(self, function: Callable[[np.ndarray], np.ndarray], dtype: type, width: int) -> Any:
        """Apply ``function`` to the states piece by piece, into one array."""
        result: Any = None
        for piece in self.pieces(width):
            part = function(self.states(piece))
            if result is None:
                check_limit("unpacked_bytes", len(self) * part[:1].nbytes, "The result")
                result = np.empty((len(self), *part.shape[1:]), dtype)
            result[piece] = part
        return result

    def evenly_spaced(self, count: int) -> np.ndarray:
        """Return up to ``count`` evenly spaced row numbers, as rows are often sorted by class."""
        return evenly_spaced(len(self), count)

    @cached_property
    def calibrated(self) -> Self:
        """These rows with units fitted to them. All trials of a search share the result."""
        if not self.units.recodes:
            return self
        read = (self if self.weights is None else self._unweighted())._read
        types = [x.type.calibrated(partial(read, x.columns)) for x in self.units.blocks]
        rows = self.with_units(self.units.with_types(types))
        vars(rows)["calibrated"] = rows  # so that asking again cuts no bins
        return rows

    @cached_property
    def with_open_ends(self) -> Self:
        """These rows, calibrated for direct couplings."""
        return replace(self, units=self.units.with_open_ends()).calibrated

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of each unit's known states. A unit with none gets a neutral value."""
        if self.weights is not None:
            return self._unweighted().mean
        if self.units.n_units > self.units.n_columns and self.state_numbers is not None:
            return self._mean_by_counting(self.state_numbers)  # spares the one-hot rows
        total, count = np.zeros((2, self.units.n_units))
        is_bytes = isinstance(self.values, np.ndarray) and self.values.dtype == np.uint8
        if is_bytes and not self.units.recodes:
            # 257 bytes cannot overflow 16 bits, and narrow sums are several times faster.
            for start in range(0, len(self), 257):
                total += self.values[start : start + 257].sum(0, dtype=np.uint16)
            return total * self.scale / len(self)
        if not self.has_gaps and not self.units.recodes:
            for piece in self.pieces():
                total += self.states(piece).sum(0)
            return total / len(self)
        for states in map(self.states, self.pieces()):
            total += np.nansum(states, axis=0, dtype=np.float64)
            count += (~np.isnan(states)).sum(0)
        neutral = self.units.mean(np.zeros((1, self.units.n_units)))[0]
        return np.where(count > 0, total / np.maximum(count, 1), neutral)

    @cached_property
    def state_numbers(self) -> np.ndarray | None:
        """Rows × variables, as in ``UnitType``; None if there are real or grey states."""
        numbers = np.empty((len(self), self.units.n_variables), np.int32)
        for piece in self._pieces_of_values():
            values = self.dense(piece)
            for block in self.units.blocks:
                own = block.type.state_numbers(values[:, block.columns])
                if own is None:
                    return None
                numbers[piece, block.variables] = own
        return numbers

    @cached_property
    def looks_binary(self) -> bool:
        """Whether the first rows hold only bits. It picks the faster of two equal formulas."""
        head = self.dense(slice(16))
        return bool((head * head == head).all())

    def _read(self, columns: np.ndarray | slice) -> Iterator[np.ndarray]:
        for piece in self._pieces_of_values():
            yield self._unpacked(self.values[piece][:, columns]).astype(np.float64)

    def _pieces_of_values(self) -> Iterator[slice]:
        return _slices(len(self), self.shape[1])

    def _mean_by_counting(self, numbers: np.ndarray) -> np.ndarray:
        mean = np.empty(self.units.n_units)
        for variable, column in zip(self.units.variables, numbers.T, strict=True):
            counts = np.bincount(column + 1, minlength=len(variable.support) + 1)[1:]
            counts = counts if counts.any() else counts + 1
            mean[variable.units] = counts @ variable.support / counts.sum()
        return mean

    def _unpacked(self, block: Any) -> np.ndarray:
        if sparse.issparse(block):
            block = block.toarray()
        return block if self.scale == 1 else block * self.dtype(self.scale)


def _slices(n_rows: int, width: int) -> Iterator[slice]:
    step = max(64, BLOCK_VALUES // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def evenly_spaced(length: int, count: int) -> np.ndarray:
    """Return up to ``count`` places among ``length``."""
    count = min(count, length)
    return np.arange(count) * length // count
