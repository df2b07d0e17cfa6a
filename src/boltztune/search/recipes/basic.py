"""The recipe for any job that has none of its own.

The values come from wide searches on digits, Semeion and MNIST, and from no other data.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from boltztune._errors import BoltztuneWarning
from boltztune.machine.units import Units
from boltztune.models import DBM, DBMClassifier, Rows
from boltztune.models.parameters.planning import slowdown_for_real_hidden
from boltztune.models.parameters.settings import depth_of, is_sequence
from boltztune.optimizers import Choice, Float, Int
from boltztune.results.records import Params
from boltztune.search.kinds import is_autoencoder
from boltztune.search.recipes.recipe import Job, Recipe

# Always searched by default. Any other entry gives way to a value that the user has set.
PAPERS_FOUR = ("n_components", "learning_rate", "weight_decay", "momentum")

MOST_HIDDEN = 4096

_ROWS_PER_TRIAL = 25_000  # small data gets more epochs, up to this many rows seen
_GAUSSIAN_SLOWDOWN = 8  # unbounded units diverge at the rates that suit bits

# In each table the first row is the best guess. The others cover optima that a local search could
# not walk to from there.
_COLUMNS = "learning_rate", "weight_decay", "momentum", "init_scale", "centering", "algorithm"
_TO_RECONSTRUCT = (
    (0.5, 1e-5, 0.5, 0.1, True, "cd"),
    (0.6, 1e-5, 0.1, 0.3, True, "cd"),
    (0.06, 1e-6, 0.2, 0.35, True, "cd"),
    (0.2, 5e-5, 0.5, 0.2, False, "cd"),
)
_TO_RECONSTRUCT_WITH_A_DBM = (
    (0.12, 1e-4, 0.5, 0.1, False, "cd"),
    (0.25, 3e-4, 0.45, 0.04, False, "cd"),
    (0.05, 1e-5, 0.5, 0.25, False, "cd"),
    (0.1, 1e-4, 0.75, 0.15, False, "cd"),
)
_TO_PREDICT = (
    (0.15, 1e-5, 0.5, 0.06, True, "cd"),
    (0.2, 5e-5, 0.8, 0.08, False, "cd"),
    (0.06, 1e-4, 0.5, 0.03, True, "cd"),
    (0.15, 1e-4, 0.6, 0.05, True, "fpcd"),
)
_TO_GENERATE = (
    (0.05, 1e-4, 0.5, 0.02, True, "fpcd"),
    (0.15, 1e-3, 0.5, 0.02, True, "fpcd"),
    (0.05, 1e-4, 0.5, 0.02, True, "cd"),
    (0.2, 5e-5, 0.3, 0.1, False, "cd"),
)


def _space(job: Job) -> dict[str, Any]:
    estimator, objective, rows = job.task.estimator, job.objective, job.rows
    widest, slowdown = _widest(objective, rows), _slowdown(job)
    space: dict[str, Any] = {
        "n_components": Int(max(2, widest // 16), widest, log=True),
        "learning_rate": Float(0.01 / slowdown, 2 / slowdown, log=True),
        "weight_decay": Float(1e-6, 1e-2, log=True),
        "momentum": Float(0, 0.9),
        "init_scale": Float(0.01, 1, log=True),
        "centering": Choice([False, True]),
        "learning_rate_schedule": "late",
    }
    if (
        rows.units.has_ties or job.is_binned
    ):  # the rates above are not those of pl, which "auto" would choose
        space["algorithm"] = "cd"
    if objective == "reconstruction":
        if _is_deep_dbm(estimator):  # centred layers ruin a DBM's downward pass
            del space["centering"]
        return space
    space["n_iter"] = min(max(_ROWS_PER_TRIAL // len(rows), 10), 100)
    if is_classifier(estimator):
        space["dropout"] = Float(0, 0.5)
        space["input_noise"] = Float(0, 0.4)
        space["finetune_learning_rate"] = Float(1e-3, 0.05, log=True)
        space["n_finetune_iter"] = 20
        space["early_stopping"] = False  # the search has validation rows of its own
        return space
    space["algorithm"] = Choice(["cd", "fpcd"])
    if _is_deep_dbm(estimator):
        space["n_joint_iter"] = max(space["n_iter"] // 3, 5)
        space["joint_learning_rate"] = Float(1e-3 / slowdown, 0.1 / slowdown, log=True)
    return space


def _starts(job: Job, _: Mapping[str, Any]) -> list[Params]:
    estimator, objective, rows = job.task.estimator, job.objective, job.rows
    table = _TO_GENERATE if objective == "likelihood" else _TO_PREDICT
    if objective == "reconstruction":
        table = _TO_RECONSTRUCT_WITH_A_DBM if _is_deep_dbm(estimator) else _TO_RECONSTRUCT
    slowdown = _slowdown(job)
    shared: Params = {"n_components": _widest(objective, rows), "dropout": 0.1, "input_noise": 0.1}
    shared |= {"finetune_learning_rate": 0.01, "joint_learning_rate": 0.01 / slowdown}
    if rows.units.has_unbounded and objective != "reconstruction":
        slowdown /= 2
    starts: list[Params] = [shared | dict(zip(_COLUMNS, values, strict=True)) for values in table]
    if is_copier(job):
        starts[0]["init_scale"] = scale_to_copy(shared["n_components"], rows.units.n_units)
    return [start | {"learning_rate": start["learning_rate"] / slowdown} for start in starts]


def is_copier(job: Job) -> bool:
    """Tell whether one layer is to reconstruct bounded values."""
    is_plain = not (is_autoencoder(job.task.estimator) or job.rows.units.has_unbounded)
    return job.objective == "reconstruction" and is_plain and depth_of(job.task.estimator) == 1


def scale_to_copy(n_hidden: int, n_visible: int) -> float:
    """A layer that is wider than its input learns to copy it much sooner from large weights."""
    return min(max(0.3 * n_hidden / n_visible, 0.1), 0.5)


def most_hidden(job: Job) -> int:
    """Return the width at which a search stops growing. Beyond it, a layer would only copy."""
    may_copy = job.objective == "reconstruction" and not is_autoencoder(job.task.estimator)
    return min(2 * job.rows.shape[1], MOST_HIDDEN) if may_copy else MOST_HIDDEN


def warn_of_overruled(estimator: Any, chosen: Params) -> None:
    """Say so if the default space searches a value that the user set, not just a stack's depth."""
    names = [name for name in PAPERS_FOUR if name in chosen and not is_sequence(chosen[name])]
    if names and not is_autoencoder(estimator):
        warnings.warn(
            f"The default space searches {', '.join(names)}, whatever the model has. "
            "To keep a value, pass a space that leaves it out.",
            BoltztuneWarning,
            stacklevel=3,
        )


def _is_deep_dbm(estimator: Any) -> bool:
    return isinstance(estimator, DBM | DBMClassifier) and depth_of(estimator) > 1


def _slowdown(job: Job) -> float:
    rows, slowdown = job.rows, _GAUSSIAN_SLOWDOWN if job.rows.units.has_unbounded else 1
    if any(Units.named(name, 1).has_unbounded for name in np.ravel(job.task.estimator.hidden)):
        return slowdown * slowdown_for_real_hidden(rows.calibrated, rows.units.n_units)
    return slowdown


def _widest(objective: str, rows: Rows) -> int:
    n_columns = rows.shape[1]
    if objective == "reconstruction":
        return min(max(2 * n_columns, 8), 256)
    return min(max(4 * n_columns, 32), 256)


RECIPE = Recipe("basic", lambda _: True, _space, _starts)
