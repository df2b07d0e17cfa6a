"""ptt's gradient: that of pcd, whitened, with chains that swap with an earlier model's samples."""

from collections import deque
from dataclasses import replace

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.choice import open_sampler
from boltztune.engines.gibbs import Sampler
from boltztune.engines.gradients.base import Batches
from boltztune.engines.gradients.contrastive import Sampled, mean_field
from boltztune.engines.rule import UpdateRule, any_diverged
from boltztune.engines.solver import Solver
from boltztune.machine.backends import HOST, NumpyBackend
from boltztune.machine.bipartite import as_layers, as_rbm, link, sides
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.training.ptt.jumps import Jumps
from boltztune.training.ptt.ladder import Ladder
from boltztune.training.ptt.trajectory import AisEstimate, Trajectory
from boltztune.training.ptt.whitening import Whitener

DEFAULT_CHAINS = 200
WHITENING_STEPS, WHITENING_ROWS = 25, 512
RESCUE_STEPS = 4
JUMP_STEPS, ANCHOR_ROWS = 100, 768
USEFUL_JUMPS, LONGEST_PAUSE = 0.2, 16  # the fewer chains move, the longer until the next try
OTHER_PASSES = 3  # the gradient and the swaps cost about as much as this many sweeps
TYPICAL_ROWS, MARGIN = 1024, 0.05


class Tempered(Sampled):
    """``work`` is what the training has cost so far, in sweeps of one chain."""

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        rule: UpdateRule,
        seed: int,
        engine: str,
    ) -> None:
        def sampler(name: str) -> Sampler:
            return open_sampler(rbm, derive_seed(seed, name), engine, mean)

        rbm = rule.rbm(units, Parameters(*(x.astype(np.float32) for x in start)))
        super().__init__(start, mean, units, rule, sampler("chains"))
        self.engine, self._n_chains, self._n_steps = engine, rule.n_chains or DEFAULT_CHAINS, 0
        path = Trajectory(rbm, sampler("climbs"), derive_seed(seed, "origin"))
        swaps = derive_seed(seed, "swaps")
        self.ladder = Ladder(path, sampler("checkpoint"), rbm.layers[0], self._n_chains, swaps)
        self._chains = self.ladder.draw(self._n_chains)
        rng = np.random.default_rng(derive_seed(seed, "whitening"))
        power = 0.5 if rule.solver == "adam" else 1.0  # half before Adam, and half after
        self._whiteners = [Whitener(size, power, rng) for size in start.weights.shape]
        self.variables.whiten = self._whiten
        self._batches = deque[np.ndarray](maxlen=-(-ANCHOR_ROWS // rule.batch_size))
        self._next_jump, self.jumped = JUMP_STEPS, 0.0
        self._for_jumps = NumpyBackend(derive_seed(seed, "jumps"))

    @property
    def work(self) -> int:
        return self._n_steps * self._n_chains * (self.rule.gibbs_steps + OTHER_PASSES)

    @property
    def is_mixing(self) -> bool:
        """Whether so many chains jump that the modes' shares stay right by that alone."""
        return self.jumped > USEFUL_JUMPS

    def jumps(self) -> Jumps:
        """Return offers near the latest rows and the ladder's scouts."""
        anchors = [*self._batches, self.ladder.scouts(self._sampler)]
        return Jumps(self.rbm, np.concatenate(anchors)[-2 * ANCHOR_ROWS :], self._for_jumps)

    def pace(self, batch: np.ndarray, rate: float, solver: Solver) -> float:
        """Swap, and go back to the last checkpoint if the model has run too far ahead of it."""
        ladder, share = self.ladder, super().pace(batch, rate, solver)
        self._batches.append(batch)
        if self._n_steps % RESCUE_STEPS == 0:
            ladder.rescue(batch, self._chains, self._sampler)
        ladder.swap(self._chains, self._sampler)
        jumps = self._n_steps == self._next_jump and not any_diverged(*self.rbm.layers[0])
        # Without jumps to undo it, each further checkpoint would add the noise of a resampling.
        is_due = ladder.is_outrun or (jumps and self.is_mixing and ladder.is_stale)
        if is_due and not ladder.freeze(super().parameters(), self._sampler):
            solver.restart_at(ladder.checkpoint)
            self._sampler.load(ladder.checkpoint)
            self._chains = ladder.draw(self._n_chains)
        if jumps:
            self.jumped = (self.jumped + ladder.jump(self.jumps(), self._chains, self._sampler)) / 2
            pause = USEFUL_JUMPS / max(self.jumped, USEFUL_JUMPS / LONGEST_PAUSE)
            self._next_jump += round(JUMP_STEPS * max(pause, 1))
        return share * ladder.brake(share * rate)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if self._n_steps % WHITENING_STEPS == 0 and not any_diverged(*self.rbm.layers[0]):
            rows = np.concatenate(self._batches)[-WHITENING_ROWS:]
            self._whiteners[0].follow(rows)
            self._whiteners[1].follow(self.rbm.conditional([rows], 1))
        self._n_steps += 1
        return super().__call__(batch)

    def climb(self, top: Parameters, work: float, least_chains: int = 0) -> AisEstimate:
        """Sample a model near the present one with new chains, and go on from those."""
        climb = self.ladder.rebuild(top, work, least_chains)
        self.restock(climb.states)
        return climb

    def stock(self) -> np.ndarray:
        """Return the reservoir and the chains."""
        return np.concatenate([self.ladder.draw(), self._chains])

    def restock(self, states: np.ndarray) -> None:
        """Go on from these samples of the model that was last climbed to."""
        self.ladder.restock(states)
        self._chains = self.ladder.draw(self._n_chains)

    def _whiten(self, steps: list[np.ndarray]) -> None:
        (below, above), (weights, visible_bias, hidden_bias) = self._whiteners, steps
        below.damp(weights)
        above.damp_columns(weights)
        below.damp(visible_bias)
        above.damp(hidden_bias)


class JointlyTempered(Tempered):
    """A DBM, whose even and odd layers are the two sides of one RBM, with data by mean field."""

    def __init__(
        self, start: Network, rows: Rows, rule: UpdateRule, seed: int, engine: str
    ) -> None:
        rbm, self._dbm, self._data = as_rbm(start), start, Batches(rows, rows.mean, HOST)
        typical = self._even_means(start, rows.evenly_spaced(TYPICAL_ROWS))
        super().__init__(_faded(rbm, typical, rows), typical.mean(0), rbm.units, rule, seed, engine)
        links, ties = np.zeros_like(rbm.layers[0].weights), self.variables.project
        for level in range(len(start.layers)):
            link(start, links, level)[:] = 1
        self.variables.project = lambda weights: ties(np.multiply(weights, links, out=weights))
        self._rows, self.batches = rows, self._data

    def parameters(self) -> list[Parameters]:
        return as_layers(self._dbm, self.rbm.layers[0])

    def visible(self, index: np.ndarray) -> np.ndarray:
        return self._even_means(replace(self._dbm, layers=self.parameters()), index)

    def _even_means(self, dbm: Network, index: np.ndarray) -> np.ndarray:
        """At the fixed point, the odd layers' means are the RBM's conditionals given these."""
        return sides(dbm, mean_field(dbm, *self._data.read(index), HOST))[0]


def _faded(rbm: Network, typical: np.ndarray, rows: Rows) -> Parameters:
    """Weaken the pretrained weights until the model has one mode, at the rows' means.

    Pretraining leaves some modes with almost no mass. Chains would not be there when they grow.
    """
    hidden_mean = rbm.conditional([typical], 1).mean(0).clip(MARGIN, 1 - MARGIN)
    mean = typical.mean(0)
    mean[rows.units.n_units :] = mean[rows.units.n_units :].clip(MARGIN, 1 - MARGIN)
    weights = rbm.layers[0].weights
    spread = np.sqrt(typical.var(0))[:, None] * weights * np.sqrt(hidden_mean * (1 - hidden_mean))
    weights = weights / max(1, np.linalg.norm(spread, 2))
    visible_bias = rbm.units.independent_bias(mean, 1e-3) - weights @ hidden_mean
    hidden_bias = rbm.hidden_units.independent_bias(hidden_mean, MARGIN) - mean @ weights
    return Parameters(*(x.astype(np.float32) for x in (weights, visible_bias, hidden_bias)))
