"""What a model keeps of its training rows, so that its samples are like them. It names no row.

Only a long training by ptt learns how much weight distant modes should have. So chains start
at clusters of the rows, each in its share, and take only the sweeps that a new row needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from boltztune._masking import cluster_means, clustered
from boltztune.engines.population import resample
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.copula import Copula
from boltztune.inference.equilibrium import undirected_part
from boltztune.inference.starts import checksum_of
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.bipartite import sides
from boltztune.machine.direct import CellModel
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows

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
    def of(cls, hidden: np.ndarray) -> Self:
        clusters = clustered(hidden, _ROWS_PER_CLUSTER)
        return cls(cluster_means(hidden, clusters), np.bincount(clusters).astype(float))

    def hidden_states(self, rbm: Network, count: int, backend: NumpyBackend) -> np.ndarray:
        chosen = backend.rng.permutation(resample(np.log(self.sizes), count, backend.rng))
        return rbm.hidden_units.draw(self.centres[chosen], backend)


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
    def of_visible(cls, rbm: Network, rows: Rows) -> Self:
        """Direct couplings hold what hidden units would, so the rows themselves are clustered."""
        return cls(checksum_of(rbm), True, partial(_cluster_rows, rbm, _some_of(rows)))

    @property
    def parts(self) -> Parts:
        if callable(parts := self._parts):
            self._parts = parts = parts()
        return parts

    def holds_for(self, rbm: Network) -> bool:
        return self.checksum == checksum_of(rbm)

    def draw(self, rbm: Network, count: int, backend: NumpyBackend) -> np.ndarray:
        """Return visible states."""
        means = rbm.decode(self.parts.hidden_states(rbm, count, backend))
        return np.ascontiguousarray(rbm.units.draw(means, backend))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": self.parts}


def _some_of(rows: Rows) -> Rows:
    return rows.take(np.sort(rows.epoch_order(np.random.default_rng(0), shuffle=True)[:_MOST_ROWS]))


def _cluster_rows(rbm: Network, rows: Rows) -> Parts:
    return Parts.of(rbm.with_base_means(rows.states()))


def _summarise(network: AnyNetwork, rows: Rows, fillers: Sequence[CellModel]) -> Parts:
    def both_sides(states: np.ndarray) -> Sequence[np.ndarray]:
        means = network.infer(states)
        return means[-2:] if isinstance(network, BeliefNetwork) else sides(network, means)

    parts = Parts.of(rows.map(lambda x: both_sides(x)[1], np.float32, network.widest))
    if network.units.has_ties:
        gaps = np.isnan(values := rows.dense())
        values = np.where(gaps, _drawn(network, rows, fillers), values) if gaps.any() else values
        parts = parts._replace(copula=Copula.of(network.units, values, gaps))
    if fillers:
        return parts
    some = rows.take(rows.evenly_spaced(max(_MOST_VALUES // network.widest, 2)))
    n_sweeps = _best_sweeps(undirected_part(network), parts, both_sides(some.states())[0])
    return parts._replace(n_sweeps=n_sweeps)


def _best_sweeps(rbm: Network, parts: Parts, real: np.ndarray) -> int:
    """Sweeps restore relations within a cluster, but drift towards the model's favourite modes.

    Their number doubles for as long as that brings the covariance nearer to the rows', by the
    divergence of two Gaussians. It heeds tight relations as much as broad ones.
    """
    backend, compared = NumpyBackend(0), np.argsort(-real.var(0), kind="stable")[:_MOST_COMPARED]
    count = min(_MOST_ROWS, _MOST_VALUES // rbm.widest + 2)
    states = [None, parts.hidden_states(rbm, count, backend)]

    def moments(means: np.ndarray) -> np.ndarray:
        """Return the mean products of the compared units, and of 1."""
        own = np.column_stack([means[:, compared], np.ones(len(means))])
        within = (rbm.units.mean_square(means) - means**2).mean(0)[compared]
        return own.T @ own / len(own) + np.diag(np.append(within + _RIDGE, 0))

    def error() -> float:
        drawn = moments(rbm.conditional(states, 0))
        return float(np.trace(np.linalg.solve(drawn, wanted) + np.linalg.solve(wanted, drawn)))

    wanted = moments(real)
    count, least = 0, error()
    while count < _MOST_SWEEPS:
        for _ in range(count or 1):
            rbm.sweep(states, backend, order=(0, 1))
        if not (new := error()) < least:
            break
        count, least = 2 * count or 1, new
    return count


def _drawn(network: AnyNetwork, rows: Rows, fillers: Sequence[CellModel]) -> np.ndarray:
    if fillers and rows.state_numbers is not None:
        return CellFiller(fillers).draw(rows, _SWEEPS_FOR_GAPS, seed=0)
    units, backend = network.units, NumpyBackend(0)
    return units.drawn_values(units.draw(network.infer(rows.states())[0], backend), backend.rng)
