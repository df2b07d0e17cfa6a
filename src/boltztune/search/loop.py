"""The one trial loop: ask, evaluate, tell. Every search in the package runs through it."""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from time import perf_counter
from typing import NamedTuple

from boltztune._errors import BoltztuneError, InputError
from boltztune.optimizers import Optimizer
from boltztune.results.records import Params, Trial
from boltztune.search.replay import replay

# Trials queued per thread, so that one slow trial does not leave the other threads idle.
_QUEUED_PER_THREAD = 16


class Request(NamedTuple):
    """What an evaluator is given."""

    number: int
    params: Params
    cancelled: threading.Event  # set once the result is no longer wanted


def run_trials(
    optimizer: Optimizer,
    evaluate: Callable[[Request], float],
    n_trials: int,
    *,
    greater_is_better: bool = False,
    replayed: Sequence[Trial] = (),
    first_number: int = 1,
    layer: int | None = None,
    n_threads: int = 1,
) -> Generator[Trial, None, None]:
    """Yield exactly ``n_trials`` trials in the order asked; close the generator to end sooner.

    The first ones are taken from ``replayed`` in place of being evaluated.
    """
    n_done, cancelled = 0, threading.Event()
    pool = ThreadPoolExecutor(n_threads, "boltztune-trial") if n_threads > 1 else None

    def attempt(candidate: tuple[int, Params]) -> Trial:
        number, params = candidate
        return _attempt(evaluate, Request(number, dict(params), cancelled), params, layer)

    try:
        while n_done < n_trials:
            asked = optimizer.ask()
            candidates = list(enumerate(asked[: n_trials - n_done], first_number + n_done))
            batch = replay(replayed[n_done : n_done + len(candidates)], asked, optimizer)
            yield from batch
            new = candidates[len(batch) :]
            if pool and len(new) > 1:
                trials = _map_in_order(pool, attempt, new, _QUEUED_PER_THREAD * n_threads)
            else:
                trials = map(attempt, new)
            for trial in trials:
                batch.append(trial)
                yield trial
            n_done += len(batch)
            if len(batch) == len(asked):
                optimizer.tell([loss(trial, greater_is_better) for trial in batch])
    finally:
        cancelled.set()
        if pool:  # Running trials are waited for after a timeout, but not after Ctrl-C.
            pool.shutdown(wait=isinstance(sys.exception(), GeneratorExit), cancel_futures=True)


def loss(trial: Trial, greater_is_better: bool) -> float:
    """Return the value that optimizers minimise."""
    if trial.status == "failed":
        return math.inf
    return -trial.score if greater_is_better else trial.score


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


def _attempt(
    evaluate: Callable[[Request], float], request: Request, params: Params, layer: int | None
) -> Trial:
    started = perf_counter()
    try:
        score = float(evaluate(request))
        error = None if math.isfinite(score) else f"the objective returned {score}"
    except Exception as cause:
        error = describe_error(cause)
    seconds = perf_counter() - started
    if error is not None:
        return Trial(request.number, params, math.nan, "failed", seconds, error, layer)
    return Trial(request.number, params, score, "done", seconds, None, layer)


def _map_in_order(
    pool: ThreadPoolExecutor,
    attempt: Callable[[tuple[int, Params]], Trial],
    candidates: list[tuple[int, Params]],
    window: int,
) -> Iterator[Trial]:
    """Like ``pool.map``, which would queue a batch of a million trials all at once."""
    waiting = iter(candidates)
    queued: deque[Future[Trial]] = deque(pool.submit(attempt, c) for c in islice(waiting, window))
    while queued:
        trial = queued.popleft().result()
        queued.extend(pool.submit(attempt, candidate) for candidate in islice(waiting, 1))
        yield trial
