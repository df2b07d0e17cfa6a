"""The default space for the objective likelihood: a few long trainings by ptt.

The values were chosen on the validation rows of the sets in benchmarks/density.py.
"""

import math
from collections.abc import Mapping
from typing import Any

from boltztune.models import DBM, DBN, RBM, Rows
from boltztune.models.parameters.settings import depth_of
from boltztune.optimizers import Choice, Float, Int
from boltztune.results.records import Params
from boltztune.search.recipes.basic import MOST_HIDDEN
from boltztune.search.recipes.recipe import Job, Recipe
from boltztune.search.task import Task

NOT_FOR_PTT = ("hidden", "dropout", "temperature")
_CHAINS = 128
_FEW_ROWS_PER_VARIABLE = 20
_TRIALS_IN_TIME = 10
_STEPS_WITHOUT_TIMEOUT, _EPOCHS_WITHOUT_TIMEOUT = 1500, 6  # a trial takes whichever is more
# A step's time on one core, as a fixed formula: the same call must make the same space anywhere.
_SECONDS_PER_STEP, _SECONDS_PER_WEIGHT = 4e-4, 5e-8
_STEPS_BESIDE_THE_EPOCHS = 700  # as many take the time of the least climbs and annealings
_STEPS_PER_HIDDEN_UNIT = 60
_LEAST_EPOCHS, _MOST_EPOCHS_PER_SECOND = 4, 200

# Shares of the greatest width and length, then the solver, its rate and the L1 penalty.
_STARTS = (
    (0.25, 1.0, "sgd", 0.6, 1.5e-4),
    (0.35, 0.6, "adam", 0.03, 2e-3),
    (0.25, 1.0, "sgd", 1.0, 3e-5),
    (0.25, 1.0, "adam", 0.012, 2.5e-4),
    (0.35, 0.6, "adam", 0.02, 7e-4),
    (0.25, 1.0, "sgd", 0.3, 1e-6),
    (0.125, 1.0, "adam", 0.02, 1e-4),
    (0.5, 0.6, "sgd", 0.5, 4e-4),
)


def _applies(job: Job) -> bool:
    """Tell whether a density is wanted, and nothing that the user has chosen rules ptt out."""
    task, model = job.task, job.task.estimator
    if job.objective != "likelihood" or not isinstance(model, RBM | DBN | DBM):
        return False
    may_temper = task.chosen.get("algorithm", "ptt") in ("ptt", "auto") and model.device == "cpu"
    is_scheduled = not isinstance(model.learning_rate_schedule, str)
    return may_temper and not is_scheduled and not task.chosen.keys() & set(NOT_FOR_PTT)


def _space(job: Job) -> dict[str, Any]:
    """The more time a trial has, the wider and longer it may be."""
    task, rows = job.task, job.rows
    depth = 1 if isinstance(task.estimator, RBM) else depth_of(task.estimator)
    widest, longest = _size(task, rows, depth)
    widths, lengths = (
        Int(max(2, widest // 32), widest, log=True),
        Int(longest // 4, longest, log=True),
    )
    shared = {
        "algorithm": "ptt",
        "batch_size": _CHAINS,
        "n_chains": _CHAINS,
        "gibbs_steps": 2,
        "weight_decay": 0.0,
        "init_scale": 0.05,
        "learning_rate_schedule": "linear",
    }
    if isinstance(task.estimator, DBM) and depth > 1:  # the pretraining only suggests features
        joint = {"n_joint_iter": lengths, "joint_learning_rate": Float(0.05, 2, log=True)}
        return {"n_components": widths, "n_iter": max(longest // 8, 1)} | joint | shared
    return {
        "n_components": widths,
        "n_iter": lengths,
        "learning_rate": Float(0.005, 2, log=True),
        "l1_penalty": Float(1e-6, 5e-3, log=True),
        "solver": Choice(["sgd", "adam"]),
    } | shared


def _starts(job: Job, space: Mapping[str, Any]) -> list[Params]:
    task, rows, widest = job.task, job.rows, space["n_components"].high
    longest = getattr(space.get("n_joint_iter", space.get("n_iter")), "high", 1)
    fixed = "sgd" if "joint_learning_rate" in space else None
    starts = list(_STARTS)
    if rows.epoch_length < _FEW_ROWS_PER_VARIABLE * rows.units.n_variables:
        starts.insert(0, starts.pop(1))  # which has the strongest penalty
    return [
        {
            "n_components": math.ceil(width * widest),
            **dict.fromkeys(("n_iter", "n_joint_iter"), math.ceil(length * longest)),
            **dict.fromkeys(("learning_rate", "joint_learning_rate"), rate),
            "solver": solver,
            "l1_penalty": penalty,
        }
        for width, length, solver, rate, penalty in starts
        if task.chosen.get("solver", fixed) in (None, solver)
    ]


def fixed_epochs(rows: Rows) -> float:
    """Return what even the shortest training by ptt costs, in epochs."""
    return _STEPS_BESIDE_THE_EPOCHS / math.ceil(rows.epoch_length / _CHAINS)


def _size(task: Task, rows: Rows, depth: int) -> tuple[int, int]:
    """Return the most hidden units and epochs. A quarter of the one with the other fits a trial."""
    units, steps_per_epoch = rows.calibrated.units, math.ceil(rows.epoch_length / _CHAINS)
    # A one-hot group costs about half as much as that many bits.
    per_hidden = _SECONDS_PER_WEIGHT * (units.n_units + units.n_variables) / 2
    if task.timeout is None or task.is_timed:
        usual = min(max(2 * units.n_units, 16), 128)
        n_steps = max(_STEPS_WITHOUT_TIMEOUT, _EPOCHS_WITHOUT_TIMEOUT * steps_per_epoch)
        seconds = n_steps * (_SECONDS_PER_STEP + per_hidden * usual)
    else:
        seconds = task.timeout / (task.budget() or _TRIALS_IN_TIME) / depth
        usual = int(math.sqrt(seconds / per_hidden / _STEPS_PER_HIDDEN_UNIT))
        usual = min(max(min(usual, 4 * units.n_units), 16), MOST_HIDDEN // 4)
    n_epochs = seconds / (_SECONDS_PER_STEP + per_hidden * usual) / steps_per_epoch
    return 4 * usual, round(max(min(n_epochs, _MOST_EPOCHS_PER_SECOND * seconds), _LEAST_EPOCHS))


RECIPE = Recipe("density", _applies, _space, _starts)
