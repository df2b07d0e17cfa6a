"""Keeping a search's trials, and its time across pauses."""

from collections.abc import Callable, Iterator
from time import perf_counter

from boltztune.results.records import Trial

_USABLE_SHARE = 0.96  # of a timeout; the test rows and the report take the rest


class Clock:
    """The time of a search that has taken ``seconds`` so far."""

    def __init__(self, seconds: float, timeout: float | None) -> None:
        self._origin, self._usable = perf_counter() - seconds, _USABLE_SHARE * (timeout or 0)

    def spent(self) -> float:
        return perf_counter() - self._origin

    def left(self) -> float:
        return self._usable - self.spent()


class TimedTrials:
    def __init__(self) -> None:
        self.trials: list[Trial] = []
        self.seconds = 0.0

    def _collect(
        self,
        loop: Iterator[Trial],
        layer: int | None,
        n_replayed: int,
        time_limit: float,
        pause_at: float,
        on_trial: Callable[[Trial], None] | None,
    ) -> bool:
        """Take trials until the time is up. Only new ones are timed. Return False on a pause."""
        clock = perf_counter()
        for count, trial in enumerate(loop, 1):
            previous, clock, is_new = clock, perf_counter(), count > n_replayed
            if is_new:
                self.seconds += clock - previous
                trial = trial._replace(layer=layer, ended=self.seconds)
            self.trials.append(trial)
            if is_new and on_trial:
                on_trial(trial)
            if count >= n_replayed and self.seconds >= time_limit:
                break
            if is_new and self.seconds >= pause_at:
                return False
        return True
