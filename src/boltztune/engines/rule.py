"""What every engine takes and gives."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from boltztune.machine.backends import Array
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

DIVERGED = 1e9  # a Gaussian model's outputs overflow long before its parameters do


@dataclass(frozen=True)
class UpdateRule:
    """How an RBM learns. A field takes the value of the estimator's parameter of the same name.

    A default means that the option is off. Kernels decline any other value, unless they list it.
    """

    algorithm: str = "cd"
    gibbs_steps: int = 1
    batch_size: int = 1
    momentum: float = 0.0
    centering: bool = False
    learning_rate: float = 0.0  # before any schedule
    up: float = 1.0  # 2 where a DBM's pretraining doubles an input, as is the next
    down: float = 1.0
    hidden: str = "bernoulli"  # a name in ``UNIT_TYPES``
    n_chains: int | None = None
    solver: str = "sgd"
    l1_penalty: float = 0.0
    l2_penalty: float = 0.0  # for pl, as are the next two
    likelihood_weight: float = 0.0
    min_steps: int = 0  # in an epoch

    @property
    def fast_rate(self) -> float:
        """The rate of fpcd's fast weights, which follows no schedule."""
        return self.learning_rate

    def rbm(self, units: Units, layer: Parameters) -> Network:
        """Return the machine that this rule trains."""
        hidden = [Units.named(self.hidden, len(layer.hidden_bias))]
        return Network(units, [layer], up=self.up, down=self.down, hidden=hidden)


class Trainer(Protocol):
    """An RBM in training, with its momentum and its chains."""

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        """Take one step for each batch of ``rows[order]``; ``decay`` is the weight decay."""

    def has_diverged(self) -> bool: ...

    def parameters(self) -> Parameters:
        """Return a copy of the parameters."""


def any_diverged(*arrays: Array) -> bool:
    """Tell whether some parameter is NaN, or too large to be of use."""
    return not all(0 in x.shape or (x.min() > -DIVERGED and x.max() < DIVERGED) for x in arrays)
