"""The coordinator of ``tune``, ``compare`` and ``reproduce``: the only writer of their results."""

import math
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, Self

from boltztune._errors import BoltztuneWarning
from boltztune._files import StrPath
from boltztune._host import count_workers
from boltztune.machine.backends import check_device
from boltztune.results.agreement import refuse_changes
from boltztune.results.records import Registration, SearchKey, Trial
from boltztune.results.store import Store
from boltztune.running.cluster import on_dask
from boltztune.running.executors import Executor, InProcess, on_processes
from boltztune.running.jobs import Job, Listener, Progress, do_job
from boltztune.running.progress import Display
from boltztune.running.rechecking import refuse_changed_code
from boltztune.running.search_set import SearchSet
from boltztune.search.racing import loss
from boltztune.search.setups import Setup
from boltztune.search.task import DEFAULT_TRIALS
from boltztune.search.workers import configured


@dataclass
class Standing:
    """How far one search has come."""

    plan: Registration
    id: int = 0  # in the store
    status: str = "unfinished"
    n_trials: int = 0
    seconds: float = 0.0
    # These three are held only while the search is under way.
    setup: Setup | None = None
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

    def add(self, trials: list[Trial]) -> None:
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
        self.standings = {plan.key: Standing(plan) for plan in searches.registrations()}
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
    def unfinished(self) -> list[Standing]:
        return [search for search in self.standings.values() if search.status != "finished"]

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
        executor, n_threads = self._executor(len(queue), n_jobs)
        with executor as workers:
            self._start_display()
            self._work_off(queue, workers, n_threads)

    def _register(self, store: Store) -> None:
        plans = [search.plan for search in self.standings.values()]
        datasets = self._searches.datasets()
        # Without a single result there is nothing to protect, so a mistake can be corrected.
        if store.has_results():
            refuse_changes(store, self._searches.mode, self._searches.settings, datasets, plans)
            if self._searches.runs_users_code:
                refuse_changed_code(store, self._searches, list(self.standings), self._scheduler)
        states = store.register(datasets, plans, self._command)
        self.standings = {plan.key: Standing(plan, *states[plan.key]) for plan in plans}

    def _executor(
        self, n_searches: int, n_jobs: int | None
    ) -> tuple[AbstractContextManager[Executor], int | None]:
        """Return where the jobs run, and the ``n_jobs`` of each for its trials."""
        work, scheduler = configured(partial(do_job, self._searches)), self._scheduler
        listener = Listener(self._record, self._display)
        if scheduler is not None and len(self.standings) == 1:  # its trials are spread instead
            return nullcontext(InProcess(partial(work, listener=listener, scheduler=scheduler))), 1
        if scheduler is not None:
            return on_dask(work, scheduler, self._display.note), 1
        if self._searches.kernels_for is not None:
            self._display.compile(self._searches.kernels_for)
        # Workers would each take a GPU's memory, and then wait for one another.
        uses_gpu = any(device.startswith("cuda") for device in self._searches.devices)
        n_cores = 1 if uses_gpu else count_workers(n_jobs)
        n_processes = min(n_cores, n_searches)
        if n_processes > 1:
            return on_processes(work, n_processes), n_cores // n_processes
        return nullcontext(InProcess(partial(work, listener=listener))), n_cores

    def _work_off(self, queue: deque[Standing], workers: Executor, n_jobs: int | None) -> None:
        started, n_running = perf_counter(), 0
        while queue or n_running:
            allowed = workers.job_seconds(perf_counter() - started)
            while queue and n_running < workers.capacity():
                workers.submit(self._job(queue.popleft(), allowed, n_jobs))
                n_running += 1
            progress = workers.next_result()
            n_running -= 1
            self._record(progress)
            if self.standings[progress.key].status == "unfinished":
                queue.appendleft(self.standings[progress.key])

    def _job(self, search: Standing, allowed: float, n_jobs: int | None) -> Job:
        if self.store and search.n_trials and not search.trials:
            search.add(self.store.trials(search.id))
            if fields := self.store.setup(search.id):
                search.setup = Setup.from_dict(fields)
        key, trials = search.plan.key, tuple(search.trials)
        is_shown = self.store is not None and key.run == 1
        return Job(key, search.setup, trials, search.seconds, allowed, n_jobs, is_shown)

    def _record(self, progress: Progress) -> None:
        search = self.standings[progress.key]
        n_before, work_before = search.n_settled, self._work_left(search)
        if progress.restarted:
            _warn_of_restart(progress.key)
            self._restart(search)
        if self.store:
            if search.setup is None and progress.setup.space:
                self.store.keep_setup(search.id, progress.setup.to_dict())
            self.store.add(search.id, progress.new_trials, progress.seconds)
        search.setup, search.seconds = progress.setup, progress.seconds
        search.add(progress.new_trials)
        if progress.outcome or progress.error:
            self._end(search, progress)
        work = work_before - self._work_left(search)
        self._display.advance(search.n_settled - n_before, work, self._best_so_far(search))

    def _end(self, search: Standing, progress: Progress) -> None:
        self._on_end(progress)
        if self.store and progress.outcome:
            self.store.add(search.id, [], search.seconds, progress.outcome.winner)
        elif self.store:
            self.store.mark_failed(search.id)
        search.status = "finished" if progress.outcome else "failed"
        search.setup, search.trials = None, []

    def _restart(self, search: Standing) -> None:
        if self.store:
            self.store.restart(search.id)
        search.status, search.n_trials, search.seconds = "unfinished", 0, 0.0
        search.trials, search.least_loss = [], math.inf

    def _start_display(self) -> None:
        searches = self.standings.values()
        budgets = [search.plan.budget for search in searches]
        self._display.start(
            done=sum(search.n_settled for search in searches),
            total=sum(budgets) if all(budgets) else None,
            work=sum(map(self._work_left, searches)),
        )

    def _work_left(self, search: Standing) -> float:
        whole = (search.plan.budget or DEFAULT_TRIALS) * self._searches.trial_cost(search.plan.key)
        return whole * (1 - search.share_done)

    def _best_so_far(self, search: Standing) -> str:
        if len(self.standings) > 1 or math.isinf(search.least_loss):
            return ""
        sign = -1 if search.plan.greater_is_better else 1
        return f"best {sign * search.least_loss:.4g}"


def _warn_of_restart(key: SearchKey) -> None:
    warnings.warn(
        f"The search ({key}) starts again: its optimizer no longer asks for the stored trials, "
        "as happens after an upgrade, or when an optimizer ignores its seed.",
        BoltztuneWarning,
        stacklevel=2,
    )
