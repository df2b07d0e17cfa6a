"""The Python side of the fused engine. Shapes are checked here, since the kernels check nothing."""

import numpy as np

from boltztune.engines.fused.bits import layout
from boltztune.engines.fused.bits.step import State, run_batches
from boltztune.engines.fused.compiling import with_fixed_types
from boltztune.engines.fused.memory import read_only
from boltztune.engines.rule import DIVERGED, UpdateRule
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows

WORK_PER_CALL = 2**31  # rows × weights: about a tenth of a second, so that Ctrl-C acts
VALUES_PER_CALL = 2**21  # bounds the dense copy of sparse rows


_NO_BYTES = read_only(np.zeros((0, 0), np.uint8))
_NO_FLOATS = read_only(np.zeros((0, 0), np.float32))


_run_batches = with_fixed_types(run_batches)


class BitTrainer:
    """An RBM in training, in the padded layout of ``layout``."""

    def __init__(
        self, start: Parameters, mean: np.ndarray, settings: UpdateRule, seed: int
    ) -> None:
        self.shape = n_visible, n_hidden = start.weights.shape
        if (len(start.visible_bias), len(start.hidden_bias), len(mean)) != (*self.shape, n_visible):
            raise ValueError(f"The biases and means do not fit weights of shape {self.shape}.")
        model = layout.pack(start)
        rule = layout.make_rule(settings, n_visible, seed)
        self.state = State(
            model,
            layout.empty_group(n_visible, n_hidden),
            layout.pack(start) if rule.fast else model,
            layout.make_work(model, n_hidden, rule.batch_size, mean, rule),
            rule,
        )
        rows_per_call = min(
            WORK_PER_CALL // (model.weights.size * rule.gibbs_steps), VALUES_PER_CALL // n_visible
        )
        self.rows_per_call = max(1, rows_per_call // rule.batch_size) * rule.batch_size

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        self._run(self.state, rows, order, float(learning_rate), float(decay), learn=True)

    def error(self, rows: Rows, index: np.ndarray, scale: float = 1.0) -> float:
        """Return the mean squared error of the plain RBM that is ``rescaled`` by this factor."""
        rule, factor = self.state.rule, np.float32(scale)
        state = self.state._replace(rule=rule._replace(coldness=factor, down=factor * rule.down))
        return self._run(state, rows, index, 0.0, 0.0, learn=False) / (len(index) * self.shape[0])

    def has_diverged(self) -> bool:
        weights = self.state.model.weights.ravel()
        with np.errstate(all="ignore"):  # the norm takes one pass, and the extremes two
            return not float(weights @ weights) < DIVERGED**2

    def parameters(self) -> Parameters:
        return layout.unpack(self.state.model, *self.shape)

    def _run(
        self, state: State, rows: Rows, order: np.ndarray, rate: float, decay: float, *, learn: bool
    ) -> float:
        if rows.shape[1] != self.shape[0] or order.min() < 0 or order.max() >= len(rows):
            raise ValueError(f"Rows of shape {rows.shape} do not fit this model or this order.")
        relative = not state.rule.persistent and rows.looks_binary
        values = rows.values
        in_place = (
            isinstance(values, np.ndarray)
            and values.dtype in (np.uint8, np.float32)
            and values.flags.c_contiguous
            and values.flags.aligned
        )
        error = 0.0
        for start in range(0, len(order), self.rows_per_call):
            index = order[start : start + self.rows_per_call].astype(np.int64)
            data, scale = values, float(rows.scale)
            if not in_place:
                data, scale = rows.dense(index).astype(np.float32, copy=False), 1.0
                index = np.arange(len(index))
            data = read_only(data)
            arrays = (data, _NO_FLOATS) if data.dtype == np.uint8 else (_NO_BYTES, data)
            error += _run_batches(state, *arrays, scale, index, rate, decay, relative, learn)
        return error
