"""A whole search, and the record of its winner."""

from typing import Any

from boltztune._errors import warn
from boltztune._host import count_workers, cpu_name
from boltztune._masking import QUOTING
from boltztune._version import __version__
from boltztune.results.records import Winner
from boltztune.search.diagnostics.collecting import (
    disclosure_of,
    exhibits_of,
    history_of,
    images_of,
)
from boltztune.search.loop import AllTrialsFailed, describe_error
from boltztune.search.one_search import Search
from boltztune.search.runner import Runner
from boltztune.search.spaces import describe_space
from boltztune.search.steps.refit import Outcome
from boltztune.search.steps.schedule import plain_search, timed_search

_SECONDS_TO_REPORT, _SECONDS_FOR_EXHIBITS, _SECONDS_PER_EXHIBIT = 2, 6, 0.5
_SHARE_FOR_EXHIBITS, _MOST_RESERVED = 0.15, 0.3  # of a timeout


def find_winner(search: Search, run: Runner, *, is_shown: bool) -> tuple[Winner, Any]:
    """Return the winner's scores and the final model. A report will show it if ``is_shown``."""
    last_start = search.task.deadline - _SECONDS_TO_REPORT * is_shown
    if search.task.is_timed:
        timeout, run.deadline = search.task.timeout or 0, last_start
        for_exhibits = min(_SHARE_FOR_EXHIBITS * timeout, _SECONDS_FOR_EXHIBITS)
        reserve = _SECONDS_TO_REPORT + for_exhibits * search.split.is_table
        search.seconds_to_train = timeout - min(reserve * is_shown, _MOST_RESERVED * timeout)
    outcome = (timed_search if search.task.is_timed else plain_search)(search, run)
    if _was_cut_short(search, outcome):
        warn("The final training was slower than planned, and stopped at the timeout.")
    final, fresh, split = outcome.model, search.model_of(outcome.validated), search.split
    search.on_step("Scoring the final model")
    search.objective.n_test_threads = min(run.workers.count(), count_workers(-1))
    try:  # not even a failure on the test rows may change the winner
        test_score, precision = (
            search.objective.test(final, split.test) if split.test else (None, None)
        )
    except Exception as error:
        raise AllTrialsFailed(
            f"The winner cannot be scored on the test rows: {describe_error(error)}"
        ) from error
    exhibits: dict[str, Any] = {}
    if search.task.keeps_model:
        exhibits = {"schedule": outcome.account} | ({"precision": precision} if precision else {})
        if is_shown:
            exhibits |= exhibits_of(
                final,
                fresh,
                split,
                search.objective.name,
                search.on_step,
                lambda: run.now > last_start - _SECONDS_PER_EXHIBIT,
            )
    if is_shown and (notes := [*split.notes, *search.notes()]):
        exhibits["reading"] = [note.partition(QUOTING)[0] for note in notes]
    if is_shown:
        exhibits["holds"] = disclosure_of(split)
    own = search.task.chosen if search.task.keeps_model and search.trainable.is_boltzmann else {}
    winner = Winner(
        outcome.trial.number,
        own | outcome.params,
        outcome.validated.score,
        test_score,
        *search.objective.baselines,
        space=describe_space(search.variables),
        history=history_of(fresh),
        images=images_of(final, split) if is_shown else None,
        version=__version__,
        cpu=cpu_name(),
        exhibits=exhibits,
    )
    return winner, final


def _was_cut_short(search: Search, outcome: Outcome) -> bool:
    if not (search.task.is_timed and search.trainable.is_boltzmann) or outcome.model.early_stopping:
        return False
    own = {name: x for name, x in outcome.params.items() if name != "n_models"}
    return 0 < len(outcome.model.fitted_.history) < search.trainable.n_epochs(own)
