"""A layer of units of mixed types. It hands each type its share of an array."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from boltztune._errors import InputError
from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.units.base import UnitType, nearest_states
from boltztune.machine.units.bernoulli import Bernoulli
from boltztune.machine.units.binned import Binned, OpenBinned
from boltztune.machine.units.registry import UNIT_TYPES, UnitName, is_unit_type

Index = Any  # positions; a slice where they follow each other, since that copies nothing


class Block(NamedTuple):
    """Variables of one type and width, and their places among the columns, units and variables."""

    type: UnitType
    columns: Index
    units: Index
    variables: Index


class Variable(NamedTuple):
    """One variable, with the positions of its units."""

    type: UnitType
    units: np.ndarray

    @property
    def support(self) -> np.ndarray:
        assert self.type.support is not None, "its states cannot be counted"
        return self.type.support

    def numbers_of(self, states: np.ndarray) -> np.ndarray:
        """Return its place in ``support`` in each row of a layer's states, which have no gaps."""
        return nearest_states(states[:, self.units], self.support)


@dataclass(frozen=True, eq=False)
class Units:
    """A layer. Its units and variables stand in the order of the user's columns."""

    visible: Any  # the types' names, for all columns or for each
    blocks: Sequence[Block]
    n_columns: int
    n_units: int
    n_variables: int

    @classmethod
    def named(cls, visible: UnitName | Iterable[UnitName], n_columns: int) -> Self:
        """Return the layer that an estimator's ``visible`` describes, not yet calibrated."""
        if isinstance(visible, str | type):
            if visible == "bernoulli":
                return cls.bits(n_columns)
            return cls._arranged(visible, _types_and_columns([visible] * n_columns))
        given = visible if isinstance(visible, Iterable) else []
        names = [name if is_unit_type(name) else str(name) for name in given]
        if len(names) != n_columns:
            raise InputError(
                f"visible names {len(names)} unit types, but the data has {n_columns} columns. "
                "Give one type for all columns, or one for each."
            )
        return cls._arranged(names, _types_and_columns(names))

    @classmethod
    def bits(cls, count: int) -> Self:
        everything = slice(0, count)
        block = Block(Bernoulli(count), everything, everything, everything)
        return cls("bernoulli", [block], count, count, count)

    def with_types(self, types: Sequence[UnitType]) -> Self:
        """Return the same layer with each block's type replaced, as by a calibrated one."""
        positions = np.arange(self.n_columns)
        columns = [positions[block.columns] for block in self.blocks]
        return self._arranged(self.visible, list(zip(types, columns, strict=True)))

    def with_open_ends(self) -> Self:
        """Return the layer of a machine with direct couplings, not yet calibrated."""
        return self.with_types(
            [OpenBinned() if type(x.type) is Binned else x.type for x in self.blocks]
        )

    @classmethod
    def _arranged(cls, visible: Any, parts: Sequence[tuple[UnitType, np.ndarray]]) -> Self:
        n_columns = sum(len(columns) for _, columns in parts)
        widths, opens_variable = np.zeros((2, n_columns), np.intp)
        for kind, columns in parts:
            widths[columns] = kind.width // kind.n_columns
            opens_variable[columns[:: kind.n_columns]] = 1
        first_unit, variable = np.cumsum(widths) - widths, np.cumsum(opens_variable) - 1
        blocks = []
        for kind, columns in parts:
            units = first_unit[columns, None] + np.arange(kind.width // kind.n_columns)
            places = columns, units.ravel(), variable[columns[:: kind.n_columns]]
            blocks.append(Block(kind, *map(_as_index, places)))
        return cls(visible, blocks, n_columns, int(widths.sum()), int(opens_variable.sum()))

    def on(self, backend: NumpyBackend) -> Self:
        """Return the same layer with its indices on the backend's device."""
        blocks = [
            block
            if isinstance(block.units, slice)
            else block._replace(units=backend.put(block.units))
            for block in self.blocks
        ]
        return replace(self, blocks=blocks)

    # What the layer holds

    @cached_property
    def all_bernoulli(self) -> bool:
        return all(type(block.type) is Bernoulli for block in self.blocks)

    @cached_property
    def has_unbounded(self) -> bool:
        """Whether some states are real numbers, which need lower learning rates."""
        return any(block.type.support is None for block in self.blocks)

    @cached_property
    def recodes(self) -> bool:
        return any(block.type.recodes for block in self.blocks)

    @cached_property
    def has_ties(self) -> bool:
        return any(block.type.basis is not None for block in self.blocks)

    @cached_property
    def basis(self) -> sparse.csr_array:
        """Units × features: the weights are ``basis @ U``. An untied unit is its own feature."""
        parts = [
            sparse.eye_array(len(units)) if kind.basis is None else sparse.coo_array(kind.basis)
            for kind, units in self.variables
        ]
        positions = np.concatenate([variable.units for variable in self.variables])
        return sparse.csr_array(sparse.block_diag(parts))[np.argsort(positions)]

    @cached_property
    def fraction_columns(self) -> np.ndarray:
        """A mask of the columns whose values lie in 0 to 1."""
        return self.join("columns", lambda block: np.array(block.type.takes_fractions))

    @cached_property
    def variables(self) -> list[Variable]:
        positions = np.arange(self.n_units)
        unordered = [
            Variable(block.type, units)
            for block in self.blocks
            for units in positions[block.units].reshape(-1, block.type.width)
        ]
        return sorted(unordered, key=lambda variable: variable.units[0])

    @cached_property
    def variable_of_column(self) -> np.ndarray:
        numbers = np.arange(self.n_variables)
        return self.join("columns", lambda x: numbers[x.variables].repeat(x.type.n_columns))

    @cached_property
    def variable_of_unit(self) -> np.ndarray:
        numbers = np.arange(self.n_variables)
        return self.join("units", lambda x: numbers[x.variables].repeat(x.type.width))

    @cached_property
    def first_columns(self) -> np.ndarray:
        return np.unique(self.variable_of_column, return_index=True)[1]

    @cached_property
    def first_units(self) -> np.ndarray:
        return np.unique(self.variable_of_unit, return_index=True)[1]

    def known_variables(self, states: np.ndarray) -> np.ndarray:
        """Return a mask of rows × variables, False for the gaps."""
        is_plain = self.n_variables == self.n_units
        return ~np.isnan(states if is_plain else states[:, self.first_units])

    def states_of(self, numbers: np.ndarray) -> np.ndarray:
        """Return the states of rows × variables of state numbers, with NaN where those are −1."""
        states = np.empty((len(numbers), self.n_units), np.float32)
        for variable, own in zip(self.variables, numbers.T, strict=True):
            gap = np.full(len(variable.units), np.nan)
            states[:, variable.units] = np.vstack([variable.support, gap], dtype="f")[own]
        return states

    def join(self, axis: str, compute: Callable[[Block], np.ndarray]) -> np.ndarray:
        """Put each block's result in its place among the "columns", "units" or "variables"."""
        parts = [compute(block) for block in self.blocks]
        if len(parts) == 1 and parts[0].ndim and isinstance(getattr(self.blocks[0], axis), slice):
            return parts[0]
        shape = *parts[0].shape[:-1], getattr(self, f"n_{axis}")
        result = np.empty(shape, np.result_type(*{part.dtype for part in parts}))
        for block, part in zip(self.blocks, parts, strict=True):
            result[..., getattr(block, axis)] = part
        return result

    # The distribution, as in ``UnitType``

    def mean(self, inputs: Array, backend: NumpyBackend = HOST) -> Array:
        if self._is_uniform:
            return self.blocks[0].type.mean(inputs, backend)
        means = backend.sigmoid(inputs)  # cheaper than picking out the bits
        for kind, _, units, _ in self._other_than_bits:
            means[:, units] = kind.mean(inputs[:, units], backend)
        return means

    def draw(self, means: Array, backend: NumpyBackend) -> Array:
        if self._is_uniform:
            return self.blocks[0].type.draw(means, backend)
        states = backend.bernoulli(means)
        for kind, _, units, _ in self._other_than_bits:
            states[:, units] = kind.draw(means[:, units], backend)
        return states

    @cached_property
    def _is_uniform(self) -> bool:
        return len(self.blocks) == 1 and self.n_variables == self.n_units

    @cached_property
    def _other_than_bits(self) -> list[Block]:
        return [block for block in self.blocks if type(block.type) is not Bernoulli]

    def mean_square(self, means: np.ndarray) -> np.ndarray:
        return self.join("units", lambda x: x.type.mean_square(means[:, x.units]))

    def log_measure(self, states: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Return each row's sum over all variables, or over the ``known`` ones."""
        return self._total(lambda x: x.type.log_measure(states[:, x.units]), known)

    def log_partition(self, inputs: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Return each row's sum over all variables, or over the ``known`` ones."""
        return self._total(lambda x: x.type.log_partition(inputs[:, x.units]), known)

    def _total(self, compute: Callable[[Block], np.ndarray], known: np.ndarray | None) -> Any:
        terms = self.join("variables", compute)
        if known is not None:
            terms = terms * known
        return terms.sum(1, dtype=np.float64)

    def independent_bias(self, means: np.ndarray, margin: float = 1e-3) -> np.ndarray:
        """Return the biases that give these means without any hidden unit."""
        means = means.astype(np.float64)
        bias = self.join("units", lambda x: x.type.first_bias(means[x.units], margin))
        return bias.astype(np.float32)

    # Between values and states, as in ``UnitType``

    def encode(self, values: np.ndarray) -> np.ndarray:
        if not self.recodes:
            return values
        return self.join("units", lambda x: x.type.encode(values[:, x.columns]))

    def expected_values(self, means: np.ndarray) -> np.ndarray:
        if not self.recodes:
            return means
        return self.join("columns", lambda x: x.type.expected_values(means[:, x.units]))

    def filled_values(self, means: np.ndarray) -> np.ndarray:
        return self.join("columns", lambda x: x.type.filled_values(means[:, x.units]))

    def log_density_within(self, values: np.ndarray) -> np.ndarray:
        """Return rows × variables, with 0 for a gap."""
        terms = self.join("variables", lambda x: x.type.log_density_within(values[:, x.columns]))
        return np.where(np.isnan(values[:, self.first_columns]), 0, terms)

    def deviations(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return self.join(
            "columns", lambda x: x.type.deviations(means[:, x.units], variances[:, x.units])
        )

    def drawn_values(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.recodes:
            return states
        return self.join("columns", lambda x: x.type.drawn_values(states[:, x.units], rng))

    @cached_property
    def log_scale(self) -> np.ndarray:
        return self.join("variables", lambda block: block.type.log_scale)


def _as_index(positions: np.ndarray) -> Index:
    if (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def _types_and_columns(names: Sequence[Any]) -> list[tuple[UnitType, np.ndarray]]:
    """Return a type for each block, with its columns. Groups of one size share a block."""
    types: dict[Any, type[UnitType]] = UNIT_TYPES | {x: x for x in names if is_unit_type(x)}
    members: dict[Any, list[int]] = defaultdict(list)
    for column, name in enumerate(names):
        members[name].append(column)
    blocks: dict[tuple[str, int], list[int]] = defaultdict(list)
    for name, columns in members.items():
        if name in types and ":" not in str(name):
            blocks[name, 1] += columns
        elif (group := str(name).partition(":")[0] + ":NAME") in UNIT_TYPES:
            blocks[group, len(columns)] += columns
        else:
            raise InputError(
                f"visible holds {name!r}. Use {', '.join(map(repr, UNIT_TYPES))} or a subclass "
                "of UnitType. The columns that share a NAME are a one-hot group."
            )
    # Model files hold the blocks' calibrations in this order.
    ordered = sorted(blocks.items(), key=lambda item: list(types).index(item[0][0]))
    parts = []
    for (name, size), columns in ordered:
        kind, by_variable = types[name], np.reshape(columns, (-1, size))
        if kind.stands_alone:
            parts += [(kind(1, size), own) for own in by_variable]
        else:
            parts.append((kind(len(by_variable), size), by_variable.ravel()))
    return parts
