"""How far each number's fills are drawn back to its mean, since part of what they say is chance.

Fitted to n rows, a column that nothing predicts still gets fills that vary by about df / n of its
residual variance. As in James and Stein's estimator, that share of the fills' variance is removed.
It is far too much for a column with clear partners in a wide table, which is spared.
"""

import numpy as np
import pandas as pd

from boltztune.inference.cells.filler import CellFiller
from boltztune.machine.direct import CellModel
from boltztune.machine.rows import Rows
from boltztune.machine.units.binned import OpenBinned
from boltztune.training.direct.numbers import correlations, per_rows, some_of

_N_ROWS, _N_SWEEPS = 500, 2
_FREEDOM_PER_COLUMN = 3  # a slope, and twice as much for the hidden units
_CLEAR = 4  # standard errors, by which a column's correlations exceed those of chance


def shrinkage_of(model: CellModel, rows: Rows, engine: str) -> np.ndarray:
    """Return a share for each column, which is 0 unless it is a number."""
    units, some = rows.units, rows.take(rows.evenly_spaced(_N_ROWS))
    assert rows.state_numbers is not None and some.state_numbers is not None
    n_known, shares = (rows.state_numbers >= 0).sum(0), np.zeros(units.n_columns)
    freedom = np.maximum(np.bincount(units.variable_of_column), _FREEDOM_PER_COLUMN).sum()
    if model.field is None:
        return shares
    conditionals = CellFiller([model], engine).conditionals(some, _N_SWEEPS, seed=0)
    for at, (kind, _) in enumerate(units.variables):
        chances = conditionals[at][some.state_numbers[:, at] >= 0].astype(float)
        if isinstance(kind, OpenBinned) and len(chances):
            ranks = np.cumsum(kind.bins.shares) - kind.bins.shares / 2  # which no tail can rule
            means = chances @ ranks
            by_chance = (chances @ ranks**2 - means**2).mean() * freedom / n_known[at]
            shares[units.first_columns[at]] = by_chance / (means.var() + 1e-12)
    return shares.clip(0, 1) / (1 + (_relatedness(rows).clip(0) / _CLEAR) ** 4)


@per_rows
def _relatedness(rows: Rows) -> np.ndarray:
    """Return each column's sum of χ² with all the others, in standard errors above chance."""
    frame = pd.DataFrame(some_of(rows).dense()).rank()
    squares, is_known = correlations(frame) ** 2, frame.notna().to_numpy(np.float32)
    counts, varies = is_known.T @ is_known, np.diag(squares) > 0
    excess = (counts * squares - 1) * np.outer(varies, varies) * (counts > 2)
    np.fill_diagonal(excess, 0)
    # Partners that are correlated among themselves share their luck.
    overlap = (excess / counts.clip(1)).sum(1).clip(0)
    return excess.sum(1) / np.sqrt(
        2 * np.maximum(varies.sum() - 1 + overlap.sum() - 2 * overlap, 1)
    )
