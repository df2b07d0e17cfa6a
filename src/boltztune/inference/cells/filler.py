"""Filling an RBM's gaps cell by cell, with its hidden units summed out.

That mixes far better than block Gibbs sampling where the weights are large, as they are for bins.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from boltztune._seeds import derive_seed
from boltztune.engines.choice import open_cell_sampler
from boltztune.inference.cells.slips import without_slips
from boltztune.machine.direct import CellModel, Slips, positions_in
from boltztune.machine.rows import Rows


class CellFiller:
    """Answers as the equal mixture of some models with the same units. Threads may share it."""

    def __init__(self, models: Sequence[CellModel], engine: str = "auto") -> None:
        self._samplers = [open_cell_sampler(x.rbm, x.field, engine) for x in models]
        self._units, self._field = models[0].rbm.units, models[0].field
        self._table, self._rbms = self._samplers[0].table, [x.rbm for x in models]
        self._slips = models[0].slips
        self._shrinkage = np.mean([x.shrinkage for x in models], axis=0)

    def expect(self, rows: Rows, n_sweeps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return what to put into the gaps, and its standard deviation.

        Many short chains do better than a long one, since each may stay within one mode.
        """
        (numbers, positions), length = self._cells(rows, self._slips), _chain_length(n_sweeps)
        n_chains = max(round(n_sweeps / length / len(self._samplers)), 1)
        chances = np.zeros((len(numbers), self._table.n_states), np.float32)
        moments = np.zeros((*positions.shape, 2))
        is_exact = (numbers < 0).sum(1) == 1  # a lone gap's conditional needs no chain
        for index, count, effort in (
            (is_exact, 1, (0, 1)),
            (~is_exact, n_chains, (math.ceil(length / 4), length)),
        ):
            own, samplers = numbers[index], self._samplers * count
            for chain, sampler in enumerate(samplers):
                swept = sampler.sweep(
                    own, own < 0, *effort, derive_seed(seed, chain), positions[index]
                )
                chances[index] += swept.chances
                moments[index] += swept.moments / len(samplers)
            chances[index] /= len(samplers)
        mean, square = (chances @ x for x in (self._table.units, self._table.units.power(2)))
        values = self._units.filled_values(mean).astype(np.float64)
        deviations = self._units.deviations(mean, np.maximum(square - mean**2, 0))
        if self._field is not None:
            own = self._field.numbers.columns
            values[:, own], deviations[:, own] = self._field.numbers.mean_and_deviation(moments)
        for column in np.flatnonzero(self._shrinkage):
            kind: Any = self._units.variables[self._units.variable_of_column[column]].type
            shift = self._shrinkage[column] * (kind.bins.mean - values[:, column])
            values[:, column] += shift
            deviations[:, column] = np.hypot(deviations[:, column], shift)
        return values, deviations

    def conditionals(self, rows: Rows, n_sweeps: int, seed: int) -> list[np.ndarray]:
        """Return each variable's log-chances by the first model, given one draw of the gaps."""
        (numbers, positions), sampler = self._cells(rows), self._samplers[0]
        swept = sampler.sweep(numbers, numbers < 0, n_sweeps, 0, seed, positions)
        inputs = self._rbms[0].total_input([self._units.states_of(swept.numbers)], 1)
        scores = sampler.score(swept.numbers, inputs, swept.positions).astype(np.float64)
        parts = np.split(scores, self._table.starts[1:-1], axis=1)
        return [special.log_softmax(x, axis=1) for x in parts]

    def draw(self, rows: Rows, n_sweeps: int, seed: int) -> np.ndarray:
        """Return the rows' values with their gaps drawn, by one of the models."""
        (numbers, positions), sampler = (
            self._cells(rows, self._slips),
            self._samplers[seed % len(self._samplers)],
        )
        swept = sampler.sweep(numbers, numbers < 0, 2 * _chain_length(n_sweeps), 0, seed, positions)
        states = self._units.states_of(swept.numbers)
        values = self._units.drawn_values(states, np.random.default_rng(seed))
        if self._field is not None:
            own = self._field.numbers
            for at, drawn in enumerate(own.values(swept.positions.astype(np.float64)).T):
                values[:, own.columns[at]] = own.bins(at).snapped(drawn)
        return values

    def redraw(self, numbers: np.ndarray, free: np.ndarray, n_sweeps: int, seed: int) -> np.ndarray:
        """Return the states after so many sweeps over the ``free`` cells. No field has numbers."""
        return self._units.states_of(self._samplers[0].sweep(numbers, free, n_sweeps, 0, seed)[0])

    def _cells(self, rows: Rows, slips: Slips | None = None) -> tuple[np.ndarray, np.ndarray]:
        rows = without_slips(slips, rows.with_units(self._units))
        numbers = rows.state_numbers
        assert numbers is not None
        return numbers, positions_in(rows, self._field)


def _chain_length(n_sweeps: int) -> int:
    """Both the chains' length and their number grow with the effort, so the answer converges."""
    return math.ceil(math.sqrt(n_sweeps / 2))
