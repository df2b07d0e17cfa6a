"""A search for the minimum of a plain function, as one of a study's."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from boltztune._host import cpu_name
from boltztune._seeds import derive_seed
from boltztune._version import __version__
from boltztune.optimizers import OptimizerSpec, Problem
from boltztune.optimizers.spec import build_guarded
from boltztune.results.records import Params, Trial, Winner
from boltztune.search.arguments import split_space
from boltztune.search.loop import attempt, rank
from boltztune.search.pruning import Pruner
from boltztune.search.replay import restored
from boltztune.search.runner import Runner
from boltztune.search.spaces import describe_space

Function = Callable[[Params], float]


class FunctionTask(NamedTuple):
    function: Function
    space: Mapping[str, Any]
    optimizer: OptimizerSpec
    n_trials: int
    timeout: float | None
    clock: Callable[[], float] = perf_counter


class FunctionSearch:
    def __init__(self, task: FunctionTask, seed: int) -> None:
        self.task, self.evaluator = task, task.function
        variables, self._fixed = split_space(task.space)
        self._problem = Problem(variables, task.n_trials, derive_seed(seed, "optimizer"))

    def count_threads(self, n_offered: int) -> int:
        return n_offered

    def run(self, run: Runner) -> Winner:
        """The least value seen is the result, so the function is called no further time."""
        task, optimizer = self.task, build_guarded(self.task.optimizer, self._problem)
        deadline = task.timeout or math.inf
        trials = run.search(
            optimizer,
            self._evaluation,
            task.n_trials,
            Pruner(False),
            lambda _: run.spent >= deadline,
        )
        best = rank(trials, greater_is_better=False)[0]
        scores = best.score, None, None, None
        space, point = describe_space(self._problem.space), best.params | self._fixed
        return Winner(best.number, point, *scores, space, {}, None, __version__, cpu_name())

    def repeat(self, trial: Trial, seed: int) -> Callable[[Function], Trial]:
        """Return the call that evaluates a stored trial's point again."""
        point = {name: restored(self.task.space.get(name), x) for name, x in trial.params.items()}
        return self._evaluation(trial.number, point, None)

    def _evaluation(self, number: int, point: Params, _: Any) -> Callable[[Function], Trial]:
        return partial(_evaluate, point | self._fixed, number)


def _evaluate(point: Params, number: int, function: Function) -> Trial:
    return attempt(partial(function, point), number, perf_counter)
