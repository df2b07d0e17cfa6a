"""The data's statistics less those of Gibbs chains: cd, pcd, fpcd, and a DBM's joint stage."""

from dataclasses import replace

import numpy as np

from boltztune.engines.gibbs import Sampler, contrast
from boltztune.engines.gradients.base import Gradient
from boltztune.engines.rule import UpdateRule
from boltztune.engines.solver import Solver, Variables
from boltztune.engines.tying import WeightProjection
from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.network import Network, Parameters, scaled
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

GAP_SWEEPS = 2  # Gibbs sweeps over a row's gaps each time the row is used
MEAN_FIELD_SWEEPS = 8


class Contrastive(Gradient):
    """cd, pcd and fpcd by matrix products, for every unit type and on any backend."""

    is_recordable = True

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        rule: UpdateRule,
        backend: NumpyBackend,
    ) -> None:
        super().__init__(mean, rule, backend)
        layer, zeros_like = Parameters(*map(self._put, start)), backend.xp.zeros_like
        self.rbm = rule.rbm(units.on(backend), layer)
        resting = self.rbm.hidden_units.mean(zeros_like(layer.hidden_bias[None]), backend)[0]
        self.variables = Variables(
            [layer.weights],
            self.rbm.biases,
            offsets=[self._put(mean), resting] if rule.centering else [],
            project=WeightProjection(units, backend),
            fast=[zeros_like(array) for array in layer if rule.algorithm == "fpcd"],
        )
        self._chains: Array = resting[None][:0]

    def __call__(self, batch: Array) -> list[Array]:
        hidden = self._upward(self.rbm, batch)
        kept = self._mask(max(len(batch), self.rule.n_chains or 0))
        if self.rule.algorithm == "cd":
            visible, means = self._sweeps(self.rbm, self._drawn(hidden, kept), kept)
        else:
            visible, means = self._run_chains(hidden, kept)
        data, model = [batch, _masked(hidden, kept)], [visible, _masked(means, kept)]
        return contrast(data, model, self.variables.offsets, self.backend)

    def _upward(self, rbm: Network, visible: Array) -> Array:
        inputs = scaled(1 / self.rule.temperature, rbm.total_input([visible], 1))
        return rbm.hidden_units.mean(inputs, self.backend)

    def _mask(self, count: int) -> Array | None:
        """Return which hidden units each row keeps under dropout."""
        if not self.rule.dropout:
            return None
        draws = self.backend.uniform((count, self.rbm.hidden_units.n_units))
        return self.backend.as_float(draws >= self.rule.dropout)

    def _drawn(self, hidden: Array, kept: Array | None) -> Array:
        return _masked(self.rbm.hidden_units.draw(hidden, self.backend), kept)

    def _downward(self, rbm: Network, states: Array) -> Array:
        return rbm.units.draw(rbm.conditional([None, states], 0, self.backend), self.backend)

    def _draw_gaps(self, visible: Array, missing: Array) -> Array:
        kept = self._mask(len(visible))
        for _ in range(GAP_SWEEPS):
            drawn = self._downward(self.rbm, self._drawn(self._upward(self.rbm, visible), kept))
            visible = self.backend.xp.where(missing, drawn, visible)
        return visible

    def _sweeps(self, rbm: Network, states: Array, kept: Array | None) -> list[Array]:
        """From these hidden states, return the last visible states and their hidden means."""
        visible = self._downward(rbm, states)
        for _ in range(self.rule.gibbs_steps - 1):
            visible = self._downward(rbm, self._drawn(self._upward(rbm, visible), kept))
        return [visible, self._upward(rbm, visible)]

    def _run_chains(self, hidden: Array, kept: Array | None) -> list[Array]:
        """As ``_sweeps``, for the persistent chains, which keep the states of all hidden units."""
        xp, rbm, count = self.backend.xp, self.rbm, self.rule.n_chains or len(hidden)
        if self.variables.fast:
            pairs = zip(rbm.layers[0], self.variables.fast, strict=True)
            rbm = replace(rbm, layers=[Parameters(*(slow + fast for slow, fast in pairs))])
        if len(self._chains) < count:
            means = xp.concat([hidden] * -(-count // len(hidden)))[:count]
            started = rbm.hidden_units.draw(means, self.backend)[len(self._chains) :]
            self._chains = xp.concat([self._chains, started])
        model = self._sweeps(rbm, _masked(self._chains[:count], kept), kept)
        self._chains[:count] = rbm.hidden_units.draw(model[1], self.backend)
        return model


def _masked(hidden: Array, kept: Array | None) -> Array:
    return hidden if kept is None else hidden * kept[: len(hidden)]


class Sampled(Contrastive):
    """cd and pcd on a ``Sampler``, whose chains are visible states in main memory."""

    is_recordable = False

    def __init__(
        self, start: Parameters, mean: np.ndarray, units: Units, rule: UpdateRule, sampler: Sampler
    ) -> None:
        super().__init__(start, mean, units, rule, HOST)
        self._sampler = sampler

    def start_epoch(self, rows: Rows, order: np.ndarray) -> np.ndarray:
        self._whole_batch = min(self.rule.batch_size, len(order))
        return super().start_epoch(rows, order)

    def read(self, index: np.ndarray) -> np.ndarray:
        self._sampler.load(self.rbm.layers[0], self.rule.up, self.rule.down)
        return np.ascontiguousarray(self.visible(index), np.float32)

    def pace(self, batch: np.ndarray, rate: float, solver: Solver) -> float:
        """A short last batch is a noisier guide, so it gets a shorter step."""
        return len(batch) / self._whole_batch

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if self.rule.algorithm == "cd":
            self._chains = batch.copy()
        elif len(self._chains) == 0:
            count = self.rule.n_chains or self.rule.batch_size
            self._chains = np.resize(batch, (count, batch.shape[1]))
        self._sampler.sweep(self._chains, self.rule.gibbs_steps)
        return self._sampler.gradient(batch, self._chains, self.variables.offsets)

    def visible(self, index: np.ndarray) -> np.ndarray:
        """Return what the RBM's visible units are at these rows."""
        return super().read(index)

    def _draw_gaps(self, visible: np.ndarray, missing: np.ndarray) -> np.ndarray:
        for _ in range(GAP_SWEEPS):
            drawn = visible.copy()
            self._sampler.sweep(drawn, 1)
            visible = np.where(missing, drawn, visible)
        return visible


class MeanField(Gradient):
    """All layers of a DBM, centred: the data's statistics by mean field, the model's by pcd."""

    is_recordable = True

    def __init__(
        self, start: Network, mean: np.ndarray, rule: UpdateRule, backend: NumpyBackend
    ) -> None:
        super().__init__(mean, rule, backend)
        weights = [self._put(layer.weights) for layer in start.layers]
        biases = list(map(self._put, start.biases))
        layers = list(map(Parameters, weights, biases, biases[1:]))
        self._dbm = replace(start, units=start.units.on(backend), layers=layers)
        self.variables = Variables(weights, biases, project=WeightProjection(start.units, backend))
        self._chains: list[Array] = []

    def read(self, index: Array) -> list[Array]:
        return mean_field(self._dbm, *self.batches.read(index), self.backend)

    def __call__(self, batch: list[Array]) -> list[Array]:
        dbm, backend = self._dbm, self.backend
        if not self._chains:
            self.variables.offsets = [self._put(self.mean), *(x.mean(0) for x in batch[1:])]
            pairs = zip(dbm.layer_units, batch, strict=True)
            self._chains = [units.draw(means, backend) for units, means in pairs]
        states = list(self._chains)
        dbm.sweep(states, backend, order=(*dbm.even, *dbm.odd) * self.rule.gibbs_steps)
        for chain, state in zip(self._chains, states, strict=True):
            chain[:] = state
        return contrast(batch, self._chains, self.variables.offsets, backend)

    def parameters(self) -> list[Parameters]:
        return [Parameters(*map(self.backend.get, layer)) for layer in self._dbm.layers]


def mean_field(
    network: Network, visible: Array, missing: Array | None, backend: NumpyBackend
) -> list[Array]:
    """Return every layer's means after a fixed number of sweeps."""
    means = network.upward_pass(visible, backend)
    from_visible = network.from_below(means, 1)
    for _ in range(MEAN_FIELD_SWEEPS):
        network.mean_field_sweep(means, missing, from_visible, backend)
    return means
