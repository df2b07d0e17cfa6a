"""What both engines take and give."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from boltztune.engines.rows import Rows

FAST_RETENTION = 0.95  # share of fpcd's fast weights that survives a step
OFFSET_RATE = 0.01  # how far centering's hidden offsets move towards the batch mean


class Parameters(NamedTuple):
    """One RBM. ``weights`` is visible × hidden."""

    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray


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


class Trainer(Protocol):
    """An RBM in training, with its momentum and its chains."""

    def train(self, rows: "Rows", order: np.ndarray, learning_rate: float, decay: float) -> None:
        """Take one step for each batch of ``rows[order]``; ``decay`` is the weight decay."""

    def error(self, rows: "Rows", index: np.ndarray) -> float:
        """Return the mean squared reconstruction error of ``rows[index]``."""

    def is_finite(self) -> bool:
        """Tell whether the parameters are still numbers."""

    def parameters(self) -> Parameters:
        """Return a copy of the parameters."""
