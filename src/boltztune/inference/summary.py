"""What a model keeps of its training rows, so that its samples are like them. It names no row.

No algorithm but ptt learns how much weight distant modes should have. So chains start at clusters
of the rows, each in its share, and take only the sweeps that a new row needs.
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
_MOST_COMPARED = 400  # units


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
    rbm, copula = undirected_part(network), None
    compared = np.arange(rbm.units.n_units)
    if len(compared) > _MOST_COMPARED:
        spread = np.square(rbm.layers[0].weights).sum(1)
        compared = np.argsort(-spread, kind="stable")[:_MOST_COMPARED]

    def both_sides(states: np.ndarray) -> np.ndarray:
        means = network.infer(states)
        lower, upper = means[-2:] if isinstance(network, BeliefNetwork) else sides(network, means)
        return np.hstack([lower[:, compared], upper])

    if network.units.has_ties:
        gaps = np.isnan(values := rows.dense())
        values = np.where(gaps, _drawn(network, rows, fillers), values) if gaps.any() else values
        copula = Copula.of(network.units, values, gaps)
    visible, hidden = np.hsplit(rows.map(both_sides, np.float32, network.widest), [len(compared)])
    parts = Parts.of(np.ascontiguousarray(hidden))._replace(copula=copula)
    return (
        parts if fillers else parts._replace(n_sweeps=_best_sweeps(rbm, parts, visible, compared))
    )


def _best_sweeps(rbm: Network, parts: Parts, real: np.ndarray, compared: np.ndarray) -> int:
    """Sweeps restore relations within a cluster, but drift towards the model's favourite modes.

    Their number doubles for as long as that brings the products of pairs nearer to the rows'.
    """
    backend, wanted = NumpyBackend(0), real.T @ real / len(real)
    states = [None, parts.hidden_states(rbm, _MOST_ROWS, backend)]

    def error() -> float:
        means = rbm.conditional(states, 0)[:, compared]
        return float(np.square(np.triu(means.T @ means / len(means) - wanted, 1)).sum())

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
