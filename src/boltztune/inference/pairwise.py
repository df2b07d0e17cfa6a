"""Samples and log Z of a machine with couplings between categories, which moves cell by cell."""

from functools import cache, partial
from itertools import pairwise

import numpy as np
from scipy import optimize, special

from boltztune.engines.choice import open_cell_sampler
from boltztune.engines.population import log_mean, shares
from boltztune.inference.partition import Effort, LogZ, Run, all_states, distinct, until_agreed
from boltztune.inference.sampling import LEAST_SWEEPS_GIVEN, SWEEPS_PER_CELL_SWEEP, sweep_cells
from boltztune.inference.summary import Parts
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.pairwise import Pairwise

_SETTLING_SWEEPS, _FEWEST_TEMPERATURES = 10, 50
_LEAST_CHANCE = 1e-3


def sample_states(
    model: Pairwise,
    clusters: Parts,
    held: np.ndarray,
    count: int,
    burn_in: int | None,
    backend: NumpyBackend,
) -> np.ndarray:
    """Draw rows with the states in ``held`` that are not NaN, from the clusters that suit them."""
    units, is_free = model.rbm.units, np.isnan(held)
    biases = np.array([units.independent_bias(x, _LEAST_CHANCE) for x in clusters.centres])
    fits = biases @ np.nan_to_num(held)
    fits = fits - units.log_partition(biases, units.known_variables(held[None]))
    states = np.where(is_free, clusters.draw(units, count, backend, fits), held)
    n_sweeps = max(clusters.n_sweeps, 0 if is_free.all() else LEAST_SWEEPS_GIVEN)
    n_sweeps = n_sweeps if burn_in is None else -(-burn_in // SWEEPS_PER_CELL_SWEEP)
    return sweep_cells(model.as_field, states, is_free[units.first_units], n_sweeps, backend)


def exact_log_z(model: Pairwise) -> float:
    parts = (model.log_weights(states[0]) for states in all_states(model.rbm, range(1)))
    return float(special.logsumexp([special.logsumexp(part) for part in parts]))


def estimate(model: Pairwise, rows: np.ndarray, effort: Effort, backend: NumpyBackend) -> LogZ:
    """Anneal from the independent columns to the model, and from some ``rows`` back."""
    units, base, count = model.rbm.units, model.rbm.base[None], effort.n_chains * effort.n_repeats

    @cache  # the repeats go side by side, as each temperature's model takes time to lay out
    def runs(n_temperatures: int) -> list[Run]:
        betas = np.linspace(0, 1, n_temperatures // SWEEPS_PER_CELL_SWEEP + _FEWEST_TEMPERATURES)
        states = units.draw(units.mean(base).repeat(count, 0), backend)
        of_base = units.log_partition(base) + model.log_weights(states[:1], 0) - states[0] @ base[0]
        ends, upward = _anneal(model, states, betas, backend)
        back = np.append(np.ones(_SETTLING_SWEEPS), betas[::-1])
        _, downward = _anneal(
            model, rows[backend.rng.integers(len(rows), size=count)], back, backend
        )
        floor = special.logsumexp(model.log_weights(distinct(np.vstack([rows, ends]))))
        parts = (np.split(of_base + x, effort.n_repeats) for x in (upward, -downward))
        return [Run(*_bridged(*pair), floor) for pair in zip(*parts, strict=True)]

    repeats = [partial(lambda at, n: runs(n)[at], at) for at in range(effort.n_repeats)]
    return until_agreed(repeats, effort.n_temperatures)


def _bridged(upward: np.ndarray, downward: np.ndarray) -> tuple[float, float]:
    """Return Bennett's estimate of log Z from the chains' log weights, and its error.

    It takes the rows for samples of the model. The upward chains need no such trust, so the error
    also covers by how much they clearly disagree.
    """

    def shares_at(log_z: float) -> tuple[np.ndarray, np.ndarray]:
        return special.log_expit(upward - log_z), special.log_expit(log_z - downward)

    def excess(log_z: float) -> float:
        of_upward, of_downward = shares_at(log_z)
        return log_mean(of_upward) - log_mean(of_downward)

    both = np.append(upward, downward)
    log_z = optimize.brentq(excess, both.min() - 1, both.max() + 1)
    *errors, alone = (np.sqrt(len(x) * shares(x).var(ddof=1)) for x in (*shares_at(log_z), upward))
    return log_z, max(np.hypot(*errors), abs(log_mean(upward) - log_z) - 2 * alone)


def _anneal(
    model: Pairwise, states: np.ndarray, betas: np.ndarray, backend: NumpyBackend
) -> tuple[np.ndarray, np.ndarray]:
    """Return the chains' last states, and what their log weights have gained."""
    units, gains = model.rbm.units, np.zeros(len(states))
    numbers = np.column_stack([x.numbers_of(states) for x in units.variables])
    for before, beta in pairwise(betas.tolist()):
        gains += model.log_weights(states, beta) - model.log_weights(states, before)
        sampler, seed = open_cell_sampler(*model.tempered(beta)[:2]), backend.rng.integers(2**63)
        numbers = sampler.sweep(numbers, np.ones(numbers.shape, bool), 1, 0, int(seed)).numbers
        states = units.states_of(numbers)
    return states, gains
