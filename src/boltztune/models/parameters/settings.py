"""The estimators' parameters, each declared once: its default, its range, and whether per layer."""

# ruff: noqa: RUF009  # these calls return fields

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._masking import MIN_COUNT
from boltztune._types import Seed
from boltztune.machine.units.registry import HIDDEN_TYPES, UnitName, is_unit_type

Auto = Literal["auto"]


class Setting(NamedTuple):
    valid: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any]
    per_layer: bool  # a stack takes a sequence, with a value for each layer

    def checked(self, name: str, value: Any) -> Any:
        if not self.accepts(value):
            raise InputError(f"{name} is {value!r}. Use {self.valid}.")
        return None if value is None else self.convert(value)


def count(default: int | Auto | None, *, least: int = 1, per_layer: bool = False) -> Any:
    def accepts(value: Any) -> bool:
        return value is default or (_is_number(value, Integral) and value >= least)

    return _declare(default, f"a whole number from {least} up", accepts, int, per_layer)


def number(default: float | Auto, *, below: float = math.inf, per_layer: bool = False) -> Any:
    valid = "a number from 0 " + ("up" if below == math.inf else f"to below {below}")
    return _declare(
        default, valid, lambda x: _is_number(x, Real) and 0 <= x < below, float, per_layer
    )


def option(*options: Any, per_layer: bool = False) -> Any:
    """The first is the default."""
    valid = "one of " + ", ".join(map(repr, options))
    return _declare(
        options[0], valid, lambda x: np.isscalar(x) and x in options, type(options[-1]), per_layer
    )


def unit_type() -> Any:
    def accepts(value: Any) -> bool:
        return is_unit_type(value) or (isinstance(value, str) and value in HIDDEN_TYPES)

    valid = ", ".join(map(repr, HIDDEN_TYPES)) + " or a subclass of UnitType"
    return _declare(HIDDEN_TYPES[0], valid, accepts, lambda x: x, True)


def positive(default: float, *, per_layer: bool = False) -> Any:
    def accepts(value: Any) -> bool:
        return _is_number(value, Real) and 0 < value < math.inf

    return _declare(default, "a number above 0", accepts, float, per_layer)


def _declare(default: Any, *setting: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(*setting)})


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


@dataclass(repr=False, eq=False)
class CommonParameters:
    """Those of every estimator, which ``RBM`` describes. "auto" is resolved before the check."""

    n_components: int | Sequence[int] = count(100, per_layer=True)
    _: KW_ONLY
    learning_rate: float | Auto | Sequence[float | Auto] = number("auto", per_layer=True)
    weight_decay: float | Sequence[float] = number(1e-5, per_layer=True)
    momentum: float | Auto | Sequence[float | Auto] = number("auto", below=1, per_layer=True)
    algorithm: str | Sequence[str] = option(
        "auto", "cd", "pcd", "fpcd", "ptt", "pl", per_layer=True
    )
    gibbs_steps: int | Sequence[int] = count(1, per_layer=True)
    batch_size: int | Auto | Sequence[int | Auto] = count("auto", per_layer=True)
    n_chains: int | Sequence[int] | None = count(None, least=2, per_layer=True)
    solver: str | Sequence[str] = option("sgd", "adam", per_layer=True)
    l1_penalty: float | Sequence[float] = number(0.0, per_layer=True)
    l2_penalty: float | Auto | Sequence[float | Auto] = number("auto", per_layer=True)
    likelihood_weight: float | Sequence[float] = number(0.1, per_layer=True)
    n_iter: int | Sequence[int] = count(10, least=0, per_layer=True)
    centering: bool | Auto | Sequence[bool | Auto] = option("auto", True, False, per_layer=True)
    init_scale: float | Sequence[float] = number(0.1, per_layer=True)
    hidden: UnitName | Sequence[UnitName] = unit_type()
    dropout: float | Sequence[float] = number(0.0, below=1, per_layer=True)
    temperature: float | Sequence[float] = positive(1.0, per_layer=True)
    learning_rate_schedule: str | Sequence[float | None] = "auto"
    init_bias: Literal["log-odds", "zero"] = option("log-odds", "zero")
    shuffle: bool = option(True, False)
    visible: UnitName | Sequence[UnitName] | None = None
    schema: StrPath | Mapping[str, Any] | None = None
    min_count: int = count(MIN_COUNT)
    out_of_range: Literal["error", "clip"] = option("error", "clip")
    early_stopping: bool = option(False, True)
    validation_fraction: float = number(0.1, below=1)
    n_iter_no_change: int = count(5)
    monitor: bool = option(False, True)
    engine: Literal["auto", "fused", "dense"] = option("auto", "fused", "dense")
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed | Sequence[int] = None


@dataclass
class _Arguments(CommonParameters):
    """What ``check_values`` knows: the methods' arguments too. Their defaults are not used."""

    n_samples: int = count(1)
    burn_in: int | None = count(None)
    n_sweeps: int = count(1)
    n_chains: int = count(2, least=2)
    n_temperatures: int = count(2, least=2)
    n_repeats: int = count(1)
    method: str = option("auto", "exact", "ladder", "ais")


@cache
def declared(kind: type) -> dict[str, Setting]:
    """Return a class's settings. A subclass that only gives a new default keeps the range."""
    fields = [
        x for base in kind.__mro__[::-1] for x in getattr(base, "__dataclass_fields__", {}).values()
    ]
    return {x.name: x.metadata["setting"] for x in fields if "setting" in x.metadata}


LAYER_PARAMETERS = tuple(name for name, x in declared(CommonParameters).items() if x.per_layer)


def layer_parameters(model: Any) -> tuple[str, ...]:
    """Return those that this model takes for each layer. Fine-tuning's dropout is not one."""
    kind: type = type(model)
    return tuple(name for name, x in declared(kind).items() if x.per_layer)


def check_values(**values: Any) -> None:
    """Refuse a parameter or argument that is not of its kind and range."""
    for name, value in values.items():
        declared(_Arguments)[name].checked(name, value)


def check_shared(model: Any) -> None:
    """Check all of a model's parameters that hold for every layer."""
    for name, setting in declared(model.__class__).items():
        if not setting.per_layer:
            setting.checked(name, getattr(model, name))


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def depth_of(model: Any) -> int:
    return len(model.n_components) if is_sequence(model.n_components) else 1
