"""The one trial loop: ask, evaluate, tell. Every search in the package runs through it."""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future

from boltztune._errors import BoltztuneError, InputError
from boltztune.optimizers import Optimizer
from boltztune.optimizers.auto import Auto
from boltztune.results.records import Params, Trial
from boltztune.search.pruning import Pruner, Thresholds, loss
from boltztune.search.replay import replay
from boltztune.search.workers import Workers, WorkersLost, wait_for_any

# Hands a trial's number, point and thresholds to a worker.
Submit = Callable[[int, Params, Thresholds | None], Future[Trial]]


def run_trials(
    optimizer: Optimizer,
    workers: Workers,
    submit: Submit,
    n_trials: int,
    pruner: Pruner,
    replayed: Sequence[Trial] = (),
    first_number: int = 1,
) -> Generator[Trial, None, None]:
    """Yield exactly ``n_trials`` trials in the order asked; close the generator to end sooner.

    The first ones are taken from ``replayed`` in place of being evaluated.
    """
    # Pruned trials differ so much in length that workers would idle at the end of each batch.
    auto = optimizer if isinstance(optimizer, Auto) else None
    n_open = 2 if auto and pruner.prunes else 1
    queue, batches = _Queue(workers, submit, pruner), deque[list[Params]]()
    n_asked = n_done = 0
    pruner.begin_at(first_number)
    try:
        while n_done < n_trials:
            while len(batches) < n_open and n_asked < n_trials:
                batches.append(auto.propose() if auto else optimizer.ask())
                for params in batches[-1][: n_trials - n_asked]:
                    if n_asked >= len(replayed):
                        queue.add(first_number + n_asked, params)
                    n_asked += 1
            asked, points, losses = batches.popleft(), [], []
            for params in asked[: n_trials - n_done]:
                if n_done < len(replayed):
                    trial = replay(replayed[n_done], params, auto.problem.space if auto else None)
                else:
                    trial = pruner.judged(queue.next_trial()._replace(params=params))
                points.append(trial.params)
                losses.append(pruner.enter(trial))
                n_done += 1
                yield trial
            if auto:
                auto.observe(points, losses)
            elif len(losses) == len(asked):
                optimizer.tell(losses)
    finally:
        workers.cancel()


class _Queue:
    """Starts trials only as workers come free, so that each knows the latest thresholds."""

    def __init__(self, workers: Workers, submit: Submit, pruner: Pruner) -> None:
        self._workers, self._submit, self._pruner = workers, submit, pruner
        self._waiting: deque[tuple[int, Params]] = deque()
        self._started: deque[Future[Trial]] = deque()
        self._busy: list[Future[Trial]] = []

    def add(self, number: int, params: Params) -> None:
        self._waiting.append((number, params))

    def next_trial(self) -> Trial:
        while not (self._started and self._started[0].done()):
            self._busy = [future for future in self._busy if not future.done()]
            for _ in range(min(self._workers.capacity() - len(self._busy), len(self._waiting))):
                number, params = self._waiting.popleft()
                self._busy.append(
                    self._submit(number, dict(params), self._pruner.thresholds(number))
                )
                self._started.append(self._busy[-1])
            if self._busy:
                wait_for_any(self._busy)
        return self._workers.result(self._started.popleft())


def attempt(evaluate: Callable[[], float], number: int, clock: Callable[[], float]) -> Trial:
    """Time an evaluation, and turn any way in which it goes wrong into a failed trial."""
    started = clock()
    try:
        score = float(evaluate())
        error = None if math.isfinite(score) else f"the objective returned {score}"
    except CancelledError:
        raise
    except Exception as cause:
        # That depends on the machine and its other work, and a resumed search would differ.
        if isinstance(cause, MemoryError) or type(cause).__name__ == "OutOfMemoryError":
            raise WorkersLost(
                "A training ran out of memory. Run the same command with fewer --jobs to "
                "resume, or search smaller models."
            ) from cause
        error = describe_error(cause)
    seconds = clock() - started
    if error is not None:
        return Trial(number, {}, math.nan, "failed", seconds, error)
    return Trial(number, {}, score, "done", seconds)


class AllTrialsFailed(InputError):
    """No trial of a search gave a score."""


def rank(trials: Sequence[Trial], greater_is_better: bool) -> list[Trial]:
    """Return the completed trials, best first; ties go to the earlier one."""
    done = [trial for trial in trials if trial.status == "done"]
    if not done:
        raise AllTrialsFailed(
            f"All {len(trials)} trials failed. The first, with {trials[0].params}, "
            f"ended in: {trials[0].error}"
        )
    return sorted(done, key=lambda trial: loss(trial, greater_is_better))


def describe_error(error: BaseException) -> str:
    """Return an exception as one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, BoltztuneError) else f"{type(error).__name__}: {text}"
