"""Where searches run: in this process or in worker processes. ``cluster`` adds Dask.

An executor is given one callable, which holds the data and is sent to each worker once, and then
many small jobs for it.
"""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any, Protocol

import cloudpickle
from joblib.externals import loky

from boltztune._errors import BoltztuneError
from boltztune.search.workers import wait_for_any

Work = Callable[[Any], Any]
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Executor(Protocol):
    def capacity(self) -> int:
        """How many jobs should be under way to keep all workers busy."""

    def job_seconds(self, age: float) -> float:
        """How long a job may run before it has to report, ``age`` seconds into the work."""

    def submit(self, job: Any) -> None: ...

    def next_result(self) -> Any:
        """Wait for any submitted job."""


class InProcess:
    def __init__(self, work: Work) -> None:
        self._work = work

    def capacity(self) -> int:
        return 1

    def job_seconds(self, age: float) -> float:
        return math.inf  # here a job can report as it goes

    def submit(self, job: Any) -> None:
        self._job = job

    def next_result(self) -> Any:
        return self._work(self._job)


class Remote:
    def __init__(self) -> None:
        self._running: list[futures.Future[Any]] = []

    def job_seconds(self, age: float) -> float:
        """Briefly at first, for an early estimate of the time left."""
        return min(max(age / 4, 2), 30)

    def submit(self, job: Any) -> None:
        self._running.append(self.start(job))

    def next_result(self) -> Any:
        wait_for_any(self._running)
        future = next(future for future in self._running if future.done())
        self._running.remove(future)
        return self.outcome(future)

    def start(self, job: Any) -> futures.Future[Any]:
        raise NotImplementedError

    def outcome(self, future: futures.Future[Any]) -> Any:
        return future.result()


class _Processes(Remote):
    def __init__(self, pool: Any, n_workers: int) -> None:
        super().__init__()
        self._pool, self._n_workers = pool, n_workers

    def capacity(self) -> int:
        return 2 * self._n_workers

    def start(self, job: Any) -> futures.Future[Any]:
        with _interrupts_held():
            return self._pool.submit(_do_installed_work, job)


@contextmanager
def on_processes(work: Work, n_workers: int) -> Iterator[Executor]:
    pool = loky.ProcessPoolExecutor(
        n_workers,
        initializer=_install,
        initargs=(cloudpickle.dumps(work), os.getpid()),
        env=dict.fromkeys(_THREAD_VARIABLES, "1"),
    )
    try:
        yield _Processes(pool, n_workers)
    except futures.BrokenExecutor as error:
        raise BoltztuneError(
            "A worker process died, perhaps for lack of memory. "
            "Run the same command to resume, with fewer --jobs if it happens again."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


_installed: list[Work] = []  # in a worker process


def _install(packed: bytes, coordinator: int) -> None:
    def leave_with_coordinator() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere the parent's id says nothing of whether it lives
        threading.Thread(target=leave_with_coordinator, daemon=True).start()
    _installed.append(cloudpickle.loads(packed))


def _do_installed_work(job: Any) -> Any:
    return _installed[0](job)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """New workers inherit the mask, so Ctrl-C cannot make them print tracebacks as they start."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
