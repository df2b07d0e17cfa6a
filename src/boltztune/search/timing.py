"""Keeping a search's trials, and its time across pauses."""

from collections.abc import Callable, Iterator
from time import perf_counter

from boltztune.results.records import Trial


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
