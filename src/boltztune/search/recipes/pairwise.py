"""The default space for a likelihood with direct couplings between bits and categories.

The values were chosen on the validation rows of the sets in benchmarks/density.py.
"""

from collections.abc import Mapping
from typing import Any

from boltztune.models import RBM
from boltztune.models.parameters.table_settings import settings_for
from boltztune.optimizers import Choice, Float, Int
from boltztune.results.records import Params
from boltztune.search.recipes.recipe import Job, Recipe

_SECONDS_PER_PAIR = 1.3e-4  # of units, in a first guess on one core; a fixed formula, as for ptt
_MOST_OF_THE_TIME = 1 / 20
# Hidden units and the penalty. Few units suit relations of pairs, and many suit broad factors.
_STARTS = ((64, 25.0), (4, 8.0), (128, 20.0), (16, 15.0), (64, 60.0))


def _applies(job: Job) -> bool:
    is_asked = isinstance(job.task.estimator, RBM) and job.task.estimator.direct is True
    return is_asked and job.objective == "likelihood" and not job.rows.units.recodes


def may_pay(job: Job) -> bool:
    """Tell whether the user has left the choice open, and the timeout leaves room to try."""
    task, rows = job.task, job.rows
    is_open = type(task.estimator) is RBM and task.chosen.keys() <= {"schema", "min_count"}
    if not (is_open and task.is_timed) or rows.units.recodes or rows.state_numbers is None:
        return False
    return _SECONDS_PER_PAIR * rows.units.n_units**2 <= _MOST_OF_THE_TIME * (task.timeout or 0)


def _space(job: Job) -> dict[str, Any]:
    n_epochs = settings_for(job.rows)["n_iter"]
    return {
        "direct": Choice([True]),  # so that it stands among a trial's values
        "algorithm": "pl",
        "learning_rate_schedule": "late",
        "n_components": Int(1, 128, log=True),
        "n_iter": Int(n_epochs, 2 * n_epochs, log=True),
        "learning_rate": Float(0.008, 0.04, log=True),
        "l2_penalty": Float(1, 100, log=True),
        "likelihood_weight": Float(0.03, 0.3, log=True),
    }


def _starts(job: Job, _: Mapping[str, Any]) -> list[Params]:
    shared = {"direct": True, "learning_rate": 0.03, "likelihood_weight": 0.1}
    shared["n_iter"] = settings_for(job.rows)["n_iter"]
    return [shared | {"n_components": width, "l2_penalty": penalty} for width, penalty in _STARTS]


RECIPE = Recipe("pairwise", _applies, _space, _starts)
