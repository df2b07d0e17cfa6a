"""The end of a search: choosing among its trials, and training and scoring the winner afresh."""

import math
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from boltztune._errors import BoltztuneWarning
from boltztune._host import cpu_name
from boltztune._seeds import derive_seed
from boltztune._version import __version__
from boltztune.results.records import Trial, Winner
from boltztune.search.companions import with_companions
from boltztune.search.exhibits import OnStep, exhibits_of, history_of, images_of
from boltztune.search.loop import AllTrialsFailed, describe_error, rank
from boltztune.search.one_search import Search, warnings_silenced
from boltztune.search.spaces import describe_space

_SPARE_WINNERS = 4  # next in line, should the best values diverge under a new seed
_TOLERATED_NATS, _TOLERATED_SHARE = 0.1, 0.01  # by which a new training may fall short of its trial


class _Retrained(NamedTuple):
    trial: Trial
    validation_score: float
    fresh: Any  # of the training rows
    final: Any  # of the training and validation rows


def conclude(
    search: Search, *, keeps_model: bool, is_shown: bool, on_step: OnStep
) -> tuple[Winner, Any]:
    """Train the best values afresh, and return their scores and the final model."""
    on_step("Choosing the winner")
    best = _first_to_retrain(search, candidates(search), on_step)
    if search.algorithm == "ptt" and search.objective.name == "likelihood":
        best = _unless_gone_astray(search, best, on_step)
    if keeps_model:  # a study compares the winners alone
        final = with_companions(search, best.final, search.trials, best.trial.number, on_step)
        best = best._replace(final=final)
    on_step("Scoring the final model")
    test_score = _test_score(search, best.final)
    exhibits = {}
    if is_shown and keeps_model:
        exhibits = exhibits_of(best.final, best.fresh, search.split, search.objective.name, on_step)
    winner = Winner(
        best.trial.number,
        search.final_params(best.trial.params),
        best.validation_score,
        test_score,
        *search.objective.baselines,
        space=describe_space(search.space.variables),
        history=history_of(best.fresh),
        images=images_of(best.final, search.split) if is_shown else None,
        version=__version__,
        cpu=cpu_name(),
        exhibits=exhibits,
    )
    return winner, best.final


def candidates(search: Search) -> list[Trial]:
    """Return the winner and its spares, after a thorough look at the finalists."""
    objective, ranked = search.objective, search.ranked()
    # A trial by ptt is long, and has been scored by two estimators already.
    finalists = ranked[: 1 if search.algorithm == "ptt" else objective.n_finalists]
    if len(finalists) > 1:
        finalists += [trial for trial in _early_leaders(ranked) if trial not in finalists]
        with warnings_silenced():
            rescored = [
                trial._replace(
                    score=objective.rescore(search.fit_trial(trial.number, trial.params))
                )
                for trial in finalists
            ]
        finalists = rank(rescored, objective.greater_is_better)
    chosen = {trial.number for trial in finalists}
    spares = [trial for trial in ranked if trial.number not in chosen]
    return finalists + spares[:_SPARE_WINNERS]


def _first_to_retrain(search: Search, trials: list[Trial], on_step: OnStep) -> _Retrained:
    for trial in trials[:-1]:
        try:
            return _retrain(search, trial, on_step)
        except Exception as error:
            message = f"Trial {trial.number} failed when it was trained again ({error})."
            warnings.warn(f"{message} The next best stands in.", BoltztuneWarning, stacklevel=2)
    try:
        return _retrain(search, trials[-1], on_step)
    except Exception as error:
        message = f"The best trials failed when they were trained again: {error}"
        raise AllTrialsFailed(message) from error


def _retrain(search: Search, trial: Trial, on_step: OnStep) -> _Retrained:
    split, params = search.split, search.params_at(trial.params)
    on_step("Training the best values afresh")
    fresh = search.trainable.fit_with_curves(params, derive_seed(search.seed, "fresh"))
    on_step("Scoring the best values")
    score = search.objective.score(fresh, split.valid, thorough=True)
    if not math.isfinite(score):
        raise ArithmeticError(f"the objective returned {score}")
    if split.full is split.train:
        return _Retrained(trial, score, fresh, fresh)

    def on_epoch(layer: int, epoch: int, _: Any) -> None:
        on_step(f"Training the final model, epoch {epoch}")

    on_step("Training the final model")
    final = search.fit_final(search.final_params(trial.params), on_epoch)
    return _Retrained(trial, score, fresh, final)


def _unless_gone_astray(search: Search, best: _Retrained, on_step: OnStep) -> _Retrained:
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
        own = search.fit_trial(trial.number, trial.params)
        best = _Retrained(trial, objective.score(own, split.valid, thorough=True), own, own)
    warnings.warn(
        "The final training ended worse than its trial. A model with the same values, which has "
        "not seen the validation rows, stands in.",
        BoltztuneWarning,
        stacklevel=2,
    )
    return best._replace(final=search.trainable.with_label(best.fresh, split.train))


def _test_score(search: Search, model: Any) -> float | None:
    """Not even a failure on the test rows may change the winner."""
    if search.split.test is None:
        return None
    try:
        return search.objective.score(model, search.split.test, thorough=True)
    except Exception as error:
        raise AllTrialsFailed(
            f"The winner cannot be scored on the test rows: {describe_error(error)}"
        ) from error


def _early_leaders(ranked: list[Trial]) -> list[Trial]:
    """Return the first trial, and the best of the first eighth, quarter and half.

    A long search may fill the top ranks with models that only fool its quick estimate.
    """
    numbers = sorted(trial.number for trial in ranked)
    ends = [numbers[0], *(numbers[(len(numbers) - 1) // part] for part in (8, 4, 2))]
    leaders = (next(trial for trial in ranked if trial.number <= end) for end in ends)
    return list({trial.number: trial for trial in leaders}.values())
