"""RBM training by matrix products: every unit type, gaps, and any backend."""

import numpy as np
from scipy import sparse

from boltztune.engines.backends import Array, NumpyBackend
from boltztune.engines.records import FAST_RETENTION, OFFSET_RATE, Parameters, Settings
from boltztune.engines.rows import Rows
from boltztune.engines.units import Units

GAP_SWEEPS = 2  # Gibbs sweeps over a row's gaps each time the row is used
FLUSH_STEPS = 16  # too few for decay to take a weight from NEGLIGIBLE to the denormal range
NEGLIGIBLE = 1e-15


def all_moderate(arrays: list[Array]) -> bool:
    """Tell whether parameters are usable: a Gaussian model's outputs overflow before they do."""
    return all(bool(abs(array).max() < 1e9) for array in arrays)


class Batches:
    """Serves batches of one ``Rows``, which stay on the backend's device where they can.

    Rows with gaps are held as a filled copy: each row's Gibbs chain goes on from where it was.
    """

    def __init__(self, rows: Rows, mean: np.ndarray, backend: NumpyBackend) -> None:
        self.rows, self.backend, self.mean = rows, backend, mean.astype(np.float32)
        self.resident = self.missing = None
        if sparse.issparse(rows.values):
            return
        if rows.has_gaps:
            self.resident, self.missing = self._upload(rows.dense())
        elif not backend.on_host:
            self.resident = backend.put(rows.dense())

    def index(self, order: np.ndarray) -> Array:
        """Move row numbers to where ``read`` needs them."""
        return order if self.resident is None else self.backend.put(order)

    def read(self, index: Array) -> tuple[Array, Array | None]:
        """Return the rows' values, and where their gaps are."""
        if self.resident is None:
            return self._upload(self.rows.dense(index))
        return self.resident[index], None if self.missing is None else self.missing[index]

    def remember(self, index: Array, filled: Array) -> None:
        if self.resident is not None:
            self.resident[index] = filled

    def _upload(self, block: np.ndarray) -> tuple[Array, Array | None]:
        if not self.rows.has_gaps:
            return self.backend.put(block), None
        missing = np.isnan(block)
        return self.backend.put(np.where(missing, self.mean, block)), self.backend.put(missing)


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
        self.velocity = [zeros_like(array) for array in self.current]
        self.fast = [zeros_like(array) for array in self.current if settings.algorithm == "fpcd"]
        self.mean = mean
        self.visible_offset = backend.put(mean.astype(np.float32))
        self.hidden_offset = zeros_like(self.current[2]) + 0.5
        self.chains = backend.put(np.zeros((0, len(start.hidden_bias)), np.float32))
        self.batches: Batches | None = None
        self.n_steps = 0

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        batches = self._batches(rows)
        order = batches.index(order)
        # Divergence is reported by the caller, after the epoch.
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(order), self.settings.batch_size):
                index = order[start : start + self.settings.batch_size]
                visible, missing = batches.read(index)
                if missing is not None:
                    visible = self._resample_gaps(visible, missing)
                    batches.remember(index, visible)
                self._step(visible, float(learning_rate), float(decay))

    def error(self, rows: Rows, index: np.ndarray) -> float:
        batches = self._batches(rows)
        visible, missing = batches.read(batches.index(index))
        with np.errstate(over="ignore", invalid="ignore"):
            rebuilt = self._downward(self._upward(visible, self.current), self.current)
            squares = (rebuilt - visible) ** 2
            if missing is not None:
                squares = squares[~missing]
            return float(squares.mean()) if len(squares) else 0.0

    def is_finite(self) -> bool:
        return all_moderate(self.current)

    def parameters(self) -> Parameters:
        return Parameters(*map(self.backend.get, self.current))

    def _batches(self, rows: Rows) -> Batches:
        if self.batches is None or self.batches.rows is not rows:
            self.batches = Batches(rows, self.mean, self.backend)
        return self.batches

    def _upward(self, visible: Array, parameters: list[Array]) -> Array:
        weights, _, hidden_bias = parameters
        return self.backend.sigmoid(self.settings.up * (visible @ weights) + hidden_bias)

    def _downward(self, hidden: Array, parameters: list[Array]) -> Array:
        weights, visible_bias, _ = parameters
        logits = (self.settings.down * hidden) @ weights.T + visible_bias
        return self.units.mean(logits, self.backend)

    def _resample_gaps(self, visible: Array, missing: Array) -> Array:
        for _ in range(GAP_SWEEPS):
            hidden = self.backend.bernoulli(self._upward(visible, self.current))
            drawn = self.units.draw(self._downward(hidden, self.current), self.backend)
            visible = self.backend.xp.where(missing, drawn, visible)
        return visible

    def _step(self, visible: Array, learning_rate: float, decay: float) -> None:
        hidden = self._upward(visible, self.current)
        gradients = self._gradients(visible, hidden, *self._fantasy(hidden))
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

    def _fantasy(self, hidden: Array) -> tuple[Array, Array]:
        """Run the model's chains; return their visible states and hidden probabilities."""
        backend, count = self.backend, len(hidden)
        persistent = self.settings.algorithm != "cd"
        parameters = self.current
        if self.fast:
            parameters = [slow + fast for slow, fast in zip(self.current, self.fast, strict=True)]
        if persistent and len(self.chains) < count:
            started = backend.bernoulli(hidden)[len(self.chains) :]
            self.chains = backend.xp.concat([self.chains, started])
        states = self.chains[:count] if persistent else backend.bernoulli(hidden)
        for rounds_left in reversed(range(self.settings.gibbs_steps)):
            visible = self.units.draw(self._downward(states, parameters), backend)
            hidden = self._upward(visible, parameters)
            if rounds_left or persistent:
                states = backend.bernoulli(hidden)
        if persistent:
            self.chains[:count] = states
        return visible, hidden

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
        if self.settings.centering:
            visible_gradient -= self.settings.down * (weights_gradient @ self.hidden_offset)
            hidden_gradient -= self.settings.up * (self.visible_offset @ weights_gradient)
        return [weights_gradient, visible_gradient, hidden_gradient]
