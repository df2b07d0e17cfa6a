"""Optuna's own TPE and CMA-ES, driven through ask and tell."""

import math
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning

from boltztune._errors import InputError
from boltztune.optimizers.protocol import Params
from boltztune.optimizers.settings import BuiltIn, count, option
from boltztune.optimizers.space import Choice, Dimension, Float


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the study's announcements, and leave the user's own Optuna logging as it was."""
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(level, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


class _Optuna(BuiltIn):
    """An in-memory study. It sees a choice as an index, since choices may be any objects."""

    def _set_up(self) -> None:
        self._distributions = {n: self._distribution(d) for n, d in self.problem.space.items()}
        with _quiet():
            self._study = optuna.create_study(sampler=self._sampler(self.problem.seed % 2**32))

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        raise NotImplementedError

    def _distribution(self, dimension: Dimension) -> BaseDistribution:
        if isinstance(dimension, Choice):
            return CategoricalDistribution(tuple(range(len(dimension.choices))))
        if isinstance(dimension, Float):
            return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)

    def _batch_size(self) -> int:
        return 1

    def _next_batch(self) -> list[Params]:
        self._trials = [self._study.ask(self._distributions) for _ in range(self._batch_size())]
        drawn = [trial.params for trial in self._trials]
        return [{n: d.nearest(row[n]) for n, d in self.problem.space.items()} for row in drawn]

    def _learn(self, values: list[float]) -> None:
        # A failure is told as a very bad value, so that the sampler learns to avoid the region.
        with _quiet():
            for trial, value in zip(self._trials, values, strict=True):
                self._study.tell(trial, min(value, sys.float_info.max))


class OptunaTpe(_Optuna):
    """``TPESampler``, with Optuna 5's defaults. ``use_starts`` tries the problem's starts first."""

    n_startup_trials: int = count(10)
    use_starts: bool = option(False, True)

    def _set_up(self) -> None:
        super()._set_up()
        space = self.problem.space
        for start in self.problem.valid_starts() if self.use_starts else ():
            for name, value in start.items():
                if isinstance(dimension := space[name], Choice):
                    start[name] = dimension.choices.index(value)
            self._study.enqueue_trial(start)

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        # These two are off in Optuna 4, which calls them experimental, and on in Optuna 5.
        settings: Any = {"multivariate": True, "constant_liar": True}
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=self.n_startup_trials, **settings
            )


class OptunaCmaEs(_Optuna):
    """``CmaEsSampler``, a generation at a time. ``population=0`` is the usual 4 + 3 ln D."""

    population: int = count(0, least=0)

    @classmethod
    def resolve(cls, params: Mapping[str, Any], encoding: str, preset: str) -> dict[str, Any]:
        values = super().resolve(params, encoding, preset)
        if 0 < values["population"] < 4:
            raise InputError(f"population is {values['population']}. Valid are 0, and 4 or more.")
        return values

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        n_free = sum(not dimension.is_fixed for dimension in self.problem.space.values())
        self.population = self.population or 4 + int(3 * math.log(max(n_free, 1)))
        return optuna.samplers.CmaEsSampler(
            seed=seed, popsize=self.population, warn_independent_sampling=False
        )

    def _distribution(self, dimension: Dimension) -> BaseDistribution:
        if isinstance(dimension, Choice):  # it would draw a categorical at random for ever
            return IntDistribution(0, len(dimension.choices) - 1)
        return super()._distribution(dimension)

    def _batch_size(self) -> int:
        # Optuna learns the search space from a first, random trial.
        return self.population if self.n_told else 1
