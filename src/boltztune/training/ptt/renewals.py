"""What a stage does about ptt's ladder, as its epochs go by and at the end.

A climb can only reach the modes that the trajectory leads to. So each is checked by annealing,
which looks for modes in other ways.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from boltztune.engines.choice import open_sampler
from boltztune.engines.population import resample
from boltztune.inference.annealing import Annealer
from boltztune.inference.equilibrium import TemperedState
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.training.ptt.gradient import Tempered
from boltztune.training.ptt.ladder import REFILL_SWEEPS
from boltztune.training.ptt.rebalancing import rebalance
from boltztune.training.ptt.trajectory import AisEstimate

FINAL_CHAINS, LEAST_FINAL_SWEEPS, FINAL_EFFORT = 4096, 100, 0.15
WANTED_STDERR, SECOND_EFFORT = 0.15, 5  # a last climb that errs more is repeated, more slowly
RIVAL_CHAINS, CHECKING_CHAINS, LEAST_TEMPERATURES = 640, 256, 100
MOST_ANNEALED = 0.7  # of a reservoir: a mode that has outgrown the others must not displace them
RETAINED_SHARE = 0.25  # of a renewed reservoir is old, or a mode that new chains miss would be lost
N_BRIDGES, JUMPS_PER_SAMPLE = 8, 1.5
N_STARTS, SETTLING_SWEEPS = 4096, 10
TOLERATED_SHIFT = 0.5  # of the samples' mean free energy, in its standard deviations
TOLERATED_SHORTFALL = 0.3  # nats, beyond three standard errors


class Renewal(NamedTuple):
    effort: float  # beside the work of the training so far
    least_chains: int = 0
    only_checks: bool = False  # the reservoir stays, unless annealing finds a mode that it lacks


# By the share of the epochs after which it is due. The model keeps the errors of the large one.
RENEWALS = {
    **dict.fromkeys((0.86, 0.92, 0.96), Renewal(0.01, only_checks=True)),
    **dict.fromkeys((0.2, 0.35, 0.5, 0.65), Renewal(0.015)),
    0.78: Renewal(0.1, FINAL_CHAINS),
}


def renewal_due(n_done: int, n_epochs: int) -> Renewal | None:
    due = [x for share, x in RENEWALS.items() if n_done - 1 < share * n_epochs <= n_done]
    return due[-1] if due else None


def renew(
    renewal: Renewal, gradient: Tempered, rbm: Network, starts: np.ndarray, seed: int
) -> None:
    """Fill the reservoir by a climb and by annealing, in proportion to the mass that each finds."""
    if gradient.is_mixing and not renewal.only_checks:
        return
    work, backend = renewal.effort * gradient.work, NumpyBackend(seed)
    annealer, old = Annealer(rbm, starts, backend, gradient.engine), gradient.stock()
    kept = gradient.ladder.carried_to(annealer.sampler) if renewal.only_checks else None
    climb = gradient.climb(rbm.layers[0], work, renewal.least_chains)
    annealed = annealer.run(RIVAL_CHAINS, _temperatures(work / 2, RIVAL_CHAINS), resampling=True)
    states, excess = climb.states if kept is None else kept, annealed.log_z - climb.log_z
    if kept is None or excess > TOLERATED_SHORTFALL + 2 * climb.stderr:
        count = max(int(len(states) * min(special.expit(excess), MOST_ANNEALED)), 1)
        newcomers = annealed.states[resample(annealed.log_weights, count, backend.rng)]
        annealer.sampler.sweep(newcomers, SETTLING_SWEEPS)
        states[_some_of(states, count, backend)] = newcomers
    if kept is None:
        count = int(RETAINED_SHARE * len(states))
        states[_some_of(states, count, backend)] = old[_some_of(old, count, backend)]
    gradient.restock(states)


def conclude(
    gradient: Tempered, rbm: Network, starts: np.ndarray, seed: int, *, rebalances: bool = False
) -> tuple[Network, TemperedState | None]:
    """Return the model with its log Z and samples; as it was and without, if mass was missed.

    ``rebalances`` lets the hidden biases be corrected. ``starts`` must then stand for the rows.
    """
    trained, carried = rbm, gradient.ladder.carried_to(open_sampler(rbm, seed, gradient.engine))
    work = max(FINAL_EFFORT * gradient.work, LEAST_FINAL_SWEEPS * FINAL_CHAINS)
    climb = gradient.climb(rbm.layers[0], work, FINAL_CHAINS)
    if gradient.is_mixing:
        climb = _bridged(gradient, rbm, climb.states, seed)
    elif climb.stderr > WANTED_STDERR:
        climb = gradient.climb(rbm.layers[0], SECOND_EFFORT * work, FINAL_CHAINS)
    if rebalances and (corrected := rebalance(rbm, climb, starts, seed, gradient.engine)):
        (rbm, climb), carried = corrected, None
        if gradient.is_mixing:
            climb = _bridged(gradient, rbm, climb.states, seed)
    annealer = Annealer(rbm, starts, NumpyBackend(seed), gradient.engine)
    check = annealer.run(CHECKING_CHAINS, _temperatures(work / 5, CHECKING_CHAINS))
    if check.log_z - climb.log_z > TOLERATED_SHORTFALL + 3 * math.hypot(check.stderr, climb.stderr):
        return trained, None  # a correction by such samples has raised the modes that they lack
    if carried is not None and len(carried) >= FINAL_CHAINS:
        annealer.sampler.sweep(carried, SETTLING_SWEEPS)
        if _are_alike(*map(annealer.sampler.log_weights, (carried, climb.states))):
            climb = climb._replace(states=carried)
    return rbm, TemperedState.above(rbm, climb.states, seed, climb.log_z, climb.stderr)


def _bridged(gradient: Tempered, rbm: Network, states: np.ndarray, seed: int) -> AisEstimate:
    """Let samples jump to the modes that their climb has lost, in groups that share no offers."""
    sampler, estimates = open_sampler(rbm, seed, gradient.engine), []
    for group in np.array_split(states, N_BRIDGES):
        for _ in range(math.ceil(JUMPS_PER_SAMPLE / gradient.jumped)):
            gradient.jumps().move(group, sampler)
            sampler.sweep(group, REFILL_SWEEPS)
        estimates.append(gradient.jumps().log_z(group, sampler))
    stderr = float(np.std(estimates, ddof=1)) / math.sqrt(N_BRIDGES)
    return AisEstimate(float(np.mean(estimates)), stderr, states)


def _some_of(states: np.ndarray, count: int, backend: NumpyBackend) -> np.ndarray:
    return np.resize(backend.rng.permutation(len(states)), count)


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(abs(first.mean() - second.mean()) < TOLERATED_SHIFT * second.std())


def _temperatures(work: float, n_chains: int) -> int:
    return max(int(work / n_chains), LEAST_TEMPERATURES)
