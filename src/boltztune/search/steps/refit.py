"""Training the winner's values again: on the training rows for a score, and on all rows for use.

Under a timeout the last training may be larger than any that was tried. A check at that size would
cost as much as the training itself, so only a spare worker makes one.
"""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Self

from boltztune._errors import warn
from boltztune.results.records import Params, Training, Trial
from boltztune.search.evaluator import warnings_silenced
from boltztune.search.loop import AllTrialsFailed
from boltztune.search.one_search import Search
from boltztune.search.recipes import pairwise
from boltztune.search.runner import Runner
from boltztune.search.sizes import Growth

_WORTH_A_LARGER_SIZE, _REACH_OF_AN_UNTRIED_GUESS = 1.2, 10  # factors on the work
_TOLERATED_LOSS, _TOLERATED_NATS = 0.01, 0.1  # by which a refit may fall short of its trial
_GREAT_LOSS = 0.1
_NO_REFIT = (
    "The timeout left no time to train on all rows, so the model is the one that gave the "
    "validation score."
)
_OF_A_SMALLER_SIZE = (
    "The validation score is that of a smaller training than the final model's, which got the "
    "time instead. With a second worker, both have the same size."
)


class Outcome(NamedTuple):
    """``account`` states what the search decided, for its report."""

    trial: Trial
    params: Params
    validated: Training  # on the training rows
    model: Any
    account: dict[str, Any]

    def with_account(self, **decisions: Any) -> Self:
        return self._replace(account=self.account | decisions)


def largest(
    search: Search,
    run: Runner,
    best: Trial,
    growth: Growth,
    left: Callable[[], float],
    untried: Params | None = None,
    *,
    is_hurried: bool = False,
) -> Trial | None:
    """Return the winner at the size that fills the time, if that is worth it.

    ``untried`` is the guess, if ``best`` is only its probe.
    """
    sizes, start = search.sizes, untried or best.params
    if untried is None and not growth.is_open(start):
        return None
    search.on_step("Training the final model")
    timed, scoring_seconds = best, best.seconds / 2
    if not is_hurried:
        with warnings_silenced():
            (validated,) = run.train([_validation(search, run, best)])
        if validated.error:
            return None
        # A trial's time includes its scores, and the other training's includes its curves.
        trained = run.trainings.get(search.request("enlarge", best.params).key, validated)
        timed = best._replace(seconds=max(min(trained.seconds, best.seconds), 1e-6))
        scoring_seconds = validated.scoring_seconds
    # Part of a score's time goes by the rows, and part, such as AIS, does not.
    testing = scoring_seconds * math.sqrt(search.test_rows_per_validation_row)
    run.deadline -= testing
    for_training = left() - scoring_seconds / 2 - testing
    affordable = for_training / (search.cost_of_final * sizes.seconds(start, timed))
    if affordable < 1:
        # A very short timeout is overrun for a length at which a training is worth its fixed cost.
        spare = run.deadline - search.seconds_to_train
        at_most = (for_training + spare) / (search.cost_of_final * sizes.seconds(start, timed))
        length, longest = (
            sizes.factors_for(start, {"length": 1}, x)["length"] for x in (affordable, at_most)
        )
        factors = {"length": max(length, min(sizes.least_length(start), longest))}
    elif search.has_members or not growth.is_open(start):
        factors = {}
    else:
        reach = _REACH_OF_AN_UNTRIED_GUESS if untried else growth.reach
        factors = growth.spending(start, min(affordable, reach))
    point = sizes.point(start, factors)
    if all(x(point) < _WORTH_A_LARGER_SIZE * x(best.params) for x in (sizes.work, sizes.epochs)):
        return None
    return best._replace(params=point, seconds=sizes.seconds(point, timed))


def refit(
    search: Search,
    run: Runner,
    ranked: Sequence[Trial],
    larger: Trial | None = None,
    *,
    is_hurried: bool = False,
) -> Outcome:
    """Refit the winner at the ``larger`` size, or else the first of the trials that trains well."""
    search.on_step("Training the final model")
    account: dict[str, Any] = {}

    def holds_up(outcome: Outcome, trial: Trial) -> bool:
        if is_hurried:  # a quick score flatters a little, so only a great loss counts
            return search.objective.gain(trial.score, outcome.validated.score) > -_GREAT_LOSS
        return _holds_up(search, run, outcome, trial)

    if larger is not None:
        is_validated = run.workers.count() > 1
        with warnings_silenced():
            outcome, error = _train(search, run, larger, larger if is_validated else ranked[0])
            is_kept = not error and holds_up(outcome, ranked[0])
        factors = search.sizes.factors_between(ranked[0].params, larger.params)
        account = {"refit": {"factors": factors, "is_kept": is_kept}}
        if is_kept:
            caution = None if is_validated else _OF_A_SMALLER_SIZE
            return outcome.with_account(**account, caution=caution)
    if is_hurried and run.spent + search.cost_of_final * ranked[0].seconds > run.deadline:
        (validated,) = run.train([_validation(search, run, ranked[0])])
        if not validated.error:
            model = search.trainable.with_label(search.model_of(validated), search.split.train)
            params = search.request("validate", ranked[0].params).params
            return Outcome(ranked[0], params, validated, model, account | {"caution": _NO_REFIT})
    for trial in (x for at, x in enumerate(ranked) if x not in ranked[:at]):
        outcome, error = _train(search, run, trial, trial)
        if not error:
            break
        warn(
            f"Trial {trial.number} failed when it was trained again ({error}). The next stands in."
        )
    else:
        raise AllTrialsFailed(f"The best trials failed when they were trained again: {error}")
    is_tempered = search.algorithm == "ptt" and search.objective.name == "likelihood"
    may_lose_a_mode = is_tempered or search.recipe is pairwise.RECIPE
    if may_lose_a_mode and not holds_up(outcome, trial):
        warn(
            "The final training ended worse than its trial. The model that gave the validation "
            "score stands in, which has not seen the validation rows."
        )
        model = search.trainable.with_label(search.model_of(outcome.validated), search.split.train)
        return outcome._replace(model=model).with_account(**account)
    return outcome.with_account(**account)


def with_members(
    search: Search,
    run: Runner,
    outcome: Outcome,
    trials: Sequence[Trial],
    left: Callable[[], float] | None = None,
) -> Outcome:
    """Make the final model an ensemble: as large as was asked, as is usual, or as time allows."""
    count = search.usual_n_models
    if search.has_members and left is None:
        count = min(count, 1 + len(trials) // 2)
    elif search.has_members and left is not None:
        each = search.cost_of_final * outcome.trial.seconds / run.workers.count()
        count = min(2 * count - 1, 1 + int(max(left(), 0) / each))
    if count == 1:
        return outcome
    search.on_step("Training the other members of the ensemble")
    with warnings_silenced():
        made = run.train([search.final_request(outcome.params, x) for x in range(1, count)])
    members = [search.model_of(x) for x in takewhile(lambda x: not x.error, made)]
    model = search.trainable.joined(outcome.model, members)
    return outcome._replace(model=model, params=outcome.params | {"n_models": 1 + len(members)})


def _validation(search: Search, run: Runner, trial: Trial) -> Any:
    """A model that was trained as the winner grew only needs its thorough score."""
    enlarged = run.trainings.get(search.request("enlarge", trial.params).key)
    request = search.request("validate", trial.params)
    return request._replace(model=enlarged and search.model_of(enlarged))


def _train(search: Search, run: Runner, trial: Trial, scored: Trial) -> tuple[Outcome, str | None]:
    params = search.final_params(trial.params)
    on_all = [search.final_request(params)] if search.split.full is not search.split.train else []
    made = run.train([_validation(search, run, scored), *on_all])
    validated, final = made[0], made[-1]
    error = validated.error or final.error
    return Outcome(trial, params, validated, None if error else search.model_of(final), {}), error


def _holds_up(search: Search, run: Runner, outcome: Outcome, trial: Trial) -> bool:
    """Guard against divergence. The final model has seen these rows, so no overfitting shows."""
    search.on_step("Checking the final model")
    (check,) = run.train(
        [search.request("check", outcome.trial.params)._replace(model=outcome.model)]
    )
    (before,) = run.train([_validation(search, run, trial)])
    return _is_near(search, trial.score, check.score) and _is_near(
        search, before.score, outcome.validated.score
    )


def _is_near(search: Search, before: float, after: float) -> bool:
    slack = _TOLERATED_NATS if search.objective.name == "likelihood" else 0
    tolerated = max(search.objective.noise(before), _TOLERATED_LOSS)
    return search.objective.gain(before, after + slack) >= -tolerated
