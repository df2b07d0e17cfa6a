"""Where searches run: in this process, in worker processes, or on Dask.

An executor is given one callable, which holds the data and is sent to each worker once, and then
many small jobs for it.
"""

import logging
import math
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Protocol

import cloudpickle
from joblib.externals import loky

from boltztune._errors import BoltztuneError, import_extra
from boltztune.search.loop import describe_error

Work = Callable[[Any], Any]
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_CONNECT_SECONDS = 10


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


class _Remote:
    def job_seconds(self, age: float) -> float:
        """Briefly at first, for an early estimate of the time left."""
        return min(max(age / 4, 2), 30)


class _Processes(_Remote):
    def __init__(self, pool: Any, n_workers: int) -> None:
        self._pool, self._n_workers = pool, n_workers
        self._running: set[futures.Future[Any]] = set()

    def capacity(self) -> int:
        return 2 * self._n_workers

    def submit(self, job: Any) -> None:
        with _interrupts_held():
            self._running.add(self._pool.submit(_do_installed_work, job))

    def next_result(self) -> Any:
        # On Windows, Ctrl-C cannot interrupt a wait that has no end.
        while not (done := futures.wait(self._running, 1, futures.FIRST_COMPLETED).done):
            pass
        future = done.pop()
        self._running.remove(future)
        return future.result()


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


class _Cluster(_Remote):
    def __init__(self, distributed: Any, client: Any, name: str) -> None:
        self._client, self._name = client, name
        self._completed = distributed.as_completed(loop=client.loop)
        self.running: set[Any] = set()
        self._n_threads, self._counted_at = 0, -float("inf")

    def capacity(self) -> int:
        if time.monotonic() > self._counted_at + 2:  # workers come and go
            with _scheduler_needed():
                self._n_threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return 2 * max(self._n_threads, 1)

    def submit(self, job: Any) -> None:
        with _scheduler_needed():
            # As bytes, since Dask would take a tuple apart in search of tasks.
            packed = cloudpickle.dumps(job)
            future = self._client.submit(_do_plugin_work, self._name, packed, pure=False)
        self.running.add(future)
        self._completed.add(future)

    def next_result(self) -> Any:
        with _scheduler_needed():
            future = next(self._completed)
            self.running.remove(future)
            if future.status != "error":
                return future.result()
            error = future.exception()
        if isinstance(error, BoltztuneError):
            raise error
        raise BoltztuneError(
            f"A Dask worker failed ({describe_error(error)}). Check that the workers have "
            "this version of boltztune and enough memory, then run the same command to resume."
        ) from error


@contextmanager
def on_dask(work: Work, scheduler: Any, note: Callable[[str], None]) -> Iterator[Executor]:
    """Use a Dask client, or connect to a scheduler's address."""
    distributed = import_extra("distributed", extra="dask", purpose="A Dask scheduler")

    # A plugin reaches every worker once, also one that joins later. Scattered data would be
    # lost with the workers that hold it.
    class Holder(distributed.WorkerPlugin):  # type: ignore[name-defined]
        def __init__(self, packed: bytes) -> None:
            self.packed = packed
            self.work = None

    with ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str):
            client = stack.enter_context(_connect(distributed, scheduler))
        name = f"boltztune-{uuid.uuid4().hex}"
        cluster = _Cluster(distributed, client, name)
        with _scheduler_needed():
            client.register_plugin(Holder(cloudpickle.dumps(work)), name=name)
            if not client.nthreads():
                note("The scheduler has no workers yet. Waiting for one to join.")
        try:
            yield cluster
        finally:
            if client.status == "running":
                with suppress(Exception):  # the scheduler may be what failed
                    client.cancel(list(cluster.running))
                    client.unregister_worker_plugin(name)


@contextmanager
def _connect(distributed: Any, address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BoltztuneError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address and that "
            "`dask scheduler` runs there, then run the same command again."
        ) from error
    try:
        yield client
    finally:
        # Closing a client that is trying to reconnect logs a traceback of no use to anyone.
        logger = logging.getLogger("distributed.client")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            client.close()
        finally:
            logger.disabled = was_disabled


def _do_plugin_work(name: str, job: bytes) -> Any:
    from distributed import get_worker

    holder: Any = get_worker().plugins[name]
    if holder.work is None:
        holder.work = cloudpickle.loads(holder.packed)
    return holder.work(cloudpickle.loads(job))


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask reports a lost connection by many unrelated classes
        raise BoltztuneError(
            f"The Dask scheduler stopped answering ({describe_error(error)}). "
            "Once it runs again, run the same command to resume."
        ) from error
