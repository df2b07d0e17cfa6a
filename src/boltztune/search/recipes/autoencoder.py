"""The default search of an autoencoder. Its code keeps the width that the user gave it.

Long training gains far more than many trials do, so a few trials each get a fixed amount of work.
The values come from validation rows of Semeion, MNIST and the Caltech silhouettes.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from boltztune.models import Rows
from boltztune.models.parameters.planning import plan_fine_tuning
from boltztune.optimizers import Choice, Float
from boltztune.results.records import Params
from boltztune.search.kinds import is_autoencoder
from boltztune.search.recipes.recipe import Job, Recipe
from boltztune.training.fine_tuning import passes_per_epoch

_TRIALS = 6

_WORK = 6.5e10  # of the largest trial, in rows seen × the encoder's weights
_OVERHEAD = 25_000  # as many weights cost what a row costs anyway
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 300
_WIDEST = 512


def _space(job: Job) -> dict[str, Any]:
    """The layer below the code may have no units, as wide codes do best without it."""
    model, rows = job.task.estimator, job.rows
    plan_fine_tuning(model)  # refuses a wrong batch size
    *lower, code = widths = _widths(model, rows)
    choices = [[width // 2, width] for width in lower]
    if choices:
        choices[-1].insert(0, 0)
    n_weights = sum(a * b for a, b in pairwise([rows.units.n_units, *widths]))
    n_rows = rows.epoch_length
    work = (n_weights + _OVERHEAD) * n_rows * passes_per_epoch(n_rows, model.finetune_batch_size)
    return {
        "n_components": (*map(Choice, choices), code),
        "finetune_learning_rate": Float(0.002, 0.03, log=True),
        "input_noise": Float(0, 0.5),
        "n_iter": 3,
        "n_finetune_iter": int(np.clip(_WORK / work, _FEWEST_EPOCHS, _MOST_EPOCHS)),
        "finetune_weight_decay": 0.02,
        "early_stopping": False,
    }


def _starts(job: Job, _: Mapping[str, Any]) -> list[Params]:
    *lower, code = deep = _widths(job.task.estimator, rows := job.rows)
    shallow = (*lower[:-1], 0, code) if lower else deep
    noise = float(np.interp(np.log10(len(rows)), [3, 4.5], [0.4, 0.05]))
    return [
        {"n_components": widths, "finetune_learning_rate": rate, "input_noise": share}
        for widths, rate, share in (
            (deep, 0.012, noise),
            (shallow, 0.012, noise),
            (deep, 0.005, 0.0),
            (shallow, 0.005, 0.0),
            (deep, 0.008, noise / 2),
            (shallow, 0.025, noise / 2),
        )
    ]


def _widths(model: Any, rows: Rows) -> tuple[Any, ...]:
    """Return the most units for each layer: they halve on the way to the code."""
    *lower, code = np.atleast_1d(np.asarray(model.n_components, object))
    first = min(max(8 * rows.units.n_units, 64), _WIDEST)
    return (*(max(first >> level, 32) for level in range(len(lower))), code)


RECIPE = Recipe(
    "autoencoder",
    lambda job: is_autoencoder(job.task.estimator),
    _space,
    _starts,
    lambda _: _TRIALS,
)
