"""The default space for a table: binned units, trained by pseudo-likelihood.

The values were chosen on abalone, california, adult and credit, and on no other data.
"""

import math
from typing import Any

from boltztune.models import RBM, Rows
from boltztune.models.table_settings import settings_for
from boltztune.optimizers import Float, Int
from boltztune.results.records import Params
from boltztune.search.task import Task

OBJECTIVES = ("imputation", "pseudo-likelihood")
LARGE_TABLE_TRIALS = 16  # each takes seconds, and more gain little
_OF_OTHER_ALGORITHMS = ("centering", "gibbs_steps", "n_chains", "solver", "l1_penalty")
# Factors on the first guess's penalty, width and length. The best penalty varies most.
_STARTS = ((1, 1, 1), (0.4, 2, 2), (2.5, 1, 1), (0.15, 1, 2), (1, 2, 2), (5, 0.5, 1))


def suits(task: Task) -> bool:
    """Tell whether nothing that the user has chosen rules pl out."""
    model, chosen = task.estimator, task.chosen
    if not isinstance(model, RBM) or task.is_of_first_release or model.device != "cpu":
        return False
    is_scheduled = not isinstance(model.learning_rate_schedule, str)
    is_for_others = any(name in chosen for name in _OF_OTHER_ALGORITHMS)
    return model.algorithm in ("auto", "pl") and not is_scheduled and not is_for_others


def table_space(rows: Rows) -> dict[str, Any]:
    """The ranges are narrow: among many near-equal trials, the luckiest on few rows would win."""
    guess = settings_for(rows)
    return guess | {
        "n_components": Int(guess["n_components"] // 2, guess["n_components"] * 2, log=True),
        "n_iter": Int(guess["n_iter"], 3 * guess["n_iter"], log=True),
        "learning_rate": Float(guess["learning_rate"] / 2.5, guess["learning_rate"], log=True),
        "l2_penalty": Float(guess["l2_penalty"] / 20, guess["l2_penalty"] * 8, log=True),
    }


def epochs_for_all(n_epochs: int, subset: Rows, rows: Rows) -> int:
    """Carry a trial's length over to all rows. Its steps grow with their root, so epochs fall."""
    return math.ceil(n_epochs * settings_for(rows)["n_iter"] / settings_for(subset)["n_iter"])


def table_starts(rows: Rows) -> list[Params]:
    """Return points to try first."""
    guess = settings_for(rows)
    return [
        {
            "l2_penalty": penalty * guess["l2_penalty"],
            "n_components": int(width * guess["n_components"]),
            "n_iter": length * guess["n_iter"],
            "learning_rate": guess["learning_rate"] / length,
        }
        for penalty, width, length in _STARTS
    ]
