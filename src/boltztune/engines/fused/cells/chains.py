"""The Python side of Gibbs sweeps and scores on a trained RBM."""

import numpy as np

from boltztune.engines.cells import CellSampler
from boltztune.engines.fused.cells import layout
from boltztune.engines.fused.cells.gibbs import run_sweeps, score_known
from boltztune.machine.network import Network

_NO_SUMS = np.zeros((0, 0), np.float32)


class FusedCellSampler(CellSampler):
    def __init__(self, rbm: Network) -> None:
        super().__init__(rbm)
        self._model = layout.pack(self.table, rbm.layers[0], rbm.units.mean(rbm.base[None])[0])

    def sweep(
        self, numbers: np.ndarray, free: np.ndarray, n_settling: int, n_summed: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        codes = self._codes(numbers)
        codes = np.ascontiguousarray(np.where(free & (codes >= 0), ~codes, codes))
        sums = np.zeros((len(codes), self.table.n_states), np.float32) if n_summed else _NO_SUMS
        work = layout.make_work(self._model)
        run_sweeps(self._model, work, codes, n_settling, n_summed, np.uint64(seed), sums)
        numbers = np.where(codes < 0, ~codes, codes) - self.table.starts[:-1].astype(np.int32)
        return numbers, sums / np.float32(max(n_summed, 1))

    def score(self, numbers: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if inputs.shape[0] != len(numbers) or inputs.shape[1] > self._model.weights.shape[1]:
            raise ValueError(f"Inputs of shape {inputs.shape} do not fit this model.")
        scores = np.zeros((len(numbers), self.table.n_states), np.float32)
        work, inputs = layout.make_work(self._model), np.array(inputs, np.float32, order="C")
        score_known(self._model, work, self._codes(numbers), inputs, scores)
        return scores

    def _codes(self, numbers: np.ndarray) -> np.ndarray:
        sizes = np.diff(self.table.starts)
        if numbers.shape[1] != len(sizes) or (numbers >= sizes).any():
            raise ValueError(f"States of shape {numbers.shape} do not fit this model.")
        return layout.codes_of(self.table, numbers)
