"""The end of a search: choosing among its trials, and training and scoring the winner afresh."""

from time import perf_counter
from typing import Any

from boltztune._host import cpu_name
from boltztune._version import __version__
from boltztune.results.records import Trial, Winner
from boltztune.search.bench import Bench, warnings_silenced
from boltztune.search.companions import choose_companions, values_of, with_companions
from boltztune.search.duel import Duel, hold_duel
from boltztune.search.exhibits import OnStep, exhibits_of, history_of, images_of
from boltztune.search.leaping import Landing, Leap, leap
from boltztune.search.loop import AllTrialsFailed, describe_error, rank
from boltztune.search.one_search import USUAL_COMPANIONS, Search
from boltztune.search.retraining import Turn, retrain
from boltztune.search.spaces import describe_space
from boltztune.search.stretching import Stretched, stretch
from boltztune.search.workers import Workers

_USABLE_SHARE = 0.96  # of a timeout; the test rows and the report take the rest
_SPARE_WINNERS = 4  # next in line, should the best values diverge under a new seed


def conclude(
    search: Search, workers: Workers, *, keeps_model: bool, is_shown: bool, on_step: OnStep
) -> tuple[Winner, Any]:
    """Train the best values afresh, and return their scores and the final model."""
    started = perf_counter()

    def time_left() -> float:
        spent = search.seconds + perf_counter() - started
        return _USABLE_SHARE * (search.task.timeout or 0) - spent

    on_step("Choosing the winner")
    with warnings_silenced():
        trials, duel = _after_duel(search, workers, candidates(search, workers))
        stretched = Stretched(trials[0], None, [])
        if search.course:
            on_step("Training the best values at a larger size")
            each = search.cost_of_final * trials[0].seconds / workers.count()
            kept_back = search.has_companions * USUAL_COMPANIONS * each
            stretched = stretch(search, workers, trials[0], lambda: time_left() - kept_back)
    on_step("Training the final model")
    with warnings_silenced():
        landing = leap(search, workers, stretched, time_left) if search.course else Landing()
    turns: list[Turn] = [(stretched.trial, landing.fresh)] if landing.fresh else []
    best = landing.best or retrain(search, workers, turns + [(x, None) for x in trials], on_step)
    best_params, companions = search.final_params(best.trial.params), []
    if keeps_model:  # a study compares the winners alone
        seconds = time_left() * workers.count() if search.course else None
        companions = choose_companions(search, best.trial, seconds)
    if companions:
        on_step("Training the companions")
        with warnings_silenced():
            values = values_of(search, search.trials, companions, best.trial.number, best_params)
            best = best._replace(final=with_companions(search, workers, best.final, values))
    on_step("Scoring the final model")
    test_score, precision = _test_score(search, best.final)
    exhibits = {}
    if is_shown and keeps_model:
        exhibits = exhibits_of(best.final, best.fresh, search.split, search.objective.name, on_step)
    if is_shown and (notes := [*search.split.notes, *search.notes()]):
        exhibits["reading"] = notes
    if keeps_model:
        exhibits["course"] = _describe_course(search, duel, stretched, landing.leap, companions)
    if keeps_model and precision:
        exhibits["precision"] = precision
    winner = Winner(
        best.trial.number,
        best_params,
        best.validation_score,
        test_score,
        *search.objective.baselines,
        space=describe_space(search.variables),
        history=history_of(best.fresh),
        images=images_of(best.final, search.split) if is_shown else None,
        version=__version__,
        cpu=cpu_name(),
        exhibits=exhibits,
    )
    return winner, best.final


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


def _describe_course(
    search: Search,
    duel: Duel | None,
    stretched: Stretched,
    leap: Leap | None,
    companions: list[int],
) -> dict[str, Any]:
    """Return what the report tells of how the winner was found."""
    course, guess = search.course, search.guess
    return {
        "guess": guess and guess.number,
        "grown": course and course.factors,
        "ended_early": bool(search.stall) and (course is None or stretched.is_exhausted),
        "duel": duel and duel._asdict(),
        "stretches": [x._asdict() for x in stretched.stretches],
        "is_hurried": bool(course and course.untried_guess),
        "leap": leap and leap._asdict(),
        "caution": leap and leap.caution,
        "companions": companions,
    }


def _test_score(search: Search, model: Any) -> tuple[float | None, str | None]:
    """Not even a failure on the test rows may change the winner."""
    if search.split.test is None:
        return None, None
    try:
        return search.objective.test(model, search.split.test)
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
