"""Estimating log Z, and checking the estimate. Every estimator here errs low when it fails."""

import math
from typing import NamedTuple

import numpy as np

from boltztune.engines.population import effective_size
from boltztune.inference.annealing import Annealer
from boltztune.inference.equilibrium import Equilibrium
from boltztune.inference.partition import least_log_z, reverse_log_z
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network

FEW_CHAINS = 5
TOLERATED_STDERR = 0.5  # nats; beyond it, one of the ladder's groups carries most of the weight
TOLERATED_GAP = 1.0  # nats between forward and reverse AIS, beyond three standard errors
TOLERATED_BREACH = 0.1  # nats below the floor, likewise: a floor can be all but exact


class Effort(NamedTuple):
    n_temperatures: int
    n_chains: int
    reverse: bool  # whether a second estimator checks the first


class Normaliser(NamedTuple):
    log_z: float
    stderr: float
    method: str
    reverse: float | None = None
    doubts: tuple[str, ...] = ()


def estimate(
    rbm: Network,
    starts: np.ndarray,
    equilibrium: Equilibrium | None,
    effort: Effort,
    backend: NumpyBackend,
) -> Normaliser:
    """Take the ladder's log Z, unless the floor or AIS shows that it has missed some mass."""
    if equilibrium is None:
        return _anneal(rbm, starts, effort, backend)
    ladder = Normaliser(equilibrium.log_z, equilibrium.stderr, "ladder")
    if ladder.stderr > TOLERATED_STDERR:
        ladder = ladder._replace(
            doubts=(f"log Z has a standard error of {ladder.stderr:.1f} nats",)
        )
    ladder = _held_to(least_log_z(rbm, starts), ladder)
    if ladder.method == "ladder" and not effort.reverse:
        return ladder
    annealed = _anneal(rbm, starts, effort._replace(reverse=False), backend)
    more = annealed.log_z - ladder.log_z
    is_refuted = more > 2 * math.hypot(annealed.stderr, ladder.stderr)
    is_bettered = more > 0 and annealed.stderr < ladder.stderr
    return annealed if is_refuted or is_bettered or ladder.method == "floor" else ladder


def _anneal(rbm: Network, starts: np.ndarray, effort: Effort, backend: NumpyBackend) -> Normaliser:
    annealer = Annealer(rbm, starts, backend)
    chains = annealer.run(effort.n_chains, effort.n_temperatures)
    floor = least_log_z(rbm, np.concatenate([starts, annealer.scouts, chains.states]))
    doubts, high = _lopsided(chains.log_weights, "AIS"), None
    if effort.reverse:
        rows = np.resize(starts, (effort.n_chains, starts.shape[1]))
        each = reverse_log_z(rbm, annealer.sampler, rows, effort.n_temperatures)
        high, high_stderr = max(float(each.mean()), floor), each.std(ddof=1) / math.sqrt(len(each))
        if high - chains.log_z > TOLERATED_GAP + 3 * math.hypot(chains.stderr, high_stderr):
            doubts.append(f"Forward and reverse AIS disagree by {high - chains.log_z:.1f} nats")
            doubts += _lopsided(-each, "reverse AIS")
    return _held_to(floor, Normaliser(chains.log_z, chains.stderr, "ais", high, tuple(doubts)))


def _lopsided(log_weights: np.ndarray, name: str) -> list[str]:
    size, count = effective_size(log_weights), len(log_weights)
    if size >= min(FEW_CHAINS, count / 4):
        return []
    return [f"About {size:.0f} of {name}'s {count} chains carry all the weight"]


def _held_to(floor: float, found: Normaliser) -> Normaliser:
    breach = floor - found.log_z
    if breach <= TOLERATED_BREACH + min(3 * found.stderr, 1.0):
        return found._replace(log_z=max(found.log_z, floor))
    doubt = f"The estimate of log Z was {breach:.1f} nats below a proven floor, which replaces it"
    return found._replace(log_z=floor, method="floor", doubts=(*found.doubts, doubt))
