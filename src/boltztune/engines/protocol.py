"""What every engine takes and gives."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from boltztune.engines.gibbs import Sampler
from boltztune.engines.trajectory import Climb
from boltztune.machine.backends import Array
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows

DEFAULT_CHAINS = 200  # of ptt
DIVERGED = 1e9  # a Gaussian model's outputs overflow long before its parameters do


@dataclass(frozen=True)
class Settings:
    """The update rule. ``up`` and ``down`` are 2 where a DBM's pretraining doubles an input."""

    algorithm: str
    gibbs_steps: int
    batch_size: int
    momentum: float
    centering: bool
    fast_rate: float
    up: float = 1.0
    down: float = 1.0
    n_chains: int | None = None
    solver: str = "sgd"
    l1_penalty: float = 0.0
    l2_penalty: float = 0.0  # for pl, as are the next two
    likelihood_weight: float = 0.0
    min_steps: int = 0  # in an epoch

    @property
    def needs_sampler(self) -> bool:
        """Whether only ``ChainTrainer`` can follow this rule."""
        return self.algorithm == "ptt" or not is_plain(self.n_chains, self.solver, self.l1_penalty)


def is_plain(n_chains: int | None, solver: str, l1_penalty: float) -> bool:
    """Tell whether all the settings that only ``ChainTrainer`` knows are at their defaults."""
    return (n_chains, solver, l1_penalty) == (None, "sgd", 0)


class Trainer(Protocol):
    """An RBM in training, with its momentum and its chains."""

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        """Take one step for each batch of ``rows[order]``; ``decay`` is the weight decay."""

    def error(self, rows: Rows, index: np.ndarray) -> float:
        """Return the mean squared reconstruction error of the states of ``rows[index]``."""

    def has_diverged(self) -> bool: ...

    def parameters(self) -> Parameters:
        """Return a copy of the parameters."""


@runtime_checkable
class Climber(Trainer, Protocol):
    """A trainer that can run ptt. Work is counted in sweeps of one chain."""

    @property
    def work(self) -> int:
        """What the training has cost so far."""

    def climb(self, top: Parameters, work: float, least_chains: int = 0) -> Climb:
        """Sample a model near the present one with new chains, and go on from those."""

    def carried_to(self, model: Sampler) -> np.ndarray | None:
        """Return the reservoir as samples of this model; None if that is too far from it."""

    def stock(self) -> np.ndarray:
        """Return the reservoir and the chains."""

    def restock(self, states: np.ndarray) -> None:
        """Go on from these samples of the model that was last climbed to."""


def any_diverged(*arrays: Array) -> bool:
    """Tell whether some parameter is NaN, or too large to be of use."""
    return not all(array.min() > -DIVERGED and array.max() < DIVERGED for array in arrays)
