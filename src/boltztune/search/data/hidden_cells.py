"""The imputation error: hide some known cells, have them filled, and score just those."""

import numpy as np

from boltztune._errors import InputError
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

HIDDEN_SHARE = 0.2
_MAX_VALUES = 2_000_000  # a random sample of rows beyond that, as the hidden copy is dense


class HiddenCells:
    """A copy of some rows with a fixed random share of their known cells hidden.

    A one-hot group is one cell, and is hidden as a whole. So that all columns count alike, a real
    cell's squared error is in training variances, and a category's is half the Brier score, which
    for two categories equals a bit's squared error.
    """

    def __init__(self, rows: Rows, units: Units, seed: int) -> None:
        rng = np.random.default_rng(seed)
        n_columns = rows.shape[1]
        kept = np.sort(rng.permutation(len(rows))[: max(_MAX_VALUES // n_columns, 50)])
        truth = rows.dense(kept)

        variable = units.variable_of_column
        leaders = units.first_columns[variable]  # the first column of each column's cell
        weights = np.exp(-2 * units.log_scale)[variable]
        weights[np.bincount(variable)[variable] > 1] = 0.5
        is_leader = leaders == np.arange(n_columns)
        known = np.flatnonzero(~np.isnan(truth) & is_leader)
        if is_leader.sum() < 2 or not len(known):
            raise InputError(
                "The objective imputation fills cells from the others in their row, so it needs "
                "two columns or more with known values. Use the objective likelihood."
            )
        hidden = np.zeros(truth.shape, bool)
        self._n_cells = max(round(HIDDEN_SHARE * len(known)), 1)
        hidden.flat[rng.choice(known, self._n_cells, replace=False)] = True

        self._hidden = hidden[:, leaders]
        self._truth = truth[self._hidden].astype(np.float64)
        self._weights = weights[np.nonzero(self._hidden)[1]]
        gapped = np.where(self._hidden, np.nan, truth).astype(truth.dtype)
        self.rows = Rows(gapped, rows.units, has_gaps=True, dtype=rows.dtype)

    def error(self, filled: np.ndarray) -> float:
        """Return the mean squared error over the hidden cells."""
        return float(self._weights @ (filled[self._hidden] - self._truth) ** 2 / self._n_cells)
