"""New rows from a network."""

from itertools import islice

import numpy as np
from joblib import Parallel, delayed

from boltztune._host import kernel_threads
from boltztune._seeds import derive_seed
from boltztune.engines.choice import open_sampler
from boltztune.engines.population import resample
from boltztune.inference.annealing import Annealer
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.equilibrium import TemperedState, check_normalisable, undirected_part
from boltztune.inference.gaps import chain_of_means
from boltztune.inference.summary import Summary
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.direct import CellModel
from boltztune.machine.network import Network
from boltztune.machine.units import Units

MIN_POPULATION = 500  # fewer chains would not represent the modes' shares
MAX_POPULATION = 20_000
MIN_CANDIDATES = 2000  # among which conditional chains choose their starts
SWEEPS_PER_CELL_SWEEP = 10  # a sweep cell by cell costs more, and moves much further
CHAINS_PER_THREAD = 512
USUAL_BURN_IN = 1000
LEAST_SWEEPS_GIVEN = 10  # for the rest of a row to follow its given cells


Starts = TemperedState | Summary | None


def sample_means(
    network: AnyNetwork, count: int, burn_in: int | None, backend: NumpyBackend, starts: Starts
) -> np.ndarray:
    """Return the visible units' means given ``count`` samples of the hidden ones.

    With a ``burn_in`` they are from the model's own equilibrium, and else like the training rows.
    """
    return network.units.mean(_sample_inputs(network, count, burn_in, backend, starts))


def sample_means_given(
    network: AnyNetwork,
    held: np.ndarray,
    count: int,
    burn_in: int | None,
    backend: NumpyBackend,
    starts: Starts,
) -> np.ndarray:
    """As ``sample_means``, given the states in the row ``held`` that are not NaN.

    Chains start from free samples, chosen by how likely they make those states. So each mode has
    its share even where no chain could cross to it.
    """
    units, is_free = network.units, np.isnan(held)
    inputs = _sample_inputs(network, max(count, MIN_CANDIDATES), burn_in, backend, starts)
    log_weights = inputs @ np.nan_to_num(held)
    log_weights = log_weights - units.log_partition(inputs, units.known_variables(held[None]))
    chosen = backend.rng.permutation(resample(log_weights, count, backend.rng))
    states = np.where(is_free, units.draw(units.mean(inputs[chosen]), backend), held).astype("f")
    starts = _usable(starts, undirected_part(network), burn_in)
    n_sweeps = _count_sweeps(starts, burn_in, SWEEPS_PER_CELL_SWEEP)
    n_sweeps = n_sweeps if burn_in else max(n_sweeps, LEAST_SWEEPS_GIVEN)
    if isinstance(starts, Summary) and starts.by_cells and np.isin(held[~is_free], (0, 1)).all():
        assert isinstance(network, Network)
        states = sweep_cells(
            CellModel(network), states, is_free[units.first_units], n_sweeps, backend
        )
        means = network.decode(network.draw_hidden(states, backend))
    else:
        chain = chain_of_means(network, np.tile(held.astype("f"), (count, 1)), backend, states)
        means = next(islice(chain, n_sweeps, None))
    return np.where(is_free, means, held).astype(means.dtype)


def draw_values(
    units: Units, means: np.ndarray, backend: NumpyBackend, graded: np.ndarray | None
) -> np.ndarray:
    """Return a draw from these means, in the user's units.

    ``graded`` marks the columns that keep their mean: a grey level is its unit's probability, and
    a draw of it would be black or white.
    """
    values = units.drawn_values(units.draw(means, backend), backend.rng)
    return values if graded is None else np.where(graded, units.expected_values(means), values)


def _sample_inputs(
    network: AnyNetwork, count: int, burn_in: int | None, backend: NumpyBackend, starts: Starts
) -> np.ndarray:
    """Return the visible units' total inputs from samples of the hidden ones."""
    rbm, parts = undirected_part(network), []
    starts = _usable(starts, rbm, burn_in)
    for done in range(0, count, MAX_POPULATION):
        size = min(MAX_POPULATION, count - done)
        if isinstance(starts, Summary) and not _count_sweeps(starts, burn_in, 1):
            hidden = starts.parts.draw(rbm.hidden_units, size, backend)
        else:
            hidden = rbm.draw_hidden(_chains(rbm, size, burn_in, backend, starts), backend)
        parts.append(rbm.total_input([None, hidden], 0))
    inputs = np.concatenate(parts)
    if not isinstance(network, BeliefNetwork):
        return inputs[:, : network.units.n_units]
    for lower in reversed(network.rbms[:-1]):
        parents = lower.hidden_units
        inputs = lower.total_input([None, parents.draw(parents.mean(inputs), backend)], 0)
    return inputs


def _usable(starts: Starts, rbm: Network, burn_in: int | None) -> Starts:
    """Annealing finds the equilibrium sooner than chains from clusters do, unless it is trapped."""
    is_needless = isinstance(starts, Summary) and burn_in is not None and not starts.by_cells
    return starts if starts and not is_needless and starts.holds_for(rbm) else None


def _count_sweeps(starts: Starts, burn_in: int | None, divisor: int) -> int:
    if burn_in is None and isinstance(starts, Summary):
        return starts.parts.n_sweeps
    return -(-(burn_in or USUAL_BURN_IN) // divisor)


def _chains(
    rbm: Network, count: int, burn_in: int | None, backend: NumpyBackend, starts: Starts
) -> np.ndarray:
    """Begin at what the training has left, or else anneal a population into the modes."""
    if isinstance(starts, Summary) and starts.by_cells:
        everywhere = np.ones(rbm.units.n_variables, bool)
        n_sweeps = _count_sweeps(starts, burn_in, SWEEPS_PER_CELL_SWEEP)
        states = starts.draw(rbm, count, backend)
        return sweep_cells(CellModel(rbm), states, everywhere, n_sweeps, backend)
    n_sweeps = _count_sweeps(starts, burn_in, 4)
    if starts is None:
        check_normalisable(rbm)
        annealer = Annealer(rbm, None, backend)
        population = annealer.run(max(count, MIN_POPULATION), 3 * n_sweeps, resampling=True)
        chosen = backend.rng.permutation(resample(population.log_weights, count, backend.rng))
        states, sampler = population.states[chosen], annealer.sampler
    else:
        states = starts.draw(rbm, count, backend)
        sampler = open_sampler(rbm, int(backend.rng.integers(2**63)))
    # This lets the copies of a chain drift apart. The caller's hidden states end the last sweep.
    sampler.sweep(states, n_sweeps - isinstance(starts, Summary))
    return states


def sweep_cells(
    model: CellModel, states: np.ndarray, free: np.ndarray, n_sweeps: int, backend: NumpyBackend
) -> np.ndarray:
    """Move the ``free`` variables of each chain, on all cores."""
    filler, seed = CellFiller([model]), int(backend.rng.integers(2**63))
    numbers = np.column_stack([x.numbers_of(states) for x in model.rbm.units.variables])

    def move(first: int) -> np.ndarray:
        own = numbers[first : first + CHAINS_PER_THREAD]
        return filler.redraw(own, np.tile(free, (len(own), 1)), n_sweeps, derive_seed(seed, first))

    jobs = map(delayed(move), range(0, len(states), CHAINS_PER_THREAD))
    return np.concatenate(Parallel(kernel_threads(), backend="threading")(jobs))
