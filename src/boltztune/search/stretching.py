"""Doubling the winner's size, with a check of each step, until the rest is within a leap."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import NamedTuple

from boltztune.results.records import Params, Trial
from boltztune.search.bench import Bench, Fresh
from boltztune.search.one_search import Search
from boltztune.search.sizes import Growth
from boltztune.search.workers import Workers, unless_it_fails


class Stretch(NamedTuple):
    """``gain`` is over the size before, as a share of the loss; None if the training failed."""

    factors: dict[str, float]
    gain: float | None
    is_kept: bool


class Stretched(NamedTuple):
    trial: Trial  # with the values, the score and the time of the largest training that was kept
    fresh: Fresh | None  # that training
    stretches: list[Stretch]
    growth: Growth | None = None  # if the final model may be larger still
    is_exhausted: bool = False  # more time would have gained nothing


def stretch(
    search: Search, workers: Workers, trial: Trial, time_left: Callable[[], float]
) -> Stretched:
    course, best = search.course, Stretched(trial, None, [], is_exhausted=True)
    assert course is not None
    if course.untried_guess is not None:
        return Stretched(trial, None, [], course.growth)
    if paid := course.growth.gains:
        best = _double(search, workers, best, paid, time_left, is_doubted=False)
    # What did not pay for the first guess still may for other values, but has to show it.
    doubted = dict.fromkeys(x for x in course.sizes.directions if x not in paid)
    is_guess = course.guess is not None and course.guess.number == trial.number
    if doubted and best.is_exhausted and not (paid and is_guess):
        best = _double(search, workers, best, doubted, time_left, is_doubted=True)
    return best


def _double(
    search: Search,
    workers: Workers,
    best: Stretched,
    gains: Mapping[str, float | None],
    time_left: Callable[[], float],
    *,
    is_doubted: bool,
) -> Stretched:
    assert search.course is not None
    sizes = search.course.sizes
    growth = Growth(sizes, search.objective, gains)
    while growth.is_open(best.trial.params):
        # Companions gain more from spare time than a larger size does.
        may_leap = not (search.has_companions or is_doubted)
        factors = growth.doubling()
        point = sizes.point(best.trial.params, factors)
        n_affordable = time_left() / best.trial.seconds
        cost = sizes.work(point) / sizes.work(best.trial.params)
        is_within_reach = may_leap and n_affordable <= growth.reach * search.cost_of_final
        if is_within_reach or n_affordable < cost * (1 + search.cost_of_final):
            return best._replace(growth=growth if may_leap else None, is_exhausted=False)
        larger, fresh = _train(search, workers, best.trial, point)
        gain = None if fresh is None else search.objective.gain(best.trial.score, larger.score)
        is_kept = growth.keeps(factors, best.trial.score, gain)
        best.stretches.append(Stretch(factors, gain, is_kept))
        if is_kept:
            best, is_doubted = Stretched(larger, fresh, best.stretches), False
    return best._replace(is_exhausted=True)


def _train(
    search: Search, workers: Workers, trial: Trial, point: Params
) -> tuple[Trial, Fresh | None]:
    started, fresh = perf_counter(), None
    with unless_it_fails():
        fresh = workers.result(workers.submit(Bench.fit_fresh, search.fresh_order(point), False))
    if fresh is None:
        return trial, None
    return trial._replace(params=point, score=fresh.score, seconds=perf_counter() - started), fresh
