"""Who does the work: the caller, or the threads, processes or cluster behind an ``Executor``.

Workers hold one subject, which has the rows and is sent to each once. A call is a small function
of that subject.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from sklearn import config_context, get_config

from boltztune._errors import BoltztuneError
from boltztune._host import allot_threads

Result = TypeVar("Result")
_THREAD_VARIABLES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
_held = threading.local()


class WorkersLost(BoltztuneError):
    """The work could not be done, through no fault of the trial's values."""


class Workers:
    """This plain kind makes each call at once, in the caller."""

    def __init__(self, subject: Any) -> None:
        self._subject = subject

    def count(self) -> int:
        """How many calls can run at the same time."""
        return 1

    def capacity(self) -> int:
        """How many calls should be under way."""
        return 1

    def submit(self, call: Callable[[Any], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(call(self._subject))
        except Exception as error:
            future.set_exception(error)
        return future

    def result(self, future: Future[Result]) -> Result:
        wait_for_any([future])
        return future.result()

    def cancel(self) -> None:
        """Give up all calls that have not ended."""


class Pool(Workers):
    """``deliver`` runs on a worker, and makes a call on the subject there."""

    def __init__(self, executor: Executor, deliver: Callable[..., Any], count: int) -> None:
        self._executor, self._deliver, self._count = executor, deliver, count

    def count(self) -> int:
        return self._count

    def capacity(self) -> int:
        return 2 * self.count()

    def submit(self, call: Callable[[Any], Result]) -> Future[Result]:
        with _interrupts_held():
            return self._executor.submit(self._deliver, configured(call))


class _Threads(Pool):
    def __init__(self, executor: Executor, subject: Any, count: int) -> None:
        super().__init__(executor, print, count)
        self._subject = subject
        self._start_anew()

    def capacity(self) -> int:
        return self._count + 1  # so that none waits while a result is being stored

    def cancel(self) -> None:
        self._cancelled.set()
        self._start_anew()

    def _start_anew(self) -> None:
        self._cancelled = threading.Event()
        self._deliver = partial(self._call, self._cancelled)

    def _call(self, cancelled: threading.Event, call: Callable[[Any], Result]) -> Result:
        _held.cancelled = cancelled
        stop_if_cancelled()
        allot_threads(self._count)
        return call(self._subject)


@contextmanager
def on_threads(subject: Any, n_threads: int) -> Iterator[Workers]:
    if n_threads == 1:
        yield Workers(subject)
        return
    pool = ThreadPoolExecutor(n_threads, "boltztune-trial")
    workers, is_orderly = _Threads(pool, subject, n_threads), False
    try:
        yield workers
        is_orderly = True
    finally:  # Running calls are waited for, but not after Ctrl-C.
        workers.cancel()
        pool.shutdown(wait=is_orderly, cancel_futures=True)


@contextmanager
def on_processes(subject: Any, n_workers: int) -> Iterator[Workers]:
    import cloudpickle
    from joblib.externals import loky

    pool = loky.ProcessPoolExecutor(
        n_workers,
        initializer=_hold,
        initargs=(cloudpickle.dumps(subject), os.getpid()),
        env={f"{name}_THREADS": "1" for name in _THREAD_VARIABLES},
    )
    try:
        yield Pool(pool, _call_on_held, n_workers)
    except futures.BrokenExecutor as error:
        raise BoltztuneError(
            "A worker process died, perhaps for lack of memory. "
            "Run the same command to resume, with fewer --jobs if it happens again."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _hold(packed: bytes, coordinator: int) -> None:
    import cloudpickle

    def leave_with_coordinator() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere the parent's id says nothing of whether it lives
        threading.Thread(target=leave_with_coordinator, daemon=True).start()
    _held.subject = cloudpickle.loads(packed)


def _call_on_held(call: Callable[[Any], Result]) -> Result:
    return call(_held.subject)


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


def configured(call: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """Take scikit-learn's configuration along, of which each thread and process has its own."""
    return partial(_call_with, get_config(), call)


def _call_with(configuration: Any, call: Any, subject: Any) -> Any:
    with config_context(**configuration):
        return call(subject)


def stop_if_cancelled(*_: Any) -> None:
    """For a call to use between epochs, since Ctrl-C reaches the main thread only."""
    if hasattr(_held, "cancelled") and _held.cancelled.is_set():
        raise CancelledError


def wait_for_any(pending: list[Future[Any]]) -> Future[Any]:
    # On Windows, Ctrl-C cannot interrupt a wait that has no end.
    while not (done := [future for future in pending if future.done()]):
        futures.wait(pending, 1, futures.FIRST_COMPLETED)
    return done[0]
