"""The pseudo-likelihood's gradient for an RBM with direct couplings, in NumPy.

A batch and the chains carry their numbers' positions as further columns, after the visible units.
"""

from dataclasses import replace

import numpy as np

from boltztune.engines import direct
from boltztune.engines.cells import CellSampler
from boltztune.engines.gradients.pseudo_likelihood import PseudoLikelihood
from boltztune.engines.rule import UpdateRule
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.direct import Field, positions_in
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units


class Coupled(PseudoLikelihood):
    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        rule: UpdateRule,
        backend: NumpyBackend,
        field: direct.FieldStart,
    ) -> None:
        super().__init__(start, mean, units, rule, backend)
        self._start, self._units, count = field, units, len(field.field.numbers)
        self.variables.weights.append(np.zeros(field.is_free.shape, np.float32))
        self.variables.averages.insert(1, self.variables.weights[1].copy())
        self._chains = np.full((len(self._chains), units.n_units + count), np.nan, np.float32)

    def start_epoch(self, rows: Rows, order: np.ndarray) -> np.ndarray:
        is_new, order = rows is not self._rows, super().start_epoch(rows, order)
        if is_new:
            cells = np.hstack([rows.states(), positions_in(rows, self._start.field)], dtype="f")
            self.batches.resident, self.batches.missing = cells, np.isnan(cells)
        return order

    def __call__(self, batch: tuple[np.ndarray, np.ndarray | None]) -> list[np.ndarray]:
        gradients = super().__call__(batch)
        own = self.variables.weights[1]
        gradients[1] -= self._start.penalties(self.rule.l2_penalty, own) / self._n_rows_seen * own
        gradients[2] -= self._start.bias_penalties / self._n_rows_seen * self.variables.biases[0]
        return gradients

    def of(
        self, visible: np.ndarray, gaps: np.ndarray | None, chains: np.ndarray
    ) -> list[np.ndarray]:
        self._field = field = self._start.moved(self.variables.weights[1])
        n_units, chains = self._units.n_units, np.nan_to_num(chains)
        visible, self._positions = np.hsplit(visible, [n_units])
        self._is_known = np.ones(visible.shape, bool) if gaps is None else ~gaps
        data, model = (
            field.features(visible, self._positions),
            field.features(*np.hsplit(chains, [n_units])),
        )
        data, model = (x.T @ (x @ field.lines) / len(x) for x in (data, model))
        self._for_lines = self.rule.likelihood_weight * (model - data)
        gradients = super().of(visible, gaps, chains[:, :n_units])
        gradients.insert(1, (self._start.basis.T @ self._for_lines).astype(np.float32))
        return gradients

    def field(self) -> Field:
        return self._start.moved(self.variables.averages[1])

    def _chances(self, scores: np.ndarray, visible: np.ndarray, variable: int) -> np.ndarray:
        """Add the field's scores. Its gradient is summed on the way."""
        term = direct.term(self._field, variable, visible, self._positions)
        chances = self.backend.softmax(scores + term.scores).astype(np.float32)
        is_known = self._is_known[:, self._units.first_units[variable]]
        own = self._field, variable, visible, self._positions, term, chances
        self._for_lines += direct.gradient(*own, is_known) * self._share(variable, len(visible))
        return chances

    def _draw_gaps(self, visible: np.ndarray, missing: np.ndarray) -> np.ndarray:
        units, field = self._units, self._start.moved(self.variables.weights[1])
        rbm = replace(self.rule.rbm(units, self._layer()), base=units.independent_bias(self.mean))
        states, positions = np.hsplit(visible, [units.n_units])
        numbers = np.column_stack([x.numbers_of(np.nan_to_num(states)) for x in units.variables])
        numbers[~units.known_variables(states)] = -1
        free, seed = missing[:, units.first_units], int(self._host.rng.integers(2**63))
        swept = CellSampler(rbm, field).sweep(numbers, free, 1, 0, seed, positions)
        visible[:] = np.hstack([units.states_of(swept.numbers), swept.positions])
        return visible
