"""From what a user writes, such as ``pso:quaternion@paper``, to an optimizer."""

import inspect
import json
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import cloudpickle

from boltztune._errors import InputError
from boltztune._limits import check_count
from boltztune._seeds import derive_seed
from boltztune.optimizers.custom import check_custom, import_class
from boltztune.optimizers.encoded import Encoded
from boltztune.optimizers.encodings import VALID_ENCODINGS, is_encoding
from boltztune.optimizers.guard import Guarded
from boltztune.optimizers.hybrid import SHARES, Hybrid
from boltztune.optimizers.protocol import Optimizer, Problem
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS, built_in
from boltztune.optimizers.settings import PRESETS


@dataclass(frozen=True)
class OptimizerSpec:
    """A checked choice of optimizer and parameters, ready to be built for any problem.

    Make one with ``parse``.

    Parameters
    ----------
    name : str
        A built-in optimizer's, or that of your class.
    encoding : str
        Such as "real", "quaternion", "octonion-l1", or the hybrid "real+quaternion".
    preset : {"default", "paper"}
        Where the values of the other parameters come from.
    params : dict
        The optimizer's own parameters.
    custom : class or object, optional
        Your own optimizer.

    Examples
    --------
    >>> import boltztune as bt
    >>> spec = bt.OptimizerSpec.parse("ihs:quaternion@paper", hmcr=0.9)
    >>> spec.label
    'qihs@paper(hmcr=0.9)'
    """

    name: str
    encoding: str = "real"
    preset: str = "default"
    params: dict[str, Any] = field(default_factory=dict)
    custom: type[Optimizer] | Optimizer | None = None  # a user's class or ready object

    @classmethod
    def parse(cls, optimizer: "OptimizerLike", /, **params: Any) -> "OptimizerSpec":
        """Read and check a choice of optimizer.

        Parameters
        ----------
        optimizer : str, class, object or OptimizerSpec
            ``NAME[:ENCODING][@PRESET]``, ``module:Class[:ENCODING]``, or your own ``Optimizer``.
        **params
            The optimizer's own parameters, such as ``population``. Unless it has them itself, also
            ``encoding``, and a hybrid's ``shares``: "adaptive" or "equal".

        Returns
        -------
        OptimizerSpec
            It can stand wherever a name can.

        Examples
        --------
        >>> import boltztune as bt
        >>> bt.OptimizerSpec.parse("pso:quaternion", population=10).encoding
        'quaternion'
        """
        if not isinstance(optimizer, str | OptimizerSpec):
            kind = optimizer if isinstance(optimizer, type) else type(optimizer)
            optimizer = cls(kind.__name__, custom=optimizer)
        place = optimizer if isinstance(optimizer, str) else optimizer.label
        try:
            spec = cls._from_text(optimizer.strip()) if isinstance(optimizer, str) else optimizer
            if "encoding" in params and not spec._has_own("encoding"):
                spec = replace(spec, encoding=params.pop("encoding"))
            spec = replace(spec, params=spec.params | params)
            spec._check()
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
            if has_encoding and not has_preset and not is_encoding(encoding):
                module, own_name, *others = text.split(":", 2)
                custom = import_class(f"{module}:{own_name}")
                return cls(own_name, others[0].lower() if others else "real", custom=custom)
            raise InputError(
                f"unknown name. Valid are: {', '.join([*OPTIMIZERS, *ALIASES])}, "
                "and module:Class for your own."
            )
        elif not has_encoding:
            encoding = "real"
        if has_preset and preset not in PRESETS:
            raise InputError(f"unknown preset {preset!r}. Valid are: {', '.join(PRESETS)}.")
        return cls(name, encoding, preset or "default")

    def _has_own(self, parameter: str) -> bool:
        if not isinstance(self.custom, type):
            return False
        own = inspect.signature(self.custom).parameters
        return parameter in own or any(x.kind is x.VAR_KEYWORD for x in own.values())

    def _check(self) -> None:
        takes_any = (
            built_in(self.name).takes_encoding if self.is_built_in else not self.is_ready_made
        )
        if not (self.encoding == "real" or (takes_any and is_encoding(str(self.encoding)))):
            valid = VALID_ENCODINGS if takes_any else "real"
            raise InputError(f"{self.name} has no encoding {self.encoding!r}. Valid are: {valid}.")
        if self._twins and self._shares not in SHARES:
            raise InputError(f"shares is {self._shares!r}. Valid are: {', '.join(SHARES)}.")
        if self._twins:
            self._twins[0]._check()
        elif self.is_built_in:
            self._resolved()
        else:
            check_custom(self.custom, self.params)

    @property
    def _twins(self) -> list["OptimizerSpec"]:
        """A hybrid's optimizer in each of its encodings."""
        params = {name: value for name, value in self.params.items() if name != "shares"}
        parts = self.encoding.split("+")
        return [replace(self, encoding=x, params=params) for x in parts if len(parts) > 1]

    @property
    def _shares(self) -> str:
        return self.params.get("shares", SHARES[0])

    @property
    def is_built_in(self) -> bool:
        return self.custom is None and self.name in OPTIMIZERS

    @property
    def is_ready_made(self) -> bool:
        """Whether the user gave an object, which can serve one search only and cannot replay."""
        return self.custom is not None and not isinstance(self.custom, type)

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
        if self._twins:
            return self._twins[0].settings | {"encoding": self.encoding, "shares": self._shares}
        if not self.is_built_in:
            params = json.loads(json.dumps(self.params, default=_describe))
            encoding = {} if self.encoding == "real" else {"encoding": self.encoding}
            return {"class": self.name, "params": params} | encoding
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
        """Turn a budget in iterations into one in evaluations.

        Parameters
        ----------
        iterations : int
            Of a built-in optimizer.

        Returns
        -------
        int
            The evaluations, those of the initial population included.

        Examples
        --------
        >>> import boltztune as bt
        >>> [bt.OptimizerSpec.parse(name).trials_for(50) for name in ("hs@paper", "pso@paper")]
        [55, 255]
        """
        iterations = check_count(iterations, "iterations")
        if not self.is_built_in:
            raise InputError(
                f"Optimizer {self.label!r}: the size of its iterations is unknown. "
                "Give its budget in trials."
            )
        return built_in(self.name).trials_for((self._twins or [self])[0]._resolved(), iterations)

    def build(self, problem: Problem) -> Optimizer:
        """Make the optimizer.

        Parameters
        ----------
        problem : Problem
            The space, the budget and the seed.

        Returns
        -------
        Optimizer
            At its start. A ready object is returned as it is.
        """
        if self._twins:
            seeds = (derive_seed(problem.seed, twin.encoding) for twin in self._twins)
            problems = (replace(problem, seed=seed) for seed in seeds)
            return Hybrid(problem, list(map(build_guarded, self._twins, problems)), self._shares)
        if self.is_built_in:
            kind = built_in(self.name)
            return kind(problem, encoding=self.encoding, preset=self.preset, **self.params)
        custom: Any = self.custom
        if self.encoding != "real":
            return Encoded(partial(custom, **self.params), problem, self.encoding)
        return custom(problem, **self.params) if isinstance(custom, type) else custom

    def _resolved(self) -> dict[str, Any]:
        return built_in(self.name).resolve(self.params, self.encoding, self.preset)

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle sends a class by name, which fails for one from a notebook or a local file.
        return _unpack, (cloudpickle.dumps(vars(self)),)


OptimizerLike: TypeAlias = str | OptimizerSpec | Optimizer | type


def build_guarded(spec: OptimizerSpec, problem: Problem) -> Optimizer:
    optimizer = spec.build(problem)
    return optimizer if spec.is_built_in else Guarded(optimizer, problem)


def _unpack(fields: bytes) -> OptimizerSpec:
    return OptimizerSpec(**cloudpickle.loads(fields))


def _describe(value: Any) -> Any:
    """Stand in for a parameter that JSON lacks, without the address that ``repr`` may hold."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "__qualname__", None) or repr(value).partition(" at 0x")[0]
