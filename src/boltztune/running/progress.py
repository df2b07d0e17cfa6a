"""Telling the user, on standard error, what is being done and how long the rest will take."""

import sys
import threading
from time import perf_counter
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from boltztune._text import printable
from boltztune._types import OnProgress
from boltztune.models import compile_kernels, kernels_are_cached

_FIRST_LINE_SECONDS = 3.0  # of measuring, before a log gets its first estimate
_LONGEST_SILENCE = 30.0
_TICK_SECONDS = 0.25


class Display:
    """A bar on a terminal; elsewhere a line now and then. Silent unless ``verbose``.

    It shows a count, such as of trials, and any step that cannot be counted. Within a ``with``
    block a thread keeps it alive, however long a trial or a step takes.
    """

    def __init__(self, verbose: bool, unit: str = "trials") -> None:
        self._verbose, self._unit = verbose, unit
        self._bar: Progress | None = None
        self._count: _Count | None = None
        self._step = ""
        self._last_change = self._last_line = perf_counter()
        self._closed = threading.Event()
        self._ticker = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> Self:
        if not self._verbose:
            return self
        console = Console(stderr=True)
        if console.is_terminal or console.is_jupyter:
            columns = BarColumn(20), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
            self._task = self._bar.add_task("", total=None, visible=False)
            self._bar.start()
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        if self._ticker.is_alive():
            self._ticker.join()
        if self._bar:
            self._bar.stop()

    def note(self, text: str) -> None:
        if self._verbose:
            self._last_line = perf_counter()
            print(printable(text) + "\n", end="", file=sys.stderr)  # one write, for two threads

    def step(self, text: str) -> None:
        """Say what is being done, until the next step or the next advance of the count."""
        self._step, self._last_change = text, perf_counter()

    def compile(self, algorithm: str = "cd") -> None:
        """Compile the kernels now, so that threads and workers do not each do it."""
        if not kernels_are_cached(algorithm):
            self.note("Compiling the training kernels for this processor. This happens once.")
        self.step("Preparing the kernels")
        compile_kernels(algorithm)

    def start(self, done: int, total: int | None, work: float) -> None:
        """Count from ``done`` to ``total``, if that is known, with ``work`` left in any unit."""
        self._count = _Count(done, total, work, self._unit)
        self.step("")

    def advance(self, n_done: int, work: float, detail: str = "") -> None:
        if not self._verbose or self._count is None:
            return
        self.step("")
        self._count.advance(n_done, work, detail)
        if not self._bar and self._count.is_due_for_a_line():
            self.note(self._status())

    def counter(self) -> OnProgress:
        """Return an ``on_progress`` for work that tells how much of it is done, of how much."""
        counted = 0

        def count(n_done: int, total: int) -> None:
            nonlocal counted
            if self._count is None:
                self.start(0, total, total)
            self.advance(n_done - counted, n_done - counted)
            counted = n_done

        return count

    def tick(self) -> None:
        """Redraw the bar, or end a log's silence once it has grown long."""
        if self._bar:
            is_counting = self._count is not None and not self._count.is_over
            share = self._count.percent_done if self._count and is_counting else 0
            # Rich can give a task a total, but only a new task can be without one.
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(
                printable(self._status()), total=100 if is_counting else None, completed=share
            )
        elif perf_counter() - self._last_line >= _LONGEST_SILENCE and self._status():
            self.note(self._status())

    def _keep_alive(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            self.tick()

    def _status(self) -> str:
        parts = []
        if self._count and not (self._step and self._count.is_over):
            parts.append(str(self._count))
        if self._step:
            parts.append(self._step)
        status = ". ".join(parts)
        waited = perf_counter() - self._last_change
        if status and waited >= _FIRST_LINE_SECONDS:
            status += f" ({format_duration(waited)} so far)"
        return status


class _Count:
    """Things done, and an estimate of the time left from the pace of the work so far."""

    def __init__(self, done: int, total: int | None, work: float, unit: str) -> None:
        self._done, self._total, self._unit = done, total, unit
        self._work = self._work_left = work
        self._detail = ""
        self._since: float | None = None
        self._work_timed = self._seconds_timed = 0.0
        self._next_line = _FIRST_LINE_SECONDS

    @property
    def is_over(self) -> bool:
        return self._work_left <= 1e-9 * self._work

    @property
    def percent_done(self) -> int:
        return round(100 * (1 - self._work_left / self._work))

    def advance(self, n_done: int, work: float, detail: str) -> None:
        self._done += n_done
        self._work_left -= work
        self._detail = detail
        if self._since is None:  # the first result also waited for imports and workers
            self._since = perf_counter()
        else:
            self._work_timed += work
            self._seconds_timed = perf_counter() - self._since

    def is_due_for_a_line(self) -> bool:
        """Lines come soon at first, and then ever more seldom."""
        if self.is_over or self._seconds_timed < self._next_line:
            return False
        self._next_line = 3 * self._seconds_timed
        return True

    def __str__(self) -> str:
        of_total = "" if self._total is None else f" of {self._total:,}"
        parts = [f"{self._done:,}{of_total} {self._unit}"]
        if self._detail:
            parts.append(self._detail)
        if self._work_timed > 0 and self._seconds_timed > 1 and not self.is_over:
            left = self._work_left * self._seconds_timed / self._work_timed
            parts.append(f"about {format_duration(max(left, 1))} left")
        return ", ".join(parts)


def format_duration(seconds: float) -> str:
    if 0.01 <= seconds < 9.95:
        return f"{seconds:.2g} s"
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
