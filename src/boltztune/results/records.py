"""The small immutable records that pass between the trial loop, the workers and the store."""

import inspect
import json
import math
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

Params = dict[str, Any]
Status = Literal["done", "stopped", "failed"]


class Trial(NamedTuple):
    """One evaluation. ``score`` has the objective's own sign, and is NaN for a failure.

    That of a trial which was stopped early is the one at its last rung.
    """

    number: int  # from 1
    params: Params
    score: float
    status: Status
    seconds: float
    error: str | None = None
    layer: int | None = None  # the layer being searched, in a layerwise search
    curve: tuple[tuple[int, float | None], ...] = ()  # epochs and score: each rung, then any end
    ended: float | None = None  # in seconds of the search


class Request(NamedTuple):
    """A training for a worker to make. In a layerwise search, ``seed`` has one for each layer.

    ``part`` is the fold to validate on, or at the stage "final" the member of the ensemble. A
    ``model`` that is trained already is only scored. A training ends with the first epoch
    that takes it past ``seconds``.
    """

    stage: str  # trial; or after the trials: rescore, confirm, enlarge, validate, final or check
    params: Params
    seed: int | tuple[int, ...]
    part: int = 0
    model: Any = None
    seconds: float = math.inf

    @property
    def key(self) -> tuple[str, str]:
        return self.stage, to_json({"params": self.params, "seed": self.seed, "part": self.part})


class Training(NamedTuple):
    """One after the trials. ``key`` is its request's. In the store, ``model`` is a model file."""

    key: tuple[str, str]
    score: float
    seconds: float
    scoring_seconds: float
    error: str | None
    model: Any = None
    ended: float = 0.0

    @property
    def total_seconds(self) -> float:
        return self.seconds + self.scoring_seconds


class SearchKey(NamedTuple):
    """The names that identify a search within a study."""

    dataset: str
    kind: str
    layers: int
    algorithm: str
    optimizer: str
    run: int  # from 1

    def __str__(self) -> str:
        return (
            f"{self.dataset}, {self.layers}-layer {self.kind}, {self.algorithm}, "
            f"{self.optimizer}, run {self.run}"
        )


class Registration(NamedTuple):
    """What the store knows of a search before it starts."""

    key: SearchKey
    seed: int
    budget: int  # in trials; 0 if the timeout alone ends the search
    objective: str
    greater_is_better: bool
    settings: Mapping[str, Any]  # what must stay the same for the search to be resumed


class DataSummary(NamedTuple):
    """A row of the table ``datasets``."""

    name: str
    checksum: str
    n_features: int
    n_train: int
    n_validation: int
    n_test: int
    settings: Mapping[str, Any] = {}


class SearchState(NamedTuple):
    """How far a search has come."""

    id: int
    status: str
    n_trials: int
    seconds: float
    version: str | None  # of the release that began it


class Images(NamedTuple):
    """Stacks of shape (count, height, width). Filters are signed weights of the first layer."""

    originals: np.ndarray
    reconstructions: np.ndarray
    filters: np.ndarray


class Winner(NamedTuple):
    """The outcome of a finished search. Every score comes from a fresh training."""

    best_trial: int
    best_params: Params
    validation_score: float
    test_score: float | None
    baseline_validation: float | None
    baseline_test: float | None
    space: Mapping[str, Any]
    history: Mapping[str, list[Any]]
    images: Images | None
    version: str
    cpu: str
    exhibits: Mapping[str, Any] = {}  # by name, what else the report shows; each fit for JSON


def to_json(value: Any) -> str:
    """Serialise for storing and comparing. Objects become text that holds across processes."""
    try:
        return _ENCODER.encode(value)
    except TypeError:  # a dict with keys that JSON lacks, such as class weights by NumPy integer
        return _ENCODER.encode(_with_text_keys(value))


def as_stored(value: Any) -> Any:
    """Return ``value`` as it would come back from the store."""
    return json.loads(to_json(value))


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that stand for undecodable bytes in file names."""
    return text.encode(errors="backslashreplace").decode()


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, BaseEstimator):
        value = _describe(value)
    if isinstance(value, Mapping):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in value]
    return value


def given_parameters(estimator: BaseEstimator) -> Params:
    """Return those that differ from their defaults, and so mean the same in any release."""
    declared = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in declared or to_json(value) != to_json(declared[name].default)
    }


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, BaseEstimator):  # its repr elides long parameter lists
        return {type(value).__name__: given_parameters(value)}
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


_ENCODER = json.JSONEncoder(default=_describe, separators=(",", ":"))
