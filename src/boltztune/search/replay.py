"""Resuming a search: its stored trials stand in for the candidates that the optimizer asks for."""

from collections.abc import Mapping
from typing import Any

from boltztune.optimizers import Choice, Dimension
from boltztune.optimizers.space import is_number
from boltztune.results.records import Params, Trial, as_stored, to_json


class ReplayMismatch(Exception):
    """The optimizer no longer asks for the candidates that were stored."""


def replay(trial: Trial, asked: Params, space: Mapping[str, Dimension] | None) -> Trial:
    """Match a stored trial with a candidate, and give it back the space's own objects.

    ``auto`` asks otherwise with other workers, but can learn from any point in its ``space``.
    """
    if as_stored(trial.params) == as_stored(asked):  # a choice may be an array, or any object
        return trial._replace(params=asked)
    if space is None:
        raise ReplayMismatch
    return trial._replace(params=_point_in(space, trial.params))


def _point_in(space: Mapping[str, Dimension], params: Params) -> Params:
    if params.keys() != space.keys():
        raise ReplayMismatch
    return {name: _value_of(variable, params[name]) for name, variable in space.items()}


def _value_of(variable: Dimension, value: Any) -> Any:
    if isinstance(variable, Choice):
        for choice in variable.choices:
            if to_json(choice) == to_json(value):
                return choice
    elif is_number(value) and variable.nearest(value) == value:
        return value
    raise ReplayMismatch


def restored(entry: Any, from_json: Any) -> Any:
    """Turn a parameter back into the object that its entry in the space holds."""
    for value in entry.choices if isinstance(entry, Choice) else [entry]:
        if to_json(value) == to_json(from_json):  # as text, since 1 == 1.0
            return value
    return tuple(from_json) if isinstance(from_json, list) else from_json
