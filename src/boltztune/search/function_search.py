"""A search for the minimum of a plain function, as one of a study's."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from boltztune._host import cpu_name
from boltztune._seeds import derive_seed
from boltztune._version import __version__
from boltztune.optimizers import OptimizerSpec, Problem
from boltztune.optimizers.spec import build_guarded
from boltztune.results.records import Params, Trial, Winner
from boltztune.search.arguments import split_space
from boltztune.search.loop import attempt, rank, run_trials
from boltztune.search.racing import Race
from boltztune.search.replay import restored
from boltztune.search.setups import Setup
from boltztune.search.spaces import describe_space
from boltztune.search.timing import TimedTrials
from boltztune.search.workers import Workers

Function = Callable[[Params], float]


class FunctionTask(NamedTuple):
    function: Function
    space: Mapping[str, Any]
    optimizer: OptimizerSpec
    n_trials: int
    timeout: float | None


class FunctionSearch(TimedTrials):
    setup = Setup()

    def __init__(self, task: FunctionTask, seed: int) -> None:
        super().__init__()
        self.task, self.bench = task, task.function
        variables, self._fixed = split_space(task.space)
        self._problem = Problem(variables, task.n_trials, derive_seed(seed, "optimizer"))

    def count_threads(self, n_offered: int) -> int:
        return n_offered

    def run(
        self,
        workers: Workers,
        earlier: Sequence[Trial] = (),
        seconds: float = 0.0,
        *,
        on_trial: Callable[[Trial], None] | None = None,
        pause_after: float = math.inf,
    ) -> bool:
        """As ``Search.run``."""

        def submit(number: int, point: Params, _: Any) -> Future[Trial]:
            return workers.submit(_evaluate, point | self._fixed, number)

        self.trials, self.seconds, task = [], seconds, self.task
        optimizer = build_guarded(task.optimizer, self._problem)
        loop = run_trials(optimizer, workers, submit, task.n_trials, Race(False), replayed=earlier)
        with closing(loop):
            limits = task.timeout or math.inf, seconds + pause_after
            return self._collect(loop, None, len(earlier), *limits, on_trial)

    def repeat(self, workers: Workers, trial: Trial, seed: int) -> Future[Trial]:
        """Evaluate a stored trial's point again."""
        point = {name: restored(self.task.space.get(name), x) for name, x in trial.params.items()}
        return workers.submit(_evaluate, point | self._fixed, trial.number)

    def winner(self) -> Winner:
        """The least value seen is the result, so the function is called no further time."""
        best = rank(self.trials, greater_is_better=False)[0]
        scores = best.score, None, None, None
        space = describe_space(self._problem.space)
        point = best.params | self._fixed
        return Winner(best.number, point, *scores, space, {}, None, __version__, cpu_name())


def _evaluate(function: Function, point: Params, number: int) -> Trial:
    return attempt(partial(function, point), number)
