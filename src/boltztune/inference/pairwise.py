"""Samples and log Z of a machine with couplings between categories, which moves cell by cell."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import special

from boltztune.engines.choice import open_cell_sampler
from boltztune.engines.population import log_mean, resample, shares
from boltztune.inference.partition import Effort, LogZ, Run, all_states, distinct, until_agreed
from boltztune.inference.sampling import SWEEPS_PER_CELL_SWEEP, sweep_cells
from boltztune.inference.summary import Parts
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.pairwise import Pairwise

_USUAL_SWEEPS, _FEWEST_TEMPERATURES = 30, 80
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
    chosen = backend.rng.permutation(resample(fits + np.log(clusters.sizes), count, backend.rng))
    states = np.where(is_free, units.draw(clusters.centres[chosen], backend), held)
    n_sweeps = _USUAL_SWEEPS if burn_in is None else -(-burn_in // SWEEPS_PER_CELL_SWEEP)
    return sweep_cells(model.as_field, states, is_free[units.first_units], n_sweeps, backend)


def exact_log_z(model: Pairwise) -> float:
    parts = (model.log_weights(states[0]) for states in all_states(model.rbm, range(1)))
    return float(special.logsumexp([special.logsumexp(part) for part in parts]))


def estimate(model: Pairwise, starts: np.ndarray, effort: Effort, backend: NumpyBackend) -> LogZ:
    """``starts`` are rows, whose mass is a floor under Z."""
    repeats = [partial(_run, model, starts, effort.n_chains, backend)] * effort.n_repeats
    return until_agreed(repeats, effort.n_temperatures)


def _run(
    model: Pairwise, starts: np.ndarray, n_chains: int, backend: NumpyBackend, n_temperatures: int
) -> Run:
    """Anneal from the independent columns."""
    units, base = model.rbm.units, model.rbm.base[None]
    states = units.draw(units.mean(base).repeat(n_chains, 0), backend)
    numbers = np.column_stack([x.numbers_of(states) for x in units.variables])
    log_weights = units.log_partition(base) + model.log_weights(states, 0) - states @ base[0]
    betas = np.linspace(0, 1, n_temperatures // SWEEPS_PER_CELL_SWEEP + _FEWEST_TEMPERATURES)
    for before, beta in pairwise(betas.tolist()):
        log_weights += model.log_weights(states, beta) - model.log_weights(states, before)
        sampler, seed = open_cell_sampler(*model.tempered(beta)[:2]), backend.rng.integers(2**63)
        numbers = sampler.sweep(numbers, np.ones(numbers.shape, bool), 1, 0, int(seed)).numbers
        states = units.states_of(numbers)
    floor = special.logsumexp(model.log_weights(distinct(np.vstack([starts, states]))))
    stderr = np.sqrt(n_chains * shares(log_weights).var(ddof=1))
    return Run(log_mean(log_weights), float(stderr), float(floor))
