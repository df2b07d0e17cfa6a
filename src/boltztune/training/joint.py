"""The joint stage: all layers of a DBM together."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.joint import JointTrainer
from boltztune.engines.protocol import Climber
from boltztune.inference.equilibrium import Equilibrium
from boltztune.inference.reconstruction import squared_error
from boltztune.machine.backends import open_backend
from boltztune.machine.bipartite import as_rbm
from boltztune.machine.network import Network
from boltztune.training import tempered
from boltztune.training.greedy import MAX_WATCHED, Data
from boltztune.training.plans import Epoch, JointPlan, LayerPlan, StackPlan
from boltztune.training.run import Learnt, Record, Stage


class JointStage(Stage[Network]):
    layer, name, cure_for_divergence = 0, "the joint stage", "joint_learning_rate"

    def __init__(self, plan: StackPlan, pretrained: Network, data: Data) -> None:
        assert plan.joint is not None
        bottom, seed = plan.layers[0], derive_seed(plan.layers[-1].seed, "joint")
        super().__init__(plan.joint.epochs, bottom.patience)
        self._pretrained, self._data, self._shuffles = pretrained, data, bottom.shuffle
        self._watched = data.train.take(data.train.spread(MAX_WATCHED))
        self._rng = np.random.default_rng(seed)
        # Decay keeps the proportion to the learning rate that it had in the greedy stage.
        decays = [x.weight_decay / (x.rule.fast_rate or math.inf) for x in plan.layers]
        self._trainer = self._open(bottom, plan.joint, decays, derive_seed(seed, "chains"))

    def _open(self, bottom: LayerPlan, plan: JointPlan, decays: list[float], seed: int) -> Any:
        return JointTrainer(
            self._pretrained.layers,
            self._data.train,
            open_backend(bottom.device, seed),
            batch_size=bottom.rule.batch_size,
            gibbs_steps=plan.gibbs_steps,
            decays=decays,
        )

    def learnt(self) -> Learnt:
        return Learnt(self.state())

    def _train(self, epoch: Epoch) -> None:
        order = self._data.train.epoch_order(self._rng, shuffle=self._shuffles)
        self._trainer.train(order, epoch.learning_rate)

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


class TemperedJointStage(JointStage):
    """By ptt, so that the modes get their shares. It ends with the model's log Z and samples."""

    _equilibrium: Equilibrium | None = None

    def learnt(self) -> Learnt:
        return Learnt(self.state(), equilibrium=self._equilibrium)

    def finish(self) -> None:
        super().finish()
        _, self._equilibrium = tempered.conclude(*self._for_tempering())

    def _open(self, bottom: LayerPlan, plan: JointPlan, decays: list[float], seed: int) -> Any:
        from boltztune.engines.joint_tempered import TemperedJointTrainer  # it imports Numba

        rule = replace(bottom.rule, algorithm="ptt", gibbs_steps=plan.gibbs_steps)
        rule = replace(rule, centering=True, up=1, down=1)
        self._seed, fused = seed, bottom.engine != "dense"
        start, rows = self._pretrained, self._data.train
        return TemperedJointTrainer(start, rows, rule, decays[0], seed, fused=fused)

    def _train(self, epoch: Epoch) -> None:
        if renewal := tempered.renewal_due(len(self.history), len(self._epochs)):
            tempered.renew(renewal, *self._for_tempering())
        super()._train(epoch)

    def _for_tempering(self) -> tuple[Climber, Network, np.ndarray, int]:
        seed = derive_seed(self._seed, "tempering", len(self.history))
        starts = self._trainer.starts(tempered.N_STARTS)
        return self._trainer.climber, as_rbm(self.state()), starts, seed
