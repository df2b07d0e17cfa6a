"""The joint stage: all layers of a DBM together."""

from dataclasses import replace

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.inference.equilibrium import TemperedState
from boltztune.inference.reconstruction import squared_error
from boltztune.machine.bipartite import as_rbm
from boltztune.machine.network import Network
from boltztune.training.greedy import MAX_WATCHED, Data
from boltztune.training.plans import Epoch, StackPlan
from boltztune.training.ptt import renewals
from boltztune.training.ptt.gradient import Tempered
from boltztune.training.run import Learnt, Record, Stage
from boltztune.training.trainers import start_joint_trainer


class JointStage(Stage[Network]):
    """By ptt, the modes get their shares, and the stage ends with the model's log Z and samples."""

    layer, name, cure_for_divergence = 0, "the joint stage", "joint_learning_rate"

    def __init__(self, plan: StackPlan, pretrained: Network, data: Data) -> None:
        assert plan.joint is not None
        bottom, seed = plan.layers[0], derive_seed(plan.layers[-1].seed, "joint")
        super().__init__(plan.joint.epochs, bottom.patience)
        self._pretrained, self._data, self._shuffles = pretrained, data, bottom.shuffle
        self._watched = data.train.take(data.train.evenly_spaced(MAX_WATCHED))
        self._rng = np.random.default_rng(seed)
        self._seed, self._is_tempered = derive_seed(seed, "chains"), plan.joint.is_tempered
        self._equilibrium: TemperedState | None = None
        self._trainer = start_joint_trainer(plan, data.train, pretrained, self._seed)

    def learnt(self) -> Learnt:
        return Learnt(self.state(), equilibrium=self._equilibrium)

    def finish(self) -> None:
        super().finish()
        if self._is_tempered:
            _, self._equilibrium = renewals.conclude(*self._for_tempering())

    def _train(self, epoch: Epoch) -> None:
        renewal = renewals.renewal_due(len(self.history), len(self._epochs))
        if renewal and self._is_tempered:
            renewals.renew(renewal, *self._for_tempering())
        order = self._data.train.epoch_order(self._rng, shuffle=self._shuffles)
        self._trainer.train(self._data.train, order, epoch.learning_rate, epoch.learning_rate)

    def _for_tempering(self) -> tuple[Tempered, Network, np.ndarray, int]:
        gradient, seed = (
            self._trainer.gradient,
            derive_seed(self._seed, "tempering", len(self.history)),
        )
        starts = gradient.visible(self._data.train.evenly_spaced(renewals.N_STARTS))
        return gradient, as_rbm(self.state()), starts, seed

    def _has_diverged(self) -> bool:
        return self._trainer.has_diverged()

    def _copy_state(self) -> Network:
        return replace(self._pretrained, layers=self._trainer.parameters())

    def _measure(self, record: Record) -> float | None:
        network = self.state()
        record["train_error"] = squared_error(self._watched, network.reconstruct).of_values
        if self._data.valid is None:
            return None
        error = squared_error(self._data.valid, network.reconstruct)
        record["validation_error"] = error.of_values
        return error.of_states
