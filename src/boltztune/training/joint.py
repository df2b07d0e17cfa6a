"""The joint stage: all layers of a DBM together."""

import math
from dataclasses import replace

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.joint import JointTrainer
from boltztune.inference.reconstruction import squared_error
from boltztune.machine.backends import open_backend
from boltztune.machine.network import Network
from boltztune.training.greedy import MAX_WATCHED, Data
from boltztune.training.plans import Epoch, StackPlan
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
        self._trainer = JointTrainer(
            pretrained.layers,
            data.train,
            open_backend(bottom.device, derive_seed(seed, "chains")),
            batch_size=bottom.rule.batch_size,
            gibbs_steps=plan.joint.gibbs_steps,
            # Decay keeps the proportion to the learning rate that it had in the greedy stage.
            decays=[x.weight_decay / (x.rule.fast_rate or math.inf) for x in plan.layers],
        )

    def learnt(self) -> Learnt:
        return Learnt(self.state())

    def _train(self, epoch: Epoch) -> None:
        n_rows = len(self._data.train)
        order = self._rng.permutation(n_rows) if self._shuffles else np.arange(n_rows)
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
