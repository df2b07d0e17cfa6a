"""Input noise: a row takes some of its variables from another row, related ones together."""

import numpy as np
from scipy import special
from sklearn.utils.extmath import randomized_svd

from boltztune.machine.units import Units

N_FACTORS = 8
VARIANCE_FLOOR = 0.01  # keeps a rare pixel's chance correlations from looking strong


class Swapper:
    """Each variable draws a normal score, and is swapped if that is in the top ``share``.

    Two variables' scores correlate as the square of their own correlation in the leading factors
    of ``states``. So an image gives up whole patches, and a table columns that belong together:
    the new row is far more like a real one than after independent swaps.
    """

    def __init__(
        self, states: np.ndarray, units: Units, share: float, rng: np.random.Generator
    ) -> None:
        scaled = (states - states.mean(0)) / np.sqrt(states.var(0) + VARIANCE_FLOOR)
        seed = int(rng.integers(2**32))
        _, sizes, axes = randomized_svd(
            scaled,
            min(N_FACTORS, *scaled.shape),
            power_iteration_normalizer="QR",
            random_state=seed,
        )
        factors = sizes[:, None] * axes
        first, second = np.triu_indices(len(factors))
        products = factors[first] * factors[second] * np.where(first == second, 1, 2**0.5)[:, None]
        loadings = np.add.reduceat(products, units.first_units, axis=1)
        loadings /= np.maximum(np.linalg.norm(loadings, axis=0), 1e-30)
        self._loadings = np.ascontiguousarray(loadings[:, units.variable_of_unit], np.float32)
        self._threshold, self._rng = np.float32(special.ndtri(1 - share)), rng

    def choose(self, n_rows: int) -> np.ndarray:
        """Return rows × units, with 1 where a unit is to be swapped and else 0."""
        draws = self._rng.standard_normal((n_rows, len(self._loadings)), np.float32)
        scores = draws @ self._loadings
        return np.greater(scores, self._threshold, out=scores)


def swap_cells(batch: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the batch with its chosen cells taken from the row before."""
    result = np.roll(batch, 1, axis=0)
    result -= batch
    result *= chosen
    result += batch
    return result
