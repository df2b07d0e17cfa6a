"""What every engine takes and gives."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from boltztune.machine.backends import Array
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import UnitName, Units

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
    hidden: UnitName = "bernoulli"
    dropout: float = 0.0
    temperature: float = 1.0
    n_chains: int | None = None
    solver: str = "sgd"
    l1_penalty: float = 0.0
    l2_penalty: float = 0.0  # for pl, as are the next two
    likelihood_weight: float = 0.0
    label_weight: float = 1.0  # of the last variable's conditional
    min_steps: int = 0  # in an epoch

    @property
    def fast_rate(self) -> float:
        """The rate of fpcd's fast weights, which follows no schedule."""
        return self.learning_rate

    @property
    def alters_hidden(self) -> bool:
        """Whether the machine in training differs from the one that is kept."""
        return self.dropout > 0 or self.temperature != 1

    @property
    def scale(self) -> float:
        """The factor on the trained weights and hidden biases that gives the nearest plain RBM.

        With a share p of the units kept, each adds ``p T log_partition(x / T)`` to −F on average.
        That grows like x for bounded units, and like x² for real ones.
        """
        degree = 2 if Units.named(self.hidden, 1).has_unbounded else 1
        return float(((1 - self.dropout) * self.temperature) ** (1 / degree) / self.temperature)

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


def rescaled(layer: Parameters, scale: float) -> Parameters:
    return layer._replace(weights=scale * layer.weights, hidden_bias=scale * layer.hidden_bias)


class Rescaled:
    """A trainer with dropout or a temperature, seen as the plain RBM that it stands for."""

    def __init__(self, trainer: Trainer, scale: float) -> None:
        self._trainer, self._scale = trainer, scale
        self.train, self.has_diverged = trainer.train, trainer.has_diverged
        if hasattr(trainer, "error"):
            self.error = partial(trainer.error, scale=scale)

    def parameters(self) -> Parameters:
        return rescaled(self._trainer.parameters(), self._scale)


def any_diverged(*arrays: Array) -> bool:
    """Tell whether some parameter is NaN, or too large to be of use."""
    return not all(0 in x.shape or (x.min() > -DIVERGED and x.max() < DIVERGED) for x in arrays)
