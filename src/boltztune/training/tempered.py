"""What a stage does about ptt's ladder, as its epochs go by and at the end.

A climb can only reach the modes that the trajectory leads to. So each is checked by annealing,
which looks for modes in other ways.
"""

import math

import numpy as np

from boltztune.engines.population import resampled
from boltztune.engines.protocol import Climber
from boltztune.inference.annealing import Annealer
from boltztune.inference.equilibrium import Equilibrium
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network

RENEWALS = (0.3, 0.6, 0.8, 0.92)  # shares of the epochs after which the reservoir is drawn anew
RENEWAL_EFFORT, FINAL_EFFORT = 0.02, 0.15  # beside the work of the training so far
FINAL_CHAINS, LEAST_FINAL_SWEEPS = 4096, 100
WANTED_STDERR, SECOND_EFFORT = 0.15, 5  # a last climb that errs more is repeated, more slowly
CHECKING_CHAINS, LEAST_TEMPERATURES = 256, 100
N_STARTS = 128
TOLERATED_SHORTFALL = 0.3  # nats, beyond three standard errors


def is_renewal_due(n_done: int, n_epochs: int) -> bool:
    return any(n_done - 1 < share * n_epochs <= n_done for share in RENEWALS)


def renew(trainer: Climber, rbm: Network, starts: np.ndarray, seed: int) -> None:
    """Fill the reservoir by a climb, or by annealing if that finds more of the model's mass."""
    work, backend = RENEWAL_EFFORT * trainer.work, NumpyBackend(seed)
    climb = trainer.climb(rbm.layers[0], work)
    annealer, count = Annealer(rbm, starts, backend), len(climb.states)
    annealed = annealer.run(count // 2, _temperatures(work, count // 2), resampling=True)
    if annealed.log_z > climb.log_z:
        states = annealed.states[resampled(annealed.log_weights, count, backend.rng)]
        annealer.sampler.sweep(states, 10)
        trainer.restock(states)


def conclude(trainer: Climber, rbm: Network, starts: np.ndarray, seed: int) -> Equilibrium | None:
    """Return the model's log Z and samples, or None if the climb has missed some of its mass."""
    work = max(FINAL_EFFORT * trainer.work, LEAST_FINAL_SWEEPS * FINAL_CHAINS)
    climb = trainer.climb(rbm.layers[0], work, FINAL_CHAINS)
    if climb.stderr > WANTED_STDERR:
        climb = trainer.climb(rbm.layers[0], SECOND_EFFORT * work, FINAL_CHAINS)
    annealer = Annealer(rbm, starts, NumpyBackend(seed))
    check = annealer.run(CHECKING_CHAINS, _temperatures(work / 5, CHECKING_CHAINS))
    if check.log_z - climb.log_z > TOLERATED_SHORTFALL + 3 * math.hypot(check.stderr, climb.stderr):
        return None
    return Equilibrium.of(rbm, climb, seed)


def _temperatures(work: float, n_chains: int) -> int:
    return max(int(work / n_chains), LEAST_TEMPERATURES)
