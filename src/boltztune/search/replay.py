"""Resuming a search: its stored trials stand in for the candidates that the optimizer asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

from boltztune.optimizers import Choice, Dimension, Optimizer
from boltztune.optimizers.auto import Auto
from boltztune.optimizers.space import is_number
from boltztune.results.records import Params, Trial, as_stored, to_json


class ReplayMismatch(Exception):
    """The optimizer no longer asks for the candidates that were stored."""


def replay(trials: Sequence[Trial], asked: Sequence[Params], optimizer: Optimizer) -> list[Trial]:
    """Match stored trials with the first candidates, and give them back the space's own objects.

    ``auto`` changes between releases, but can learn from any point in its space.
    """
    matched = []
    for index, (trial, params) in enumerate(zip(trials, asked, strict=False)):
        if as_stored(trial.params) != as_stored(params):  # a choice may be an array, or any object
            if not isinstance(optimizer, Auto):
                raise ReplayMismatch
            params = _point_in(optimizer.problem.space, trial.params)
            optimizer.replace_candidate(index, params)
        matched.append(trial._replace(params=params))
    return matched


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
