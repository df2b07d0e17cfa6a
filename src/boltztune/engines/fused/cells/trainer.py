"""The Python side of pseudo-likelihood training. Shapes are checked here, not in the kernels."""

import numpy as np
from scipy import sparse

from boltztune._seeds import derive_seed
from boltztune.engines.cells import state_table
from boltztune.engines.direct import FieldStart
from boltztune.engines.fused.cells import layout
from boltztune.engines.fused.cells.gibbs import Cells
from boltztune.engines.fused.cells.layout import Sparse, padded
from boltztune.engines.fused.cells.learning import Couplings, Learnt, State, Step, run_steps
from boltztune.engines.fused.memory import aligned_zeros, pad
from boltztune.engines.gradients import pseudo_likelihood as pl
from boltztune.engines.rule import UpdateRule, any_diverged
from boltztune.engines.tying import HIDDEN_OFFSET, TiedParameters
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.direct import Field, positions_in
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units


class CellTrainer:
    """An RBM in training. Each row keeps the Gibbs chain of its gaps."""

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        settings: UpdateRule,
        seed: int,
        field: FieldStart | None = None,
    ) -> None:
        self._settings, self._seed, self._field = settings, seed, field
        self._table, self._tying = state_table(units), TiedParameters(units, mean)
        self._shape = _, n_hidden = start.weights.shape
        features, biases = self._tying.fit(start)
        model = layout.pack(self._table, start, mean)
        to_lines = self._tying.to_lines(layout.lines_of(self._table, mean))
        is_hidden, n_chains = np.ones((1, n_hidden)), pl.count_chains(settings)
        self._couplings = self._start_couplings(model, mean)
        undrawn = layout.codes_of(self._table, np.full((n_chains, units.n_variables), -1))
        positions = np.zeros((n_chains, len(self._couplings.direct.variables)), np.float32)
        self._state = State(
            model=model,
            work=layout.make_work(model),
            features=_learnt(features),
            biases=_learnt(biases[None]),
            chains=Cells(undrawn, positions),
            all_chains=np.arange(n_chains, dtype=np.int64),
            anchor=padded(0 * features),
            to_lines=Sparse.of(to_lines),
            to_features=Sparse.of(to_lines.T),
            state_units=Sparse.of(self._table.units),
            log_measure=self._table.log_measure.astype(np.float32),
            cell_weights=np.r_[np.ones(units.n_variables - 1), settings.label_weight].astype("f"),
            bias_penalties=padded(
                np.zeros((1, units.n_units)) + (field.bias_penalties if field else 0)
            ),
            hidden_offset=padded(HIDDEN_OFFSET * is_hidden)[0],
            is_hidden=padded(is_hidden)[0],
            line_gradient=padded(np.zeros(model.weights.shape)),
            state_gradient=np.zeros(self._table.n_states, np.float32),
            unit_gradient=padded(np.zeros((1, units.n_units)))[0],
            no_sums=np.zeros((0, 0), np.float32),
            no_moments=np.zeros((0, 0, 2)),
            n_steps=np.zeros(1, np.int64),
        )
        self._rows: Rows | None = None
        self._cells, self._n_rows_seen = self._state.chains, 0
        self._backend = NumpyBackend(derive_seed(seed, "grey"))

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        if rows.units.n_units != self._shape[0] or order.min() < 0 or order.max() >= len(rows):
            raise ValueError(f"Rows of shape {rows.shape} do not fit this model or this order.")
        if rows is not self._rows:
            self._n_rows_seen += rows.epoch_length
        if rows is not self._rows or rows.state_numbers is None:
            numbers = pl.without_grey(rows, self._backend).state_numbers
            assert numbers is not None
            positions = positions_in(rows, self._field.field if self._field else None)
            codes = layout.codes_of(self._table, numbers)
            self._rows, self._cells = rows, Cells(codes, layout.positions_of(positions))
        settings, batch = self._settings, self._settings.batch_size
        penalty = settings.l2_penalty / self._n_rows_seen
        strengths = float(learning_rate), float(decay), penalty, 1 / self._n_rows_seen
        step = Step(*strengths, settings.likelihood_weight, settings.momentum, batch)
        order = pl.epoch_order(order, settings).astype(np.int64)
        weights = np.s_[:-1, : self._shape[1]]
        for first in range(0, len(order), pl.STEPS_PER_ANCHOR * batch):
            self._state.anchor[weights] = pl.anchor_of(self._state.features.values[weights])
            if self._field is not None:
                own = np.s_[:, : self._field.is_free.shape[1]]
                values = self._couplings.parameters.values[own]
                self._couplings.penalties[own] = self._field.penalties(settings.l2_penalty, values)
            index = order[first : first + pl.STEPS_PER_ANCHOR * batch]
            chains, sources = pl.restarts(len(self._state.all_chains), order, self._backend.rng)
            codes, positions = (x[sources] for x in self._cells)
            self._state.chains.codes[chains] = np.minimum(codes, ~codes)
            self._state.chains.positions[chains] = positions
            run_steps(self._state, self._couplings, self._cells, index, step, np.uint64(self._seed))

    def has_diverged(self) -> bool:
        return any_diverged(self._state.features.values)

    def parameters(self) -> Parameters:
        (n_units, n_hidden), state = self._shape, self._state
        features, biases = state.features.average[:, :n_hidden], state.biases.average[0, :n_units]
        return self._tying.parameters(features, biases)

    def field(self) -> Field | None:
        if self._field is None:
            return None
        return self._field.moved(
            self._couplings.parameters.average[:, : self._field.is_free.shape[1]]
        )

    def _start_couplings(self, model: layout.Model, mean: np.ndarray) -> Couplings:
        start, to_lines, penalties = self._field, sparse.csr_array((0, 0)), np.zeros((0, 0))
        direct = layout.pack_field(self._table, model, start.field if start else None, mean)
        if start is not None:
            to_lines = layout.to_field_lines(self._table, mean, start.field) @ start.basis
            penalties = start.penalties(self._settings.l2_penalty)
        return Couplings(
            direct,
            _learnt(0 * penalties),
            padded(penalties),
            pad(direct.lines, direct.lines.shape[1]),
            Sparse.of(to_lines),
            Sparse.of(to_lines.T),
            gradient=aligned_zeros(*direct.lines.shape),
            slope=padded(0 * penalties[:1]),
        )


def _learnt(values: np.ndarray) -> Learnt:
    return Learnt(*map(padded, (values, 0 * values, 0 * values, values)))
