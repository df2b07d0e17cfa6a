"""Log-likelihood of rows, or a variational lower bound on it."""

import math
import warnings
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

from boltztune._errors import BoltztuneWarning, InputError
from boltztune.inference import pairwise, partition
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.equilibrium import TemperedState, check_normalisable, undirected_part
from boltztune.inference.partition import Effort, LogZ
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.bipartite import sides
from boltztune.machine.network import Network
from boltztune.machine.pairwise import Pairwise
from boltztune.machine.rows import Rows
from boltztune.machine.streams import RowBackend, keys_of
from boltztune.machine.units import Units

FORCED_EXACT_BITS = 30
FLOOR_ROWS, BOUND_SWEEPS = 4096, 50
BOUND_VALUES, MIN_BOUND_DRAWS, MAX_BOUND_DRAWS = 2**22, 10, 2000


@dataclass(frozen=True)
class Likelihood:
    """The result of ``log_likelihood``, in nats.

    Attributes
    ----------
    value : float
        The mean per row, weighted if the rows are.
    stderr : float
        The standard error of ``log_z``, from independent repeats; 0 when that is exact.
    method : str
        "exact", "ladder", "ais" or "floor", after "variational bound, " if ``is_bound``.
    per_row : ndarray of shape (n_rows,)
        Each row's value.
    log_z : float
        The log partition function (of the top RBM, in a DBN).
    reverse : float or None
        ``value`` by reverse AIS, as a check on AIS; None if not run. It is no bound.
    is_bound : bool
        Whether ``value`` is a lower bound, as it is for stacks and for rows with gaps.
    binarised : bool
        Whether grey values were replaced by random bits.
    is_trusted : bool
        False if the estimates of ``log_z`` disagree, or if there was only one. ``value`` may then
        be too high by far more than ``stderr``. With the method "floor", they fell below a proven
        floor, which stands in for them, so ``value`` is only the most that the model can have.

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
    is_trusted: bool = True
    n_draws: int = field(default=MIN_BOUND_DRAWS, repr=False)  #: :meta private:


def log_likelihood(
    model: AnyNetwork | Pairwise,
    rows: Rows,
    equilibrium: TemperedState | None,
    *,
    method: str,
    effort: Effort,
    seed: int,
    warn: bool,
) -> Likelihood:
    """Score ``rows``; densities come back in the user's units."""
    network = model.rbm if isinstance(model, Pairwise) else model
    machine = network.top if isinstance(network, BeliefNetwork) else network
    check_normalisable(undirected_part(network))
    bits, exact_log_z = partition.enumerated_bits(machine), partial(partition.exact_log_z, machine)
    if isinstance(model, Pairwise):
        bits, exact_log_z = (
            partition.bits_in(machine, range(1)),
            partial(pairwise.exact_log_z, model),
        )
    if method == "exact" and bits > FORCED_EXACT_BITS:
        raise InputError(f'Exact likelihood would visit 2^{bits:.0f} states. Use method="ais".')
    if method == "exact" or (method == "auto" and bits <= partition.EXACT_BITS):
        found = LogZ(exact_log_z(), 0.0, "exact")
    else:
        rbm, backend = undirected_part(network), NumpyBackend(seed)
        if method == "ais" or (equilibrium and not equilibrium.holds_for(rbm)):
            equilibrium = None
        if method == "ladder" and equilibrium is None:
            raise InputError(
                'This model has no ladder: only a whole fit with algorithm="ptt" leaves one, and a '
                'change of the weights ends it. Use method="auto".'
            )
        if method == "ladder":
            effort = effort._replace(reverse=False)
        starts = _starts(network, rows, backend)
        if isinstance(model, Pairwise):
            found = pairwise.estimate(model, starts, effort, backend)
        else:
            found = partition.estimate(rbm, starts, equilibrium, effort, backend)
    if found.doubts and (warn or found.method == "floor"):
        advice = "The log-likelihood is not trusted, and may be too high. Raise n_temperatures."
        warnings.warn(". ".join([*found.doubts, advice]), BoltztuneWarning, stacklevel=3)

    n_draws = int(np.clip(BOUND_VALUES // math.prod(rows.shape), MIN_BOUND_DRAWS, MAX_BOUND_DRAWS))
    unnormalised, binarised = unnormalised_scores(model, rows, n_draws)
    mean = float(np.average(unnormalised, weights=rows.weights))
    is_bound = len(network.layers) > 1 or rows.has_gaps
    return Likelihood(
        value=mean - found.log_z,
        stderr=found.stderr,
        method=f"variational bound, {found.method}" if is_bound else found.method,
        per_row=unnormalised - found.log_z,
        log_z=found.log_z,
        reverse=None if found.reverse is None else mean - found.reverse,
        is_bound=is_bound,
        binarised=binarised,
        is_trusted=not found.doubts,
        n_draws=n_draws,
    )


def _binarise(states: np.ndarray, units: Units, backend: NumpyBackend) -> np.ndarray:
    drawn = units.draw(np.nan_to_num(states), backend).astype(states.dtype)
    is_fraction = units.join("units", lambda block: np.array(block.type.takes_fractions))
    return np.where(is_fraction & ~np.isnan(states), drawn, states)


def unnormalised_scores(
    network: AnyNetwork | Pairwise, rows: Rows, n_draws: int
) -> tuple[np.ndarray, bool]:
    """Return ``log p*`` or its bound for each row, and whether any was grey. A DBN draws."""
    parts, binarised = [], False
    for piece in rows.pieces():
        block = rows.states(piece)
        # Fixed seeds: every model is scored on the same bits.
        backend = RowBackend(keys_of(rows.dense(piece), 0))
        visible = _binarise(block, rows.units, backend)
        binarised |= not np.array_equal(visible, block, equal_nan=True)
        known = rows.units.known_variables(visible)
        if isinstance(network, Pairwise):
            part = _pairwise_bound(network, replace(rows, values=visible, scale=1.0, weights=None))
        elif isinstance(network, BeliefNetwork):
            part = _directed_bound(network, visible, n_draws, backend)
        elif len(network.layers) == 1 and known.all():
            part = -network.free_energy([visible])
        else:
            part = _mean_field_bound(network, visible)
        if rows.units.recodes:
            part = part + rows.units.log_density_within(rows.dense(piece)).sum(1)
        parts.append(part - known @ rows.units.log_scale)
    return np.concatenate(parts), binarised


def _entropy(units: Units, inputs: np.ndarray) -> np.ndarray:
    """Return a layer's entropy at these inputs, plus the expectation of its ``log_measure``."""
    inputs = inputs.astype(np.float64)
    return units.log_partition(inputs) - (inputs * units.mean(inputs)).sum(1)


def _mean_field_bound(network: Network, visible: np.ndarray) -> np.ndarray:
    """``E_q[log p*(v, h)] + H(q)``, with the gaps summed out. For a whole row of an RBM, exact."""
    means, gaps = network.infer(visible), ~network.units.known_variables(visible)
    known = np.nan_to_num(visible)
    # The energy is linear in each layer, so its expectation is the energy of the means.
    bound = np.zeros(len(visible))
    for layer, units in enumerate(network.layer_units[1:], 1):
        means[layer] = units.mean(inputs := network.total_input(means, layer))
        bound += _entropy(units, inputs) - units.log_measure(means[layer])
    bound -= network.energy([known, *means[1:]]) + network.units.log_measure(known, gaps)
    return bound + network.units.log_partition(network.total_input(means, 0), gaps)


def _pairwise_bound(model: Pairwise, rows: Rows) -> np.ndarray:
    """The same, with q each gap's own chances. The hidden units' term is convex, so it errs low."""
    means, units = rows.states(), rows.units
    if not (gaps := np.isnan(means)).any():
        return model.log_weights(means)
    means = np.where(gaps, CellFiller([model.as_field]).expect(rows, BOUND_SWEEPS, 0)[0], means)
    is_bit = np.bincount(units.variable_of_unit)[units.variable_of_unit] == 1
    means = means.clip(0, 1)
    return model.log_weights(means) + (special.entr(means) + is_bit * special.entr(1 - means)).sum(
        1
    )


def _directed_bound(
    network: BeliefNetwork, visible: np.ndarray, n_draws: int, backend: NumpyBackend
) -> np.ndarray:
    """As above, with q the upward pass. The expectation has no closed form, so it is sampled."""
    means, known = network.infer(visible)[:-1], network.units.known_variables(visible)
    pairs = zip(network.rbms[:-1], means, strict=False)
    entropy = sum(_entropy(rbm.hidden_units, rbm.total_input([own], 1)) for rbm, own in pairs)
    means[0] = np.nan_to_num(visible)
    total = np.zeros(len(visible))
    for _ in range(n_draws):
        for level, rbm in enumerate(network.rbms[:-1]):
            parents = rbm.hidden_units.draw(means[level + 1], backend)
            inputs = rbm.total_input([None, parents], 0)
            total += (means[level] * inputs).sum(1)
            total -= rbm.units.log_partition(inputs, None if level else known)
        total -= network.top.free_energy([parents]) + network.top.units.log_measure(parents)
    return total / n_draws + network.units.log_measure(means[0], known) + entropy


def _starts(network: AnyNetwork, rows: Rows, backend: NumpyBackend) -> np.ndarray:
    """Return states near some of the rows, in random order, for the network's undirected part."""
    means = network.infer(rows.states(backend.rng.permutation(len(rows))[:FLOOR_ROWS]))
    if isinstance(network, BeliefNetwork):
        return network.top.units.draw(means[-2], backend)
    pairs = zip(network.layer_units, means, strict=True)
    visible, _ = sides(network, [units.draw(own, backend) for units, own in pairs])
    return np.ascontiguousarray(visible, np.float32)
