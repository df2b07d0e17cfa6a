"""A last correction of the modes' shares, by the hidden biases alone.

A rare mode has few chains in training, so its share can end several nats off. The last climb shows
that. Its samples, reweighted, give the likelihood of any nearby biases (Geyer and Thompson 1992).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from boltztune.machine.network import Network

PRECISION = 0.02  # of a normal prior on the shifts, per row; it keeps the samples relevant
LEAST_GAIN = 0.05  # nats per row; less could be the samples' noise
LONGEST_SHIFT, N_STEPS = 3, 30


def bias_shift(rbm: Network, rows: np.ndarray, samples: np.ndarray) -> np.ndarray | None:
    """Return what to add to the hidden biases, or None if they are as good as the samples show."""
    of_rows, of_samples = (rbm.conditional([x], 1).astype(np.float64) for x in (rows, samples))

    def shifted(hidden: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the states' gains in log weight, and their new hidden means."""
        factors = 1 + hidden * np.expm1(shift)
        return np.log(factors).sum(1), hidden * np.exp(shift) / factors

    def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        row_gains, row_means = shifted(of_rows, shift)
        gains, means = shifted(of_samples, shift)
        value = logsumexp(gains, b=1 / len(gains)) - row_gains.mean()
        slope = softmax(gains) @ means - row_means.mean(0)
        return value + PRECISION * shift @ shift / 2, slope + PRECISION * shift

    start = np.zeros(of_rows.shape[1])
    bounds = [(-LONGEST_SHIFT, LONGEST_SHIFT)] * len(start)
    found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": N_STEPS})
    return found.x.astype(np.float32) if -found.fun > LEAST_GAIN else None
