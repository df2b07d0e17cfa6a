"""What a search is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class Task:
    """What to search, apart from the rows, the objective and the seed.

    ``chosen`` holds the model's parameters that the user or a protocol has set on purpose. Unlike
    the defaults, they cannot change with a release, so they identify the search in the store.

    ``n_trials`` stays None only for ``auto`` with a timeout, which then alone ends the trials.
    """

    estimator: Any
    optimizer: OptimizerSpec
    n_trials: int | None
    space: Mapping[str, Any] | None = None
    timeout: float | None = None
    layerwise: bool = False
    chosen: Params = field(default_factory=dict)
    prune: bool | None = None  # None leaves it to the optimizer
    is_of_first_release: bool = False  # it joins a folder which that release began
    may_grow: bool = False  # beyond the default space, which the searches of a study must share
    scales: Mapping[str, float] = field(default_factory=dict)  # on searched values, by parameter
    measure: type[Objective] | None = None  # in place of its study's objective
    has_open_budget: bool = field(init=False)  # neither trials nor a timeout were given

    def __post_init__(self) -> None:
        n_trials = DEFAULT_TRIALS if self.n_trials is None else self.n_trials
        check_budget(n_trials, self.timeout)
        if self.prune not in (None, True, False):
            raise InputError(f"prune is {self.prune!r}. Give True or False, or leave it out.")
        object.__setattr__(self, "has_open_budget", (self.n_trials, self.timeout) == (None, None))
        if self.timeout is None or not self.uses_auto:
            object.__setattr__(self, "n_trials", n_trials)
        object.__setattr__(self, "estimator", clone(self.estimator).set_params(**self.chosen))

    @property
    def uses_auto(self) -> bool:
        return self.optimizer.is_built_in and self.optimizer.name == "auto"

    @property
    def device(self) -> str:
        return self.estimator.device if is_boltzmann(self.estimator) else "cpu"

    @property
    def grows(self) -> bool:
        """Whether the size of the models follows the timeout."""
        return self.may_grow and self.n_trials is None and self.space is None and not self.layerwise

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
        } | ({"prune": True} if self.prunes else {})
