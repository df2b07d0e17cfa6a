"""The coordinator of ``tune``, ``compare`` and ``reproduce``: the only writer of their results."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, Self

from boltztune._errors import BoltztuneWarning
from boltztune._files import StrPath
from boltztune._host import count_workers
from boltztune._version import __version__
from boltztune.machine.backends import check_device
from boltztune.results.agreement import refuse_changes
from boltztune.results.folders import FolderTaken
from boltztune.results.records import Registration, Trial
from boltztune.results.store import Store
from boltztune.running.cluster import on_dask
from boltztune.running.jobs import Job, Listener, Progress, do_job
from boltztune.running.progress import Display
from boltztune.running.rechecking import digest_of, refuse_changed_code
from boltztune.running.search_set import SearchSet
from boltztune.search.one_search import Search
from boltztune.search.pruning import loss
from boltztune.search.runner import Stored
from boltztune.search.task import DEFAULT_TRIALS
from boltztune.search.workers import Workers, on_processes, wait_for_any

SHORTEST_JOB, LONGEST_JOB = 2, 30  # in seconds


@dataclass
class SearchProgress:
    """How far one search has come."""

    plan: Registration
    id: int = 0  # in the store
    status: str = "unfinished"
    n_trials: int = 0
    seconds: float = 0.0
    version: str | None = __version__
    # These two are held only while the search is under way.
    trials: list[Trial] = field(default_factory=list)
    least_loss: float = math.inf

    @property
    def share_done(self) -> float:
        if self.status != "unfinished":
            return 1
        of_trials = self.n_trials / (self.plan.budget or math.inf)
        of_time = self.seconds / (self.plan.settings.get("timeout") or math.inf)
        return min(max(of_trials, of_time), 1)

    @property
    def n_settled(self) -> int:
        """The trials made, and those that a timeout has left undone."""
        return self.n_trials if self.status == "unfinished" else self.plan.budget or self.n_trials

    def add(self, trials: Sequence[Trial]) -> None:
        self.trials += trials
        self.n_trials = len(self.trials)
        for trial in trials:
            self.least_loss = min(self.least_loss, loss(trial, self.plan.greater_is_better))


class Coordinator:
    """Registers a set of searches, hands out those that are left, and records what comes back.

    Making one checks the searches. Entering it locks the folder ``out``, if there is one.
    """

    def __init__(
        self,
        searches: SearchSet,
        out: StrPath | None,
        scheduler: Any,
        command: str,
        display: Display,
    ) -> None:
        self._searches, self._out, self._command, self._display = searches, out, command, display
        self.progress_of = {plan.key: SearchProgress(plan) for plan in searches.registrations()}
        self.store: Store | None = None
        self._scheduler = scheduler
        for device in searches.devices if scheduler is None else ():
            check_device(device)

    def __enter__(self) -> Self:
        if self._out is not None:
            self.store = Store(self._out, self._searches.mode, self._searches.settings)
            try:
                self._register(self.store)
            except BaseException:
                self.store.close()
                raise
        return self

    def __exit__(self, *exception: object) -> None:
        if self.store:
            self.store.close()

    @property
    def unfinished(self) -> list[SearchProgress]:
        return [search for search in self.progress_of.values() if search.status != "finished"]

    def announce(self, headline: str) -> None:
        for note in (*self._searches.notes(), headline):
            self._display.note(note)

    def run(self, n_jobs: int | None, on_end: Callable[[Progress], None]) -> None:
        """Run the unfinished searches. ``on_end`` sees each end before it is recorded."""
        self._on_end = on_end
        # Run by run, so that an unfinished study is already a fair one. Within a run the order
        # is random, so that the first searches say how long all will take.
        queue = deque(sorted(self.unfinished, key=lambda x: (x.plan.key.run, x.plan.seed)))
        if not queue:
            return
        for search in queue:
            if search.status == "failed":  # its cause may have been mended
                self._restart(search)
            elif search.version != __version__:
                self._restart(search, "another release of boltztune began it")
        hired, n_threads = self._workers(len(queue), n_jobs)
        self._start_display()
        if hired is not None:
            with hired as workers:
                self._hand_out(queue, workers, n_threads)
        listener = Listener(self._record, self._display)
        for search in queue:  # here a job can report as it goes
            job = self._job(search, math.inf, n_threads)
            self._record(do_job(self._searches, job, listener, self._scheduler))

    def _register(self, store: Store) -> None:
        plans = [search.plan for search in self.progress_of.values()]
        datasets = self._searches.datasets()
        # Without a single result there is nothing to protect, so a mistake can be corrected.
        if store.has_results():
            refuse_changes(store, self._searches.mode, self._searches.settings, datasets, plans)
            if store.has_defaults and self._has_a_binned_table(store):
                self._only_read(store)
            elif self._searches.users_code:
                refuse_changed_code(store, self._searches, list(self.progress_of), self._scheduler)
        states = store.register(
            datasets, plans, self._command, digest_of(self._searches.users_code)
        )
        self.progress_of = {plan.key: SearchProgress(plan, *states[plan.key]) for plan in plans}

    def _has_a_binned_table(self, store: Store) -> bool:
        known = set(store.datasets()["name"])
        one_of_each = {key.dataset: key for key in self.progress_of if key.dataset in known}
        searches = map(self._searches.search, one_of_each.values())
        return any(isinstance(x, Search) and x.split.is_binned for x in searches)

    def _only_read(self, store: Store) -> None:
        """Before format 3 a table got other units, so its scores cannot be had again."""
        finished = store.finished()
        if finished and not self.progress_of.keys() <= finished:
            raise FolderTaken(
                f"{store.folder}: an earlier release gave its table other units, so new scores "
                "would not compare with the stored ones. Choose another folder with --out."
            )
        if finished and self._searches.users_code:
            message = "is read without a check that your scorer or estimator is still the same"
            warnings.warn(
                f"{store.folder} is from an earlier release, and {message}.",
                BoltztuneWarning,
                stacklevel=2,
            )

    def _workers(self, n_searches: int, n_jobs: int | None) -> tuple[Any, int | None]:
        """Return where the jobs run, or None for here, and the ``n_jobs`` of each."""
        if self._scheduler is not None and len(self.progress_of) > 1:
            return on_dask(self._searches, self._scheduler, self._display.note), 1
        if self._scheduler is not None:  # the one search spreads its trainings instead
            return None, 1
        if self._searches.kernels_for is not None:
            self._display.compile(self._searches.kernels_for)
        # Workers would each take a GPU's memory, and then wait for one another.
        uses_gpu = any(device.startswith("cuda") for device in self._searches.devices)
        n_cores = 1 if uses_gpu else count_workers(n_jobs)
        if (n_processes := min(n_cores, n_searches)) > 1:
            return on_processes(self._searches, n_processes), n_cores // n_processes
        return None, n_cores

    def _hand_out(self, queue: deque[SearchProgress], workers: Workers, n_jobs: int | None) -> None:
        started, running = perf_counter(), list[Any]()
        while queue or running:
            # A job reports soon at first, for an early estimate of the time left.
            allowed = min(max((perf_counter() - started) / 4, SHORTEST_JOB), LONGEST_JOB)
            while queue and len(running) < workers.capacity():
                job = self._job(queue.popleft(), allowed, n_jobs)
                running.append(workers.submit(partial(do_job, job=job)))
            running.remove(future := wait_for_any(running))
            self._record(progress := workers.result(future))
            if self.progress_of[progress.key].status == "unfinished":
                queue.appendleft(self.progress_of[progress.key])

    def _job(self, search: SearchProgress, allowed: float, n_jobs: int | None) -> Job:
        if self.store and search.n_trials and not search.trials:
            search.add(self.store.trials(search.id))
        trainings = self.store.trainings(search.id) if self.store and search.n_trials else ()
        stored, key = Stored(tuple(search.trials), trainings, search.seconds), search.plan.key
        return Job(key, stored, allowed, n_jobs, is_shown=self.store is not None and key.run == 1)

    def _record(self, progress: Progress) -> None:
        search = self.progress_of[progress.key]
        n_before, work_before = search.n_settled, self._work_left(search)
        if progress.restarted:
            self._restart(search, "its optimizer no longer asks for the stored trials")
        if self.store:
            self.store.add(search.id, *progress.new)
        search.seconds = progress.new.seconds
        search.add(progress.new.trials)
        if progress.finish or progress.error:
            self._end(search, progress)
        work = work_before - self._work_left(search)
        self._display.advance(search.n_settled - n_before, work, self._best_so_far(search))

    def _end(self, search: SearchProgress, progress: Progress) -> None:
        self._on_end(progress)
        if self.store and progress.finish:
            self.store.finish(search.id, progress.finish.winner)
        elif self.store:
            self.store.mark_failed(search.id)
        search.status, search.trials = "finished" if progress.finish else "failed", []

    def _restart(self, search: SearchProgress, cause: str | None = None) -> None:
        if cause and search.n_trials:
            message = f"The search ({search.plan.key}) starts again: {cause}."
            warnings.warn(
                f"{message} Its trials stay in the folder.", BoltztuneWarning, stacklevel=2
            )
        if self.store:
            self.store.restart(search.id)
        search.status, search.n_trials, search.seconds = "unfinished", 0, 0.0
        search.trials, search.least_loss = [], math.inf

    def _start_display(self) -> None:
        searches = self.progress_of.values()
        budgets = [search.plan.budget for search in searches]
        self._display.start(
            done=sum(search.n_settled for search in searches),
            total=sum(budgets) if all(budgets) else None,
            work=sum(map(self._work_left, searches)),
        )

    def _work_left(self, search: SearchProgress) -> float:
        whole = (search.plan.budget or DEFAULT_TRIALS) * self._searches.trial_cost(search.plan.key)
        return whole * (1 - search.share_done)

    def _best_so_far(self, search: SearchProgress) -> str:
        if len(self.progress_of) > 1 or math.isinf(search.least_loss):
            return ""
        sign = -1 if search.plan.greater_is_better else 1
        return f"best {sign * search.least_loss:.4g}"
