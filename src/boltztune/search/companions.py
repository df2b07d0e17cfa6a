"""The runners-up of a table's search, which fill gaps together with the winner.

Near-equal trials differ mostly by chance. Their mean fills better than any one of them, and
forgives a winner that was only lucky.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from boltztune._seeds import derive_seed
from boltztune.results.records import Params, Trial
from boltztune.search.bench import Bench, Order
from boltztune.search.one_search import USUAL_COMPANIONS, Search
from boltztune.search.workers import Workers, unless_it_fails

_MOST_COMPANIONS = 2 * USUAL_COMPANIONS


def choose_companions(search: Search, winner: Trial, seconds: float | None) -> list[int]:
    """Return the numbers of their trials: as many as take ``seconds``, if that is given."""
    if not search.has_companions:
        return []
    others = [trial for trial in search.ranked() if trial.number != winner.number]
    # Where few trials have run to their end, the winner's values serve again, with other seeds.
    turns = cycle([*others[: len(search.trials) // 2], winner])
    if seconds is None:
        return [x.number for x in islice(turns, min(len(search.trials) // 2, USUAL_COMPANIONS))]
    chosen = []
    for trial in islice(turns, _MOST_COMPANIONS):
        if (seconds := seconds - search.cost_of_final * trial.seconds) < 0:
            break
        chosen.append(trial.number)
    return chosen


def values_of(
    search: Search, trials: Sequence[Trial], numbers: Sequence[int], winner: int, best: Params
) -> list[Params]:
    """Return the models' arguments. The winner's, ``best``, may be larger than its trial's."""
    return [best if x == winner else search.params_at(trials[x - 1].params) for x in numbers]


def with_companions(search: Search, workers: Workers, model: Any, values: Sequence[Params]) -> Any:
    """Return the final model with companions of these values, trained on the same rows.

    One that fails, as a new seed may make it, is left out.
    """
    futures = [
        workers.submit(
            Bench.fit_companion, Order(params, derive_seed(search.seed, "companion", count))
        )
        for count, params in enumerate(values, 1)
    ]
    layers = []
    for future in futures:
        with unless_it_fails():
            layers += workers.result(future)
    if layers:
        model.fitted_ = replace(model.fitted_, companions=tuple(layers))
    return model
