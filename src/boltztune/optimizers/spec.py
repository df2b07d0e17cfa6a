"""From what a user writes, such as ``pso:quaternion@paper``, to an optimizer."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle

from boltztune._errors import InputError
from boltztune._limits import check_count
from boltztune.optimizers.custom import check_custom, import_class
from boltztune.optimizers.encodings import BLOCK_SIZES
from boltztune.optimizers.protocol import Optimizer, Problem
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS, built_in
from boltztune.optimizers.settings import PRESETS


@dataclass(frozen=True)
class OptimizerSpec:
    """A checked choice of optimizer and parameters, ready to be built for any problem.

    >>> spec = OptimizerSpec.parse("ihs:quaternion@paper", hmcr=0.9)
    >>> spec.label, spec.trials_for(50)
    ('qihs@paper(hmcr=0.9)', 55)
    """

    name: str
    encoding: str = "real"
    preset: str = "default"
    params: dict[str, Any] = field(default_factory=dict)
    custom: Any = None  # a user's class or ready object

    @classmethod
    def parse(cls, optimizer: Any, /, **params: Any) -> "OptimizerSpec":
        """Read ``NAME[:ENCODING][@PRESET]``, ``module:Class``, a class, an object or a spec."""
        if isinstance(optimizer, OptimizerSpec):
            spec, place = optimizer, optimizer.label
        elif isinstance(optimizer, str):
            spec, place = None, optimizer
        else:
            kind = optimizer if isinstance(optimizer, type) else type(optimizer)
            spec, place = cls(kind.__name__, custom=optimizer), kind.__name__
        try:
            spec = spec or cls._from_text(optimizer.strip())
            spec = replace(spec, params=spec.params | params)
            if spec.is_built_in:
                spec._resolved()
            else:
                check_custom(spec.custom, spec.params)
        except InputError as error:
            raise InputError(f"Optimizer {place!r}: {error}") from error.__cause__
        return spec

    @classmethod
    def _from_text(cls, text: str) -> "OptimizerSpec":
        rest, has_preset, preset = text.lower().partition("@")
        name, has_encoding, encoding = rest.partition(":")
        if name in ALIASES:
            if has_encoding:
                raise InputError(
                    f"{name} already has an encoding. Valid is {ALIASES[name][0]}:{encoding}."
                )
            name, encoding = ALIASES[name]
        elif name not in OPTIMIZERS:
            if has_encoding and not has_preset and encoding not in BLOCK_SIZES:
                return cls(text.partition(":")[2], custom=import_class(text))
            raise InputError(
                f"unknown name. Valid are: {', '.join([*OPTIMIZERS, *ALIASES])}, "
                "and module:Class for your own."
            )
        elif not has_encoding:
            encoding = "real"
        encodings = tuple(BLOCK_SIZES) if built_in(name).takes_encoding else ("real",)
        if encoding not in encodings:
            raise InputError(
                f"{name} has no encoding {encoding!r}. Valid are: {', '.join(encodings)}."
            )
        if has_preset and preset not in PRESETS:
            raise InputError(f"unknown preset {preset!r}. Valid are: {', '.join(PRESETS)}.")
        return cls(name, encoding, preset or "default")

    @property
    def is_built_in(self) -> bool:
        return self.custom is None and self.name in OPTIMIZERS

    @property
    def label(self) -> str:
        """The shortest text that tells this choice from others, for tables."""
        aliases = {meaning: alias for alias, meaning in ALIASES.items()}
        label = self.name if self.encoding == "real" else f"{self.name}:{self.encoding}"
        label = aliases.get((self.name, self.encoding), label)
        if self.preset != "default":
            label += f"@{self.preset}"
        if self.params:
            label += f"({', '.join(f'{k}={v}' for k, v in sorted(self.params.items()))})"
        return label

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that identifies this choice, in JSON's types."""
        if not self.is_built_in:
            params = json.loads(json.dumps(self.params, default=_describe))
            return {"class": self.name, "params": params}
        # Without the defaults, so that a release which adds or improves one can resume a folder.
        defaults = replace(self, params={})._resolved()
        params = {name: x for name, x in self._resolved().items() if x != defaults[name]}
        return {
            "name": self.name,
            "encoding": self.encoding,
            "preset": self.preset,
            "params": params,
        }

    def trials_for(self, iterations: int) -> int:
        """Turn a budget in iterations into evaluations, the initial population included."""
        iterations = check_count(iterations, "iterations")
        if not self.is_built_in:
            raise InputError(
                f"Optimizer {self.label!r}: the size of its iterations is unknown. "
                "Give its budget in trials."
            )
        return built_in(self.name).trials_for(self._resolved(), iterations)

    def build(self, problem: Problem) -> Optimizer:
        """Return an optimizer at the start of ``problem``. A ready object is used as it is."""
        if self.is_built_in:
            kind = built_in(self.name)
            return kind(problem, encoding=self.encoding, preset=self.preset, **self.params)
        return self.custom(problem, **self.params) if isinstance(self.custom, type) else self.custom

    def _resolved(self) -> dict[str, Any]:
        return built_in(self.name).resolve(self.params, self.encoding, self.preset)

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle sends a class by name, which fails for one from a notebook or a local file.
        return _unpack, (cloudpickle.dumps(vars(self)),)


def _unpack(fields: bytes) -> OptimizerSpec:
    return OptimizerSpec(**cloudpickle.loads(fields))


def _describe(value: Any) -> Any:
    """Stand in for a parameter that JSON lacks, without the address that ``repr`` may hold."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "__qualname__", None) or repr(value).partition(" at 0x")[0]
