"""The end of a search: training and scoring the winner afresh."""

from collections.abc import Callable
from typing import Any

from boltztune._host import cpu_name
from boltztune._version import __version__
from boltztune.results.records import Trial, Winner
from boltztune.search.bench import warnings_silenced
from boltztune.search.choosing import choose
from boltztune.search.companions import choose_companions, values_of, with_companions
from boltztune.search.duel import Duel
from boltztune.search.exhibits import OnStep, exhibits_of, history_of, images_of
from boltztune.search.leaping import Landing, Leap, leap
from boltztune.search.loop import AllTrialsFailed, describe_error
from boltztune.search.one_search import Search
from boltztune.search.retraining import Turn, retrain
from boltztune.search.spaces import describe_space
from boltztune.search.stretching import Stretched
from boltztune.search.timing import Clock
from boltztune.search.workers import Workers


def conclude(
    search: Search,
    workers: Workers,
    *,
    keeps_model: bool,
    is_shown: bool,
    on_step: OnStep,
    on_trial: Callable[[Trial], None] | None = None,
) -> tuple[Winner, Any]:
    """Train the best values afresh, and return their scores and the final model."""
    clock = Clock(search.seconds, search.task.timeout)
    with warnings_silenced():
        trials, duel, stretched = choose(search, workers, clock, on_step, on_trial)
    on_step("Training the final model")
    with warnings_silenced():
        landing = leap(search, workers, stretched, clock.left) if search.course else Landing()
    turns: list[Turn] = [(stretched.trial, landing.fresh)] if landing.fresh else []
    best = landing.best or retrain(search, workers, turns + [(x, None) for x in trials], on_step)
    best_params, companions = search.final_params(best.trial.params), []
    if keeps_model:  # a study compares the winners alone
        seconds = clock.left() * workers.count() if search.course else None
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
    search.seconds = clock.spent()
    return winner, best.final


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
