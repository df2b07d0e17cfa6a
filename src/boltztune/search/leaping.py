"""Giving all the time that is left to one training, at a size that no trial had.

A check at that size would cost as much as the training itself, and so halve it. Only a spare worker
makes one. Otherwise the validation score is that of the last size that was tried.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from boltztune.results.records import Trial
from boltztune.search.bench import Bench, Fresh
from boltztune.search.one_search import Search
from boltztune.search.retraining import Retrained, train_both
from boltztune.search.stretching import Stretched
from boltztune.search.workers import Workers, unless_it_fails

_WORTH_A_LEAP, _REACH_IN_A_HURRY = 1.2, 10  # factors on the work
_TOLERATED_LOSS = 0.01  # as a share of the loss before the leap


class Leap(NamedTuple):
    factors: dict[str, float]  # on the last size that was tried
    is_validated: bool  # the validation score is of this size
    is_kept: bool

    @property
    def caution(self) -> str | None:
        if self.is_validated or not self.is_kept:
            return None
        return (
            "The validation score is that of a smaller training than the final model's, which got "
            "the time instead. With a second worker, both have the same size."
        )


class Landing(NamedTuple):
    fresh: Fresh | None = None  # of the size before the leap, with its thorough score
    leap: Leap | None = None
    best: Retrained | None = None  # if the leap is kept


def leap(
    search: Search, workers: Workers, stretched: Stretched, time_left: Callable[[], float]
) -> Landing:
    """What fails here is left for the usual retraining to meet and report."""
    if stretched.fresh is None and stretched.growth is None:
        return Landing()
    fresh = None
    with unless_it_fails():
        fresh, scoring = _scored_afresh(search, workers, stretched)
    if fresh is None:
        return Landing()
    seconds = min(fresh.seconds, stretched.trial.seconds)  # one has curves, the other scores
    for_training = time_left() - scoring * _scorings_to_come(search)
    larger, factors = _largest(search, stretched, seconds, for_training)
    if not factors:
        return Landing(fresh)
    is_validated, is_kept = workers.count() > 1, False
    with unless_it_fails():
        best = train_both(search, workers, larger, None if is_validated else fresh)
        is_kept = _holds_up(search, workers, stretched.trial, fresh, best)
    return Landing(fresh, Leap(factors, is_validated, is_kept), best if is_kept else None)


def _scored_afresh(search: Search, workers: Workers, stretched: Stretched) -> tuple[Fresh, float]:
    """Return a fresh training with its thorough score, and the seconds that the score took."""
    started, fresh = perf_counter(), stretched.fresh
    if fresh is None:
        order = search.fresh_order(stretched.trial.params)
        fresh = workers.result(workers.submit(Bench.fit_fresh, order, True))
        return fresh, perf_counter() - started - fresh.seconds
    score = workers.result(workers.submit(Bench.score, fresh.model, True))
    return fresh._replace(score=score), perf_counter() - started


def _scorings_to_come(search: Search) -> float:
    """Part of a score's time goes by the rows, and part, such as AIS, does not."""
    split = search.split
    n_test = 0 if split.test is None else max(len(split.test.rows), len(split.valid.rows))
    return 0.5 + math.sqrt(n_test / len(split.valid.rows))


def _largest(
    search: Search, stretched: Stretched, seconds: float, for_training: float
) -> tuple[Trial, dict[str, float]]:
    """Return the winner at the size that fills the time, given what its present size takes."""
    course, growth, trial = search.course, stretched.growth, stretched.trial
    if course is None or growth is None:
        return trial, {}
    sizes, start = course.sizes, course.untried_guess or trial.params
    seconds_per_work = max(seconds, 1e-6) / sizes.work(trial.params)
    affordable = for_training / (search.cost_of_final * seconds_per_work * sizes.work(start))
    if affordable < 1:
        length = sizes.factors_for(start, {"length": 1}, affordable)["length"]
        factors = {"length": max(length, sizes.least_length(start))}
    elif search.has_companions or not growth.is_open(start):
        factors = {}
    else:
        reach = _REACH_IN_A_HURRY if course.untried_guess else growth.reach
        factors = growth.spending(start, min(affordable, reach))
    point = sizes.point(start, factors)
    if all(size(point) < _WORTH_A_LEAP * size(trial.params) for size in (sizes.work, sizes.epochs)):
        return trial, {}
    larger = trial._replace(params=point, seconds=seconds_per_work * sizes.work(point))
    return larger, sizes.factors_between(trial.params, point)


def _holds_up(
    search: Search, workers: Workers, trial: Trial, fresh: Fresh, best: Retrained
) -> bool:
    """The final model has seen the validation rows, so its score shows no overfitting."""
    objective, final = search.objective, workers.submit(Bench.score, best.final, False)
    pairs = (trial.score, workers.result(final)), (fresh.score, best.validation_score)
    tolerated = max(objective.noise(trial.score), _TOLERATED_LOSS)
    return all(objective.gain(before, after) >= -tolerated for before, after in pairs)
