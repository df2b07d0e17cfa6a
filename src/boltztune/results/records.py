"""The small immutable records that pass between the trial loop, the workers and the store."""

import json
import re
from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

Params = dict[str, Any]
Status = Literal["done", "stopped", "failed"]

_ADDED_DEFAULTS = [
    ("finetune_weight_decay", 0.0),
    ("input_noise", 0.0),
    ("adversarial_noise", 0.0),
    ("n_chains", None),
    ("schema", None),
    ("solver", "sgd"),
    ("l1_penalty", 0.0),
    ("l2_penalty", 12.0),
    ("likelihood_weight", 0.1),
]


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
    first_checksum: str = ""  # as the first release had it, where that may differ; not stored

    def is_among(self, checksums: Container[str]) -> str | None:
        return next((x for x in (self.checksum, self.first_checksum) if x in checksums), None)


class SearchState(NamedTuple):
    """How far a search has come."""

    id: int
    status: str
    n_trials: int
    seconds: float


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


def _without_added_defaults(estimator: BaseEstimator) -> Params:
    """A new parameter must not make a pipeline differ from the one that an old folder holds."""
    params = estimator.get_params(deep=False)
    if not type(estimator).__module__.startswith("boltztune."):
        return params
    return {name: x for name, x in params.items() if (name, x) not in _ADDED_DEFAULTS}


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, BaseEstimator):  # its repr elides long parameter lists
        return {type(value).__name__: _without_added_defaults(value)}
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


_ENCODER = json.JSONEncoder(default=_describe, separators=(",", ":"))
