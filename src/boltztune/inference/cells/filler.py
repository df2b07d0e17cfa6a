"""Filling an RBM's gaps cell by cell, with its hidden units summed out.

That mixes far better than block Gibbs sampling where the weights are large, as they are for bins.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from boltztune.engines.choice import open_cell_sampler
from boltztune.inference.cells.averaging import mean_conditionals
from boltztune.inference.cells.slips import without_slips
from boltztune.machine.direct import CellModel, Slips, positions_in
from boltztune.machine.rows import Rows
from boltztune.machine.streams import RowBackend, keys_of, mixed


class CellFiller:
    """Answers as the equal mixture of some models with the same units. Threads may share it."""

    def __init__(self, models: Sequence[CellModel], engine: str = "auto") -> None:
        self._samplers = [open_cell_sampler(x.rbm, x.field, engine) for x in models]
        self._units, self._field = models[0].rbm.units, models[0].field
        self._table, self._slips = self._samplers[0].table, models[0].slips
        self._shrinkage = np.mean([x.shrinkage for x in models], axis=0)

    def expect(self, rows: Rows, n_sweeps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return what to put into the gaps, and its standard deviation."""
        cells, keys = self._cells(rows, self._slips), keys_of(rows.dense(), seed)
        chances, moments = mean_conditionals(self._samplers, *cells, keys, n_sweeps)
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

    def conditionals(
        self, rows: Rows, n_sweeps: int, seed: int, n_draws: int = 1
    ) -> list[np.ndarray]:
        """Return each variable's chances by the first model, averaged over draws of the gaps."""
        (numbers, positions), sampler = self._cells(rows), self._samplers[0]
        keys, has_gaps = keys_of(rows.dense(), seed), (numbers < 0).any(1)

        def given_a_draw(index: Any, number: int) -> np.ndarray:
            own, own_keys = numbers[index], mixed(keys[index], number)
            swept = sampler.sweep(own, own < 0, n_sweeps, 0, own_keys, positions[index])
            return sampler.chances(swept.numbers, positions=swept.positions)

        chances = given_a_draw(slice(None), 0)
        if n_draws > 1 and has_gaps.any():
            others = sum(given_a_draw(has_gaps, x) for x in range(1, n_draws))
            chances[has_gaps] = (chances[has_gaps] + others) / np.float32(n_draws)
        return np.split(chances, self._table.starts[1:-1], axis=1)

    def draw(self, rows: Rows, n_sweeps: int, seed: int) -> np.ndarray:
        """Return the rows' values with their gaps drawn, each row's by one of the models."""
        (numbers, positions), keys = self._cells(rows, self._slips), rows.keys_by_place(seed)
        numbers, effort = numbers.copy(), (2 * math.ceil(math.sqrt(n_sweeps / 2)), 0)
        for number, sampler in enumerate(self._samplers):
            own = keys % np.uint64(len(self._samplers)) == number
            swept = sampler.sweep(
                numbers[own], numbers[own] < 0, *effort, keys[own], positions[own]
            )
            numbers[own], positions[own] = swept.numbers, swept.positions
        values = self._units.drawn_values(
            self._units.states_of(numbers), RowBackend(mixed(keys, 0)).rng
        )
        if self._field is not None:
            own = self._field.numbers
            for at, drawn in enumerate(own.values(positions.astype(np.float64)).T):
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
