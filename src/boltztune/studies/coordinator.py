"""Running a study: hand out the searches that are left, and store what comes back."""

import warnings
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from boltztune._errors import BoltztuneWarning
from boltztune._files import StrPath
from boltztune._folder import RESULTS_FILE
from boltztune._host import count_workers
from boltztune.files import write_table
from boltztune.results.records import Registration, SearchKey, to_json
from boltztune.results.store import Store, writing_to
from boltztune.running.executors import Executor, InProcess, on_dask, on_processes
from boltztune.running.jobs import Job, Progress, pause_after
from boltztune.running.progress import Display
from boltztune.search.loop import AllTrialsFailed
from boltztune.search.task import warn_of_restart
from boltztune.studies.study import Study

RESULT_COLUMNS = [
    *SearchKey._fields,
    *("seed", "objective", "validation_score", "test_score", "baseline_test"),
    *("n_trials", "n_failed", "seconds", "best_params"),
]


@dataclass(frozen=True)
class StudyResult:
    """The outcome of ``compare`` or ``reproduce``, over all that its folder holds.

    Attributes
    ----------
    results : DataFrame
        A row per search, as in results.csv.
    n_searches, n_trials, n_failed : int
        Searches that have ended, their trials, and how many of those failed.
    seconds : float
        The time that this call took.
    out : Path or None
        Where the results are kept.
    """

    results: pd.DataFrame = field(repr=False)
    n_searches: int
    n_trials: int
    n_failed: int
    seconds: float
    out: Path | None


def run_study(
    study: Study,
    out: StrPath,
    *,
    n_jobs: int | None,
    scheduler: Any,
    command: str,
    verbose: bool,
) -> StudyResult:
    """Run whatever the folder lacks of ``study``."""
    started = perf_counter()
    n_workers = count_workers(n_jobs)
    searches = list(study.registrations())
    with Display(verbose) as display, Store(out, study.mode, study.settings) as store:
        _Coordinator(study, searches, store, display, command).run(n_workers, scheduler)
        ended = store.searches().query("status != 'unfinished'")
        results = ended[RESULT_COLUMNS].sort_values(list(SearchKey._fields), ignore_index=True)
        as_text = [params and to_json(params) for params in results["best_params"]]
        with writing_to(out):
            write_table(results.assign(best_params=as_text), store.folder / RESULTS_FILE)
    n_trials, n_failed = int(results["n_trials"].sum()), int(results["n_failed"].sum())
    seconds = perf_counter() - started
    return StudyResult(results, len(results), n_trials, n_failed, seconds, Path(out))


class _Coordinator:
    def __init__(
        self,
        study: Study,
        searches: Sequence[Registration],
        store: Store,
        display: Display,
        command: str,
    ) -> None:
        self._study, self._store, self._display = study, store, display
        datasets = [source.summary() for source in study.sources.values()]
        self._sizes = {data.name: data.n_train * data.n_features for data in datasets}
        self._states = store.register(datasets, searches, command)
        self._budgets = {search.key: search.budget for search in searches}
        self._errors: list[str] = []
        # Run by run, so that an unfinished study is already a fair one. Within a run the order
        # is random, so that the first searches say how long all will take.
        self._queue = deque(
            search.key
            for search in sorted(searches, key=lambda search: (search.key.run, search.seed))
            if self._states[search.key].status != "finished"
        )

    def run(self, n_workers: int, scheduler: Any) -> None:
        n_left, n_searches = len(self._queue), len(self._budgets)
        total = sum(self._budgets.values())
        for note in self._study.notes():
            self._display.note(note)
        self._display.note(
            f"{n_searches:,} searches with {total:,} trials in all."
            + (f" {n_searches - n_left:,} are finished already." if n_left < n_searches else "")
        )
        if not n_left:
            return
        for key in self._queue:
            if self._states[key].status == "failed":  # its cause may have been mended
                self._restart(key)
        n_processes = min(n_workers, n_left)
        executor: AbstractContextManager[Executor]
        if scheduler is not None:
            executor, n_threads = on_dask(self._study.advance, scheduler, self._display.note), 1
        else:
            self._display.compile()
            executor, n_threads = self._local(n_processes), n_workers // n_processes
        left = {key: self._budgets[key] - self._states[key].n_trials for key in self._queue}
        work = sum(n_trials * self._weight(key) for key, n_trials in left.items())
        with executor as workers, self._display:
            self._display.start(total - sum(left.values()), total, work)
            self._work_off(workers, n_threads)
        if len(self._errors) == n_searches:
            raise AllTrialsFailed(self._errors[0])
        if self._errors:
            message = f"{len(self._errors)} searches have no result. {self._errors[0]}"
            warnings.warn(message, BoltztuneWarning, stacklevel=2)

    def _local(self, n_processes: int) -> AbstractContextManager[Executor]:
        if n_processes == 1:
            return nullcontext(InProcess(self._study.advance))
        return on_processes(self._study.advance, n_processes)

    def _work_off(self, workers: Executor, n_threads: int) -> None:
        started, n_running = perf_counter(), 0
        while self._queue or n_running:
            allowed = pause_after(perf_counter() - started)
            while self._queue and n_running < workers.capacity():
                key = self._queue.popleft()
                state = self._states[key]
                stored = self._store.trials(state.id) if state.n_trials else []
                workers.submit(Job(key, stored, state.seconds, allowed, n_threads))
                n_running += 1
            self._record(workers.next_result())
            n_running -= 1

    def _record(self, progress: Progress) -> None:
        key = progress.key
        n_before = self._states[key].n_trials
        if progress.restarted:
            warn_of_restart(key)
            self._restart(key)
        state = self._states[key]
        self._store.add(state.id, progress.new_trials, progress.seconds, progress.winner)
        n_trials = state.n_trials + len(progress.new_trials)
        self._states[key] = state._replace(n_trials=n_trials, seconds=progress.seconds)
        if progress.error:
            self._store.mark_failed(state.id)
            self._errors.append(f"Search ({key}): {progress.error}")
        if progress.error or progress.winner:
            n_trials = self._budgets[key]  # a timeout leaves the rest undone
        else:
            self._queue.appendleft(key)
        self._display.advance(n_trials - n_before, (n_trials - n_before) * self._weight(key))

    def _restart(self, key: SearchKey) -> None:
        self._store.restart(self._states[key].id)
        self._states[key] = self._states[key]._replace(n_trials=0, seconds=0.0)

    def _weight(self, key: SearchKey) -> float:
        """Guess a trial's relative cost. Upper layers are narrower than the data."""
        return self._sizes[key.dataset] * (3 + key.layers)
