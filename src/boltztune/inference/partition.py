"""The partition function Z: exactly, from below, and by estimates, which err low when they fail."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from boltztune.engines.gibbs import Sampler
from boltztune.engines.population import log_mean
from boltztune.inference.annealing import Annealer
from boltztune.inference.equilibrium import TemperedState
from boltztune.inference.modes import plain_base
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.machine.rows import BLOCK_VALUES

EXACT_BITS = 20
ROUNDS = 9, 3, 1  # each takes one in so many of the temperatures
AGREEMENT = 0.3  # nats; a run that errs by more has about ten chains that count, or fewer
SWEEPS_PER_GENERATION, MOST_GENERATIONS = 2500, 48  # the search grows with the annealing
TOLERATED_STDERR = 0.5  # nats; beyond it, one of the ladder's groups carries most of the weight
TOLERATED_GAP = 1.0  # nats between forward and reverse AIS, beyond three standard errors
TOLERATED_BREACH = 0.1  # nats below the floor, likewise: a floor can be all but exact


class Effort(NamedTuple):
    n_temperatures: int
    n_chains: int
    reverse: bool  # whether a second estimator checks the first
    n_repeats: int


class Run(NamedTuple):
    """One estimate of log Z, with its error by its own chains, and what it has proven."""

    log_z: float
    stderr: float
    floor: float = -math.inf


class LogZ(NamedTuple):
    log_z: float
    stderr: float
    method: str
    reverse: float | None = None
    doubts: tuple[str, ...] = ()  # the reasons not to trust it


def enumerated_bits(network: Network) -> float:
    """Return log2 of the number of states that ``exact_log_z`` would visit."""
    return min(bits_in(network, network.odd), bits_in(network, network.even))


def exact_log_z(network: Network) -> float:
    """Enumerate the odd or the even layers, whichever have fewer states; sum out the others."""
    kept = min(network.odd, network.even, key=lambda layers: bits_in(network, layers))
    parts = (-network.free_energy(states, kept) for states in all_states(network, kept))
    return float(special.logsumexp([special.logsumexp(part) for part in parts]))


def least_log_z(rbm: Network, visible: np.ndarray) -> float:
    """Return a proven floor: the mass of these distinct states, or of the hidden ones near them."""
    floor = -math.inf
    if not rbm.hidden_units.has_unbounded:
        hidden = distinct(rbm.conditional([visible], 1).round())
        floor = special.logsumexp(-rbm.free_energy([None, hidden], rbm.odd))
    if not rbm.units.has_unbounded:
        floor = max(floor, special.logsumexp(-rbm.free_energy([distinct(visible)])))
    return float(floor)


def reverse_log_z(
    rbm: Network, sampler: Sampler, starts: np.ndarray, n_temperatures: int
) -> np.ndarray:
    """Return the log Z that reverse AIS from each of these states implies.

    Their mean errs high if they are samples of the model (Burda, Grosse and Salakhutdinov 2015).
    From other rows, it misses whatever mass lies in modes that they cannot reach.
    """
    base, origins = plain_base(rbm), np.zeros(len(starts), np.intp)
    gains = sampler.anneal(starts.copy(), base, origins, np.linspace(1, 0, n_temperatures + 1))
    return base.log_z(rbm)[0] - gains


def estimate(
    rbm: Network,
    starts: np.ndarray,
    equilibrium: TemperedState | None,
    effort: Effort,
    backend: NumpyBackend,
) -> LogZ:
    """Take the ladder's log Z, unless the floor or AIS shows that it has missed some mass."""
    if equilibrium is None:
        return _anneal(rbm, starts, effort, backend)
    ladder = LogZ(equilibrium.log_z, equilibrium.stderr, "ladder")
    if ladder.stderr > TOLERATED_STDERR:
        ladder = ladder._replace(
            doubts=(f"log Z has a standard error of {ladder.stderr:.1f} nats",)
        )
    ladder = _held_to(least_log_z(rbm, starts), ladder)
    if ladder.method == "ladder" and not effort.reverse:
        return ladder
    annealed = _anneal(rbm, starts, effort._replace(reverse=False), backend)
    # However widely its repeats scatter, AIS seldom finds much more mass than there is.
    margin = 2 * math.hypot(min(annealed.stderr, TOLERATED_STDERR), ladder.stderr)
    more = annealed.log_z - ladder.log_z
    is_surer = not annealed.doubts and annealed.stderr < ladder.stderr
    is_bettered = is_surer and more > (-margin if ladder.doubts else 0)
    return annealed if more > margin or is_bettered or ladder.method == "floor" else ladder


def until_agreed(repeats: Sequence[Callable[[int], Run]], n_temperatures: int) -> LogZ:
    """Call independent repeats with more and more temperatures, up to so many, until they agree.

    The error is that of one repeat, since the mass that all of them miss does not average out.
    """
    floor = -math.inf
    for part in ROUNDS if len(repeats) > 1 else [1]:
        values, stderrs, floors = np.transpose([x(max(2, n_temperatures // part)) for x in repeats])
        floor, stderr = max(floor, *floors), math.sqrt(np.square(stderrs).mean())
        doubts = ["log Z was estimated only once"]
        if len(repeats) > 1:
            stderr = max(stderr, float(values.std(ddof=1)))
            doubt = f"{len(repeats)} estimates of log Z are each uncertain by {stderr:.1f} nats"
            doubts = [] if stderr <= AGREEMENT else [doubt]
        found = _held_to(float(floor), LogZ(log_mean(values), stderr, "ais", None, tuple(doubts)))
        if not found.doubts:
            break
    return found


def _anneal(rbm: Network, starts: np.ndarray, effort: Effort, backend: NumpyBackend) -> LogZ:
    annealers = [Annealer(rbm, starts, backend) for _ in range(effort.n_repeats)]
    repeats = [partial(_run, rbm, annealer, effort.n_chains) for annealer in annealers]
    found = _held_to(least_log_z(rbm, starts), until_agreed(repeats, effort.n_temperatures))
    if not effort.reverse:
        return found
    rows = np.resize(starts, (effort.n_chains, starts.shape[1]))
    each = reverse_log_z(rbm, annealers[0].sampler, rows, effort.n_temperatures)
    # A chain that is slow to leave a light mode errs high by tens of nats, so most must concur.
    gap = min(each.mean(), np.median(each)) - found.log_z
    stderr = each.std(ddof=1) / math.sqrt(len(each))
    if gap > TOLERATED_GAP + 3 * math.hypot(found.stderr, stderr):
        doubt = f"Forward and reverse AIS disagree by {gap:.1f} nats"
        found = found._replace(doubts=(*found.doubts, doubt))
    return found._replace(reverse=max(float(each.mean()), least_log_z(rbm, annealers[0].peaks)))


def _run(rbm: Network, annealer: Annealer, n_chains: int, n_temperatures: int) -> Run:
    annealer.search(min(n_chains * n_temperatures // SWEEPS_PER_GENERATION, MOST_GENERATIONS))
    chains = annealer.run(n_chains, n_temperatures)
    floor = least_log_z(rbm, np.concatenate([annealer.scouts, annealer.peaks, chains.states]))
    return Run(chains.log_z, chains.stderr, floor)


def _held_to(floor: float, found: LogZ) -> LogZ:
    breach = floor - found.log_z
    if breach <= TOLERATED_BREACH + min(3 * found.stderr, 1.0):
        return found._replace(log_z=max(found.log_z, floor))
    doubt = f"The estimate of log Z was {breach:.1f} nats below a proven floor, which replaces it"
    return found._replace(log_z=floor, method="floor", doubts=(*found.doubts, doubt))


def distinct(states: np.ndarray) -> np.ndarray:
    return np.array(list({row.tobytes(): row for row in states + 0.0}.values()), np.float64)


def bits_in(network: Network, layers: range) -> float:
    types = [block.type for layer in layers for block in network.layer_units[layer].blocks]
    return sum(
        math.inf if kind.support is None else kind.n_variables * math.log2(len(kind.support))
        for kind in types
    )


def all_states(network: Network, layers: range) -> Iterator[list[np.ndarray]]:
    """Yield every joint state of these layers, in blocks, by counting in mixed radix."""
    variables = [
        (layer, variable.units, variable.support)
        for layer in layers
        for variable in network.layer_units[layer].variables
    ]
    count = math.prod(len(choices) for _, _, choices in variables)
    step = max(1, BLOCK_VALUES // network.widest)
    for start in range(0, count, step):
        numbers = np.arange(start, min(start + step, count))
        states = [np.zeros((len(numbers), len(bias))) for bias in network.biases]
        for layer, columns, choices in variables:
            numbers, digits = np.divmod(numbers, len(choices))
            states[layer][:, columns] = choices[digits]
        yield states
