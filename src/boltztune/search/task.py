"""What a search is asked to do."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from sklearn.base import clone

from boltztune._errors import InputError
from boltztune.optimizers import OptimizerSpec
from boltztune.results.records import Params
from boltztune.search.arguments import check_budget
from boltztune.search.kinds import is_boltzmann
from boltztune.search.objectives import Objective
from boltztune.search.spaces import describe_space

DEFAULT_TRIALS = 55
SHORTEST_TIMEOUT = 10  # a shorter one is planned for, but nothing is cut short before this


@dataclass(frozen=True)
class Task:
    """What to search, apart from the rows, the objective and the seed.

    ``chosen`` holds the model's parameters that the user or a protocol has set on purpose. Unlike
    the defaults, they cannot change with a release, so they identify the search in the store.
    """

    estimator: Any
    optimizer: OptimizerSpec
    n_trials: int | None
    space: Mapping[str, Any] | None = None
    timeout: float | None = None
    layerwise: bool = False
    chosen: Params = field(default_factory=dict)
    prune: bool | None = None  # None leaves it to the optimizer
    keeps_model: bool = False  # as tune does; a study's searches must share their space and budget
    scales: Mapping[str, float] = field(default_factory=dict)  # on searched values, by parameter
    measure: type[Objective] | None = None  # in place of its study's objective
    clock: Callable[[], float] = perf_counter

    def __post_init__(self) -> None:
        check_budget(DEFAULT_TRIALS if self.n_trials is None else self.n_trials, self.timeout)
        if self.prune not in (None, True, False):
            raise InputError(f"prune is {self.prune!r}. Give True or False, or leave it out.")
        object.__setattr__(self, "estimator", clone(self.estimator).set_params(**self.chosen))

    def budget(self, usual: int = DEFAULT_TRIALS) -> int | None:
        """Return the number of trials; None for ``auto`` with a timeout, which alone ends them."""
        if self.n_trials is None and self.timeout is not None:
            return None if self.uses_auto else DEFAULT_TRIALS
        return self.n_trials or usual

    @property
    def uses_auto(self) -> bool:
        return self.optimizer.is_built_in and self.optimizer.name == "auto"

    @property
    def device(self) -> str:
        return self.estimator.device if is_boltzmann(self.estimator) else "cpu"

    @property
    def is_timed(self) -> bool:
        """Whether the size of the models follows the timeout."""
        return self.keeps_model and not (self.budget() or self.space is not None or self.layerwise)

    @property
    def deadline(self) -> float:
        return max(self.timeout or 0, SHORTEST_TIMEOUT) if self.is_timed else math.inf

    @property
    def prunes(self) -> bool:
        """Other estimators train in one go, and so have no rungs."""
        wanted = self.uses_auto if self.prune is None else bool(self.prune)
        return wanted and is_boltzmann(self.estimator)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "model": type(self.estimator).__name__,
            "parameters": self.chosen,
            "space": "the default" if self.space is None else describe_space(self.space),
            "optimizer": self.optimizer.settings,
            "trials": self.n_trials,
            "timeout": self.timeout,
            "layerwise": self.layerwise,
            "prune": self.prune,
        }
