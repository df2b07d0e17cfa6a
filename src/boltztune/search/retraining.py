"""Training the winner's values again: on the training rows for a score, and on all rows for use."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from boltztune._errors import BoltztuneWarning
from boltztune.results.records import Trial
from boltztune.search.bench import Bench, Fresh, warnings_silenced
from boltztune.search.exhibits import OnStep
from boltztune.search.loop import AllTrialsFailed
from boltztune.search.one_search import Search
from boltztune.search.workers import Workers, WorkersLost

_TOLERATED_NATS, _TOLERATED_SHARE = 0.1, 0.01  # by which a new training may fall short of its trial

Turn = tuple[Trial, Fresh | None]  # with a fresh training that has its thorough score already


class Retrained(NamedTuple):
    trial: Trial
    validation_score: float
    fresh: Any  # of the training rows
    final: Any  # of the training and validation rows


def retrain(search: Search, workers: Workers, turns: list[Turn], on_step: OnStep) -> Retrained:
    """Return the first of these whose trainings succeed."""
    best = _first_to_retrain(search, workers, turns)
    if search.algorithm == "ptt" and search.objective.name == "likelihood":
        return _unless_gone_astray(search, best, on_step)
    return best


def train_both(search: Search, workers: Workers, trial: Trial, fresh: Fresh | None) -> Retrained:
    order = search.fresh_order(trial.params)
    afresh = None if fresh else workers.submit(Bench.fit_fresh, order, True)
    on_all = None
    if search.split.full is not search.split.train:
        order = search.final_order(search.final_params(trial.params))
        on_all = workers.submit(Bench.fit_final, order)
    fresh = workers.result(afresh) if afresh else fresh
    assert fresh is not None
    final = workers.result(on_all) if on_all else fresh.model
    return Retrained(trial, fresh.score, fresh.model, final)


def _first_to_retrain(search: Search, workers: Workers, turns: list[Turn]) -> Retrained:
    for count, (trial, fresh) in enumerate(turns, 1):
        try:
            return train_both(search, workers, trial, fresh)
        except WorkersLost:
            raise
        except Exception as error:
            if count == len(turns):
                message = f"The best trials failed when they were trained again: {error}"
                raise AllTrialsFailed(message) from error
            message = f"Trial {trial.number} failed when it was trained again ({error})."
            warnings.warn(f"{message} The next best stands in.", BoltztuneWarning, stacklevel=2)
    raise AssertionError("there is always a trial")


def _unless_gone_astray(search: Search, best: Retrained, on_step: OnStep) -> Retrained:
    """A training by ptt can lose a mode by chance, so each new one has to match its trial."""
    objective, split, trial = search.objective, search.split, best.trial
    assert trial.score is not None
    least = trial.score - _TOLERATED_NATS - _TOLERATED_SHARE * abs(trial.score)
    on_step("Checking the final model")
    with suppress(ArithmeticError), warnings_silenced():  # a broken floor fails the check too
        if objective.score(best.final, split.valid) >= least:
            return best
    if best.validation_score < least:
        on_step("Training the best trial again")
        own = search.bench.fit(search.order_of(trial.number, trial.params))
        best = Retrained(trial, objective.score(own, split.valid, thorough=True), own, own)
    warnings.warn(
        "The final training ended worse than its trial. A model with the same values, which has "
        "not seen the validation rows, stands in.",
        BoltztuneWarning,
        stacklevel=2,
    )
    return best._replace(final=search.trainable.with_label(best.fresh, split.train))
