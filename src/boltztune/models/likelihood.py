"""Log-likelihood of rows, or a variational lower bound on it."""

import math
import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.special import entr

from boltztune._errors import BoltztuneWarning, InputError
from boltztune.engines.backends import NumpyBackend
from boltztune.engines.rows import Rows
from boltztune.engines.units import Units
from boltztune.models import partition
from boltztune.models.networks import Directed, Network, Undirected, visible_logits

FORCED_EXACT_BITS = 30
FEW_CHAINS = 5
TOLERATED_GAP = 1.0  # nats between forward and reverse AIS, beyond three standard errors
BOUND_VALUES, MIN_BOUND_DRAWS, MAX_BOUND_DRAWS = 2**22, 10, 2000


@dataclass(frozen=True)
class Likelihood:
    """The result of ``log_likelihood``, in nats.

    Attributes
    ----------
    value : the mean per row.
    stderr : the standard error of ``log_z``; 0 when that is exact.
    method : "exact" or "ais", after "variational bound, " if ``is_bound``.
    per_row : each row's value.
    log_z : the log partition function (of the top RBM, in a DBN).
    reverse : ``value`` by reverse AIS, which errs low where AIS errs high; None if not run.
    is_bound : whether ``value`` is a lower bound, as it is for stacks and for rows with gaps.
    binarised : whether grey values were replaced by random bits.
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
    network: Network,
    rows: Rows,
    *,
    method: str,
    n_temperatures: int,
    n_chains: int,
    reverse: bool,
    seed: int,
    warn: bool,
) -> Likelihood:
    """Score standardised ``rows``; densities come back in the user's units."""
    machine = network.top if isinstance(network, Directed) else network
    assert isinstance(machine, Undirected)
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
    name = "variational bound, " * is_bound + ("exact" if exact else "ais")
    per_row = unnormalised - log_z
    return Likelihood(
        float(per_row.mean()), stderr, name, per_row, log_z, reverse_value, is_bound, binarised
    )


def _warn(finding: str) -> None:
    message = f"{finding}, so the log-likelihood may be too flattering. Raise n_temperatures."
    warnings.warn(message, BoltztuneWarning, stacklevel=4)


def _binarise(block: np.ndarray, units: Units, backend: NumpyBackend) -> np.ndarray:
    drawn = units.draw(block, backend).astype(block.dtype)
    drawn[:, units.gaussian] = block[:, units.gaussian]
    return np.where(np.isnan(block), block, drawn)


def _unnormalised(network: Network, rows: Rows) -> tuple[np.ndarray, bool]:
    """Return ``log p*`` or its bound for each row, and whether any was grey."""
    # Fixed seeds: every model is scored on the same bits.
    coin, backend = NumpyBackend(0), NumpyBackend(1)
    n_draws = int(np.clip(BOUND_VALUES // math.prod(rows.shape), MIN_BOUND_DRAWS, MAX_BOUND_DRAWS))
    parts, binarised = [], False
    for block in rows.blocks():
        visible = _binarise(block, rows.units, coin)
        binarised |= not np.array_equal(visible, block, equal_nan=True)
        known = ~np.isnan(visible)
        if isinstance(network, Directed):
            part = _directed_bound(network, visible, n_draws, backend)
        else:
            assert isinstance(network, Undirected)
            exact = len(network.layers) == 1 and known.all()
            part = network.log_weight([visible]) if exact else _mean_field_bound(network, visible)
        if rows.scaling is not None:
            part -= known @ np.log(rows.scaling.deviation)
        parts.append(part)
    return np.concatenate(parts), binarised


def _entropy(means: np.ndarray) -> np.ndarray:
    return (entr(means) + entr(1 - means)).sum(1, dtype=np.float64)


def _mean_field_bound(network: Undirected, visible: np.ndarray) -> np.ndarray:
    """``E_q[log p*(v, h)] + H(q)``. For an RBM's complete row, it is exact."""
    means, missing = network.infer(visible), np.isnan(visible)
    known, logits = np.where(missing, 0, visible), network.logits(means, 0)
    bound = (known * logits).sum(1, dtype=np.float64) + network.units.log_measure(known)
    bound += network.units.log_partition(logits, missing)
    for level, layer in enumerate(network.layers, 1):
        inputs = layer.hidden_bias + (means[level - 1] @ layer.weights if level > 1 else 0)
        bound += (means[level] * inputs).sum(1, dtype=np.float64) + _entropy(means[level])
    return bound


def _directed_bound(
    network: Directed, visible: np.ndarray, n_draws: int, backend: NumpyBackend
) -> np.ndarray:
    """As above, with q the upward pass. The expectation has no closed form, so it is sampled."""
    means, known = network.infer(visible)[:-1], ~np.isnan(visible)
    means[0] = np.where(known, visible, 0)
    units = [network.units, *(Units("bernoulli", x.shape[1]) for x in means[1:])]
    total = np.zeros(len(visible))
    for _ in range(n_draws):
        for level, layer in enumerate(network.layers[:-1]):
            parents = backend.bernoulli(means[level + 1])
            logits = visible_logits(layer, parents)
            total += (means[level] * logits).sum(1)
            total -= units[level].log_partition(logits, None if level else known)
        total += network.top.log_weight([parents])
    return total / n_draws + network.units.log_measure(means[0]) + sum(map(_entropy, means[1:]))


def _reverse_starts(network: Network, rows: Rows, count: int, backend: NumpyBackend) -> np.ndarray:
    """Return ``count`` of the rows, as the annealed machine's visible layer sees them."""
    index = np.resize(backend.rng.permutation(len(rows)), count)
    visible = _binarise(rows.dense(index), rows.units, backend)
    if isinstance(network, Directed):
        return backend.bernoulli(network.infer(visible)[-2])
    return visible
