"""Log-likelihood of rows, or a variational lower bound on it."""

import math
import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.special import entr

from boltztune._errors import BoltztuneWarning, InputError
from boltztune.inference import partition
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

FORCED_EXACT_BITS = 30
FEW_CHAINS = 5
TOLERATED_GAP = 1.0  # nats between forward and reverse AIS, beyond three standard errors
BOUND_VALUES, MIN_BOUND_DRAWS, MAX_BOUND_DRAWS = 2**22, 10, 2000


@dataclass(frozen=True)
class Likelihood:
    """The result of ``log_likelihood``, in nats.

    Attributes
    ----------
    value : float
        The mean per row.
    stderr : float
        The standard error of ``log_z``; 0 when that is exact.
    method : str
        "exact" or "ais", after "variational bound, " if ``is_bound``.
    per_row : ndarray of shape (n_rows,)
        Each row's value.
    log_z : float
        The log partition function (of the top RBM, in a DBN).
    reverse : float or None
        ``value`` by reverse AIS, which tends to err low where AIS errs high; None if not run.
    is_bound : bool
        Whether ``value`` is a lower bound, as it is for stacks and for rows with gaps.
    binarised : bool
        Whether grey values were replaced by random bits.

    Examples
    --------
    >>> import boltztune as bt
    >>> X = [[0, 0, 1], [1, 1, 0]] * 50
    >>> result = bt.RBM(4, random_state=0).fit(X).log_likelihood(X)
    >>> result.method, result.stderr
    ('exact', 0.0)
    """

    value: float
    stderr: float
    method: str
    per_row: np.ndarray = field(repr=False)
    log_z: float
    reverse: float | None
    is_bound: bool
    binarised: bool


def log_likelihood(
    network: AnyNetwork,
    rows: Rows,
    *,
    method: str,
    n_temperatures: int,
    n_chains: int,
    reverse: bool,
    seed: int,
    warn: bool,
) -> Likelihood:
    """Score ``rows``; densities come back in the user's units."""
    machine = network.top if isinstance(network, BeliefNetwork) else network
    bits = partition.enumerated_bits(machine)
    if method == "exact" and bits > FORCED_EXACT_BITS:
        raise InputError(f'Exact likelihood would visit 2^{bits:.0f} states. Use method="ais".')
    exact = method == "exact" or (method == "auto" and bits <= partition.EXACT_BITS)

    backend = NumpyBackend(seed)
    unnormalised, binarised = _unnormalised(network, rows)
    log_z, stderr, reverse_value = 0.0, 0.0, None
    if exact:
        log_z = partition.exact_log_z(machine)
    else:
        log_z, stderr, size = partition.annealed_log_z(machine, n_chains, n_temperatures, backend)
        if warn and size < min(FEW_CHAINS, n_chains / 4):
            _warn(f"About {size:.0f} of AIS's {n_chains} chains carry all the weight")
    if reverse and not exact:
        starts = _reverse_starts(network, rows, n_chains, backend)
        high, high_stderr = partition.reverse_log_z(machine, starts, n_temperatures, backend)
        reverse_value = float(unnormalised.mean() - high)
        if warn and abs(high - log_z) > TOLERATED_GAP + 3 * math.hypot(stderr, high_stderr):
            _warn(f"Forward and reverse AIS disagree by {abs(high - log_z):.1f} nats")

    is_bound = len(network.layers) > 1 or rows.has_gaps
    name = "exact" if exact else "ais"
    if is_bound:
        name = f"variational bound, {name}"
    per_row = unnormalised - log_z
    return Likelihood(
        float(per_row.mean()), stderr, name, per_row, log_z, reverse_value, is_bound, binarised
    )


def _warn(finding: str) -> None:
    message = f"{finding}, so the log-likelihood may be too flattering. Raise n_temperatures."
    warnings.warn(message, BoltztuneWarning, stacklevel=4)


def _binarise(states: np.ndarray, units: Units, backend: NumpyBackend) -> np.ndarray:
    drawn = units.draw(np.nan_to_num(states), backend).astype(states.dtype)
    is_fraction = units.join("units", lambda block: np.array(block.type.takes_fractions))
    return np.where(is_fraction & ~np.isnan(states), drawn, states)


def _unnormalised(network: AnyNetwork, rows: Rows) -> tuple[np.ndarray, bool]:
    """Return ``log p*`` or its bound for each row, and whether any was grey."""
    # Fixed seeds: every model is scored on the same bits.
    coin, backend = NumpyBackend(0), NumpyBackend(1)
    n_draws = int(np.clip(BOUND_VALUES // math.prod(rows.shape), MIN_BOUND_DRAWS, MAX_BOUND_DRAWS))
    parts, binarised = [], False
    for block in map(rows.states, rows.pieces()):
        visible = _binarise(block, rows.units, coin)
        binarised |= not np.array_equal(visible, block, equal_nan=True)
        known = rows.units.known_variables(visible)
        if isinstance(network, BeliefNetwork):
            part = _directed_bound(network, visible, n_draws, backend)
        elif len(network.layers) == 1 and known.all():
            part = -network.free_energy([visible])
        else:
            part = _mean_field_bound(network, visible)
        parts.append(part - known @ rows.units.log_scale)
    return np.concatenate(parts), binarised


def _entropy(means: np.ndarray) -> np.ndarray:
    return (entr(means) + entr(1 - means)).sum(1, dtype=np.float64)


def _mean_field_bound(network: Network, visible: np.ndarray) -> np.ndarray:
    """``E_q[log p*(v, h)] + H(q)``, with the gaps summed out. For a whole row of an RBM, exact."""
    means, gaps = network.infer(visible), ~network.units.known_variables(visible)
    known = np.nan_to_num(visible)
    # The energy is linear in each layer, so its expectation is the energy of the means.
    bound = sum(map(_entropy, means[1:])) - network.energy([known, *means[1:]])
    bound -= network.units.log_measure(known, gaps)
    return bound + network.units.log_partition(network.total_input(means, 0), gaps)


def _directed_bound(
    network: BeliefNetwork, visible: np.ndarray, n_draws: int, backend: NumpyBackend
) -> np.ndarray:
    """As above, with q the upward pass. The expectation has no closed form, so it is sampled."""
    means, known = network.infer(visible)[:-1], network.units.known_variables(visible)
    means[0] = np.nan_to_num(visible)
    total = np.zeros(len(visible))
    for _ in range(n_draws):
        for level, rbm in enumerate(network.rbms[:-1]):
            parents = backend.bernoulli(means[level + 1])
            inputs = rbm.total_input([None, parents], 0)
            total += (means[level] * inputs).sum(1)
            total -= rbm.units.log_partition(inputs, None if level else known)
        total -= network.top.free_energy([parents])
    entropy = sum(map(_entropy, means[1:]))
    return total / n_draws + network.units.log_measure(means[0], known) + entropy


def _reverse_starts(
    network: AnyNetwork, rows: Rows, count: int, backend: NumpyBackend
) -> np.ndarray:
    """Return ``count`` of the rows, as the annealed machine's visible layer sees them."""
    index = np.resize(backend.rng.permutation(len(rows)), count)
    visible = _binarise(rows.states(index), rows.units, backend)
    if isinstance(network, BeliefNetwork):
        return backend.bernoulli(network.infer(visible)[-2])
    return visible
