"""The Python side of Gibbs sweeps and scores on a trained RBM."""

import numpy as np

from boltztune.engines.cells import LEAST_CHANCE, CellSampler, Swept
from boltztune.engines.fused.cells import layout
from boltztune.engines.fused.cells.gibbs import Cells, run_sweeps, score_known
from boltztune.machine.direct import Field
from boltztune.machine.network import Network
from boltztune.machine.streams import as_keys


class FusedCellSampler(CellSampler):
    def __init__(self, rbm: Network, field: Field | None = None) -> None:
        super().__init__(rbm, field)
        mean = rbm.units.mean(rbm.base[None])[0]
        self._model = layout.pack(self.table, rbm.layers[0], mean)
        self._direct = layout.pack_field(self.table, self._model, field, mean)

    def sweep(
        self,
        numbers: np.ndarray,
        free: np.ndarray,
        n_settling: int,
        n_summed: int,
        seed: int | np.ndarray,
        positions: np.ndarray | None = None,
    ) -> Swept:
        codes, positions = self._cells(numbers, positions)
        codes = np.ascontiguousarray(np.where(free & (codes >= 0), ~codes, codes))
        n_kept, order = len(codes) if n_summed else 0, np.arange(len(codes), dtype=np.int64)
        sums = np.zeros((n_kept, self.table.n_states), np.float32)
        moments, keys = np.zeros((n_kept, positions.shape[1], 2)), as_keys(seed, len(codes))
        if len(keys) != len(codes):
            raise ValueError(f"{len(keys)} keys do not fit {len(codes)} rows.")
        effort = n_settling, n_summed, np.ascontiguousarray(keys, np.uint64)
        run_sweeps(*self._memory(), Cells(codes, positions), order, *effort, sums, moments)
        numbers = np.where(codes < 0, ~codes, codes) - self.table.starts[:-1].astype(np.int32)
        return Swept(
            numbers, sums / np.float32(max(n_summed, 1)), positions, moments / max(n_summed, 1)
        )

    def chances(
        self,
        numbers: np.ndarray,
        inputs: np.ndarray | None = None,
        positions: np.ndarray | None = None,
    ) -> np.ndarray:
        inputs = np.zeros((len(numbers), 0)) if inputs is None else inputs
        if inputs.shape[0] != len(numbers) or inputs.shape[1] > self._model.weights.shape[1]:
            raise ValueError(f"Inputs of shape {inputs.shape} do not fit this model.")
        chances = np.zeros((len(numbers), self.table.n_states), np.float32)
        order, inputs = np.arange(len(numbers), dtype=np.int64), np.array(inputs, "f", order="C")
        score_known(*self._memory(), self._cells(numbers, positions), order, inputs, chances)
        return np.maximum(chances, np.float32(LEAST_CHANCE), out=chances)

    def _memory(self) -> tuple[layout.Model, layout.Work, layout.Direct]:
        """Each call works in its own, so that threads can share the sampler."""
        return self._model, layout.make_work(self._model), layout.with_own_memory(self._direct)

    def _cells(self, numbers: np.ndarray, positions: np.ndarray | None) -> Cells:
        sizes = np.diff(self.table.starts)
        positions = np.zeros((len(numbers), 0)) if positions is None else positions
        fits = positions.shape == (len(numbers), len(self._direct.variables))
        if not fits or numbers.shape[1] != len(sizes) or (numbers >= sizes).any():
            raise ValueError(f"States of shape {numbers.shape} do not fit this model.")
        return Cells(layout.codes_of(self.table, numbers), layout.positions_of(positions))
