"""The default space of an RBM for the objective likelihood: a few long trainings by ptt.

The values were chosen on the validation rows of the sets in benchmarks/density.py.
"""

import math
from collections.abc import Mapping
from typing import Any

from boltztune.models import RBM, Rows
from boltztune.optimizers import Choice, Float, Int
from boltztune.results.records import Params
from boltztune.search.task import Task

_CHAINS = 128
_TRIALS_IN_TIME, _SECONDS_WITHOUT_TIMEOUT = 10, 1.0
# A step's time on one core, as a fixed formula: the same call must make the same space anywhere.
_SECONDS_PER_STEP, _SECONDS_PER_WEIGHT = 4e-4, 5e-8
_STEPS_PER_HIDDEN_UNIT, _MOST_HIDDEN, _MOST_EPOCHS_PER_SECOND = 60, 4096, 200

# Shares of the greatest width and length, then the solver, its rate and the L1 penalty.
_STARTS = (
    (0.5, 1.0, "sgd", 1.0, 3e-5),
    (0.7, 0.6, "adam", 0.03, 2e-3),
    (0.7, 1.0, "adam", 0.012, 2.5e-4),
    (0.25, 1.0, "sgd", 0.5, 1e-6),
    (1.0, 0.7, "sgd", 0.5, 1e-4),
    (0.25, 1.0, "adam", 0.02, 1e-4),
    (0.7, 0.6, "adam", 0.02, 7e-4),
    (0.25, 1.0, "sgd", 1.5, 1e-4),
)


def suits(task: Task) -> bool:
    """Tell whether nothing that the user has chosen rules ptt out."""
    model = task.estimator
    may_temper = not task.is_of_first_release and task.chosen.get("algorithm", "ptt") in (
        "ptt",
        "auto",
    )
    is_scheduled = not isinstance(model.learning_rate_schedule, str)
    return isinstance(model, RBM) and may_temper and model.device == "cpu" and not is_scheduled


def density_space(task: Task, rows: Rows) -> dict[str, Any]:
    """The more time a trial has, the wider and longer it may be."""
    seconds, n_visible = _SECONDS_WITHOUT_TIMEOUT, rows.calibrated.units.n_units
    if task.timeout is not None:
        seconds = task.timeout / (task.n_trials or _TRIALS_IN_TIME)
    per_hidden = _SECONDS_PER_WEIGHT * _effective_width(rows)
    usual = math.sqrt(seconds / per_hidden / _STEPS_PER_HIDDEN_UNIT)
    widest = int(min(max(2 * usual, 32), max(8 * n_visible, 32), _MOST_HIDDEN))
    n_steps = seconds / (_SECONDS_PER_STEP + per_hidden * widest / 2)
    n_epochs = n_steps / math.ceil(rows.epoch_length / _CHAINS)
    longest = int(max(min(n_epochs, _MOST_EPOCHS_PER_SECOND * seconds), 8))
    return {
        "n_components": Int(max(2, widest // 16), widest, log=True),
        "n_iter": Int(longest // 4, longest, log=True),
        "learning_rate": Float(0.005, 2, log=True),
        "l1_penalty": Float(1e-6, 5e-3, log=True),
        "algorithm": "ptt",
        "solver": Choice(["sgd", "adam"]),
        "batch_size": _CHAINS,
        "n_chains": _CHAINS,
        "gibbs_steps": 2,
        "weight_decay": 0.0,
        "init_scale": 0.05,
        "learning_rate_schedule": "linear",
    }


def density_starts(variables: Mapping[str, Any]) -> list[Params]:
    """Return points to try first, in a space that ``density_space`` made."""
    ends = [getattr(variables.get(name), "high", 1) for name in ("n_components", "n_iter")]
    return [
        {
            "n_components": math.ceil(width * ends[0]),
            "n_iter": math.ceil(length * ends[1]),
            "solver": solver,
            "learning_rate": rate,
            "l1_penalty": penalty,
        }
        for width, length, solver, rate, penalty in _STARTS
    ]


def _effective_width(rows: Rows) -> float:
    """A one-hot group costs about half as much as that many bits."""
    units = rows.calibrated.units
    return (units.n_units + units.n_variables) / 2
