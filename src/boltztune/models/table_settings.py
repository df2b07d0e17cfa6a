"""Settings of pl that suit a table of some size: the Imputer's, and a search's first guess."""

import math
from typing import Any

from boltztune.machine.rows import Rows
from boltztune.models.planning import PL_BATCH_SIZE, PL_RATE, PL_STEPS_PER_EPOCH

_ROWS_FOR_WIDE = 10_000  # with fewer, more hidden units gain nothing


def settings_for(rows: Rows) -> dict[str, Any]:
    """Return an RBM's parameters."""
    n_rows, variables = rows.epoch_length, rows.calibrated.units.variables
    n_variables = max(sum(len(variable.support) > 1 for variable in variables), 1)
    n_steps = min(max(18 * math.sqrt(n_rows), 400), 10_000)
    return {
        "algorithm": "pl",
        "n_components": 128 if n_rows >= _ROWS_FOR_WIDE else 64,
        "learning_rate": PL_RATE,
        "learning_rate_schedule": "late",
        "momentum": 0.9,
        # The more columns, the stronger the relations that arise by chance.
        "l2_penalty": round(min(0.8 * n_variables, 3.5 * math.sqrt(n_variables)), 1),
        "batch_size": PL_BATCH_SIZE,
        "n_iter": math.ceil(n_steps / max(PL_STEPS_PER_EPOCH, n_rows / PL_BATCH_SIZE)),
    }
