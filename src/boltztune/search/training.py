"""Fitting one model on prepared rows, and what a report keeps of it."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from boltztune.models import LayerCache
from boltztune.results.records import Images, Params
from boltztune.search.kinds import is_boltzmann, is_stack
from boltztune.search.splits import Part, Split

_N_PICTURES, _N_FILTERS = 10, 40


class Fitter:
    """Fits variations of one estimator. It is safe to share between threads."""

    def __init__(self, estimator: Any, split: Split) -> None:
        self._estimator, self._split = estimator, split
        self.is_boltzmann = is_boltzmann(estimator)
        self._params = estimator.get_params(deep=False) | split.model_params
        self._needs_labels = is_classifier(estimator) or not self.is_boltzmann

    @cached_property
    def cache(self) -> LayerCache:
        """The trained lower layers of a stack."""
        return LayerCache()

    def build(self, params: Params, seed: Any) -> Any:
        """Return an unfitted model. ``seed`` may hold one int per layer of a stack."""
        if self.is_boltzmann:  # clone() and set_params() would cost a tenth of a small trial
            model = type(self._estimator)(**self._params | params | {"random_state": seed})
            return self.with_output(model)
        model = clone(self._estimator).set_params(**clone(params, safe=False))
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed % 2**32))

    def check(self, params: Params, part: Part) -> None:
        """Raise what training would raise about these parameters, without training."""
        if self.is_boltzmann:
            self.build(params, 0)._check_parameters(part.rows)

    def with_output(self, model: Any) -> Any:
        """Repeat the estimator's ``set_output``, which is neither a parameter nor saved."""
        output = getattr(self._estimator, "_sklearn_output_config", None)
        return model.set_output(**output) if output else model

    def fit(
        self, params: Params, seed: Any, part: Part, *, records_error: bool = True, **options: Any
    ) -> Any:
        """Train a model. ``options`` go to the ``fit`` of a Boltzmann machine."""
        model = self.build(params, seed)
        labels = part.labels if self._needs_labels else None
        if not self.is_boltzmann:
            return model.fit(part.rows, labels)
        if not records_error:
            model._records_error = False
        model.fit(part.rows, labels, **options)
        model._use_encoder(self._split.encoder)
        return model

    def fit_with_curves(self, params: Params, seed: int) -> Any:
        """Train on the training rows, taking the measures of each epoch."""
        split = self._split
        if not self.is_boltzmann:
            return self.fit(params, seed, split.train)
        # Given validation rows, early stopping would use them, and flatter their score.
        stops_early = (self._params | params)["early_stopping"] or is_classifier(self._estimator)
        watched = None if split.valid is split.train or stops_early else split.valid.rows
        return self.fit(params | {"monitor": True}, seed, split.train, X_valid=watched)


def history_of(model: Any) -> dict[str, list[Any]]:
    """Return a fitted model's curves, rounded to what a plot can show."""
    if not is_boltzmann(model):
        return {}

    def rounded(value: Any) -> Any:
        if not isinstance(value, float):
            return value
        return float(f"{value:.5g}") if math.isfinite(value) else None

    return {name: list(map(rounded, column.tolist())) for name, column in model.history_.items()}


def images_of(model: Any, split: Split) -> Images | None:
    """Return a few held-out images, their reconstructions, and the strongest filters."""
    shape = split.image_shape
    if shape is None or not is_boltzmann(model) or not hasattr(model, "reconstruct"):
        return None
    rows = (split.test or split.valid).rows
    if rows.shape[1] != math.prod(shape):
        return None
    shown = rows.take(np.unique(np.linspace(0, len(rows) - 1, _N_PICTURES).astype(int)))
    weights = (model.layers_[0] if is_stack(model) else model).components_
    strongest = np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:_N_FILTERS]
    stacks = (shown.dense(), model.reconstruct(shown), weights[strongest])
    return Images(*(np.reshape(stack, (-1, *shape)) for stack in stacks))
