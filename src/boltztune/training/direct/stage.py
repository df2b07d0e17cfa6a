"""Training the machine with direct couplings, by itself or beside the plain RBM.

Its hidden units hold only what the couplings leave unexplained, which makes poor features, and the
penalty that fills best lets it learn single rows. So a table model has a plain RBM too, for
features, reconstructions, samples and the likelihood.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.direct import FieldStart
from boltztune.engines.gradients.pseudo_likelihood import epoch_order
from boltztune.machine.direct import CellModel
from boltztune.machine.rows import Rows
from boltztune.training.direct.for_draws import start_for_draws
from boltztune.training.direct.shrinkage import shrinkage_of
from boltztune.training.direct.start import screened_start
from boltztune.training.greedy import Data, LayerStage, base_bias, initial_parameters, start_layer
from boltztune.training.plans import Epoch, LayerPlan
from boltztune.training.run import Learnt
from boltztune.training.trainers import start_cell_trainer

_SIZE = 0.5  # of a plain RBM's width and steps, since the couplings' start does much of the work
_ROWS_PER_CHAIN = 8  # the field leaves few modes for the likelihood's chains to find
_ROWS_PER_PLAIN_CHAIN = 2  # and so does the plain RBM's penalty


class CellTraining:
    """An RBM in training by pl, with the couplings that ``start`` gives if there are any."""

    def __init__(self, plan: LayerPlan, rows: Rows, start: FieldStart | None) -> None:
        self._plan, self._rows, seed = plan, rows, derive_seed(plan.seed, "direct")
        self._rng = np.random.default_rng(seed)
        self._base = base_bias(rows.units, rows.mean, rows.epoch_length)
        layer = initial_parameters(plan, rows, self._rng)
        plan = replace(plan, rule=replace(plan.rule, min_steps=0))
        if start is not None:
            bias = layer.visible_bias + start.biases - self._base
            layer = layer._replace(visible_bias=bias)
            n_chains = max(plan.rule.batch_size // _ROWS_PER_CHAIN, 1)
            plan = replace(plan, rule=replace(plan.rule, n_chains=n_chains))
        self.trainer = start_cell_trainer(plan, rows, layer, seed, start)
        self.has_diverged = self.trainer.has_diverged

    def train(self, epoch: Epoch, share: float = 1) -> None:
        """Take a share of the epoch's steps, each of them larger to make up for it."""
        order = epoch_order(self._rows.epoch_order(self._rng, shuffle=True), self._plan.rule)
        self.trainer.train(
            self._rows, order[: math.ceil(share * len(order))], *np.divide(epoch, share)
        )

    def model(self) -> CellModel:
        rbm = self._plan.rule.rbm(self._rows.units, self.trainer.parameters())
        return CellModel(replace(rbm, base=self._base), self.trainer.field())


def train_on_sample(plan: LayerPlan, rows: Rows, chosen: np.ndarray) -> CellModel:
    """Train on the ``chosen`` rows. The bins and the terms are those that suit all of them."""
    sample = rows.with_open_ends.take(chosen)
    training = CellTraining(plan, sample, start_for_draws(rows.with_open_ends, sample))
    for epoch in plan.epochs:
        training.train(epoch)
    return training.model()


class DirectStage(LayerStage):
    """Both machines go through the epochs together. With ``cells_only``, the plain one rests.

    Without a number to couple, they differ only in their penalty and their chains.
    """

    def __init__(
        self,
        plan: LayerPlan,
        data: Data,
        connect: Any,
        *,
        cells_only: bool,
        least_penalty: float,
        **options: Any,
    ) -> None:
        self._rests = cells_only and plan.patience is None
        options = dict.fromkeys(options, False) if self._rests else options
        penalty = max(plan.rule.l2_penalty, least_penalty)
        n_chains = max(plan.rule.batch_size // _ROWS_PER_PLAIN_CHAIN, 1)
        plain = replace(plan, rule=replace(plan.rule, l2_penalty=penalty, n_chains=n_chains))
        super().__init__(plain, data, start_layer(plain, data.train), connect, **options)
        start, self._slips, self._screened = screened_start(data.train.with_open_ends)
        self._share = 1 if start is None else _SIZE
        plan = replace(plan, n_hidden=math.ceil(self._share * plan.n_hidden))
        self._direct = CellTraining(plan, self._screened, start)
        self._shrinkages: dict[int, np.ndarray] = {}

    def learnt(self) -> Learnt:
        model, n_epochs = self._direct.model(), len(self.history)
        if n_epochs not in self._shrinkages:
            self._shrinkages = {n_epochs: shrinkage_of(model, self._screened, self._plan.engine)}
        model = model._replace(shrinkage=self._shrinkages[n_epochs], slips=self._slips)
        return super().learnt()._replace(direct=(model,))

    def _train(self, epoch: Epoch) -> None:
        self._direct.train(epoch, self._share)
        if not self._rests:
            super()._train(epoch)

    def _has_diverged(self) -> bool:
        return super()._has_diverged() or self._direct.has_diverged()
