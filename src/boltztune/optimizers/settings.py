"""An optimizer's own parameters: their values in each preset, and which values are valid."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from boltztune._errors import InputError
from boltztune.optimizers.protocol import BatchOptimizer, Problem
from boltztune.optimizers.space import is_number

PRESETS = ("default", "paper")


@dataclass(frozen=True)
class Setting:
    default: Any
    paper: Any
    valid: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any]

    def in_preset(self, preset: str) -> Any:
        return self.paper if preset == "paper" and self.paper is not None else self.default


# These return Any so that, like dataclass fields, they can be annotated with the value's type.
def number(
    default: float,
    *,
    paper: float | None = None,
    low: float = 0,
    high: float = math.inf,
    zero: bool = True,
) -> Any:
    """A real parameter from ``low`` to ``high``; ``zero`` says whether 0 itself is allowed."""
    valid = f"a number {'from' if zero else 'above'} {low:g} "
    valid += f"to {high:g}" if high < math.inf else "up"

    def accepts(value: Any) -> bool:
        return is_number(value) and low <= value <= high and (zero or value > 0)

    return Setting(default, paper, valid, accepts, float)


def rate(default: float, *, paper: float | None = None) -> Any:
    return number(default, paper=paper, high=1)


def count(default: int, *, paper: int | None = None, least: int = 1) -> Any:
    def accepts(value: Any) -> bool:
        return is_number(value) and value == int(value) and least <= value <= 1_000_000

    return Setting(default, paper, f"a whole number from {least} to 1,000,000", accepts, int)


def option(default: Any, *others: Any, paper: Any = None) -> Any:
    options = (default, *others)
    valid = " or ".join(map(repr, options))
    return Setting(default, paper, valid, lambda value: value in options, type(default))


class BuiltIn(BatchOptimizer):
    """An optimizer whose class attributes declare its parameters; instances hold their values."""

    takes_encoding: ClassVar[bool] = False
    ascending: ClassVar[tuple[tuple[str, str], ...]] = ()  # parameters that must be in order

    def __init__(
        self, problem: Problem, *, encoding: str = "real", preset: str = "default", **params: Any
    ) -> None:
        super().__init__(problem)
        self.encoding, self.preset = encoding, preset
        self.rng = np.random.default_rng(problem.seed)
        vars(self).update(self.resolve(params, encoding, preset))
        self._set_up()

    def _set_up(self) -> None:
        """Create the state, once the parameters are known."""

    @classmethod
    def declared(cls) -> dict[str, Setting]:
        attributes = (item for base in reversed(cls.__mro__) for item in vars(base).items())
        return {name: value for name, value in attributes if isinstance(value, Setting)}

    @classmethod
    def preset_values(cls, encoding: str, preset: str) -> dict[str, Any]:
        return {name: s.convert(s.in_preset(preset)) for name, s in cls.declared().items()}

    @classmethod
    def resolve(cls, params: Mapping[str, Any], encoding: str, preset: str) -> dict[str, Any]:
        """Check ``params`` and fill in the rest from the preset."""
        declared, values = cls.declared(), cls.preset_values(encoding, preset)
        for name, value in params.items():
            if name not in declared:
                valid = ", ".join(declared) or "none"
                raise InputError(f"unknown parameter {name!r}. Valid are: {valid}.")
            if not declared[name].accepts(value):
                raise InputError(f"{name} is {value!r}. Valid is {declared[name].valid}.")
            values[name] = declared[name].convert(value)
        for low, high in cls.ascending:
            if values[low] > values[high]:
                raise InputError(
                    f"{low} is {values[low]:g} and {high} is {values[high]:g}. "
                    f"Valid is {low} <= {high}."
                )
        return values

    @classmethod
    def trials_for(cls, settings: Mapping[str, Any], iterations: int) -> int:
        """Return the evaluations that the start and ``iterations`` iterations take.

        Without iterations of its own, it gets as many as a population of five.
        """
        return 5 * (1 + iterations)
