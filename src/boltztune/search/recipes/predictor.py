"""The default space of RBMClassifier and RBMRegressor: a table's, and the label's weight."""

from collections.abc import Mapping
from typing import Any

from boltztune.optimizers import Choice
from boltztune.results.records import Params
from boltztune.search.kinds import is_predictor
from boltztune.search.recipes import table
from boltztune.search.recipes.recipe import Job

_USUAL_MODELS, _USUAL_TRIALS = 5, 24


def _space(job: Job) -> dict[str, Any]:
    return table.RECIPE.space(job) | {"label_weight": Choice(["auto", 1.5, 4.0, 10.0])}


def _starts(job: Job, space: Mapping[str, Any]) -> list[Params]:
    return [start | {"label_weight": "auto"} for start in table.RECIPE.starts(job, space)]


RECIPE = table.RECIPE._replace(
    name="predictor",
    applies=lambda job: is_predictor(job.task.estimator),
    space=_space,
    starts=_starts,
    n_trials=lambda job: min(table.RECIPE.n_trials(job), _USUAL_TRIALS),
    n_models=lambda _: _USUAL_MODELS,
)
