"""From a space as users write it to the optimizer's variables, and from those to a model."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from boltztune._errors import InputError
from boltztune._files import StrPath, read_toml
from boltztune.models import LAYER_PARAMETERS
from boltztune.models.parameters.settings import depth_of, is_sequence, layer_parameters
from boltztune.optimizers import Choice, Dimension, dimension_from_dict
from boltztune.results.records import Params
from boltztune.search.arguments import split_space
from boltztune.search.kinds import is_boltzmann, is_stack

_OF_ONE_LAYER = re.compile(r"layer(\d{1,9})__(.+)")
_REAL_PARAMETER = re.compile(
    r"(learning_rate|weight_decay|momentum|init_scale|dropout|temperature|noise|fraction)$"
)
# The rows are prepared once for all trials, and each trial has a seed of its own.
_NOT_SEARCHABLE = ("visible", "schema", "n_models", "n_jobs", "out_of_range", "random_state")


def read_space(space: Mapping[str, Any] | StrPath, place: str = "space") -> dict[str, Any]:
    """Accept a space file's path, its contents, or a dict of variables."""
    if isinstance(space, str | Path):
        space, place = read_toml(space), str(space)
    split_space(space)  # type: ignore[arg-type]

    def read(name: str, entry: Any) -> Any:
        if isinstance(entry, Mapping) and {"low", "high", "log", "choices"} & set(entry):
            is_real = bool(_REAL_PARAMETER.search(name))
            return dimension_from_dict(entry, f"{place}, {name}", real=is_real)
        if isinstance(entry, list) and name.rpartition("__")[2] in LAYER_PARAMETERS:
            return tuple(read(name, item) for item in entry)
        return entry

    return {name: read(name, entry) for name, entry in space.items()}  # type: ignore[union-attr]


def describe_space(entry: Any) -> Any:
    """Return a space, or a part of one, as a space file would hold it."""
    if isinstance(entry, Mapping):
        return {name: describe_space(item) for name, item in entry.items()}
    if isinstance(entry, list | tuple):
        return [describe_space(item) for item in entry]
    return entry.to_dict() if isinstance(entry, Dimension) else entry


class SearchSpace:
    """A space applied to an estimator.

    In a stack each layer has variables of its own, named like ``layer2__learning_rate``. So it
    has in a stack inside a pipeline, after the step's name.
    """

    def __init__(
        self, estimator: Any, space: Mapping[str, Any], *, may_set_units: bool = False
    ) -> None:
        self._estimator = estimator
        self._is_stack = is_stack(estimator)
        self._own, self._of_layers = estimator.get_params(), layer_parameters(estimator)
        self.depth = depth_of(estimator) if self._is_stack else 1
        if self._is_stack and is_sequence(space.get("n_components")):
            self.depth = len(space["n_components"])
        self._inner = _inner_spaces(self._own, space)
        space = {name: e for name, e in space.items() if not name.startswith(tuple(self._inner))}
        self.variables, self.fixed = split_space(self._flatten(space))
        self._check_names()
        if is_boltzmann(estimator):
            self._check_searchable(may_set_units)
        # Worked out once: this is all that params() needs for each trial.
        places = {name: self._place(name) for name in (*self.variables, *self.fixed)}
        self._shared = [name for name, (layer, _) in places.items() if layer is None]
        per_layer = {parameter for layer, parameter in places.values() if layer is not None}
        self._per_layer = {
            parameter: [
                (f"layer{layer}__{parameter}", value)
                for layer, value in enumerate(self._by_layer(parameter, per_layer), 1)
            ]
            for parameter in (self._of_layers if self._is_stack else ())
            if parameter in {*per_layer, "n_components"} or is_sequence(self._own[parameter])
        }
        for prefix, inner in self._inner.items():
            self.variables |= _prefixed(prefix, inner.variables)

    def params(self, point: Params, depth: int | None = None) -> Params:
        """Return constructor arguments for a point, or for just its lowest ``depth`` layers."""
        values = self.fixed | point
        params = {
            parameter: tuple(values.get(name, own) for name, own in layers[:depth])
            for parameter, layers in self._per_layer.items()
        }
        for prefix, inner in self._inner.items():
            params |= _prefixed(prefix, inner.params(_within(prefix, point)))
        return params | {name: values[name] for name in self._shared if name in values}

    def stages(self, layerwise: bool) -> list[tuple[int | None, dict[str, Dimension]]]:
        """Return the layer and variables of each step. Shared variables go with the top layer."""
        if not layerwise or self.depth == 1:
            return [(None, self.variables)]
        by_layer: dict[int, dict[str, Dimension]] = {}
        for name, variable in self.variables.items():
            by_layer.setdefault(self._place(name)[0] or self.depth, {})[name] = variable
        return sorted(by_layer.items())

    def starts(self, points: Sequence[Params], variables: Mapping[str, Dimension]) -> list[Params]:
        """Restate points, written like a space of plain values, in terms of ``variables``."""
        return [
            {
                name: value
                for name, value in self._flatten(point).items()
                if name in variables and _admits(variables[name], value)
            }
            for point in points
        ]

    def corners(self) -> list[Params]:
        """Return points that between them hold both ends of each range, and every choice."""
        ends = {
            name: variable.choices
            if isinstance(variable, Choice)
            else (variable.low, variable.high)
            for name, variable in self.variables.items()
        }
        return [
            {name: values[min(index, len(values) - 1)] for name, values in ends.items()}
            for index in range(max(map(len, ends.values()), default=1))
        ]

    def _flatten(self, space: Mapping[str, Any]) -> dict[str, Any]:
        if not self._is_stack:
            if is_boltzmann(self._estimator):
                return {name.removeprefix("layer1__"): entry for name, entry in space.items()}
            return dict(space)
        for name, entry in space.items():
            if name in self._of_layers and is_sequence(entry) and len(entry) != self.depth:
                raise InputError(
                    f"Space, {name}: {len(entry)} values for {self.depth} layers. "
                    "Give one value, or one for each layer."
                )
        spread = {
            f"layer{layer + 1}__{name}": entry[layer] if is_sequence(entry) else entry
            for layer in range(self.depth)
            for name, entry in space.items()
            if name in self._of_layers
        }
        return spread | {name: e for name, e in space.items() if name not in self._of_layers}

    def _place(self, name: str) -> tuple[int | None, str]:
        match = _OF_ONE_LAYER.fullmatch(name) if is_boltzmann(self._estimator) else None
        return (int(match[1]), match[2]) if match else (None, name)

    def _by_layer(self, parameter: str, given: set[str]) -> list[Any]:
        """Return the estimator's own value for each layer."""
        own = self._own[parameter]
        if not is_sequence(own):
            return [own] * self.depth
        if len(own) == self.depth:
            return list(own)
        if parameter == "n_components" and parameter in given:
            return [None] * self.depth  # the space sets the depth, and every width
        raise InputError(
            f"{parameter} has {len(own)} values for {self.depth} layers. "
            "Give one value, or one for each layer."
        )

    def _check_names(self) -> None:
        model = type(self._estimator).__name__
        for name in (*self.variables, *self.fixed):
            layer, parameter = self._place(name)
            valid = sorted(self._own if layer is None else self._of_layers)
            if parameter not in valid:
                close = get_close_matches(parameter, valid, n=1)
                raise InputError(
                    f"Space, {name}: {model} has no such parameter. "
                    + (f"Did you mean {close[0]}?" if close else f"Valid are: {', '.join(valid)}.")
                )
            choices = getattr(self.variables.get(name), "choices", ())
            if layer is not None and any(map(is_sequence, choices)):
                raise InputError(
                    f"Space, {parameter}: a choice is for one layer, so it cannot hold lists. "
                    "Give each layer its own, like (Choice([64, 128]), Choice([16, 32]))."
                )
            if layer is not None and not 1 <= layer <= self.depth:
                raise InputError(
                    f"Space, {name}: the model's layers are 1 to {self.depth}. "
                    "Remove this entry, or use a deeper model."
                )

    def _check_searchable(self, may_set_units: bool) -> None:
        for name in _NOT_SEARCHABLE:
            if name == "visible" and may_set_units:  # the rows were prepared for that value
                continue
            if name in self.variables or name in self.fixed:
                raise InputError(
                    f"Space, {name}: this cannot be part of a space. Set it on the model "
                    "in Python, or use --seed and --schema on the command line."
                )


def _inner_spaces(parts: Params, space: Mapping[str, Any]) -> dict[str, SearchSpace]:
    """Return the spaces of the stacks among an estimator's parts, by their prefixes."""
    inner = {}
    for name, part in parts.items():
        entries = _within(f"{name}__", space) if is_stack(part) and name not in space else {}
        widths = getattr(entries.get("n_components"), "choices", ())
        if entries and not any(map(is_sequence, widths)):  # such a choice leaves the depth open
            inner[f"{name}__"] = SearchSpace(part, entries)
    return inner


def _within(prefix: str, entries: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): x for name, x in entries.items() if name.startswith(prefix)}


def _prefixed(prefix: str, entries: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: entry for name, entry in entries.items()}


def _admits(variable: Dimension, value: Any) -> bool:
    return not isinstance(variable, Choice) or value in variable.choices
