"""The runners-up of a table's search, which fill gaps together with the winner.

Near-equal trials differ mostly by chance. Their mean fills better than any one of them, and
forgives a winner that was only lucky.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from boltztune._seeds import derive_seed
from boltztune.results.records import Trial
from boltztune.search.bench import Bench, Order
from boltztune.search.loop import rank
from boltztune.search.one_search import USUAL_COMPANIONS, Search
from boltztune.search.workers import Workers

_MOST_COMPANIONS = 2 * USUAL_COMPANIONS


def choose_companions(search: Search, winner: int, seconds: float | None) -> list[int]:
    """Return the numbers of their trials: as many as take ``seconds``, if that is given."""
    if not search.has_companions:
        return []
    ranked = rank(search.trials, greater_is_better=False)
    better_half = [trial for trial in ranked if trial.number != winner][: len(search.trials) // 2]
    # Where few trials have run to their end, the winner's values serve again, with other seeds.
    turns = cycle([*better_half, *(trial for trial in ranked if trial.number == winner)])
    if seconds is None:
        return [x.number for x in islice(turns, min(len(search.trials) // 2, USUAL_COMPANIONS))]
    chosen = []
    for trial in islice(turns, _MOST_COMPANIONS):
        if (seconds := seconds - search.cost_of_final * trial.seconds) < 0:
            break
        chosen.append(trial.number)
    return chosen


def with_companions(search: Search, workers: Workers, model: Any, trials: Sequence[Trial]) -> Any:
    """Return the final model with these trials' values beside it, trained on the same rows."""
    futures = [
        workers.submit(
            Bench.fit_companion,
            Order(search.params_at(trial.params), derive_seed(search.seed, "companion", count)),
        )
        for count, trial in enumerate(trials, 1)
    ]
    if futures:
        layers = [layer for future in futures for layer in workers.result(future)]
        model.fitted_ = replace(model.fitted_, companions=tuple(layers))
    return model
