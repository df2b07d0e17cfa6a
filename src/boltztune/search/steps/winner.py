"""A whole search, and the record of its winner."""

from typing import Any

from boltztune._host import cpu_name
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
from boltztune.search.steps.schedule import plain_search, timed_search


def find_winner(search: Search, run: Runner, *, is_shown: bool) -> tuple[Winner, Any]:
    """Return the winner's scores and the final model. A report will show it if ``is_shown``."""
    outcome = (timed_search if search.task.is_timed else plain_search)(search, run)
    final, fresh, split = outcome.model, search.model_of(outcome.validated), search.split
    search.on_step("Scoring the final model")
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
            exhibits |= exhibits_of(final, fresh, split, search.objective.name, search.on_step)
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
