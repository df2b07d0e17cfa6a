"""What drawn rows give away of the training rows. Each figure comes with its standard error."""

import numpy as np

from boltztune._masking import MIN_COUNT
from boltztune.search.diagnostics.tables.filling import distances


def nearness(
    rows: np.ndarray, seen: np.ndarray, held_out: np.ndarray, is_category: np.ndarray
) -> list[float]:
    """Return the share of rows that lie nearest to a training row, if as many were held out."""
    apart = distances(rows, np.concatenate([seen, held_out]), is_category)
    if rows is held_out:
        np.fill_diagonal(apart[:, len(seen) :], np.inf)
    is_nearest = apart <= apart.min(1, keepdims=True) + 1e-5
    counts = np.split((is_nearest / is_nearest.sum(1, keepdims=True)).sum(0), [len(seen)])
    (own, other), errors = [x.mean() for x in counts], [x.var() / len(x) for x in counts]
    variance = (other**2 * errors[0] + own**2 * errors[1]) / (own + other) ** 4
    return [own / (own + other), variance**0.5]


def repeated_values(rows: np.ndarray, seen: np.ndarray) -> list[float]:
    """Return the share of the numbers that equal one which only a few training rows have."""
    is_repeated = np.zeros(rows.shape)
    for at, cells in enumerate(seen.T):
        values, counts = np.unique(cells.astype(np.float32), return_counts=True)
        is_repeated[:, at] = np.isin(rows[:, at].astype(np.float32), values[counts < MIN_COUNT])
    n_known = np.isfinite(rows).sum(1).mean()
    return mean_and_error(is_repeated.sum(1) / n_known) if n_known else [np.nan, np.nan]


def mean_and_error(values: np.ndarray) -> list[float]:
    return [values.mean(), values.std() / len(values) ** 0.5]
