"""What decides how a training comes out, as checked and immutable records."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from boltztune.engines.rule import UpdateRule
from boltztune.machine.belief import AnyNetwork, belief_network
from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units


class Epoch(NamedTuple):
    learning_rate: float
    weight_decay: float = 0.0


@dataclass(frozen=True)
class LayerPlan:
    """One RBM of the greedy stage. With its input, this decides the result."""

    number: int  # from 1
    n_hidden: int
    rule: UpdateRule
    weight_decay: float
    epochs: tuple[Epoch, ...]
    init_scale: float
    init_bias: str
    shuffle: bool
    patience: int | None  # None: no early stopping
    monitor: bool
    engine: str
    device: str
    seed: int


@dataclass(frozen=True)
class JointPlan:
    """All layers of a DBM together. What is not said here follows the greedy stage."""

    epochs: tuple[Epoch, ...]
    gibbs_steps: int
    is_tempered: bool = False


@dataclass(frozen=True)
class StackPlan:
    """A generative model: a DBN, of which an RBM is the shallowest, or a DBM."""

    layers: tuple[LayerPlan, ...]
    is_dbm: bool = False
    reconstruct_from: str = "top"
    joint: JointPlan | None = None
    merges_biases: bool = True
    is_direct: bool = False  # an RBM that has a machine with direct couplings beside it
    least_penalty: float = 0.0  # of that plain RBM
    is_pairwise: bool = False  # one RBM, with couplings between its bits and categories

    @property
    def n_epochs(self) -> int:
        n_joint = len(self.joint.epochs) if self.joint else 0
        return sum(len(layer.epochs) for layer in self.layers) + n_joint

    def connect(self, units: Units, layers: Sequence[Parameters], base: np.ndarray) -> AnyNetwork:
        """Join RBMs. In a DBM, a layer that two of them share gets the mean of their biases."""
        hidden = [Units.named(x.rule.hidden, x.n_hidden) for x in self.layers[: len(layers)]]
        if not self.is_dbm:
            return belief_network(units, layers, base, hidden)
        if self.merges_biases:
            shared = [(low.hidden_bias + high.visible_bias) / 2 for low, high in pairwise(layers)]
            biases = [layers[0].visible_bias, *shared, layers[-1].hidden_bias]
            layers = list(map(Parameters, [layer.weights for layer in layers], biases, biases[1:]))
        return Network(units, layers, base, reconstruct_from=self.reconstruct_from, hidden=hidden)


@dataclass(frozen=True)
class FineTuningPlan:
    """Backpropagation through a pretrained stack."""

    epochs: tuple[Epoch, ...]
    batch_size: int
    dropout: float
    weight_decay: float
    input_noise: float
    adversarial_noise: float
    engine: str
    patience: int | None
    seed: int
