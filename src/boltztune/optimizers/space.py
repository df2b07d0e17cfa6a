"""The variables of a search, and the maps between numbers and their values.

Each kind of variable has the same parts:

- ``from_unit`` and ``to_unit`` map to [0, 1], where each decade of a log scale and each integer
  or choice has an equal share, the ends included.
- ``axis`` and ``from_axis`` use the variable's own units and plain rounding, as the papers do.
- ``nearest`` gives the valid value closest to a number.
"""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from boltztune._errors import InputError

Number = TypeVar("Number", int, float)


def round_half_up(number: float) -> int:
    return math.floor(number + 0.5)


def is_number(value: Any) -> bool:
    """Tell whether ``value`` is a finite real number, which True and False are not."""
    plain = value.item() if isinstance(value, np.generic) else value
    return isinstance(plain, int | float) and not isinstance(plain, bool) and abs(plain) < 1e300


@dataclass(frozen=True)
class _Range(Generic[Number]):
    low: Any
    high: Any
    log: bool = False
    _margin: ClassVar[float] = 0  # beyond each end, which gives the end a full share

    def __post_init__(self) -> None:
        if not (is_number(self.low) and is_number(self.high)):
            raise InputError(f"{self}: low and high must be finite numbers.")
        if not isinstance(self.log, bool | np.bool_):
            raise InputError(f"{self}: log must be true or false.")
        if self.low > self.high:
            raise InputError(
                f"{self}: the range is empty. Valid are low < high, "
                "and low = high to fix the variable."
            )
        if self.log and self.low <= 0:
            raise InputError(f"{self}: a log scale needs low > 0. Raise low, or leave out log.")
        object.__setattr__(self, "low", self._convert(self.low))
        object.__setattr__(self, "high", self._convert(self.high))
        object.__setattr__(self, "log", bool(self.log))

    def _convert(self, bound: float) -> Any:
        raise NotImplementedError

    def nearest(self, number: float) -> Any:
        raise NotImplementedError

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    @property
    def axis(self) -> tuple[float, float]:
        if self.log:
            return math.log(self.low), math.log(self.high)
        return self.low, self.high

    def from_axis(self, position: float) -> Any:
        if not self.log:
            return self.nearest(position)
        low, high = self.axis  # exp(log(x)) can miss x by a rounding error
        if not low < position < high:
            return self.low if position <= low else self.high
        return self.nearest(math.exp(position))

    def to_dict(self) -> dict[str, Any]:
        """Return the entry of a space file that describes this variable."""
        return {"low": self.low, "high": self.high} | ({"log": True} if self.log else {})

    def from_unit(self, fraction: float) -> Number:
        """Go a fraction of the way through the range. One outside 0 to 1 gives an end."""
        if not 0 < fraction < 1:
            return self.low if fraction <= 0 else self.high
        low, high = self.low - self._margin, self.high + self._margin
        if self.log:
            return self.nearest(
                math.exp(math.log(low) * (1 - fraction) + math.log(high) * fraction)
            )
        return self.nearest(low + (high - low) * fraction)

    def to_unit(self, value: float) -> float:
        """Invert ``from_unit``."""
        if self.is_fixed:
            return 0.5
        low, high, value = self.low - self._margin, self.high + self._margin, self.nearest(value)
        if self.log:
            low, high, value = math.log(low), math.log(high), math.log(value)
        return (value - low) / (high - low)


@dataclass(frozen=True)
class Float(_Range[float]):
    """A real variable.

    Parameters
    ----------
    low, high : float
        The ends of the range. Equal ends fix the variable.
    log : bool
        Give each decade equal room. This needs ``low > 0``.

    Examples
    --------
    >>> import boltztune as bt
    >>> space = {"learning_rate": bt.Float(0.001, 1, log=True), "momentum": bt.Float(0, 0.9)}
    >>> space["momentum"].from_unit(0.5)
    0.45
    """

    low: float
    high: float

    def _convert(self, bound: float) -> float:
        return float(bound)

    def nearest(self, number: float) -> float:
        return min(max(float(number), self.low), self.high)


@dataclass(frozen=True)
class Int(_Range[int]):
    """An integer variable. In ``from_unit``, each integer has a share, the ends included.

    Parameters
    ----------
    low, high : int
        The ends of the range, both included. Equal ends fix the variable.
    log : bool
        Give each decade equal room. This needs ``low > 0``.

    Examples
    --------
    >>> import boltztune as bt
    >>> bt.Int(16, 256, log=True).from_unit(0.5)
    63
    """

    low: int
    high: int
    _margin = 0.5

    def _convert(self, bound: float) -> int:
        if bound != int(bound):
            raise InputError(f"{self}: low and high must be whole numbers. For reals, use Float.")
        return int(bound)

    def nearest(self, number: float) -> int:
        return min(max(round_half_up(number), self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """A variable that takes one of the listed values.

    Parameters
    ----------
    choices : sequence
        Any values or objects. Optimizers that move through a box keep them in this order.

    Examples
    --------
    >>> import boltztune as bt
    >>> bt.Choice(["cd", "pcd", "fpcd"]).from_unit(0.5)
    'pcd'
    """

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        # A set's order changes between processes, so the same seed would give other trials.
        unordered = isinstance(self.choices, str | bytes | Set | Mapping)
        if unordered or not isinstance(self.choices, Iterable):
            raise InputError(f"{self}: choices must be a list, such as ['cd', 'pcd'].")
        plain = tuple(c.item() if isinstance(c, np.generic) else c for c in self.choices)
        if not plain:
            raise InputError("Choice([]): the list is empty. Valid is a list of one value or more.")
        object.__setattr__(self, "choices", plain)

    @property
    def is_fixed(self) -> bool:
        return len(self.choices) == 1

    @property
    def axis(self) -> tuple[float, float]:
        return 0, len(self.choices) - 1

    def nearest(self, number: float) -> Any:
        return self.choices[min(max(round_half_up(number), 0), len(self.choices) - 1)]

    from_axis = nearest

    def from_unit(self, fraction: float) -> Any:
        """Go a fraction of the way through the choices, which have equal shares."""
        return self.nearest(fraction * len(self.choices) - 0.5)

    def to_unit(self, value: object) -> float:
        """Invert ``from_unit``."""
        return (self.index(value) + 0.5) / len(self.choices)

    def index(self, value: Any) -> int:
        # Identity first: a choice may be an array, which == cannot compare.
        for position, choice in enumerate(self.choices):
            if choice is value:
                return position
        return self.choices.index(value)

    def to_dict(self) -> dict[str, Any]:
        """Return the entry of a space file that describes this variable."""
        return {"choices": list(self.choices)}


Dimension = Float | Int | Choice


def dimension_from_dict(entry: Mapping[str, Any], place: str, *, real: bool = False) -> Dimension:
    """Read one entry of a space file; ``place`` names it in an error.

    Two integer bounds give an ``Int``, unless the caller knows the variable to be ``real``.
    """
    try:
        if set(entry) == {"choices"}:
            return Choice(entry["choices"])
        if set(entry) - {"log"} == {"low", "high"}:
            whole = isinstance(entry["low"], int) and isinstance(entry["high"], int)
            return Int(**entry) if whole and not real else Float(**entry)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    raise InputError(
        f"{place}: the keys {sorted(map(str, entry))} describe no variable. Valid are "
        "{ low = 1, high = 9 }, the same with log = true, and { choices = [...] }."
    )
