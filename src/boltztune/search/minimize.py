"""``minimize``: the optimizers on any function."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from boltztune._errors import InputError
from boltztune._host import count_workers, one_blas_thread
from boltztune._seeds import as_seed
from boltztune._types import Seed
from boltztune.optimizers import OptimizerLike, OptimizerSpec
from boltztune.results.reading import trials_frame
from boltztune.results.records import Params
from boltztune.search.arguments import check_budget
from boltztune.search.function_search import FunctionSearch, FunctionTask
from boltztune.search.runner import Runner
from boltztune.search.workers import on_threads


@dataclass(frozen=True)
class MinimizeResult:
    """The outcome of ``minimize``.

    Attributes
    ----------
    best_params, best_value : dict, float
        Where the lowest value was seen, and that value.
    n_trials, n_failed, seconds : int, int, float
        The effort.
    trials : DataFrame
        A row per trial: its score, status, seconds, variables and error.

    Examples
    --------
    >>> import boltztune as bt
    >>> result = bt.minimize(lambda p: abs(p["n"] - 3), {"n": bt.Int(1, 5)}, n_trials=10)
    >>> result.best_params, result.best_value, len(result.trials)
    ({'n': 3}, 0.0, 10)
    """

    best_params: Params
    best_value: float
    n_trials: int
    n_failed: int
    seconds: float
    trials: pd.DataFrame = field(repr=False)


def minimize(
    f: Callable[[Params], float],
    space: Mapping[str, Any],
    *,
    optimizer: OptimizerLike = "auto",
    n_trials: int = 55,
    timeout: float | None = None,
    n_jobs: int | None = 1,
    random_state: Seed = 0,
) -> MinimizeResult:
    """Search for the minimum of a function.

    Parameters
    ----------
    f : callable
        Gets a dict with a value for each name in ``space``. If it raises or returns no finite
        number, that trial counts as failed and the search goes on.
    space : dict
        Maps names to ``Float``, ``Int`` or ``Choice``. A plain value is passed on as it is.
    optimizer : str, class or object
        ``NAME[:ENCODING][@PRESET]``, an ``OptimizerSpec``, or your own ``Optimizer``.
    n_trials : int
        How often ``f`` is called.
    timeout : float, optional
        End sooner, with the first trial that finishes after this many seconds.
    n_jobs : int
        Threads that share the trials of a batch; -1 for all cores. Without a timeout, results do
        not depend on it.
    random_state : int or None
        The seed of the optimizer.

    Returns
    -------
    MinimizeResult
        The best point and value, and all trials.

    Examples
    --------
    >>> import boltztune as bt
    >>> result = bt.minimize(lambda p: (p["x"] - 0.3) ** 2, {"x": bt.Float(0, 1)}, optimizer="pso")
    >>> round(result.best_params["x"], 1)
    0.3
    """
    if not callable(f):
        raise InputError(f"minimize needs a function of one dict, not {f!r:.60}.")
    check_budget(n_trials, timeout)
    task = FunctionTask(f, space, OptimizerSpec.parse(optimizer), n_trials, timeout)
    search, n_threads = FunctionSearch(task, as_seed(random_state)), count_workers(n_jobs)
    with one_blas_thread() if n_threads > 1 else nullcontext(), on_threads(f, n_threads) as workers:
        winner = search.run(run := Runner(workers))
    return MinimizeResult(
        best_params=winner.best_params,
        best_value=winner.validation_score,
        n_trials=len(run.trials),
        n_failed=sum(trial.status == "failed" for trial in run.trials),
        seconds=run.spent,
        trials=trials_frame(run.trials),
    )
