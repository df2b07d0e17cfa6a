"""Averaging the gaps' conditionals over as many Gibbs chains as each row needs.

Many short chains do better than a long one, since each may stay within one mode. A row stops once
its chains agree so well that their mean is as precise as that of many independent draws.
"""

import math
from collections.abc import Sequence

import numpy as np

from boltztune.engines.cells import CellSampler, StateTable, Swept
from boltztune.machine.streams import mixed

_LEAST_WORTH = 200  # in independent draws, so that stopping adds at most 0.5% to a squared error
_NARROWER_IF_STUCK = 2


def mean_conditionals(
    samplers: Sequence[CellSampler],
    numbers: np.ndarray,
    positions: np.ndarray,
    keys: np.ndarray,
    n_sweeps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``chances`` and ``moments`` of ``Swept``. The samplers share ``n_sweeps``."""
    table, worth = samplers[0].table, max(n_sweeps / len(samplers), _LEAST_WORTH)
    # Both the chains' length and their number grow with the effort, so the answer converges.
    length = max(round(math.sqrt(min(n_sweeps, worth) / 4)), 1)
    chances = np.zeros((len(numbers), table.n_states), np.float32)
    moments, counts = np.zeros((*positions.shape, 2)), np.zeros(len(numbers), np.float32)
    ranks = np.zeros((3, *numbers.shape), np.float32)  # sums of means, mean squares, squared means

    def sweep(
        sampler: CellSampler, index: np.ndarray, chain: int, n_settling: int, n_summed: int
    ) -> Swept:
        own, own_keys = numbers[index], mixed(keys[index], chain)
        return sampler.sweep(own, own < 0, n_settling, n_summed, own_keys, positions[index])

    def add_chains(index: np.ndarray, turn: int, *effort: int) -> None:
        for chain, sampler in enumerate(samplers, 1 + turn * len(samplers)):
            swept = sweep(sampler, index, chain, *effort)
            chances[index] += swept.chances
            moments[index] += swept.moments
            mean, square = _rank_moments(table, swept.chances)
            ranks[:, index] += mean, square, mean**2
        counts[index] += len(samplers)

    is_exact = (numbers < 0).sum(1) <= 1  # a lone gap's conditional needs no chain
    add_chains(np.flatnonzero(is_exact), 0, 0, 1)
    index = np.flatnonzero(~is_exact)
    # Chains that all fell into one mode agree too. But they are far surer than their first sweep.
    mean, square = _rank_moments(table, sweep(samplers[0], index, 0, 0, 1).chances)
    at_first = square - mean**2
    for turn in range(max(round(n_sweeps / length / len(samplers)), 1)):
        add_chains(index, turn, max(math.ceil(length / 4), 2), length)
        if (n_chains := (turn + 1) * len(samplers)) > 1:
            mean, square, squared_mean = ranks[:, index] / n_chains
            variance, between = square - mean**2, squared_mean - mean**2
            noise = np.maximum(between, at_first - _NARROWER_IF_STUCK * variance) / (n_chains - 1)
            goes_on = worth * noise.sum(1) > variance.sum(1)
            index, at_first = index[goes_on], at_first[goes_on]
        if not len(index):
            break
    return chances / counts[:, None], moments / counts[:, None, None]


def _rank_moments(table: StateTable, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows × variables: the mean and the mean square of the state's rank, from 0 to 1."""
    sizes, starts = np.diff(table.starts), table.starts[:-1]
    ranks = (np.arange(table.n_states) - starts.repeat(sizes)) / (sizes - 1).clip(1).repeat(sizes)
    first, second = (np.add.reduceat(chances * x.astype("f"), starts, 1) for x in (ranks, ranks**2))
    return first, second
