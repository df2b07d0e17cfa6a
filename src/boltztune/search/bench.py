"""Every training that a search asks of a worker. A worker holds the bench, and with it the rows."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import Any, NamedTuple

from boltztune._errors import BoltztuneWarning
from boltztune.results.records import Params, Trial
from boltztune.search.loop import attempt
from boltztune.search.objectives import Objective
from boltztune.search.racing import Bars, Rung
from boltztune.search.trainable import Trainable
from boltztune.search.workers import stop_if_cancelled

_ROWS_TO_WARM_UP = 64


class Order(NamedTuple):
    """A training. In a layerwise search, ``seed`` has one for each layer."""

    params: Params
    seed: int | tuple[int, ...]


class Fresh(NamedTuple):
    """A model of the training rows, with a seed that no trial had."""

    model: Any
    score: float
    seconds: float  # of the training alone


class _Stopped(Exception):
    """Its argument is the score at the rung that was missed."""


class Bench:
    def __init__(self, trainable: Trainable, objective: Objective) -> None:
        self.trainable, self.objective, self.split = trainable, objective, objective.split

    def trial(self, number: int, order: Order, bars: Bars | None) -> Trial:
        """Train and score. With ``bars``, score at the rungs, and stop at one that is missed."""
        curve: list[tuple[int, float | None]] = []
        stopped = False

        def evaluate() -> float:
            nonlocal stopped
            if bars is None:
                return self.objective.score(self.fit(order), self.split.valid)
            rungs = self.trainable.rungs(order.params, top_only=isinstance(order.seed, tuple))
            try:
                model = self.fit(order, self._judge(rungs, bars, curve))
            except _Stopped as stop:
                stopped = True
                return stop.args[0]
            score = self.objective.score(model, self.split.valid)
            if rungs:
                curve.append((self.trainable.n_epochs(order.params), float(score)))
            return score

        trial = attempt(evaluate, number)
        return trial._replace(curve=tuple(curve), status="stopped" if stopped else trial.status)

    def fit(self, order: Order, on_epoch: Any = stop_if_cancelled) -> Any:
        """Train on the training rows."""
        options: dict[str, Any] = {"records_error": self.objective.may_read_history}
        if isinstance(order.seed, tuple):
            options["cache"] = self.trainable.cache
        return self.trainable.fit(*order, self.split.train, on_epoch, **options)

    def fold_score(self, order: Order, fold: int) -> float:
        """Train and score on one fold of the rows, where 0 is the usual split. NaN on failure."""
        bench = Bench(self.trainable, self.objective.on(self.split.fold(fold))) if fold else self
        return bench.trial(0, order, None).score

    def rescore(self, order: Order) -> float:
        return self.objective.rescore(self.fit(order))

    def fit_fresh(self, order: Order, thorough: bool) -> Fresh:
        """Train with the curves for a report."""
        started = perf_counter()
        model = self.trainable.fit_with_curves(*order, stop_if_cancelled)
        seconds = perf_counter() - started
        return Fresh(model, self.score(model, thorough), seconds)

    def score(self, model: Any, thorough: bool) -> float:
        score = self.objective.score(model, self.split.valid, thorough=thorough)
        if not math.isfinite(score):
            raise ArithmeticError(f"the objective returned {score}")
        return score

    def fit_final(self, order: Order) -> Any:
        """Train on the training and validation rows together."""
        model = self.trainable.fit(*order, self.split.full, stop_if_cancelled)
        return self.trainable.with_label(model, self.split.full)

    def fit_companion(self, order: Order) -> Any:
        model = self.trainable.fit(*order, self.split.full, stop_if_cancelled, records_error=False)
        return model.fitted_.network.layers

    def warm_up(self, order: Order) -> None:
        """Go as far as the first rung on a few rows, so that no trial's time includes compiling."""
        few = self.split.train.take(slice(_ROWS_TO_WARM_UP))
        with suppress(Exception):  # the trials will tell what is wrong
            rungs = self.trainable.rungs(order.params, top_only=True)
            worst_is_too_good = self._judge(rungs, (-math.inf,), [])
            self.trainable.fit(*order, few, worst_is_too_good)

    def _judge(self, rungs: list[Rung], bars: Bars, curve: list[Any]) -> Callable[..., None]:
        sign = -1 if self.objective.greater_is_better else 1

        def on_epoch(layer: int, epoch: int, snapshot: Callable[[], Any]) -> None:
            stop_if_cancelled()
            due = [index for index, rung in enumerate(rungs) if rung[:2] == (layer, epoch)]
            score = self._score_so_far(snapshot()) if due else None
            for index in due:
                # Early stopping may have ended a lower layer before its rung.
                curve.extend((rung.position, None) for rung in rungs[len(curve) : index])
                curve.append((rungs[index].position, score))
                if score is not None and index < len(bars) and sign * score > bars[index]:
                    raise _Stopped(score)

        return on_epoch

    def _score_so_far(self, snapshot: Any) -> float | None:
        """A measure may be unfit for a half-trained model, which is then given the benefit."""
        with suppress(Exception):
            score = float(self.objective.score(self.trainable.ready(snapshot), self.split.valid))
            return score if math.isfinite(score) else None
        return None


@contextmanager
def warnings_silenced() -> Iterator[None]:
    """Most trials are poor, and nobody needs to be warned of each."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BoltztuneWarning)
        yield
