"""Who does a search's trainings: the caller, threads, or (in ``running``) a cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from sklearn import config_context, get_config

from boltztune._errors import BoltztuneError
from boltztune._host import allot_threads

Result = TypeVar("Result")
_this_thread = threading.local()


class WorkersLost(BoltztuneError):
    """The work could not be done, through no fault of the trial's values."""


@contextmanager
def unless_it_fails() -> Iterator[None]:
    """Pass over a training that the search can do without, but not the loss of its workers."""
    try:
        yield
    except WorkersLost:
        raise
    except Exception:
        return


class Workers:
    """Calls ``function(subject, *arguments)``. This plain kind does so at once, in the caller."""

    def __init__(self, subject: Any) -> None:
        self._subject = subject

    def count(self) -> int:
        """How many calls can run at the same time."""
        return 1

    def capacity(self) -> int:
        """How many calls should be under way."""
        return self.count()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(function(self._subject, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def result(self, future: Future[Result]) -> Result:
        wait_for_any([future])
        return future.result()

    def cancel(self) -> None:
        """Give up all calls that have not ended."""


class _Threads(Workers):
    def __init__(self, subject: Any, pool: ThreadPoolExecutor, n_threads: int) -> None:
        super().__init__(subject)
        self._pool, self._n_threads, self._cancelled = pool, n_threads, threading.Event()

    def count(self) -> int:
        return self._n_threads

    def capacity(self) -> int:
        return self._n_threads + 1  # so that none waits while a result is being stored

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        def call(cancelled: threading.Event) -> Result:
            _this_thread.cancelled = cancelled
            stop_if_cancelled()
            allot_threads(self._n_threads)
            return function(self._subject, *arguments)

        return self._pool.submit(configured(call), self._cancelled)

    def cancel(self) -> None:
        self._cancelled.set()
        self._cancelled = threading.Event()


@contextmanager
def on_threads(subject: Any, n_threads: int) -> Iterator[Workers]:
    if n_threads == 1:
        yield Workers(subject)
        return
    pool = ThreadPoolExecutor(n_threads, "boltztune-trial")
    workers, is_orderly = _Threads(subject, pool, n_threads), False
    try:
        yield workers
        is_orderly = True
    finally:  # Running calls are waited for, but not after Ctrl-C.
        workers.cancel()
        pool.shutdown(wait=is_orderly, cancel_futures=True)


def configured(function: Callable[..., Result]) -> Callable[..., Result]:
    """Take scikit-learn's configuration along, of which each thread and process has its own."""
    return partial(_call_with, get_config(), function)


def _call_with(configuration: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with config_context(**configuration):
        return function(*arguments, **keywords)


def stop_if_cancelled(*_: Any) -> None:
    """For a call to use between epochs, since Ctrl-C reaches the main thread only."""
    if hasattr(_this_thread, "cancelled") and _this_thread.cancelled.is_set():
        raise CancelledError


def wait_for_any(pending: list[Future[Any]]) -> None:
    # On Windows, Ctrl-C cannot interrupt a wait that has no end.
    while not any(future.done() for future in pending):
        futures.wait(pending, 1, futures.FIRST_COMPLETED)
