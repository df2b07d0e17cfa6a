"""Batches of states for the engines that work by matrix products."""

import numpy as np
from scipy import sparse

from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows


class Batches:
    """Serves batches of one ``Rows``, which stay on the backend's device where they can.

    Rows with gaps are held as a filled copy: each row's Gibbs chain goes on from where it was.
    """

    def __init__(self, rows: Rows, mean: np.ndarray, backend: NumpyBackend) -> None:
        self.rows, self.backend, self.mean = rows, backend, mean.astype(np.float32)
        self.resident = self.missing = None
        needs_copy = rows.has_gaps or rows.units.recodes or not backend.on_host
        if needs_copy and not sparse.issparse(rows.values):
            self.resident, self.missing = self._upload(rows.map(np.asarray, np.float32, 0))

    def index(self, order: np.ndarray) -> Array:
        """Move row numbers to where ``read`` needs them."""
        return order if self.resident is None else self.backend.put(order)

    def read(self, index: Array) -> tuple[Array, Array | None]:
        """Return the rows' states, and where their gaps are."""
        if self.resident is None:
            return self._upload(self.rows.states(index))
        return self.resident[index], None if self.missing is None else self.missing[index]

    def remember(self, index: Array, filled: Array) -> None:
        if self.resident is not None:
            self.resident[index] = filled

    def _upload(self, block: np.ndarray) -> tuple[Array, Array | None]:
        if not self.rows.has_gaps:
            return self.backend.put(block), None
        missing = np.isnan(block)
        return self.backend.put(np.where(missing, self.mean, block)), self.backend.put(missing)


def batch_error(
    rbm: Network, visible: Array, missing: Array | None, backend: NumpyBackend = HOST
) -> float:
    """Return the mean squared reconstruction error of a filled batch's known states."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = (rbm.up_and_down(visible, backend) - visible) ** 2
        if missing is not None:
            squares = squares[~missing]
        return float(squares.mean()) if len(squares) else 0.0
