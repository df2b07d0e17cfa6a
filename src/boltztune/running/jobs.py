"""A piece of a search, done here or on a worker, and what it reports to the coordinator."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from time import perf_counter
from typing import Any, NamedTuple

from boltztune._host import count_workers, one_blas_thread
from boltztune.results.records import SearchKey, Trial, Winner
from boltztune.running.cluster import spread_on_dask
from boltztune.running.progress import Display
from boltztune.running.search_set import SearchSet
from boltztune.search.bench import warnings_silenced
from boltztune.search.function_search import FunctionSearch
from boltztune.search.loop import AllTrialsFailed
from boltztune.search.replay import ReplayMismatch
from boltztune.search.setups import Setup
from boltztune.search.winner import conclude
from boltztune.search.workers import Workers, on_threads

_QUICKLY_REPLAYED = 1000  # trials; a job that must replay more runs longer in proportion
_SECONDS_BETWEEN_WRITES = 0.5  # of a study, whose trials may be quicker than a disk


class Job(NamedTuple):
    """Carry a search on from its ``trials``, which took ``seconds``, for a limited time."""

    key: SearchKey
    setup: Setup | None
    trials: Sequence[Trial]
    seconds: float
    pause_after: float
    n_jobs: int | None
    is_shown: bool  # in a report, which needs pictures of the winner


class Outcome(NamedTuple):
    """A finished search. ``model`` and ``trials`` are there if its set keeps models."""

    winner: Winner
    model: Any = None
    trials: Sequence[Trial] = ()


class Progress(NamedTuple):
    """What a job has done since its last report. With no ``outcome`` or ``error``, more is left."""

    key: SearchKey
    setup: Setup
    new_trials: list[Trial]
    seconds: float
    restarted: bool
    outcome: Outcome | None = None
    error: AllTrialsFailed | None = None


class Listener(NamedTuple):
    """How a job in the coordinator's own process reports before it has ended."""

    record: Callable[[Progress], None]
    display: Display


def do_job(
    searches: SearchSet, job: Job, listener: Listener | None = None, scheduler: Any = None
) -> Progress:
    """Do one job, and return what the listener has not been told.

    With a ``scheduler``, its trainings are spread over that cluster.
    """
    with one_blas_thread():
        return _RunningJob(searches, job, listener).run(scheduler)


class _RunningJob:
    def __init__(self, searches: SearchSet, job: Job, listener: Listener | None) -> None:
        self._job, self._listener, self._keeps_model = job, listener, searches.keeps_models
        self._display = listener.display if listener else Display(verbose=False)
        self._search = searches.search(job.key, job.setup)
        self._n_reported, self._restarted = len(job.trials), False
        self._reported_at = -math.inf

    def run(self, scheduler: Any) -> Progress:
        search = self._search
        if scheduler is None:
            hired = on_threads(search.bench, search.count_threads(count_workers(self._job.n_jobs)))
        else:
            hired = spread_on_dask(search.bench, scheduler, self._display.note)
        try:
            with hired as workers:
                outcome = self._finish(workers) if self._make_trials(workers) else None
        except AllTrialsFailed as error:
            return self._progress()._replace(error=error)
        return self._progress()._replace(outcome=outcome)

    def _make_trials(self, workers: Workers) -> bool:
        search, job = self._search, self._job
        pause_after = job.pause_after * max(1, len(job.trials) / _QUICKLY_REPLAYED)
        if search.task.optimizer.is_ready_made:
            pause_after = math.inf
        try:
            return search.run(
                workers, job.trials, job.seconds, on_trial=self._report, pause_after=pause_after
            )
        except ReplayMismatch:
            search.trials, search.seconds = [], 0.0
            self._n_reported, self._restarted = 0, True
        self._report()
        # No pause now: an optimizer that ignores its seed would restart for ever.
        return search.run(workers, on_trial=self._report)

    def _finish(self, workers: Workers) -> Outcome:
        search = self._search
        if isinstance(search, FunctionSearch):
            return Outcome(search.winner())
        if self._keeps_model:
            self._display.note("Training the best values afresh.")
        with nullcontext() if self._keeps_model else warnings_silenced():
            winner, model = conclude(
                search,
                workers,
                keeps_model=self._keeps_model,
                is_shown=self._job.is_shown,
                on_step=self._display.step,
                on_trial=self._report,
            )
        course = winner.exhibits.get("course", {})
        for remark in filter(None, (course.get("caution"), winner.exhibits.get("precision"))):
            self._display.note(remark)
        if course.get("ended_early"):
            self._display.note("The search ended early, as there was nothing left to gain.")
        return Outcome(winner, model, search.trials) if self._keeps_model else Outcome(winner)

    def _report(self, *_: Trial) -> None:
        is_due = self._keeps_model or perf_counter() > self._reported_at + _SECONDS_BETWEEN_WRITES
        if self._listener and is_due:
            self._listener.record(self._progress())
            self._reported_at = perf_counter()

    def _progress(self) -> Progress:
        search = self._search
        new_trials = search.trials[self._n_reported :]
        progress = Progress(
            self._job.key, search.setup, new_trials, search.seconds, self._restarted
        )
        self._n_reported += len(new_trials)
        self._restarted = False
        return progress
