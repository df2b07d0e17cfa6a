"""Tables whose rows are aligned sequences."""

import math

import numpy as np

GAP = "-"
SAME_FROM = 0.8
_COMPARED = 2**18  # pairs of rows at a time, which stay in the processor's cache


def identity_weights(codes: np.ndarray) -> np.ndarray:
    """Return 1 over the number of rows that share at least 80% of each row's sites."""
    (n_rows, n_sites), sites = codes.shape, np.ascontiguousarray(codes.T)
    needed, step = math.ceil(round(SAME_FROM * n_sites, 6)), max(1, _COMPARED // n_rows)
    neighbours = np.zeros(n_rows)
    for first in range(0, n_rows, step):
        last = min(first + step, n_rows)
        shared = np.zeros((last - first, n_rows - first), np.min_scalar_type(n_sites))
        for site in sites:
            shared += (site[first:last, None] == site[first:]).view(np.uint8)
        alike = shared >= needed
        neighbours[first:last] += alike.sum(1)
        neighbours[last:] += alike[:, last - first :].sum(0)
    return 1 / neighbours
