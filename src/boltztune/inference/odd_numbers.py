"""How well a binned number fits, in standardised units.

The bins' own density is a poor guide to outliers. A frequent value, such as the 0 of a dead sensor,
outshines all others by its narrow bin, and an absurd value in training gets a bin to hide in.
"""

import numpy as np

from boltztune.machine.units.bins import Bins

_OUTER_SHARE, _DEVIATIONS_BETWEEN = 0.01, 4.65  # as a normal distribution has
_LEAST_WIDTH = 0.1  # of a bell, in the column's deviations
_DEGREES_OF_FREEDOM = 30  # nearly normal, but one far value cannot swamp a mean of scores
_FALL_IN_HOLES = 5


def cautious_log_density(bins: Bins, values: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
    """Return the lower of the bins' density and that of a bell with the same mean and variance.

    ``log_chances`` is rows × bins. Where training had no value, the bins' density falls off.
    """
    numbers = bins.find(values)
    lows, highs = bins.lows[numbers], bins.highs[numbers]
    outside = np.maximum(np.maximum(lows - values, values - highs), 0)
    reach = np.maximum(highs - lows, np.median(np.diff(bins.edges)))
    of_bins = log_chances[np.arange(len(values)), numbers] + bins.log_density_within(values)
    of_bins -= _FALL_IN_HOLES * np.log1p(outside / reach)

    chances, offsets = np.exp(log_chances), bins.means - values[:, None]
    miss = (chances * offsets).sum(1)
    variance = (chances * ((offsets - miss[:, None]) ** 2 + bins.variances)).sum(1)
    variance += (_LEAST_WIDTH * _spread(bins)) ** 2
    of_bell = _fall(miss**2 / variance) - np.log(2 * np.pi * variance) / 2
    return np.minimum(of_bins, of_bell) + np.log(bins.deviation)


def log_remoteness(bins: Bins, values: np.ndarray) -> np.ndarray:
    """Return by how much a bell over the whole column has fallen at these values."""
    return _fall(((values - bins.quantiles([0.5])) / _spread(bins)) ** 2)


def _fall(squares: np.ndarray) -> np.ndarray:
    """Student's log density, less its peak."""
    return -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares / _DEGREES_OF_FREEDOM)


def _spread(bins: Bins) -> float:
    """A deviation that a few absurd values cannot blow up."""
    low, high = bins.quantiles([_OUTER_SHARE, 1 - _OUTER_SHARE])
    return float(high - low) / _DEVIATIONS_BETWEEN or min(bins.deviation, np.ptp(bins.edges))
