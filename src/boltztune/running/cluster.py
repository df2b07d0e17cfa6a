"""Working on Dask: whole searches for a study, and single trainings for a tune."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle

from boltztune._errors import BoltztuneError, import_extra
from boltztune._host import one_blas_thread
from boltztune._version import __version__
from boltztune.running.executors import Remote, Work
from boltztune.search.bench import warnings_silenced
from boltztune.search.loop import describe_error
from boltztune.search.workers import Result, Workers, WorkersLost, configured, wait_for_any

_CONNECT_SECONDS = 10


class Cluster(Remote):
    """Dask itself runs a job again if its worker is lost."""

    def __init__(self, client: Any, name: str) -> None:
        super().__init__()
        self._client, self._name = client, name
        self._executor = client.get_executor(pure=False)
        self._n_threads, self._counted_at = 0, -float("inf")

    def count_threads(self) -> int:
        if time.monotonic() > self._counted_at + 2:  # workers come and go
            with _scheduler_needed():
                self._n_threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return max(self._n_threads, 1)

    def capacity(self) -> int:
        return 2 * self.count_threads()

    def start(self, job: Any) -> Future[Any]:
        packed = cloudpickle.dumps(job)  # Dask would take a tuple apart in search of tasks
        with _scheduler_needed():
            return self._executor.submit(_do_plugin_work, self._name, packed)

    def outcome(self, future: Future[Any]) -> Any:
        with _scheduler_needed():
            error = future.exception()
        if error is None:
            return future.result()
        if isinstance(error, BoltztuneError):
            raise error
        with _scheduler_needed():
            self._client.nthreads()
        raise WorkersLost(
            f"A Dask worker failed ({describe_error(error)}). Check that the workers have "
            "this version of boltztune and enough memory, then run the same command to resume."
        ) from error

    def give_up(self) -> None:
        self._executor.shutdown(wait=False)
        self._executor = self._client.get_executor(pure=False)


class _Spread(Workers):
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def count(self) -> int:
        return self._cluster.count_threads()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._cluster.start((function, arguments))

    def result(self, future: Future[Result]) -> Result:
        wait_for_any([future])
        value, error = self._cluster.outcome(future)
        if error is not None:
            raise error
        return value

    def cancel(self) -> None:
        with suppress(Exception):  # the scheduler may be what failed
            self._cluster.give_up()


@contextmanager
def spread_on_dask(subject: Any, scheduler: Any, note: Callable[[str], None]) -> Iterator[Workers]:
    with on_dask(configured(partial(_call, subject)), scheduler, note) as cluster:
        yield _Spread(cluster)


def _call(subject: Any, job: tuple[Callable[..., Any], tuple[Any, ...]]) -> tuple[Any, Any]:
    """The call's own error comes back as a value, to tell it from one of the cluster's."""
    try:
        with one_blas_thread(), warnings_silenced():
            return job[0](subject, *job[1]), None
    except (MemoryError, WorkersLost):
        raise
    except Exception as error:
        return None, error


@contextmanager
def on_dask(work: Work, scheduler: Any, note: Callable[[str], None]) -> Iterator[Cluster]:
    """Use a Dask client, or connect to a scheduler's address."""
    distributed = import_extra("distributed", extra="dask", purpose="A Dask scheduler")

    # A plugin reaches every worker once, also one that joins later. Scattered data would be
    # lost with the workers that hold it.
    class Holder(distributed.WorkerPlugin):  # type: ignore[name-defined]
        def __init__(self, packed: bytes) -> None:
            self.packed = packed
            self.work, self.version = None, __version__

    class Janitor(distributed.SchedulerPlugin):  # type: ignore[name-defined]
        """Takes the holder, and so the data, off the cluster if the client is killed."""

        def __init__(self, holder: str, client: str) -> None:
            self.holder, self.client = holder, client

        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == self.client:
                scheduler.loop.add_callback(self.clear_up, scheduler)

        async def clear_up(self, scheduler: Any) -> None:
            scheduler.remove_plugin(name=f"{self.holder}-janitor")
            if self.holder in scheduler.worker_plugins:
                await scheduler.unregister_worker_plugin(None, self.holder)

    with ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str):
            client = stack.enter_context(_connect(distributed, scheduler))
        name = f"boltztune-{uuid.uuid4().hex}"
        cluster = Cluster(client, name)
        with _scheduler_needed():
            client.register_plugin(Janitor(name, client.id), name=f"{name}-janitor")
            client.register_plugin(Holder(cloudpickle.dumps(work)), name=name)
            if not client.nthreads():
                note("The scheduler has no workers yet. Waiting for one to join.")
        try:
            yield cluster
        finally:
            if client.status == "running":
                with suppress(Exception):  # the scheduler may be what failed
                    cluster.give_up()
                    client.unregister_worker_plugin(name)
                    client.unregister_scheduler_plugin(f"{name}-janitor")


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
    if holder.version != __version__:
        raise WorkersLost(
            f"A Dask worker has boltztune {__version__}, and this is {holder.version}. "
            "Install the same version on all, then run the same command to resume."
        )
    if holder.work is None:
        holder.work = cloudpickle.loads(holder.packed)
    return holder.work(cloudpickle.loads(job))


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask reports a lost connection by many unrelated classes
        raise WorkersLost(
            f"The Dask scheduler stopped answering ({describe_error(error)}). "
            "Once it runs again, run the same command to resume."
        ) from error
