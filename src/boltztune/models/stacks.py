"""Stacks of RBMs: the deep belief network and the deep Boltzmann machine."""

import copy
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._seeds import derive_seed
from boltztune.engines.backends import open_backend
from boltztune.engines.joint import JointTrainer
from boltztune.engines.records import Parameters
from boltztune.engines.rows import Rows
from boltztune.engines.units import Units
from boltztune.models.base import OnEpoch
from boltztune.models.cache import LayerCache
from boltztune.models.greedy import Greedy
from boltztune.models.networks import Directed, Network, Undirected, visible_logits
from boltztune.models.rbm import RBM
from boltztune.models.settings import LayerPlan, epoch_rates
from boltztune.models.training import MAX_WATCHED, Record, mean_squared_error, spread_index


@dataclass(repr=False, eq=False)
class Stack(Greedy):
    n_components: Any = (100, 100)

    _fitted_attribute = "layers_"

    def _publish(self, plans: Sequence[LayerPlan], layers: Sequence[Parameters]) -> None:
        self._set_layers(layers)
        for rbm, plan in zip(self.layers_, plans, strict=False):
            rule = plan.rule
            rbm.learning_rate, rbm.n_iter = rule.fast_rate, len(plan.epochs)
            rbm.weight_decay = plan.weight_decay
            for name in ("momentum", "algorithm", "gibbs_steps", "batch_size"):
                setattr(rbm, name, getattr(rule, name))
            rbm.centering, rbm.init_scale = rule.centering, plan.init_scale

    def _set_layers(self, layers: Sequence[Parameters]) -> None:
        self.layers_ = [RBM(len(layer.hidden_bias)) for layer in layers]
        for number, (rbm, layer) in enumerate(zip(self.layers_, layers, strict=True), 1):
            rbm._set_parameters(layer)
            rbm.n_features_in_ = len(layer.visible_bias)
            rbm._units = Units("bernoulli", rbm.n_features_in_)
            rbm._history = [record for record in self._history if record["layer"] == number]
        bottom = self.layers_[0]
        bottom.visible = self._units.visible if self._units else self.visible
        bottom.out_of_range = self.out_of_range
        bottom._units, bottom._scaling, bottom._base = self._units, self._scaling, self._base

    def _parameters(self) -> Sequence[Parameters]:
        return [rbm._parameters()[0] for rbm in self.layers_]


class DBN(Stack):
    """A deep belief network: RBMs trained from the bottom up, each on the output of the last.

    >>> dbn = DBN(n_components=(100, 50), learning_rate=(0.1, 0.05)).fit(X)

    The parameters are ``RBM``'s. The length of ``n_components`` is the depth. ``learning_rate``,
    ``weight_decay``, ``momentum``, ``algorithm``, ``gibbs_steps``, ``batch_size``, ``n_iter``,
    ``centering``, ``init_scale`` and ``random_state`` take one value, or one for each layer.

    Attributes
    ----------
    layers_ : list of RBM, from the bottom up.
    history_, encoder_ : as in ``RBM``.
    """

    def _connect(self, units: Units, layers: Sequence[Parameters], base: np.ndarray) -> Network:
        return (Directed if len(layers) > 1 else Undirected)(units, layers, base)


@dataclass(repr=False, eq=False)
class JointStage:
    """The parameters of a DBM's joint stage, which its classifier shares."""

    _: KW_ONLY
    n_joint_iter: int = 0
    joint_learning_rate: float = 0.01
    joint_gibbs_steps: int = 2


@dataclass(repr=False, eq=False)
class DBM(JointStage, Stack):
    """A deep Boltzmann machine: each middle layer hears from both of its neighbours.

    >>> dbm = DBM(n_components=(100, 50), n_joint_iter=10).fit(X)

    It is pretrained like a ``DBN``, whose parameters it takes, with the inputs doubled that will
    later come from two sides. Inference is by mean field.

    Parameters
    ----------
    n_joint_iter : int, default=0
        Epochs of training all layers together, in the bottom layer's batches. It improves the
        likelihood, the samples and imputation, but not reconstruction.
    joint_learning_rate : float, default=0.01
        The joint stage's first rate, which falls linearly.
    joint_gibbs_steps : int, default=2
        Sweeps of the persistent chains per joint step.
    reconstruct_from : {"top", "first"}, default="top"
        The hidden layer that ``reconstruct`` goes down from. Passos and Papa use "first".
    single_layer : {"plain", "doubled"}, default="plain"
        With one hidden layer, a DBM is a plain RBM. Passos and Papa double its upward input in
        training, but not afterwards.

    Attributes
    ----------
    layers_ : list of RBM. A shared layer's bias is the same in both RBMs that hold it.
    history_, encoder_ : as in ``RBM``. The joint stage's epochs have layer 0.
    """

    _: KW_ONLY
    reconstruct_from: str = "top"
    single_layer: str = "plain"

    def _doubling(self, depth: int) -> Sequence[tuple[int, int]]:
        if depth == 1 and self.single_layer == "doubled":
            return [(2, 1)]
        return [(1 + (layer < depth - 1), 1 + (layer > 0)) for layer in range(depth)]

    def _connect(self, units: Units, layers: Sequence[Parameters], base: np.ndarray) -> Network:
        return Undirected(units, layers, base, self.reconstruct_from)

    def _best_guess(self, network: Network, means: list[np.ndarray]) -> np.ndarray:
        # A good density model may reconstruct poorly from its top layer alone.
        return network.visible_means(visible_logits(network.layers[0], means[1]))

    def _publish(self, plans: Sequence[LayerPlan], layers: Sequence[Parameters]) -> None:
        shared = [(low.hidden_bias + high.visible_bias) / 2 for low, high in pairwise(layers)]
        biases = [layers[0].visible_bias, *shared, layers[-1].hidden_bias]
        merged = [
            Parameters(x.weights, *pair) for x, pair in zip(layers, pairwise(biases), strict=True)
        ]
        super()._publish(plans, merged)

    def _train(
        self,
        plans: Sequence[LayerPlan],
        rows: Rows,
        valid: Rows | None,
        on_epoch: OnEpoch | None,
        cache: LayerCache | None,
    ) -> None:
        check_limit("epochs", self.n_joint_iter, "n_joint_iter")
        super()._train(plans, rows, valid, on_epoch, cache)
        if self.n_joint_iter:
            self._train_jointly(plans, rows, valid, on_epoch)

    def _train_jointly(
        self, plans: Sequence[LayerPlan], rows: Rows, valid: Rows | None, on_epoch: OnEpoch | None
    ) -> None:
        seed = derive_seed(plans[-1].seed, "joint")
        rng = np.random.default_rng(seed)
        trainer = JointTrainer(
            self._parameters(),
            rows,
            open_backend(self.device, derive_seed(seed, "chains")),
            batch_size=plans[0].rule.batch_size,
            gibbs_steps=self.joint_gibbs_steps,
            # Decay keeps the proportion to the learning rate that it had in the greedy stage.
            decays=[x.weight_decay / (x.rule.fast_rate or math.inf) for x in plans],
        )
        watched = rows.take(spread_index(len(rows), MAX_WATCHED))
        rates = epoch_rates("linear", self.joint_learning_rate, self.n_joint_iter)
        for epoch, rate in enumerate(rates, 1):
            trainer.train(
                rng.permutation(len(rows)) if self.shuffle else np.arange(len(rows)), rate
            )
            if not trainer.is_finite():
                raise InputError(
                    f"Training diverged in epoch {epoch} of the joint stage, at a learning rate of "
                    f"{rate:g}. Lower joint_learning_rate."
                )
            Stack._publish(self, plans, trainer.parameters())
            record: Record = {"layer": 0, "epoch": epoch, "learning_rate": rate}
            record["train_error"] = mean_squared_error(watched, self._network().reconstruct)
            if valid is not None:
                record["validation_error"] = mean_squared_error(valid, self._network().reconstruct)
            self._history.append(record)
            self._report(record, on_epoch, lambda: copy.copy(self))
