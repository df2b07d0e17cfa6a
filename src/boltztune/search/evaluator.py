"""Every training that a search asks of a worker, which holds the rows."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from boltztune._errors import BoltztuneWarning
from boltztune.results.records import Request, Training, Trial
from boltztune.search.loop import attempt
from boltztune.search.objectives import Objective
from boltztune.search.pruning import Rung, Thresholds
from boltztune.search.trainable import Trainable
from boltztune.search.workers import stop_if_cancelled

_ROWS_TO_WARM_UP = 64


class _Stopped(Exception):
    """Its argument is the score at the rung that was missed."""


class Evaluator:
    def __init__(
        self, trainable: Trainable, objective: Objective, clock: Callable[[], float]
    ) -> None:
        self._clock = clock
        self.trainable, self.objective, self.split = trainable, objective, objective.split

    def trial(self, number: int, request: Request, thresholds: Thresholds | None) -> Trial:
        """Train and score. With ``thresholds``, score at the rungs, and stop at a miss."""
        curve: list[tuple[int, float | None]] = []
        stopped = False

        def evaluate() -> float:
            nonlocal stopped
            if thresholds is None:
                return self.objective.score(self.fit(request), self.split.valid)
            rungs = self.trainable.rungs(request.params, top_only=isinstance(request.seed, tuple))
            try:
                model = self.fit(request, self._judge(rungs, thresholds, curve))
            except _Stopped as stop:
                stopped = True
                return stop.args[0]
            score = self.objective.score(model, self.split.valid)
            if rungs:
                curve.append((self.trainable.n_epochs(request.params), float(score)))
            return score

        trial = attempt(evaluate, number, self._clock)
        return trial._replace(curve=tuple(curve), status="stopped" if stopped else trial.status)

    def train(self, request: Request) -> Training:
        """Make one of the trainings after the trials, and score it as its stage asks."""
        stage, model, started = request.stage, request.model, self._clock()
        own, seconds = self, 0.0
        if stage == "confirm" and request.part:
            own = Evaluator(
                self.trainable, self.objective.on(self.split.fold(request.part)), self._clock
            )

        def evaluate() -> float:
            nonlocal model, seconds
            model = own.fit_for(request) if model is None else model
            seconds = self._clock() - started
            if stage in ("final", "rescore"):
                return own.objective.rescore(model) if stage == "rescore" else 0
            return own.objective.score(model, own.split.valid, thorough=stage == "validate")

        made = attempt(evaluate, 0, self._clock)
        score = math.nan if stage == "final" else made.score
        kept = model if stage in ("enlarge", "validate", "final") and not made.error else None
        return Training(request.key, score, seconds, made.seconds - seconds, made.error, kept)

    def fit(self, request: Request, on_epoch: Any = stop_if_cancelled) -> Any:
        """Train on the training rows."""
        options: dict[str, Any] = {"records_error": self.objective.may_read_history}
        options["cells_only"] = self.objective.asks_only_of_cells
        if isinstance(request.seed, tuple):
            options["cache"] = self.trainable.cache
        return self.trainable.fit(*request[1:3], self.split.train, on_epoch, **options)

    def fit_for(self, request: Request) -> Any:
        (stage, params, seed, member, *_), trainable = request, self.trainable
        deadline, full = self._clock() + request.seconds, self.split.full
        options: Any = {"on_epoch": stop_if_cancelled, "is_late": lambda: self._clock() > deadline}
        if stage in ("enlarge", "validate"):
            return trainable.fit_with_curves(params, seed, **options)
        if stage != "final":
            return self.fit(request)
        if member:
            return trainable.fit(params, seed, full, member=member, records_error=False, **options)
        return trainable.with_label(trainable.fit(params, seed, full, **options), full)

    def warm_up(self, request: Request) -> None:
        """Go as far as the first rung on a few rows, so that no trial's time includes compiling."""
        few = self.split.train.take(slice(_ROWS_TO_WARM_UP))
        with suppress(Exception):  # the trials will tell what is wrong
            rungs = self.trainable.rungs(request.params, top_only=True)
            worst_is_too_good = self._judge(rungs, (-math.inf,), [])
            self.trainable.prepare(request.params)
            self.trainable.fit(*request[1:3], few, worst_is_too_good)

    def _judge(
        self, rungs: list[Rung], thresholds: Thresholds, curve: list[Any]
    ) -> Callable[..., None]:
        sign = -1 if self.objective.greater_is_better else 1

        def on_epoch(layer: int, epoch: int, snapshot: Callable[[], Any]) -> None:
            stop_if_cancelled()
            due = [index for index, rung in enumerate(rungs) if rung[:2] == (layer, epoch)]
            score = self._score_so_far(snapshot()) if due else None
            for index in due:
                # Early stopping may have ended a lower layer before its rung.
                curve.extend((rung.position, None) for rung in rungs[len(curve) : index])
                curve.append((rungs[index].position, score))
                if (
                    score is not None
                    and index < len(thresholds)
                    and sign * score > thresholds[index]
                ):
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
