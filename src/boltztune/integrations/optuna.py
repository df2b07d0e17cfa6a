"""Any of our optimizers as an Optuna sampler."""

import math
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._limits import check_count
from boltztune._seeds import as_seed, derive_seed
from boltztune.optimizers import (
    Choice,
    Dimension,
    Float,
    Int,
    Optimizer,
    OptimizerLike,
    OptimizerSpec,
    Problem,
)
from boltztune.optimizers.protocol import Params

__all__ = ["Sampler"]

_PATIENCE = 8  # later trials that may end before an untold one is given up
# Shared by all samplers, so that each can still be pickled.
_LOCK = threading.RLock()


class Sampler(BaseSampler):
    """Run one of boltztune's optimizers, or your own, in an Optuna study.

    Optuna reveals the variables only as trials run. So the first trial is random, and the optimizer
    starts afresh whenever a trial brings a new variable. Failed and pruned trials count as the
    worst. Trials that run while the optimizer waits for the rest of its batch are random too,
    as is what an enqueued trial leaves open. A trial that is never told counts as failed in time.

    Parameters
    ----------
    optimizer : str or class
        ``NAME[:ENCODING][@PRESET]``, an ``OptimizerSpec``, or your own class.
    n_trials : int
        The trials that the study will have in all. Schedules are stretched to end there.
    seed : int or None
        The seed of the optimizer and of the random trials.
    **params
        The optimizer's own parameters, such as ``population``.

    Examples
    --------
    >>> import optuna
    >>> import boltztune as bt
    >>> study = optuna.create_study(sampler=bt.integrations.optuna.Sampler("qihs", n_trials=20))
    >>> study.optimize(lambda trial: trial.suggest_float("x", -1, 1) ** 2, n_trials=20)
    >>> list(study.best_params)
    ['x']
    """

    def __init__(
        self,
        optimizer: OptimizerLike = "auto",
        n_trials: int = 55,
        seed: int | None = 0,
        **params: float | str | bool,
    ) -> None:
        self._spec = OptimizerSpec.parse(optimizer, **params)
        self._n_trials = check_count(n_trials, "n_trials")
        self._seed = as_seed(seed)
        self._study_name: str | None = None
        self._has_warned = False

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if len(study.directions) > 1:
            raise InputError("This sampler has one objective. Create the study with one direction.")
        with _LOCK:
            if study.study_name != self._study_name:
                self._study_name = study.study_name
                self._space: dict[str, Dimension] = {}
                self._search: _Search | None = None
                self._candidates: dict[int, Params] = {}
                for earlier in study.get_trials(deepcopy=False):
                    self._note_variables(earlier)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Any) -> Params:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        # Answering here, one variable at a time, also serves conditional and changing ranges.
        with _LOCK:
            if trial.number not in self._candidates:
                # The score of a trial with values of the user's says nothing of a candidate.
                is_enqueued = trial.system_attrs.get("fixed_params")
                self._candidates[trial.number] = (
                    {} if is_enqueued else self._next_candidate(trial.number)
                )
            candidate, dimension = self._candidates[trial.number], _dimension(param_distribution)
            if param_name not in candidate:
                seed = derive_seed(self._seed, "trial", trial.number, param_name)
                value = dimension.from_unit(seed / 2**63)
            elif dimension == self._space[param_name]:
                value = candidate[param_name]
            else:
                value = dimension.from_unit(self._space[param_name].to_unit(candidate[param_name]))
        if _is_stepped(param_distribution):
            low, step = param_distribution.low, param_distribution.step
            return min(low + step * value, param_distribution.high)
        return value

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        loss = math.inf
        if state == TrialState.COMPLETE and values:
            loss = -values[0] if study.direction == StudyDirection.MAXIMIZE else values[0]
        with _LOCK:
            if study.study_name != self._study_name:  # another process began this trial
                return
            self._candidates.pop(trial.number, None)
            self._note_variables(trial)
            if self._search:
                self._search.report(trial.number, loss)

    def _note_variables(self, trial: FrozenTrial) -> None:
        for name, distribution in trial.distributions.items():
            if name not in self._space and not distribution.single():
                self._space[name] = _dimension(distribution)
                self._search = None

    def _next_candidate(self, number: int) -> Params:
        if not self._space:
            return {}
        if self._search is None:
            seed = derive_seed(self._seed, "optimizer", number)
            problem = Problem(dict(self._space), max(self._n_trials - number, 1), seed)
            self._search = _Search(self._spec.build(problem))
        candidate = self._search.hand_out(number)
        if not candidate and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self._spec.label} needs the results of its running trials first, so trials "
                "started meanwhile are random. Run fewer at once, or choose an optimizer with "
                "larger batches, such as pso with a larger population.",
                BoltztuneWarning,
                stacklevel=2,
            )
        return candidate


class _Search:
    """Hands out an optimizer's batch one trial at a time, and tells it once all are back."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        self._batch: list[Params] = []
        self._n_overtaking = 0  # trials that began after the whole batch, and have ended
        self._losses: dict[int, float | None] = {}  # by trial number, in the order handed out

    def hand_out(self, number: int) -> Params:
        self._batch = self._batch or self._optimizer.ask()
        if len(self._losses) == len(self._batch):
            return {}
        self._losses[number] = None
        return self._batch[len(self._losses) - 1]

    def report(self, number: int, loss: float) -> None:
        if number in self._losses:
            self._losses[number] = loss
        elif len(self._losses) == len(self._batch) > 0 and number > max(self._losses):
            self._n_overtaking += 1
        if self._n_overtaking > _PATIENCE:
            self._losses = {x: math.inf if y is None else y for x, y in self._losses.items()}
        losses = [value for value in self._losses.values() if value is not None]
        if losses and len(losses) == len(self._batch):
            self._optimizer.tell(losses)
            self._batch, self._losses, self._n_overtaking = [], {}, 0


def _is_stepped(distribution: BaseDistribution) -> bool:
    plain_step = 1 if isinstance(distribution, IntDistribution) else None
    return getattr(distribution, "step", None) != plain_step


def _dimension(distribution: Any) -> Dimension:
    """A range with a step becomes the count of steps."""
    if isinstance(distribution, CategoricalDistribution):
        return Choice(distribution.choices)
    if _is_stepped(distribution):
        return Int(0, round((distribution.high - distribution.low) / distribution.step))
    kind = Int if isinstance(distribution, IntDistribution) else Float
    return kind(distribution.low, distribution.high, log=distribution.log)
