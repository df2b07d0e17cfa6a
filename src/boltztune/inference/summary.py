"""What a model keeps of its training rows, so that its samples are like them. It names no row.

Only a long training by ptt learns how much weight distant modes should have. So chains start
at clusters of the rows, each in its share, and take only the sweeps that a new row needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from boltztune._masking import cluster_means, clustered
from boltztune.engines.population import resample
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.copula import Copula, has_numbers
from boltztune.inference.equilibrium import undirected_part
from boltztune.inference.starts import checksum_of
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.bipartite import sides
from boltztune.machine.direct import CellModel
from boltztune.machine.network import Network
from boltztune.machine.pairwise import Pairwise
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

_MOST_ROWS, _ROWS_PER_CLUSTER = 2048, 8
_SWEEPS_FOR_GAPS, _CELL_SWEEPS, _MOST_SWEEPS = 100, 1, 32
_MOST_COMPARED, _MOST_VALUES = 400, 2**22  # of units, and of rows times units
_RIDGE = 0.05


class Parts(NamedTuple):
    """Each cluster's mean hidden state and its count of rows, and the copula of a table."""

    centres: np.ndarray
    sizes: np.ndarray
    n_sweeps: int = _CELL_SWEEPS
    copula: Copula | None = None

    @classmethod
    def of(cls, states: np.ndarray, weights: np.ndarray | None = None) -> Self:
        clusters = clustered(states, _ROWS_PER_CLUSTER)
        return cls(cluster_means(states, clusters), np.bincount(clusters, weights).astype(float))

    def draw(self, units: Units, count: int, backend: NumpyBackend, fits: Any = 0) -> np.ndarray:
        """Return states near the centres. ``fits`` are log factors on the clusters' shares."""
        chosen = resample(np.log(self.sizes) + fits, count, backend.rng)
        return units.draw(self.centres[backend.rng.permutation(chosen)], backend)


@dataclass(eq=False)
class Summary:
    """It belongs to a network's ``undirected_part``, for as long as no parameter changes.

    Its parts are computed when they are first used, saved or pickled, so that ``fit`` is spared.
    """

    checksum: str
    by_cells: bool  # whether the weights are so large that block Gibbs chains would be trapped
    _parts: Parts | Callable[[], Parts]

    @classmethod
    def of(cls, network: AnyNetwork, rows: Rows, fillers: Sequence[CellModel]) -> Self:
        """``fillers`` are for a model that was trained cell by cell."""
        parts = partial(_summarise, network, _some_of(rows), fillers)
        return cls(checksum_of(undirected_part(network)), bool(fillers), parts)

    @classmethod
    def of_visible(cls, model: Pairwise, rows: Rows) -> Self:
        """Direct couplings hold what hidden units would, so the rows themselves are clustered."""
        return cls(checksum_of(model.rbm), True, partial(_cluster_rows, model, _some_of(rows)))

    @property
    def parts(self) -> Parts:
        if callable(parts := self._parts):
            self._parts = parts = parts()
        return parts

    def holds_for(self, rbm: Network) -> bool:
        return self.checksum == checksum_of(rbm)

    def draw(self, rbm: Network, count: int, backend: NumpyBackend) -> np.ndarray:
        """Return visible states."""
        means = rbm.decode(self.parts.draw(rbm.hidden_units, count, backend))
        return np.ascontiguousarray(rbm.units.draw(means, backend))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": self.parts}


def _some_of(rows: Rows) -> Rows:
    """A heavy row is kept once, with a weight, lest its copies pass for a cluster."""
    order = rows.epoch_order(np.random.default_rng(0), shuffle=True)[:_MOST_ROWS]
    chosen, counts = np.unique(order, return_counts=True)
    return replace(rows.take(chosen), weights=counts.astype(float))


def _repeated(rows: Rows, width: int = 1) -> Rows:
    """Return plain rows again, and no more than fit beside a layer of this width."""
    order = rows.epoch_order(np.random.default_rng(0), shuffle=True)
    return replace(rows.take(order[: _MOST_VALUES // width + 2]), weights=None)


def _cluster_rows(model: Pairwise, rows: Rows) -> Parts:
    rbm, units, backend = model.rbm, model.rbm.units, NumpyBackend(0)
    parts = Parts.of(rbm.with_base_means(rows.states()), rows.weights)
    states, filler = parts.draw(units, _MOST_ROWS, backend), CellFiller([model.as_field])

    def advance(n_sweeps: int) -> np.ndarray:
        numbers = np.column_stack([x.numbers_of(states) for x in units.variables])
        seed = int(backend.rng.integers(2**63))
        states[:] = filler.redraw(numbers, np.ones(numbers.shape, bool), n_sweeps, seed)
        return states

    real = rbm.with_base_means(_repeated(rows).states())
    return parts._replace(n_sweeps=_best_sweeps(units, real, advance))


def _summarise(network: AnyNetwork, rows: Rows, fillers: Sequence[CellModel]) -> Parts:
    def both_sides(states: np.ndarray) -> Sequence[np.ndarray]:
        means = network.infer(states)
        return means[-2:] if isinstance(network, BeliefNetwork) else sides(network, means)

    hidden = rows.map(lambda x: both_sides(x)[1], np.float32, network.widest)
    parts, rbm, backend = Parts.of(hidden, rows.weights), undirected_part(network), NumpyBackend(0)
    if has_numbers(network.units):
        gaps = np.isnan(values := (some := _repeated(rows)).dense())
        values = np.where(gaps, _drawn(network, some, fillers), values) if gaps.any() else values
        parts = parts._replace(copula=Copula.of(network.units, values, gaps))
    if fillers:
        return parts
    count = min(_MOST_ROWS, _MOST_VALUES // rbm.widest + 2)
    states = [None, parts.draw(rbm.hidden_units, count, backend)]

    def advance(n_sweeps: int) -> np.ndarray:
        for _ in range(n_sweeps):
            rbm.sweep(states, backend, order=(0, 1))
        return rbm.conditional(states, 0)

    real = both_sides(_repeated(rows, network.widest).states())[0]
    return parts._replace(n_sweeps=_best_sweeps(rbm.units, real, advance))


def _best_sweeps(units: Units, real: np.ndarray, advance: Callable[[int], np.ndarray]) -> int:
    """Sweeps restore relations within a cluster, but drift towards the model's favourite modes.

    Their number doubles for as long as that brings the covariance nearer to the rows', by the
    divergence of two Gaussians. It heeds tight relations as much as broad ones.
    """
    compared = np.argsort(-real.var(0), kind="stable")[:_MOST_COMPARED]

    def moments(means: np.ndarray) -> np.ndarray:
        """Return the mean products of the compared units, and of 1."""
        own = np.column_stack([means[:, compared], np.ones(len(means))])
        within = (units.mean_square(means) - means**2).mean(0)[compared]
        return own.T @ own / len(own) + np.diag(np.append(within + _RIDGE, 0))

    def error_after(n_sweeps: int) -> float:
        drawn = moments(advance(n_sweeps))
        return float(np.trace(np.linalg.solve(drawn, wanted) + np.linalg.solve(wanted, drawn)))

    wanted = moments(real)
    count, least = 0, error_after(0)
    while count < _MOST_SWEEPS and (error := error_after(count or 1)) < least:
        count, least = 2 * count or 1, error
    return count


def _drawn(network: AnyNetwork, rows: Rows, fillers: Sequence[CellModel]) -> np.ndarray:
    if fillers and rows.state_numbers is not None:
        return CellFiller(fillers).draw(rows, _SWEEPS_FOR_GAPS, seed=0)
    units, backend = network.units, NumpyBackend(0)
    return units.drawn_values(units.draw(network.infer(rows.states())[0], backend), backend.rng)
