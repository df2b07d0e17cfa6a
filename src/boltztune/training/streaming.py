"""One layer that learns from rows as they come, for ``partial_fit``."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.rule import Trainer
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.training.greedy import Data, LayerStage, LayerState, base_bias, initial_parameters
from boltztune.training.plans import LayerPlan
from boltztune.training.trainers import start_trainer


class Stream:
    """Keeps the momentum, the chains and the units' means from one chunk of rows to the next."""

    def __init__(self) -> None:
        self._total: np.ndarray | float = 0.0
        self._n_rows = 0
        self._rng: np.random.Generator | None = None
        self._trainer: Trainer | None = None
        self._made_for: Hashable = None

    def stage(
        self, plan: LayerPlan, rows: Rows, current: Parameters | None, n_before: int
    ) -> LayerStage:
        """Return the stage that goes on from the ``current`` parameters, or starts anew."""
        seed = plan.seed if current is None else derive_seed(plan.seed, n_before)
        self._rng = self._rng or np.random.default_rng(seed)
        self._total = self._total + rows.mean * rows.epoch_length
        self._n_rows += rows.epoch_length
        mean = self._total / self._n_rows

        # Centering's offsets are renewed whenever the number of rows seen has doubled.
        made_for = plan.rule, plan.engine, plan.device, rows.has_gaps, self._n_rows.bit_length()
        start = current or initial_parameters(plan, rows, self._rng)
        if self._trainer is None or made_for != self._made_for or _differ(start, self._trainer):
            self._made_for = made_for
            self._trainer = start_trainer(plan, rows, start, mean, seed)
        base = base_bias(rows.units, mean, self._n_rows)
        return LayerStage(
            plan,
            Data(rows),
            LayerState(self._trainer, self._rng),
            lambda layer: replace(plan.rule.rbm(rows.units, layer), base=base),
            n_before=n_before,
        )


def _differ(parameters: Parameters, trainer: Trainer) -> bool:
    """Tell whether the user has edited the parameters since the trainer gave them."""
    return not all(map(np.array_equal, parameters, trainer.parameters()))
