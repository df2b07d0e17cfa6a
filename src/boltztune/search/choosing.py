"""Choosing among a search's trials, and under a timeout the size of their winner."""

from collections.abc import Callable
from typing import NamedTuple

from boltztune.results.records import Trial
from boltztune.search.bench import Bench
from boltztune.search.duel import Duel, hold_duel
from boltztune.search.exhibits import OnStep
from boltztune.search.loop import rank
from boltztune.search.one_search import USUAL_COMPANIONS, Search
from boltztune.search.stretching import Stretched, stretch
from boltztune.search.timing import Clock
from boltztune.search.workers import Workers

_SPARE_WINNERS = 4  # next in line, should the best values diverge under a new seed


class Chosen(NamedTuple):
    trials: list[Trial]  # the winner and its spares
    duel: Duel | None
    stretched: Stretched


def choose(
    search: Search,
    workers: Workers,
    clock: Clock,
    on_step: OnStep,
    on_trial: Callable[[Trial], None] | None,
) -> Chosen:
    """If the winner stops gaining from size with time to spare, the race goes on."""
    first, leader = _choose_once(search, workers, clock.left, on_step), search.ranked()[0]
    if search.course is None or search.has_companions or not first.stretched.is_exhausted:
        return first
    to_finish = (1 + search.cost_of_final) * first.stretched.trial.seconds
    if not search.course.may_race_on(clock.spent(), to_finish):
        return first
    on_step("Trying more values")
    search.race_on(workers, clock.spent(), on_trial)
    if search.ranked()[0].number == leader.number:
        return first
    second = _choose_once(search, workers, lambda: clock.left() - to_finish, on_step)
    gain = search.objective.gain(first.stretched.trial.score, second.stretched.trial.score)
    return second if gain > 0 else first


def _choose_once(
    search: Search, workers: Workers, time_left: Callable[[], float], on_step: OnStep
) -> Chosen:
    on_step("Choosing the winner")
    trials, duel = _after_duel(search, workers, candidates(search, workers))
    if search.course is None:
        return Chosen(trials, duel, Stretched(trials[0], None, []))
    on_step("Training the best values at a larger size")
    each = search.cost_of_final * trials[0].seconds / workers.count()
    kept_back = search.has_companions * USUAL_COMPANIONS * each
    stretched = stretch(search, workers, trials[0], lambda: time_left() - kept_back)
    return Chosen(trials, duel, stretched)


def candidates(search: Search, workers: Workers) -> list[Trial]:
    """Return the winner and its spares, after a thorough look at the finalists."""
    objective, ranked = search.objective, search.ranked()
    # A trial by ptt is long, and has been scored by two estimators already.
    finalists = ranked[: 1 if search.algorithm == "ptt" else objective.n_finalists]
    if len(finalists) > 1:
        finalists += [trial for trial in _early_leaders(ranked) if trial not in finalists]
        orders = [search.order_of(trial.number, trial.params) for trial in finalists]
        scores = [workers.submit(Bench.rescore, order) for order in orders]
        rescored = [
            trial._replace(score=workers.result(score))
            for trial, score in zip(finalists, scores, strict=True)
        ]
        finalists = rank(rescored, objective.greater_is_better)
    chosen = {trial.number for trial in finalists}
    spares = [trial for trial in ranked if trial.number not in chosen]
    return finalists + spares[:_SPARE_WINNERS]


def _after_duel(
    search: Search, workers: Workers, trials: list[Trial]
) -> tuple[list[Trial], Duel | None]:
    guess = search.guess
    if guess is None or guess.number == trials[0].number:
        return trials, None
    duel = hold_duel(search, workers, guess, trials[0])
    others = [trial for trial in trials if trial.number != guess.number]
    return trials if duel.challenger_wins else [guess, *others], duel


def _early_leaders(ranked: list[Trial]) -> list[Trial]:
    """Return the first trial, and the best of the first eighth, quarter and half.

    A long search may fill the top ranks with models that only fool its quick estimate.
    """
    numbers = sorted(trial.number for trial in ranked)
    ends = [numbers[0], *(numbers[(len(numbers) - 1) // part] for part in (8, 4, 2))]
    leaders = (next(trial for trial in ranked if trial.number <= end) for end in ends)
    return list({trial.number: trial for trial in leaders}.values())
