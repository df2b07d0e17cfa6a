"""RBM training by matrix products: every unit type, gaps, and any backend."""

import numpy as np

from boltztune.engines.batches import Batches, batch_error
from boltztune.engines.constants import FAST_RETENTION, OFFSET_RATE
from boltztune.engines.protocol import Settings, any_diverged
from boltztune.engines.stepping import Stepper
from boltztune.engines.ties import Ties
from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

GAP_SWEEPS = 2  # Gibbs sweeps over a row's gaps each time the row is used
FLUSH_STEPS = 16  # too few for decay to take a weight from NEGLIGIBLE to the denormal range
NEGLIGIBLE = 1e-15


class DenseTrainer:
    """An RBM in training on NumPy arrays or PyTorch tensors."""

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        settings: Settings,
        backend: NumpyBackend,
    ) -> None:
        self.settings, self.backend, self.units = settings, backend, units.on(backend)
        zeros_like = backend.xp.zeros_like
        self.current = [backend.put(array.astype(np.float32)) for array in start]
        self.network = self._connect(self.current)
        self.velocity = [zeros_like(array) for array in self.current]
        self.fast = [zeros_like(array) for array in self.current if settings.algorithm == "fpcd"]
        self.mean, self.ties = mean, Ties(units, backend)
        self.visible_offset = backend.put(mean.astype(np.float32))
        self.hidden_offset = zeros_like(self.current[2]) + 0.5
        self.chains = backend.put(np.zeros((0, len(start.hidden_bias)), np.float32))
        self._stepper: Stepper | None = None
        self.n_steps = 0

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        self._stepper_for(rows).run(self._learn_from, order, learning_rate, decay)

    def error(self, rows: Rows, index: np.ndarray) -> float:
        batches = self._stepper_for(rows).batches
        return batch_error(self.network, *batches.read(batches.index(index)), self.backend)

    def has_diverged(self) -> bool:
        return any_diverged(*self.current)

    def parameters(self) -> Parameters:
        return Parameters(*map(self.backend.get, self.current))

    def _stepper_for(self, rows: Rows) -> Stepper:
        if self._stepper is None or self._stepper.batches.rows is not rows:
            batches = Batches(rows, self.mean, self.backend)
            self._stepper = Stepper(batches, self.settings.batch_size)
        return self._stepper

    def _learn_from(self, index: Array, learning_rate: float, decay: float) -> None:
        assert self._stepper is not None
        batches = self._stepper.batches
        visible, missing = batches.read(index)
        if missing is not None:
            visible = self._resample_gaps(visible, missing)
            batches.remember(index, visible)
        self._step(visible, learning_rate, decay)

    def _connect(self, arrays: list[Array]) -> Network:
        up, down = self.settings.up, self.settings.down
        return Network(self.units, [Parameters(*arrays)], up=up, down=down)

    def _resample_gaps(self, visible: Array, missing: Array) -> Array:
        states = [visible, None]
        for _ in range(GAP_SWEEPS):
            self.network.sweep(states, self.backend, free=missing)
        return states[0]

    def _step(self, visible: Array, learning_rate: float, decay: float) -> None:
        hidden = self.network.conditional([visible], 1, self.backend)
        gradients = self._gradients(visible, hidden, *self._run_chains(hidden))
        settings, add_scaled = self.settings, self.backend.add_scaled
        for velocity, gradient in zip(self.velocity, gradients, strict=True):
            velocity *= settings.momentum
            add_scaled(velocity, learning_rate, gradient)
        add_scaled(self.velocity[0], -decay, self.current[0])
        for array, velocity in zip(self.current, self.velocity, strict=True):
            array += velocity
        for fast, gradient in zip(self.fast, gradients, strict=False):
            fast *= FAST_RETENTION
            add_scaled(fast, settings.fast_rate, gradient)
        self.n_steps += 1
        if self.backend.on_host and self.n_steps % FLUSH_STEPS == 0:
            for matrix in (self.current[0], self.velocity[0], *self.fast[:1]):
                matrix[abs(matrix) < NEGLIGIBLE] = 0

    def _run_chains(self, hidden: Array) -> tuple[Array, Array]:
        """Return the visible states and the hidden means of the model's chains."""
        backend, count, network = self.backend, len(hidden), self.network
        if self.fast:
            pairs = zip(self.current, self.fast, strict=True)
            network = self._connect([slow + fast for slow, fast in pairs])
        if self.settings.algorithm == "cd":
            states = [None, backend.bernoulli(hidden)]
            for _ in range(self.settings.gibbs_steps - 1):
                network.sweep(states, backend, order=(0, 1))
            network.sweep(states, backend, order=(0,))
            return states[0], network.conditional(states, 1, backend)
        if len(self.chains) < count:
            started = backend.bernoulli(hidden)[len(self.chains) :]
            self.chains = backend.xp.concat([self.chains, started])
        states = [None, self.chains[:count]]
        for _ in range(self.settings.gibbs_steps):
            means = network.sweep(states, backend, order=(0, 1))
        self.chains[:count] = states[1]
        return states[0], means[1]

    def _gradients(
        self, visible: Array, hidden: Array, model_visible: Array, model_hidden: Array
    ) -> list[Array]:
        share = 1 / len(hidden)  # on a small batch, NumPy's mean costs three times its sum
        left, right = [visible, model_visible], [hidden * share, model_hidden * -share]
        visible_gradient = (visible - model_visible).sum(0) * share
        hidden_gradient = (hidden - model_hidden).sum(0) * share
        if self.settings.centering:
            self.hidden_offset += OFFSET_RATE * (right[0].sum(0) - self.hidden_offset)
            # Centering's two outer products ride along in the one matrix product.
            left += [self.visible_offset[None], visible_gradient[None]]
            right += [-hidden_gradient[None], -self.hidden_offset[None]]
        weights_gradient = self.backend.xp.concat(left).T @ self.backend.xp.concat(right)
        self.ties.project(weights_gradient)
        if self.settings.centering:
            visible_gradient -= self.settings.down * (weights_gradient @ self.hidden_offset)
            hidden_gradient -= self.settings.up * (self.visible_offset @ weights_gradient)
        return [weights_gradient, visible_gradient, hidden_gradient]
