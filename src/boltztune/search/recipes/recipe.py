"""What the defaults decide for one kind of job."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from boltztune.models import Rows
from boltztune.results.records import Params
from boltztune.search.task import DEFAULT_TRIALS, Task


class Job(NamedTuple):
    """``rows`` are those that the trials train on, which may be a subset."""

    task: Task
    objective: str
    rows: Rows
    is_binned: bool
    is_subset: bool = False


class Recipe(NamedTuple):
    """``starts`` are points to try first, and the first of them is the guess.

    ``refit_params`` carries a trial's values over to all rows. ``n_models`` is the usual size of
    the final ensemble.
    """

    name: str
    applies: Callable[[Job], bool]
    space: Callable[[Job], dict[str, Any]]
    starts: Callable[[Job, Mapping[str, Any]], list[Params]]
    n_trials: Callable[[Job], int] = lambda _: DEFAULT_TRIALS
    refit_params: Callable[[Job, Params, Rows], Params] = lambda _, params, __: params
    n_models: Callable[[Job], int] = lambda _: 1
