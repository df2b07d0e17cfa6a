"""``fit`` for the generative models: RBMs trained from the bottom up."""

import copy
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from boltztune._errors import BoltztuneWarning
from boltztune._seeds import derive_seed
from boltztune.engines.records import Parameters
from boltztune.engines.rows import Rows
from boltztune.models.base import OnEpoch
from boltztune.models.cache import LayerCache
from boltztune.models.generative import Generative
from boltztune.models.networks import Network
from boltztune.models.settings import LayerPlan, depth_of, plan_layers
from boltztune.models.training import (
    Record,
    base_bias,
    layer_output,
    spread_index,
    train_layer,
)

CHECKED_ROWS = 32
NO_BETTER = 0.99  # share of the baseline's error from which a model counts as no better
SATURATED = 1e-3


class Greedy(Generative):
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        X_valid: Any = None,
        on_epoch: OnEpoch | None = None,
        cache: LayerCache | None = None,
    ) -> Self:
        """Train on ``X`` of shape (n_rows, n_columns). A failed fit leaves the model as it was.

        Parameters
        ----------
        X_valid : rows whose error is added to ``history_`` and steers early stopping.
        on_epoch : called as ``on_epoch(layer, epoch, snapshot)``; ``snapshot()`` returns the
            layers trained so far as a fitted model. It may raise to abandon the fit.
        cache : where a search keeps lower layers that many of its trials share.
        """
        model = copy.copy(self)
        rows = model._training_rows(X)
        plans = plan_layers(self, rows, self._doubling(depth_of(self)))
        train, valid = rows.for_training, None
        model._base = base_bias(train.units, train.mean, len(train))
        if X_valid is not None:
            valid = model.prepare(X_valid)
            model._check_columns(valid, "X_valid's model")
            valid = valid.standardised(rows.own_scaling)
        elif self.early_stopping:
            kept, held = self._hold_out(len(rows), derive_seed(plans[0].seed, "hold out"))
            train, valid = train.take(kept), train.take(held)

        model._train(plans, train, valid, on_epoch, cache)
        if not isinstance(X, Rows) and model._history:
            model._warn_if_poor(train)
        self.__dict__ = model.__dict__
        return self

    def _check_parameters(self, rows: Rows) -> None:
        plan_layers(self, rows, self._doubling(depth_of(self)))

    def _doubling(self, depth: int) -> Sequence[tuple[int, int]]:
        """Return each layer's upward and downward factor in training."""
        return [(1, 1)] * depth

    def _publish(self, plans: Sequence[LayerPlan], layers: Sequence[Parameters]) -> None:
        """Set the public attributes from greedily trained layers."""
        raise NotImplementedError

    def _train(
        self,
        plans: Sequence[LayerPlan],
        rows: Rows,
        valid: Rows | None,
        on_epoch: OnEpoch | None,
        cache: LayerCache | None,
    ) -> None:
        layers: list[Parameters] = []
        history: list[Record] = []

        def snapshot(current: Callable[[], Parameters]) -> "Greedy":
            model = copy.copy(self)
            model._publish(plans, [*layers, current()])
            return model

        def hook(record: Record, current: Callable[[], Parameters]) -> None:
            self._report(record, on_epoch, partial(snapshot, current))

        source = rows, valid
        for depth, plan in enumerate(plans, 1):
            key = source, tuple(plans[:depth])
            if cache is not None and (found := cache.get(key)):
                trained, rows, valid = found
            else:
                trained = train_layer(plan, rows, valid, hook)
                if depth < len(plans):
                    rows = layer_output(trained.parameters, plan.rule, rows)
                    valid = valid and layer_output(trained.parameters, plan.rule, valid)
                if cache is not None and depth < len(plans):
                    size = rows.values.nbytes + trained.parameters.weights.nbytes
                    cache.put(key, (trained, rows, valid), size)
            layers.append(trained.parameters)
            history += trained.history
        self._history = history
        self._publish(plans, layers)

    def _best_guess(self, network: Network, means: list[np.ndarray]) -> np.ndarray:
        """Return the reconstruction by which ``fit`` judges whether anything was learnt."""
        return network.decode(means[-1])

    def _warn_if_poor(self, rows: Rows) -> None:
        network, block = self._network(), rows.dense(spread_index(len(rows), CHECKED_ROWS))
        means, known = network.infer(block), ~np.isnan(block)
        error = np.square(self._best_guess(network, means) - block)[known].sum()
        baseline = np.square(rows.mean - block)[known].sum()
        stuck = (means[-1].max(0) < SATURATED) | (means[-1].min(0) > 1 - SATURATED)
        if stuck.mean() > 0.5:
            message = (
                f"{stuck.sum()} of the top layer's {len(stuck)} units are saturated: on or off "
                "for every row. Lower learning_rate."
            )
        elif error >= NO_BETTER * baseline:
            message = (
                "The model reconstructs its training rows no better than the baseline, the column "
                "means. Raise n_iter, lower weight_decay, or let boltztune.tune choose."
            )
        else:
            return
        warnings.warn(message, BoltztuneWarning, stacklevel=3)
