"""The partition function Z: exactly, from below, and by estimates, which err low when they fail."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from boltztune.engines.gibbs import Sampler
from boltztune.engines.population import effective_size
from boltztune.inference.annealing import Annealer
from boltztune.inference.equilibrium import TemperedState
from boltztune.inference.modes import plain_base
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.machine.rows import BLOCK_VALUES

EXACT_BITS = 20
FEW_CHAINS = 5
TOLERATED_STDERR = 0.5  # nats; beyond it, one of the ladder's groups carries most of the weight
TOLERATED_GAP = 1.0  # nats between forward and reverse AIS, beyond three standard errors
TOLERATED_BREACH = 0.1  # nats below the floor, likewise: a floor can be all but exact


class Effort(NamedTuple):
    n_temperatures: int
    n_chains: int
    reverse: bool  # whether a second estimator checks the first


class LogZ(NamedTuple):
    log_z: float
    stderr: float
    method: str
    reverse: float | None = None
    doubts: tuple[str, ...] = ()


def enumerated_bits(network: Network) -> float:
    """Return log2 of the number of states that ``exact_log_z`` would visit."""
    return min(_bits(network, network.odd), _bits(network, network.even))


def exact_log_z(network: Network) -> float:
    """Enumerate the odd or the even layers, whichever have fewer states; sum out the others."""
    kept = min(network.odd, network.even, key=lambda layers: _bits(network, layers))
    parts = (-network.free_energy(states, kept) for states in _all_states(network, kept))
    return float(special.logsumexp([special.logsumexp(part) for part in parts]))


def least_log_z(rbm: Network, visible: np.ndarray) -> float:
    """Return a proven floor: the mass of these distinct states, or of the hidden ones near them."""
    floor = -math.inf
    if not rbm.hidden_units.has_unbounded:
        hidden = _distinct(rbm.conditional([visible], 1).round())
        floor = special.logsumexp(-rbm.free_energy([None, hidden], rbm.odd))
    if not rbm.units.has_unbounded:
        floor = max(floor, special.logsumexp(-rbm.free_energy([_distinct(visible)])))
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
    more = annealed.log_z - ladder.log_z
    is_refuted = more > 2 * math.hypot(annealed.stderr, ladder.stderr)
    is_bettered = more > 0 and annealed.stderr < ladder.stderr
    return annealed if is_refuted or is_bettered or ladder.method == "floor" else ladder


def _anneal(rbm: Network, starts: np.ndarray, effort: Effort, backend: NumpyBackend) -> LogZ:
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
    return _held_to(floor, LogZ(chains.log_z, chains.stderr, "ais", high, tuple(doubts)))


def _lopsided(log_weights: np.ndarray, name: str) -> list[str]:
    size, count = effective_size(log_weights), len(log_weights)
    if size >= min(FEW_CHAINS, count / 4):
        return []
    return [f"About {size:.0f} of {name}'s {count} chains carry all the weight"]


def _held_to(floor: float, found: LogZ) -> LogZ:
    breach = floor - found.log_z
    if breach <= TOLERATED_BREACH + min(3 * found.stderr, 1.0):
        return found._replace(log_z=max(found.log_z, floor))
    doubt = f"The estimate of log Z was {breach:.1f} nats below a proven floor, which replaces it"
    return found._replace(log_z=floor, method="floor", doubts=(*found.doubts, doubt))


def _distinct(states: np.ndarray) -> np.ndarray:
    return np.array(list({row.tobytes(): row for row in states + 0.0}.values()), np.float64)


def _bits(network: Network, layers: range) -> float:
    types = [block.type for layer in layers for block in network.layer_units[layer].blocks]
    return sum(
        math.inf if kind.support is None else kind.n_variables * math.log2(len(kind.support))
        for kind in types
    )


def _all_states(network: Network, layers: range) -> Iterator[list[np.ndarray]]:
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
