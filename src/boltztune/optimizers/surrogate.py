"""A small Gaussian process, cheap enough to refit before every batch."""

import numpy as np

from boltztune.optimizers.encodings import Array

_FIT_STEPS = 2
# Log-normal priors, as a median and the deviation of the logarithm.
_LENGTH_PER_SPREAD, _LENGTH_DEVIATION = 1.0, 0.8
_NOISE, _NOISE_DEVIATION = 0.02, 1.0
_REPEAT_PENALTY = 1e3  # a point is tried again only when nothing else is left


class GaussianProcess:
    """A Matérn 5/2 kernel with a length per feature, plus noise.

    The lengths and the noise take a few steps up their posterior at each fit, from where the last
    fit left them. The steps use the gradient's sign alone (Rprop), so they need no scaling.
    """

    def __init__(self, n_features: int) -> None:
        self._offsets = np.zeros(n_features + 1)  # from the prior medians, in logs; noise last
        self._deviations = np.append(np.full(n_features, _LENGTH_DEVIATION), _NOISE_DEVIATION)

    def fit(self, features: Array, scores: Array, pessimism: float) -> None:
        """Unseen regions are presumed ``pessimism`` deviations worse than the mean score."""
        self._origin = features.mean(axis=0)
        centred = features - self._origin
        spread = max(np.sqrt(np.square(centred).sum(axis=1).mean()), 1e-9)
        self._targets = (scores - scores.mean()) / (scores.std() or 1) - pessimism

        steps, signs = np.full(len(self._offsets), 0.15), np.zeros(len(self._offsets))
        for _ in range(_FIT_STEPS):
            previous, signs = signs, np.sign(self._gradient(self._condition(centred, spread)))
            steps *= np.where(signs * previous < 0, 0.5, 1.2)
            self._offsets = (self._offsets + signs * steps).clip(-4, 4)
        self._condition(centred, spread)

    def _condition(self, centred: Array, spread: float) -> Array:
        """Solve for the current lengths and noise. Return the distances between the points."""
        self.lengths = _LENGTH_PER_SPREAD * spread * np.exp(self._offsets[:-1])
        self._noise = _NOISE * np.exp(self._offsets[-1])
        self._seen = centred / self.lengths
        distances = _distances(self._seen, self._seen)
        self._precision = np.linalg.inv(_matern(distances) + self._noise * np.eye(len(centred)))
        self._weights = self._precision @ self._targets
        self._variance = self._targets @ self._weights / len(centred)
        return distances

    def _gradient(self, distances: Array) -> Array:
        """Of the log posterior by the offsets, with the signal's variance at its optimum."""
        by_kernel = np.outer(self._weights, self._weights) / self._variance - self._precision
        slopes = by_kernel * (5 / 3) * (1 + distances) * np.exp(-distances)
        x = self._seen
        by_length = slopes.sum(axis=1) @ x**2 - (x * (slopes @ x)).sum(axis=0)
        by_noise = self._noise * by_kernel.trace() / 2
        return np.append(by_length, by_noise) - self._offsets / self._deviations**2

    @property
    def smoothed(self) -> Array:
        """The scores that were seen, without their noise."""
        return self._targets - self._noise * self._weights

    def choose(self, features: Array, count: int, optimism: float) -> list[int]:
        """Pick the rows with the lowest mean less ``optimism`` deviations.

        Each pick counts as observed, which lowers the deviation near it and spreads the batch.
        """
        x = (features - self._origin) / self.lengths
        cross = _matern(_distances(x, self._seen))
        solved = cross @ self._precision
        means, variances = cross @ self._weights, 1 - np.einsum("ij,ij->i", solved, cross)
        means[cross.max(axis=1) > 1 - 1e-12] += _REPEAT_PENALTY
        picks: list[int] = []
        updates: list[Array] = []
        for _ in range(count):
            bounds = means - optimism * np.sqrt(self._variance * np.maximum(variances, 0))
            pick = int(bounds.argmin())
            covariances = _matern(_distances(x, x[pick, None]))[:, 0] - solved @ cross[pick]
            covariances -= sum(update * update[pick] for update in updates)
            updates.append(covariances / np.sqrt(max(variances[pick], 0) + 1e-4))
            variances = variances - updates[-1] ** 2
            means[(x == x[pick]).all(axis=1)] += _REPEAT_PENALTY
            picks.append(pick)
        return picks


def _distances(a: Array, b: Array) -> Array:
    """Between all rows of ``a`` and of ``b``, times the kernel's √5."""
    squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(5 * np.maximum(squares, 0))


def _matern(distances: Array) -> Array:
    return (1 + distances * (1 + distances / 3)) * np.exp(-distances)
