"""Submitting, timing, storing and replaying every training of a search."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from operator import methodcaller
from time import perf_counter
from typing import Any, NamedTuple

from boltztune.optimizers import Optimizer
from boltztune.results.records import Params, Request, Training, Trial
from boltztune.search.evaluator import warnings_silenced
from boltztune.search.loop import run_trials
from boltztune.search.pruning import Pruner, Thresholds
from boltztune.search.workers import Workers, wait_for_any

Clock = Callable[[], float]
# Makes the call that evaluates a trial, from its number, point and thresholds.
Evaluation = Callable[[int, Params, Thresholds | None], Callable[[Any], Trial]]


class Paused(Exception):
    """The job's time is up. Another goes on from what has been stored."""


class Stored(NamedTuple):
    """What a search has done, in ``seconds``: its trials, and the trainings after them."""

    trials: Sequence[Trial] = ()
    trainings: Sequence[Training] = ()
    seconds: float = 0.0


class Runner:
    """A schedule reads no clock but ``spent``, which is stored, so a resumed search retraces it."""

    def __init__(
        self,
        workers: Workers,
        stored: Stored = Stored(),  # noqa: B008
        *,
        clock: Clock = perf_counter,
        on_record: Callable[[], None] = lambda: None,
        pause_after: float = math.inf,
    ) -> None:
        self.workers, self._stored, self._clock, self._on_record = workers, stored, clock, on_record
        self.trials: list[Trial] = []
        self.trainings = {training.key: training for training in stored.trainings}
        self.spent, self._pause_at = 0.0, stored.seconds + pause_after
        self._origin = clock() - stored.seconds
        self.deadline = math.inf  # for the trainings after the trials

    @property
    def now(self) -> float:
        """The search's time, with what has passed since its last training."""
        return self._clock() - self._origin

    @property
    def is_replaying(self) -> bool:
        return len(self.trials) < len(self._stored.trials)

    def search(
        self,
        optimizer: Optimizer,
        evaluation: Evaluation,
        n_trials: int,
        pruner: Pruner,
        until: Callable[[Trial], bool] = lambda _: False,
        layer: int | None = None,
    ) -> list[Trial]:
        """Make trials until one meets the condition. All stored ones count, whatever it says."""
        n_before, later = len(self.trials), self._stored.trials[len(self.trials) :]
        stored = [trial for trial in later if trial.layer == layer]
        is_over = len(stored) < len(later) or bool(self._stored.trainings)

        def submit(number: int, point: Params, thresholds: Thresholds | None) -> Any:
            return self.workers.submit(evaluation(number, point, thresholds))

        loop = run_trials(optimizer, self.workers, submit, n_trials, pruner, stored, n_before + 1)
        with closing(loop), warnings_silenced():
            for count, trial in enumerate(loop, 1):
                if is_new := count > len(stored):
                    trial = trial._replace(layer=layer, ended=self.now)
                else:  # replaying takes none of the search's time
                    self._origin = self._clock() - self._stored.seconds
                self.trials.append(trial)
                self.spent = trial.ended or 0
                if is_new:
                    self._on_record()
                if (until(trial) or is_over) and count >= len(stored):
                    break
                if is_new and self.spent >= self._pause_at:
                    raise Paused
        return self.trials[n_before:]

    def train(self, requests: Sequence[Request]) -> list[Training]:
        """Return a training for each request. One that has been made is not made again."""
        waiting = list({x.key: x for x in requests if x.key not in self.trainings}.values())
        running: list[Any] = []
        while waiting or running:
            while waiting and len(running) < self.workers.capacity():
                request = waiting.pop(0)._replace(seconds=self.deadline - self.now)
                running.append(self.workers.submit(methodcaller("train", request)))
            running.remove(future := wait_for_any(running))
            training = self.workers.result(future)
            self.trainings[training.key] = training._replace(ended=self.now)
            self._on_record()
        found = [self.trainings[request.key] for request in requests]
        self.spent = max([self.spent, *(training.ended for training in found)])
        return found
