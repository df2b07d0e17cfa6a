"""The runners-up of a table's search, which fill gaps together with the winner.

Near-equal trials differ mostly by chance. Their mean fills better than any one of them, and
forgives a winner that was only lucky.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from boltztune._seeds import derive_seed
from boltztune.results.records import Trial
from boltztune.search.exhibits import OnStep
from boltztune.search.loop import rank
from boltztune.search.one_search import Search, warnings_silenced

_MOST_COMPANIONS = 4


def with_companions(
    search: Search, model: Any, trials: Sequence[Trial], winner: int, on_step: OnStep
) -> Any:
    """Return the final model with the better half of the other trials, trained on the same rows."""
    setup = search.setup  # with a subset there are so many rows that chance matters little
    if search.objective.name != "imputation" or not setup.is_of_table_space or setup.subset:
        return model
    others = [trial for trial in rank(trials, greater_is_better=False) if trial.number != winner]
    chosen, layers = others[: min(len(others) // 2, _MOST_COMPANIONS)], []
    for count, trial in enumerate(chosen, 1):
        on_step(f"Training companion {count} of {len(chosen)}")
        params, seed = search.params_at(trial.params), derive_seed(search.seed, "companion", count)
        with warnings_silenced():
            companion = search.trainable.fit(params, seed, search.split.full, records_error=False)
        layers += companion.fitted_.network.layers
    model.fitted_ = replace(model.fitted_, companions=tuple(layers))
    return model
