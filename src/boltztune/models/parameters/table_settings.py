"""Settings of pl that suit a table of some size: a search's first guess, and its variants."""

import math
from typing import Any

from boltztune.machine.rows import Rows
from boltztune.models.parameters.planning import (
    PL_BATCH_SIZE,
    PL_MOMENTUM,
    PL_RATE,
    PL_STEPS_PER_EPOCH,
    plan_stack,
    usual_penalty,
)
from boltztune.models.parameters.settings import CommonParameters
from boltztune.training.direct.numbers import can_couple
from boltztune.training.plans import LayerPlan

_LENGTH_FOR_DRAWS, _LENGTH_OF_A_MEMBER, _WEIGHT_PER_BIT = 0.6, 0.7, 1.5
_ROWS_FOR_WIDE = 10_000  # with fewer, more hidden units gain nothing


def settings_for(rows: Rows, length: float = 1) -> dict[str, Any]:
    """Return an RBM's parameters. A shorter training takes larger steps."""
    n_rows = rows.epoch_length
    n_steps = length * min(max(18 * math.sqrt(n_rows), 500), 10_000)
    has_couplings = can_couple(rows.calibrated)  # or else the hidden units carry every relation
    return {
        "algorithm": "pl",
        "n_components": 128 if n_rows >= _ROWS_FOR_WIDE else 64,
        "learning_rate": PL_RATE / length,
        "learning_rate_schedule": "late",
        "momentum": PL_MOMENTUM,
        "l2_penalty": usual_penalty(rows.calibrated.units) / (1 if has_couplings else 2),
        "n_iter": max(round(n_steps / max(PL_STEPS_PER_EPOCH, n_rows / PL_BATCH_SIZE)), 1),
    }


def settings_to_fill(rows: Rows) -> dict[str, Any]:
    """The same for an ensemble. Where couplings do most of the work, its members may be brief."""
    return settings_for(rows, _LENGTH_OF_A_MEMBER if can_couple(rows.calibrated) else 1)


def settings_to_predict(rows: Rows) -> dict[str, Any]:
    """The same, where the last variable is the label. It counts by the bits it can hold."""
    n_states = rows.calibrated.units.variables[-1].type.width
    settings = settings_for(rows)
    settings["n_components"] *= 1 + can_couple(rows.calibrated)  # that machine gets half
    return settings | {"label_weight": _WEIGHT_PER_BIT * math.log2(max(n_states, 2))}


def plan_for_draws(rows: Rows, seed: int) -> LayerPlan:
    """A draw's machine has couplings even between categories, and so the whole penalty."""
    settings: Any = settings_for(rows, _LENGTH_FOR_DRAWS) | {"l2_penalty": "auto"}
    return plan_stack(_Rbm(visible="binned", random_state=seed, **settings), rows).layers[0]


class _Rbm(CommonParameters):
    architecture = "rbm"
