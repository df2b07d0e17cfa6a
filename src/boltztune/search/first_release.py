"""What the first release meant by its defaults, which its folders do not record.

Searches that join such a folder get these meanings, so nothing here may change.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sklearn.base import clone, is_classifier

from boltztune.models import Rows
from boltztune.models.settings import depth_of, is_sequence
from boltztune.optimizers import Choice, Float, Int
from boltztune.search.kinds import chosen_parameters, is_boltzmann, kind_of
from boltztune.search.task import Task


def as_released(task: Task, settings: Mapping[str, Any]) -> Task:
    """Restate a task for a folder of the first release, which has these ``settings``."""
    estimator, chosen = task.estimator, dict(task.chosen)
    # The default algorithm was cd. A tune spelled that out for a pipeline's steps, but not else.
    if not is_boltzmann(estimator):
        estimator = clone(estimator)
        for part in estimator.get_params().values():
            if is_boltzmann(part) and part.algorithm == "auto":
                part.set_params(algorithm="cd")
        chosen = chosen_parameters(estimator)
    is_left_out = "parameters" in settings and "algorithm" not in settings["parameters"]
    if is_boltzmann(estimator) and is_left_out and chosen.get("algorithm") == "cd":
        del chosen["algorithm"]
    n_trials = task.n_trials or 55
    task = replace(task, estimator=estimator, chosen=chosen, n_trials=n_trials)
    return replace(task, prune=bool(task.prune), is_of_first_release=True)


def released_space(estimator: Any, objective: str, rows: Rows) -> dict[str, Any]:
    """Return the first release's default space."""
    is_deep_dbm = kind_of(estimator) == "dbm" and depth_of(estimator) > 1
    slowdown = 8 if rows.units.has_unbounded else 1
    per_column, narrowest = (2, 8) if objective == "reconstruction" else (4, 32)
    widest = min(max(per_column * rows.shape[1], narrowest), 256)
    space: dict[str, Any] = {
        "n_components": Int(max(2, widest // 16), widest, log=True),
        "learning_rate": Float(0.01 / slowdown, 2 / slowdown, log=True),
        "weight_decay": Float(1e-6, 1e-2, log=True),
        "momentum": Float(0, 0.9),
        "init_scale": Float(0.01, 1, log=True),
        "centering": Choice([False, True]),
        "learning_rate_schedule": "late",
    }
    n_iter = min(max(25_000 // len(rows), 10), 100)
    if objective == "reconstruction":
        if is_deep_dbm:
            del space["centering"]
    elif is_classifier(estimator):
        space["n_iter"] = n_iter
        space["dropout"] = Float(0, 0.5)
        space["finetune_learning_rate"] = Float(1e-3, 0.05, log=True)
        space["n_finetune_iter"] = 20
    else:
        space["n_iter"] = n_iter
        space["algorithm"] = Choice(["cd", "fpcd"])
        if is_deep_dbm:
            space["n_joint_iter"] = max(n_iter // 3, 5)
            space["joint_learning_rate"] = Float(1e-3 / slowdown, 0.1 / slowdown, log=True)
    if is_sequence(rates := estimator.learning_rate_schedule):
        space.pop("n_iter", None)
        if None not in list(rates):
            del space["learning_rate"]
    return space
