"""The default space for a table: binned units, trained by pseudo-likelihood.

The values were chosen on abalone, california, adult and credit, and on no other data.
"""

import math
from collections.abc import Mapping
from typing import Any

from boltztune.models import RBM, Rows
from boltztune.models.parameters.table_settings import settings_for
from boltztune.optimizers import Float, Int
from boltztune.results.records import Params
from boltztune.search.recipes.recipe import Job, Recipe
from boltztune.search.task import DEFAULT_TRIALS

_OBJECTIVES = ("imputation", "pseudo-likelihood")
_USUAL_MODELS = 5
_LARGE_TABLE_TRIALS = 16  # each takes seconds, and more gain little
_OF_OTHER_ALGORITHMS = (
    "centering",
    "gibbs_steps",
    "n_chains",
    "solver",
    "l1_penalty",
    "dropout",
    "temperature",
)
# Factors on the first guess's penalty, width and length. The best penalty varies most.
_STARTS = ((1, 1, 1), (0.4, 2, 2), (2.5, 1, 1), (0.15, 1, 2), (1, 2, 2), (5, 0.5, 1))


def _applies(job: Job) -> bool:
    """Tell whether pl suits the table, and nothing that the user has chosen rules it out."""
    model, chosen = job.task.estimator, job.task.chosen
    if not isinstance(model, RBM) or model.device != "cpu" or job.rows.units.has_unbounded:
        return False
    is_scheduled = not isinstance(model.learning_rate_schedule, str)
    if is_scheduled or any(name in chosen for name in _OF_OTHER_ALGORITHMS):
        return False
    suits = job.is_binned and (job.objective in _OBJECTIVES or chosen.get("visible") == "binned")
    return job.objective != "likelihood" and (
        model.algorithm == "pl" or (model.algorithm == "auto" and suits)
    )


def _space(job: Job) -> dict[str, Any]:
    """The ranges are narrow: among many near-equal trials, the luckiest on few rows would win."""
    guess = settings_for(job.rows)
    return guess | {
        "n_components": Int(guess["n_components"] // 2, guess["n_components"] * 2, log=True),
        "n_iter": Int(guess["n_iter"], 3 * guess["n_iter"], log=True),
        "learning_rate": Float(guess["learning_rate"] / 2.5, guess["learning_rate"], log=True),
        "l2_penalty": Float(guess["l2_penalty"] / 20, guess["l2_penalty"] * 8, log=True),
    }


def _refit_params(job: Job, params: Params, rows: Rows) -> Params:
    """Carry a trial's length over to all rows. Its steps grow with their root, so epochs fall."""
    ratio = settings_for(rows)["n_iter"] / settings_for(job.rows)["n_iter"]
    return params | {"n_iter": math.ceil(params["n_iter"] * ratio)}


def _starts(job: Job, _: Mapping[str, Any]) -> list[Params]:
    guess = settings_for(job.rows)
    return [
        {
            "l2_penalty": penalty * guess["l2_penalty"],
            "n_components": int(width * guess["n_components"]),
            "n_iter": length * guess["n_iter"],
            "learning_rate": guess["learning_rate"] / length,
        }
        for penalty, width, length in _STARTS
    ]


def _n_models(job: Job) -> int:
    """With a subset there are so many rows that chance matters little."""
    return _USUAL_MODELS if job.objective == "imputation" and not job.is_subset else 1


def _n_trials(job: Job) -> int:
    return _LARGE_TABLE_TRIALS if job.is_subset else DEFAULT_TRIALS


RECIPE = Recipe("table", _applies, _space, _starts, _n_trials, _refit_params, _n_models)
