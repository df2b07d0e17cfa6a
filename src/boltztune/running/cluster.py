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
from boltztune.search.evaluator import warnings_silenced
from boltztune.search.loop import describe_error
from boltztune.search.workers import Pool, Result, Workers, WorkersLost, configured, wait_for_any

_CONNECT_SECONDS = 10


class _Cluster(Pool):
    """Dask itself makes a call again if its worker is lost."""

    def __init__(self, client: Any, name: str) -> None:
        super().__init__(client.get_executor(pure=False), partial(_call_on_held, name), 0)
        self._client, self._counted_at = client, -float("inf")

    def count(self) -> int:
        if time.monotonic() > self._counted_at + 2:  # workers come and go
            with _scheduler_needed():
                self._count = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return max(self._count, 1)

    def submit(self, call: Callable[[Any], Result]) -> Future[Result]:
        packed = cloudpickle.dumps(configured(call))  # Dask would search a tuple in it for tasks
        with _scheduler_needed():
            return self._executor.submit(self._deliver, packed)

    def result(self, future: Future[Result]) -> Result:
        with _scheduler_needed():
            error = wait_for_any([future]).exception()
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

    def cancel(self) -> None:
        with suppress(Exception):  # the scheduler may be what failed
            self._executor.shutdown(wait=False)
            self._executor = self._client.get_executor(pure=False)


@contextmanager
def on_dask(subject: Any, scheduler: Any, note: Callable[[str], None]) -> Iterator[Workers]:
    """Use a Dask client, or connect to a scheduler's address."""
    distributed = import_extra("distributed", extra="dask", purpose="A Dask scheduler")

    # A plugin reaches every worker once, also one that joins later. Scattered data would be
    # lost with the workers that hold it.
    class Holder(distributed.WorkerPlugin):  # type: ignore[name-defined]
        def __init__(self, packed: bytes) -> None:
            self.packed = packed
            self.subject, self.version = None, __version__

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
        cluster = _Cluster(client, name)
        with _scheduler_needed():
            client.register_plugin(Janitor(name, client.id), name=f"{name}-janitor")
            client.register_plugin(Holder(cloudpickle.dumps(subject)), name=name)
            if not client.nthreads():
                note("The scheduler has no workers yet. Waiting for one to join.")
        try:
            yield cluster
        finally:
            if client.status == "running":
                with suppress(Exception):  # the scheduler may be what failed
                    cluster.cancel()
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


def _call_on_held(name: str, call: bytes) -> Any:
    from distributed import get_worker

    holder: Any = get_worker().plugins[name]
    if holder.version != __version__:
        raise WorkersLost(
            f"A Dask worker has boltztune {__version__}, and this is {holder.version}. "
            "Install the same version on all, then run the same command to resume."
        )
    if holder.subject is None:
        holder.subject = cloudpickle.loads(holder.packed)
    with one_blas_thread(), warnings_silenced():
        return cloudpickle.loads(call)(holder.subject)


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask reports a lost connection by many unrelated classes
        raise WorkersLost(
            f"The Dask scheduler stopped answering ({describe_error(error)}). "
            "Once it runs again, run the same command to resume."
        ) from error
