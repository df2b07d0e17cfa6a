"""RBM training on a ``Sampler``: ptt, and cd or pcd with ``n_chains``, Adam or an L1 penalty."""

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.batches import Batches, batch_error
from boltztune.engines.constants import OFFSET_RATE
from boltztune.engines.dense import GAP_SWEEPS
from boltztune.engines.fused.chains.learning import penalise, propose
from boltztune.engines.gibbs import Gradient, Sampler
from boltztune.engines.protocol import DEFAULT_CHAINS, Settings, any_diverged
from boltztune.engines.samplers import open_sampler
from boltztune.engines.tempering import Ladder
from boltztune.engines.ties import Ties
from boltztune.engines.trajectory import Climb, Trajectory
from boltztune.engines.whitening import Whitener
from boltztune.machine.backends import HOST
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

WHITENING_STEPS, WHITENING_ROWS = 25, 512
RESCUE_STEPS = 4
OTHER_PASSES = 3  # the gradient and the swaps cost about as much as this many sweeps


class ChainTrainer:
    """An RBM in training. Weights outside ``links``, if that mask is given, stay 0."""

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        settings: Settings,
        seed: int,
        *,
        fused: bool = True,
        links: np.ndarray | None = None,
    ) -> None:
        self._settings, self._units, self._mean, self._links = settings, units, mean, links
        self._shape = n_visible, n_hidden = start.weights.shape

        def sampler(name: str) -> Sampler:
            return open_sampler(units, n_hidden, mean, derive_seed(seed, name), fused=fused)

        self._sampler = sampler("chains")
        self._offsets = np.zeros(n_visible, np.float32), np.zeros(n_hidden, np.float32)
        if settings.centering:
            self._offsets[0][:], self._offsets[1][:] = mean, 0.5
        self._ties = Ties(units)

        # The weights are padded as the sampler's gradient is, so that a step is one flat pass.
        self._sampler.load(start)
        row = mean[None].astype(np.float32)
        self._padded = np.zeros_like(self._sampler.gradient(row, row, self._offsets).weights)
        biases = np.zeros(n_visible, np.float32), np.zeros(n_hidden, np.float32)
        self._current = Parameters(self._padded[:n_visible, :n_hidden], *biases)
        self._moments = [np.zeros((2, x.size), np.float32) for x in (self._padded, *biases)]
        self._restore(start)

        self._n_chains = settings.n_chains or settings.batch_size
        self._chains = np.zeros((0, n_visible), np.float32)
        self._ladder: Ladder | None = None
        self._batches: Batches | None = None
        self._n_steps = 0
        rng = np.random.default_rng(derive_seed(seed, "whitening"))
        power = 0.5 if settings.solver == "adam" else 1.0  # half before Adam, and half after
        self._whiteners = [Whitener(size, power, rng) for size in self._shape]
        self._recent_rows = np.zeros((0, n_visible), np.float32)
        if settings.algorithm == "ptt":
            self._n_chains, first = settings.n_chains or DEFAULT_CHAINS, self.parameters()
            path = Trajectory(units, first, sampler("climbs"), derive_seed(seed, "origin"))
            swaps = derive_seed(seed, "swaps")
            self._ladder = Ladder(path, sampler("checkpoint"), first, self._n_chains, swaps)
            self._chains = self._ladder.draw(self._n_chains)

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        batches, size = self._batches_of(rows), self._settings.batch_size
        for start in range(0, len(order), size):
            index = order[start : start + size]
            visible, missing = batches.read(index)
            if missing is not None:
                for _ in range(GAP_SWEEPS):
                    drawn = visible.copy()
                    self._sampler.sweep(drawn, 1)
                    visible = np.where(missing, drawn, visible)
                batches.remember(index, visible)
            # A short last batch is a noisier guide, so it gets a shorter step.
            share = len(index) / min(size, len(order))
            self.step(visible, share * learning_rate, share * decay)

    def step(self, visible: np.ndarray, learning_rate: float, decay: float) -> None:
        """Learn from one batch of states without gaps."""
        settings, ladder = self._settings, self._ladder
        visible = np.ascontiguousarray(visible, np.float32)
        if settings.algorithm == "cd":
            self._chains = visible.copy()
        elif len(self._chains) == 0:
            self._chains = np.resize(visible, (self._n_chains, visible.shape[1]))
        # Divergence is reported by the caller, after the epoch.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            if ladder is not None:
                if self._n_steps % RESCUE_STEPS == 0:
                    ladder.rescue(visible, self._chains, self._sampler)
                ladder.swap(self._chains, self._sampler)
                if ladder.is_outrun and not ladder.freeze(self.parameters(), self._sampler):
                    self._restore(ladder.checkpoint)
                    self._chains = ladder.draw(self._n_chains)
                brake = ladder.brake(learning_rate)
                learning_rate, decay = brake * learning_rate, brake * decay
            self._sampler.sweep(self._chains, settings.gibbs_steps)
            gradient = self._sampler.gradient(visible, self._chains, self._offsets)
            if ladder is not None:
                self._follow_covariances(visible)
            self._learn(gradient, float(learning_rate), float(decay))
            self._sampler.load(self._current, settings.up, settings.down)

    @property
    def work(self) -> int:
        return self._n_steps * self._n_chains * (self._settings.gibbs_steps + OTHER_PASSES)

    def climb(self, top: Parameters, work: float, least_chains: int = 0) -> Climb:
        assert self._ladder is not None, "only ptt has a ladder"
        climb = self._ladder.rebuild(top, work, least_chains)
        self.restock(climb.states)
        return climb

    def carried_to(self, model: Sampler) -> np.ndarray | None:
        assert self._ladder is not None, "only ptt has a ladder"
        return self._ladder.carried_to(model)

    def stock(self) -> np.ndarray:
        assert self._ladder is not None, "only ptt has a ladder"
        return np.concatenate([self._ladder.draw(), self._chains])

    def restock(self, states: np.ndarray) -> None:
        assert self._ladder is not None, "only ptt has a ladder"
        self._ladder.restock(states)
        self._chains = self._ladder.draw(self._n_chains)

    def error(self, rows: Rows, index: np.ndarray) -> float:
        rbm = Network(self._units, [self._current], up=self._settings.up, down=self._settings.down)
        return batch_error(rbm, *self._batches_of(rows).read(index))

    def has_diverged(self) -> bool:
        return any_diverged(*self._current)

    def parameters(self) -> Parameters:
        return Parameters(*(array.copy() for array in self._current))

    def _batches_of(self, rows: Rows) -> Batches:
        if self._batches is None or self._batches.rows is not rows:
            self._batches = Batches(rows, self._mean, HOST)
        return self._batches

    def _restore(self, parameters: Parameters) -> None:
        for array, values, moments in zip(self._current, parameters, self._moments, strict=True):
            array[:], moments[0] = values, 0
        self._sampler.load(self._current, self._settings.up, self._settings.down)

    def _follow_covariances(self, visible: np.ndarray) -> None:
        below, above = self._whiteners
        steps_left = -self._n_steps % WHITENING_STEPS
        if steps_left * len(visible) < WHITENING_ROWS:
            self._recent_rows = np.concatenate([visible, self._recent_rows])[:WHITENING_ROWS]
        if steps_left == 0 and not self.has_diverged():
            below.follow(self._recent_rows)
            above.follow(Network(self._units, [self._current]).conditional([self._recent_rows], 1))

    def _learn(self, gradient: Gradient, rate: float, decay: float) -> None:
        """Step in the centred parameters, and shift the biases by what that does to them."""
        settings, (n_visible, n_hidden) = self._settings, self._shape
        self._n_steps += 1
        is_adam, l1_penalty = settings.solver == "adam", settings.l1_penalty
        steps, learnt = gradient[:3], (self._padded, *self._current[1:])
        if self._ladder is not None and rate > 0:
            # The penalties must be whitened with the rest, or they would settle somewhere else.
            penalise(self._padded.reshape(-1), steps[0].reshape(-1), l1_penalty, decay / rate)
            l1_penalty = decay = 0.0
            self._constrain(steps[0])  # or the slopes that cannot be followed would leak in
            self._whiten(steps)
        self._constrain(steps[0])
        rule = self._n_steps * is_adam, rate, settings.momentum
        penalties = (decay, l1_penalty), (0.0, 0.0), (0.0, 0.0)
        for values, step, moments, own in zip(learnt, steps, self._moments, penalties, strict=True):
            propose(values.reshape(-1), step.reshape(-1), *moments, *rule, *own)
        if self._ladder is not None and is_adam:  # it has rescaled each weight by itself
            self._whiten(steps)
        if is_adam or l1_penalty:
            self._constrain(steps[0])
        for values, step in zip(learnt, steps, strict=True):
            values += step
        if settings.centering:
            (visible_offset, hidden_offset), change = self._offsets, steps[0][:n_visible, :n_hidden]
            self._current.visible_bias[:] -= settings.down * (change @ hidden_offset)
            self._current.hidden_bias[:] -= settings.up * (visible_offset @ change)
            hidden_offset += OFFSET_RATE * (gradient.hidden_mean - hidden_offset)

    def _whiten(self, steps: tuple[np.ndarray, ...]) -> None:
        (below, above), (weights, visible_bias, hidden_bias) = self._whiteners, steps
        below.damp(weights[: len(visible_bias)])
        above.damp_columns(weights[: len(visible_bias)])
        below.damp(visible_bias)
        above.damp(hidden_bias)

    def _constrain(self, weights: np.ndarray) -> None:
        if self._links is not None:
            weights[: self._shape[0], : self._shape[1]] *= self._links
        self._ties.project(weights)
