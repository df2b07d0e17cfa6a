"""Telling the user, on standard error, how far a search is and how long the rest will take."""

import math
import sys
from time import perf_counter
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from boltztune._text import printable
from boltztune.models import compile_kernels, kernels_are_cached

_FIRST_LINE_SECONDS = 3.0  # of measuring, before a log gets its first estimate
_LONGEST_SILENCE = 300


class Display:
    """A bar on a terminal; elsewhere a line now and then. Silent unless ``verbose``."""

    def __init__(self, verbose: bool, unit: str = "trials") -> None:
        self._verbose, self._unit = verbose, unit
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def note(self, text: str) -> None:
        if self._verbose:
            print(printable(text), file=sys.stderr)

    def compile(self) -> None:
        """Compile the kernels now, so that threads and workers do not each do it."""
        if not kernels_are_cached():
            self.note("Compiling the training kernels for this processor. This happens once.")
        compile_kernels()

    def start(self, done: int, total: int, work: float, time_limit: float = math.inf) -> None:
        """Begin at ``done`` of ``total`` trials, with ``work`` left in any unit."""
        self._done, self._total, self._work_left = done, total, work
        self._deadline = perf_counter() + time_limit
        self._since: float | None = None
        self._work_timed, self._next_line = 0.0, _FIRST_LINE_SECONDS
        console = Console(stderr=True)
        if self._verbose and (console.is_terminal or console.is_jupyter):
            columns = (
                BarColumn(),
                MofNCompleteColumn(),
                TextColumn(self._unit + "  {task.description}"),
            )
            self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=4)
            self._task = self._bar.add_task("", total=total, completed=done)
            self._bar.start()

    def advance(self, n_trials: int, work: float, detail: str = "") -> None:
        if not self._verbose:
            return
        now = perf_counter()
        self._done += n_trials
        self._work_left -= work
        if self._since is None:  # the first result also waited for imports and workers
            self._since = now
        else:
            self._work_timed += work
        elapsed = now - self._since
        parts = [detail] if detail else []
        if self._work_timed and elapsed > 1:
            left = min(self._work_left * elapsed / self._work_timed, self._deadline - now)
            parts.append(f"about {format_duration(max(left, 1))} left")
        if self._bar:
            self._bar.update(self._task, completed=self._done, description=", ".join(parts))
        elif elapsed >= self._next_line and self._done < self._total:
            self._next_line = elapsed + min(2 * elapsed, _LONGEST_SILENCE)
            self.note(", ".join([f"{self._done:,} of {self._total:,} {self._unit}", *parts]))


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.2g} s" if 0.01 <= seconds < 9.95 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
