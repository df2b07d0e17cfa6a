"""The cores that a search may use, and what it ran on."""

import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from importlib import metadata
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from boltztune._errors import InputError
from boltztune._version import __version__

T = TypeVar("T")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "numba", "optuna", "hyperopt")


def count_workers(n_jobs: int | None) -> int:
    """Read ``n_jobs`` as scikit-learn does. joblib's count respects affinity and CPU quotas."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(
            f"n_jobs (--jobs) is {n_jobs!r}. Give a number of workers, or -1 for all cores."
        )
    return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


def in_parallel(
    work: Callable[..., T], jobs: Iterable[Iterable[Any]], n_threads: int
) -> Iterator[T]:
    """Yield ``work(*job)`` for each job, in their order."""
    with one_blas_thread() if n_threads > 1 else nullcontext():
        threads = joblib.Parallel(n_threads, backend="threading", return_as="generator")
        yield from threads(joblib.delayed(work)(*job) for job in jobs)


class _BlasLimit:
    """The limit is global to the process, so overlapping searches have to share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _BlasLimit()


_this_thread = threading.local()


def allot_threads(n_threads: int) -> None:
    """Let the kernels that this thread calls use so many, whatever the limit of BLAS."""
    _this_thread.allotted = n_threads


def kernel_threads() -> int:
    """Kernels heed the limit of BLAS, as ``OMP_NUM_THREADS``, threadpoolctl or a search sets it."""
    if hasattr(_this_thread, "allotted"):
        return _this_thread.allotted
    pools = _thread_pools().select(user_api="blas").lib_controllers
    return min([_count_cores(), *(pool.num_threads for pool in pools)])


@cache
def _count_cores() -> int:
    return count_workers(-1)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # scanning the loaded libraries takes milliseconds


@cache
def cpu_name() -> str:
    """Return the processor's model, as equal bits are promised on one CPU type only."""
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return f"{line.partition(':')[2].strip()} ({platform.machine()})"
    return platform.processor() or platform.machine()


def versions() -> dict[str, str]:
    """Return the versions of the software that can change a result."""
    found = {"boltztune": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found
