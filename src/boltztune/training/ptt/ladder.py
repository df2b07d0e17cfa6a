"""Parallel trajectory tempering, after Béreux, Decelle, Furtlehner, Rosset and Seoane (2024).

Chains cannot cross between distant modes, but they can swap with samples of a slightly earlier
model, in which the modes have their right shares.
"""

import numpy as np

from boltztune.engines.gibbs import Sampler
from boltztune.engines.population import effective_size, resample
from boltztune.machine.network import Parameters
from boltztune.training.ptt.jumps import Jumps
from boltztune.training.ptt.trajectory import AisEstimate, Trajectory

RESERVOIR_PER_CHAIN, LEAST_RESERVOIR = 10, 1000
SWAP_STEPS = 4  # each chain is offered a swap once in so many steps
FREEZING_ACCEPTANCE, SMOOTHING = 0.4, 0.3
LEAST_SURVIVORS = 0.02  # share of the reservoir that must carry over to the next checkpoint
REFILL_SWEEPS = 6
PLANNED_STEPS = 40  # between checkpoints; the rate is held back so that they come no faster
STALE_STEPS = 400  # since the checkpoint; going back to it would lose them all
RECOVERY_STEPS = 250  # in which a rate that is held back doubles again, early in a training
LEAST_CLIMB_SWEEPS = 40
JUMPING_SHARE = 0.5  # if all went to a mode that has outgrown the others, those would be lost
N_SCOUTS, NEW_SCOUTS, SCOUT_SWEEPS = 256, 32, 4
RESCUING_LEAD, RESCUE_SWEEPS = 2.0, 20  # the lead is in nats


class Ladder:
    """The last checkpoint, a reservoir of its samples, and the trajectory that led there."""

    def __init__(
        self, trajectory: Trajectory, frozen: Sampler, start: Parameters, n_chains: int, seed: int
    ) -> None:
        self._trajectory, self._frozen, self._rng = trajectory, frozen, np.random.default_rng(seed)
        self._size = max(RESERVOIR_PER_CHAIN * n_chains, LEAST_RESERVOIR)
        self._brake, self._highest_rate = 1.0, 1e-30
        self._n_steps, self._acceptance = 0, 1.0
        self.checkpoint = start
        self._reservoir = trajectory.draw_at_origin(self._size)
        self._scouts = trajectory.draw_at_origin(N_SCOUTS)
        self.rebuild(start, 0)

    def draw(self, count: int | None = None) -> np.ndarray:
        """Return some of the reservoir's samples, or all."""
        return self._reservoir[self._rng.permutation(len(self._reservoir))[:count]]

    @property
    def is_outrun(self) -> bool:
        return self._acceptance < FREEZING_ACCEPTANCE

    @property
    def is_stale(self) -> bool:
        return self._n_steps > STALE_STEPS

    def brake(self, rate: float) -> float:
        """Return this step's factor for the rate. It recovers ever less as the rate falls."""
        self._highest_rate = max(self._highest_rate, rate)
        recovery = rate / self._highest_rate / RECOVERY_STEPS
        self._brake = min(1.0, self._brake * 2**recovery)
        return self._brake

    def swap(self, chains: np.ndarray, present: Sampler) -> None:
        """Offer some chains x a sample y each: ``min(1, exp(ΔF(x) − ΔF(y)))``, ``ΔF = F − F_c``."""
        self._n_steps += 1
        own = chains[self._n_steps % min(SWAP_STEPS, len(chains)) :: SWAP_STEPS]
        places = self._rng.choice(len(self._reservoir), len(own), replace=False)
        both = np.concatenate([own, self._reservoir[places]])
        gains = self._gains(both, present)
        chances = np.exp(np.minimum(gains[len(own) :] - gains[: len(own)], 0))
        taken = self._rng.random(len(own)) < chances
        self._reservoir[places[taken]], own[taken] = own[taken], both[len(own) :][taken]
        weight = SMOOTHING * min(1, len(own) / 32)
        self._acceptance += weight * (float(chances.mean()) - self._acceptance)

    def jump(self, jumps: Jumps, chains: np.ndarray, present: Sampler) -> float:
        """Move chains and reservoir, each by its own model. Return the share that took an offer."""
        jumps.move(chains, present, JUMPING_SHARE)
        return jumps.move(self._reservoir, self._frozen, JUMPING_SHARE)

    def scouts(self, present: Sampler) -> np.ndarray:
        """Return chains that are never resampled, so that they stay in modes without rows or mass.

        Some start anew, half from the reservoir and half from the model without weights.
        """
        half = NEW_SCOUTS // 2
        new = np.concatenate([self.draw(half), self._trajectory.draw_at_origin(half)])
        self._scouts[self._rng.choice(N_SCOUTS, NEW_SCOUTS, replace=False)] = new
        present.sweep(self._scouts, SCOUT_SWEEPS)
        return self._scouts

    def rescue(self, rows: np.ndarray, chains: np.ndarray, present: Sampler) -> None:
        """Move a chain to a row that has gained far more than any chain since the checkpoint.

        Its mode has lost its last sample. The rows would go on raising it, with no chain to push
        back, until it had nearly all the mass. A row that is merely overfitted loses its lead in
        a few sweeps.
        """
        gains = self._gains(np.concatenate([rows, chains]), present)
        least, best = gains[len(rows) :].max() + RESCUING_LEAD, gains[: len(rows)].argmax()
        if gains[best] > least:
            scout = rows[[best]]
            present.sweep(scout, RESCUE_SWEEPS)
            if self._gains(scout, present)[0] > least:
                chains[self._rng.integers(len(chains))] = scout[0]

    def freeze(self, parameters: Parameters, present: Sampler) -> bool:
        """Make the present model the checkpoint. Return False if it has run too far ahead."""
        carried = self.carried_to(present)
        if carried is None:
            self._brake /= 2
            self._n_steps, self._acceptance = 0, 1.0
            return False
        self._brake *= float(np.clip(self._n_steps / PLANNED_STEPS, 0.5, 1.5))
        self._reservoir = carried
        self._trajectory.add(parameters, carried)
        self._settle_on(parameters)
        return True

    def carried_to(self, model: Sampler) -> np.ndarray | None:
        """Return the reservoir, resampled for a model near the checkpoint. None if it is far."""
        gains = self._gains(self._reservoir, model)
        if not effective_size(gains) > LEAST_SURVIVORS * len(gains):
            return None
        states = self._reservoir[resample(gains, len(gains), self._rng)]
        model.sweep(states, REFILL_SWEEPS)
        return states

    def rebuild(self, parameters: Parameters, work: float, least: int = 0) -> AisEstimate:
        """Replace the reservoir by new samples of these parameters, which have climbed from W = 0.

        Each resampling shifts the modes' shares by chance, and the training makes up for the shift
        as if it were real. This clears what has built up. ``work`` counts sweeps of one chain.
        """
        self._trajectory.add(parameters, self._reservoir)
        count = max(self._size, least)
        climb = self._trajectory.climb(count, max(int(work / count), LEAST_CLIMB_SWEEPS))
        self.restock(climb.states)
        self._settle_on(parameters)
        return climb

    def restock(self, states: np.ndarray) -> None:
        self._reservoir = states.copy()

    def _gains(self, states: np.ndarray, model: Sampler) -> np.ndarray:
        return model.log_weights(states) - self._frozen.log_weights(states)

    def _settle_on(self, parameters: Parameters) -> None:
        self.checkpoint, self._n_steps, self._acceptance = parameters, 0, 1.0
        self._frozen.load(parameters)
