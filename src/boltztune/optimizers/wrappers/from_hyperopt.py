"""Hyperopt's own random search and TPE, driven through ask and tell."""

import math
from typing import Any

import hyperopt
from hyperopt import hp

from boltztune.optimizers.protocol import Params
from boltztune.optimizers.settings import BuiltIn, count
from boltztune.optimizers.space import Choice, Dimension, Float


def _expression(label: str, dimension: Dimension) -> Any:
    if isinstance(dimension, Choice):
        return hp.randint(label, len(dimension.choices))
    if isinstance(dimension, Float):
        return (hp.loguniform if dimension.log else hp.uniform)(label, *dimension.axis)
    # The extra half steps give the ends an equal share after rounding.
    low, high = dimension.low - 0.5, dimension.high + 0.5
    if dimension.log:
        return hp.qloguniform(label, math.log(low), math.log(high), 1)
    return hp.quniform(label, low, high, 1)


class HyperoptRandom(BuiltIn):
    """``hyperopt.rand``. Asks one trial at a time and seeds each as ``hyperopt.fmin`` does."""

    def _set_up(self) -> None:
        self._trials = hyperopt.Trials()
        free = {n: _expression(str(n), d) for n, d in self.problem.space.items() if not d.is_fixed}
        self._domain = hyperopt.Domain(float, list(free.values()) or hp.uniform("", 0, 1))

    def _suggest(self, *arguments: Any) -> list[dict[str, Any]]:
        return hyperopt.rand.suggest(*arguments)

    def _next_batch(self) -> list[Params]:
        ids, seed = self._trials.new_trial_ids(1), self.rng.integers(2**31 - 1)
        (self._trial,) = self._suggest(ids, self._domain, self._trials, seed)
        drawn = self._trial["misc"]["vals"]
        return [{n: d.nearest(drawn.get(str(n), [0])[0]) for n, d in self.problem.space.items()}]


class HyperoptTpe(HyperoptRandom):
    """``hyperopt.tpe``, with its defaults."""

    n_startup_trials: int = count(20)

    def _suggest(self, *arguments: Any) -> list[dict[str, Any]]:
        return hyperopt.tpe.suggest(*arguments, n_startup_jobs=self.n_startup_trials, verbose=False)

    def _learn(self, values: list[float]) -> None:
        result = {"status": hyperopt.STATUS_OK, "loss": values[0]}
        self._trial.update(state=hyperopt.JOB_STATE_DONE, result=result)
        self._trials.insert_trial_doc(self._trial)
        self._trials.refresh()
