"""A search on a worker, in pieces, so that the coordinator can store its trials as it goes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from boltztune._host import count_workers, one_blas_thread
from boltztune.results.records import SearchKey, Trial, Winner
from boltztune.search.loop import AllTrialsFailed, ReplayMismatch
from boltztune.search.task import Search, without_advice


class Job(NamedTuple):
    """Carry a search on from its stored trials, which took ``seconds``, for a limited time."""

    key: SearchKey
    stored: Sequence[Trial]
    seconds: float
    pause_after: float
    n_jobs: int | None


class Progress(NamedTuple):
    """What a job did. With neither ``winner`` nor ``error``, the search has only paused."""

    key: SearchKey
    new_trials: list[Trial]
    seconds: float
    restarted: bool
    winner: Winner | None
    error: str | None
    model: Any


def pause_after(age: float) -> float:
    """Return how long a job may run: briefly at first, for an early estimate of the time left."""
    return min(max(age / 4, 2), 30)


def advance(search: Search, job: Job) -> Progress:
    """Do one job."""
    n_threads = count_workers(job.n_jobs)
    n_kept, winner, model, error = len(job.stored), None, None, None
    with one_blas_thread(), without_advice():
        try:
            try:
                is_over = search.run(
                    job.stored, job.seconds, n_threads=n_threads, pause_after=job.pause_after
                )
            except ReplayMismatch:
                # No pause now: an optimizer that ignores its seed would restart for ever.
                n_kept = 0
                is_over = search.run(n_threads=n_threads)
            if is_over:
                winner, model = search.finish(with_images=job.key.run == 1)
        except AllTrialsFailed as failure:
            error = str(failure)
    restarted = n_kept < len(job.stored)
    new_trials = search.trials[n_kept:]
    return Progress(job.key, new_trials, search.seconds, restarted, winner, error, model)
