"""Filling an RBM's gaps cell by cell, with its hidden units summed out.

That mixes far better than block Gibbs sampling where the weights are large, as they are for bins.
"""

import math
from collections.abc import Sequence

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.choice import open_cell_sampler
from boltztune.machine.network import Network


class CellFiller:
    """Answers as the equal mixture of some RBMs with the same units. Threads may share it."""

    def __init__(self, rbms: Sequence[Network], engine: str = "auto") -> None:
        self._samplers = [open_cell_sampler(rbm, engine) for rbm in rbms]
        self._units, self._table = rbms[0].units, self._samplers[0].table

    def moments(
        self, numbers: np.ndarray, n_sweeps: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and variances of the gaps' units. Their state ``numbers`` are −1.

        Many short chains do better than a long one, since each may stay within one mode.
        """
        length, gaps = _chain_length(n_sweeps), numbers < 0
        n_chains = max(round(n_sweeps / length / len(self._samplers)), 1)
        chances = np.zeros((len(numbers), self._table.n_states), np.float32)
        is_exact = gaps.sum(1) == 1  # a lone gap's conditional needs no chain
        for index, count, n_settling, n_summed in (
            (is_exact, 1, 0, 1),
            (~is_exact, n_chains, math.ceil(length / 4), length),
        ):
            own, samplers = numbers[index], self._samplers * count
            chances[index] = sum(
                sampler.sweep(own, own < 0, n_settling, n_summed, derive_seed(seed, chain))[1]
                for chain, sampler in enumerate(samplers)
            ) / np.float32(len(samplers))
        mean, square = (chances @ x for x in (self._table.units, self._table.units.power(2)))
        return mean, np.maximum(square - mean**2, 0)

    def draw(self, numbers: np.ndarray, n_sweeps: int, seed: int) -> np.ndarray:
        """Return the rows' states with their gaps drawn."""
        return self.redraw(numbers, numbers < 0, 2 * _chain_length(n_sweeps), seed)

    def redraw(self, numbers: np.ndarray, free: np.ndarray, n_sweeps: int, seed: int) -> np.ndarray:
        """Return the rows' states after so many sweeps over the ``free`` cells, by one RBM."""
        sampler = self._samplers[seed % len(self._samplers)]
        return self._units.states_of(sampler.sweep(numbers, free, n_sweeps, 0, seed)[0])


def _chain_length(n_sweeps: int) -> int:
    """Both the chains' length and their number grow with the effort, so the answer converges."""
    return math.ceil(math.sqrt(n_sweeps / 2))
