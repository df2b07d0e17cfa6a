"""Training one machine with couplings between all bits and categories."""

from typing import Any

import numpy as np
from scipy import sparse

from boltztune.engines.direct import FieldStart
from boltztune.machine.direct import Field, Numbers, Products
from boltztune.machine.network import Parameters
from boltztune.machine.pairwise import Pairwise
from boltztune.machine.rows import Rows
from boltztune.training.direct.for_draws import with_own_lines
from boltztune.training.direct.stage import CellTraining
from boltztune.training.greedy import Data, LayerStage, LayerState, base_bias
from boltztune.training.plans import LayerPlan
from boltztune.training.run import Learnt

# A pair's coupling is minus their product, times the sum of its two parameters. Long lines and
# small steps keep it nearly linear in them.
_OWN_LINE, _STEP = 8.0, 0.03
_WEAK = 0.5  # a parameter beyond this pays little more


class PairwiseStage(LayerStage):
    def __init__(self, plan: LayerPlan, data: Data, connect: Any, **options: Any) -> None:
        self._training = CellTraining(plan, data.train, _start(data.train))
        carried = LayerState(self._training.trainer, np.random.default_rng(plan.seed))
        super().__init__(plan, data, carried, connect, **options)

    def learnt(self) -> Learnt:
        model = Pairwise.of(self._training.model())
        return Learnt(model.rbm, couplings=model.couplings)

    def _train(self, epoch: Any) -> None:
        self._training.train(epoch)

    def _copy_state(self) -> Parameters:
        return Pairwise.of(self._training.model()).rbm.layers[0]


def _start(rows: Rows) -> FieldStart:
    """Without couplings. Each unit's line moves around the unit's mean."""
    units, count = rows.units, rows.units.n_units
    start = FieldStart(
        Field(Numbers.none(units), Products.none(units), np.zeros((count + 1, 0))),
        _STEP * sparse.vstack([sparse.eye_array(count), -rows.mean[None]], format="csr"),
        np.zeros((count, count), bool),
        base_bias(units, rows.mean, rows.epoch_length),
        np.zeros(count),
        _WEAK,
    )
    return with_own_lines(start, np.arange(count), rows.mean, _OWN_LINE)
