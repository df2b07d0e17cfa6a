"""Giving the time that the trials have left to longer or wider trainings of their winner."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

from boltztune.results.records import Trial
from boltztune.search.bench import Bench
from boltztune.search.one_search import Search
from boltztune.search.sizes import Growth
from boltztune.search.workers import Workers, WorkersLost

# Factors on a training's time.
_WORTH_A_STEP, _WORTH_TWO_STEPS, _LONGEST_STEP = 1.4, 3.7, 10


class Stretch(NamedTuple):
    """``gain`` is over the size before, as a share of the loss; None if the training failed."""

    factors: dict[str, float]
    gain: float | None
    is_kept: bool


class Stretched(NamedTuple):
    trial: Trial  # with the values, the score and the time of the largest training that was kept
    fresh: Any  # that training's model, or None
    stretches: list[Stretch]
    is_exhausted: bool = False  # more time would have gained nothing


def stretch(
    search: Search, workers: Workers, trial: Trial, time_left: Callable[[], float]
) -> Stretched:
    assert search.course is not None
    sizes, best = search.course.sizes, Stretched(trial, None, [])
    # Where no size paid for the first guess, it still may for other values.
    growth = Growth(sizes, search.objective, search.course.growth.gains or None)
    while growth.is_open(best.trial.params):
        affordable = time_left() / (best.trial.seconds * (1 + search.cost_of_final))
        if affordable < _WORTH_A_STEP:
            return best
        if affordable > (_LONGEST_STEP if growth.knows_a_way else _WORTH_TWO_STEPS):
            factors = growth.doubling()
        else:
            factors = growth.spending(affordable)
        larger, fresh = _train(search, workers, best.trial, sizes.point(best.trial.params, factors))
        gain = None if fresh is None else search.objective.gain(best.trial.score, larger.score)
        is_kept = growth.keeps(factors, best.trial.score, gain)
        best.stretches.append(Stretch(factors, gain, is_kept))
        if is_kept:
            best = Stretched(larger, fresh, best.stretches)
    return best._replace(is_exhausted=True)


def _train(search: Search, workers: Workers, trial: Trial, point: Any) -> tuple[Trial, Any]:
    started = perf_counter()
    try:
        model, score = workers.result(
            workers.submit(Bench.fit_fresh, search.fresh_order(point), False)
        )
    except WorkersLost:
        raise
    except Exception:
        return trial, None
    return trial._replace(params=point, score=score, seconds=perf_counter() - started), model
