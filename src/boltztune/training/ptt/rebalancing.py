"""A last correction of the modes' shares, by the hidden biases alone.

A rare mode has few chains in training, so its share can end several nats off. The last climb shows
that. Its samples, reweighted, give the likelihood of any nearby biases (Geyer and Thompson 1992).
"""

import math
from dataclasses import replace

import numpy as np
from scipy import optimize

from boltztune.engines.choice import open_sampler
from boltztune.engines.population import log_mean, resample, shares
from boltztune.machine.network import Network
from boltztune.training.ptt.trajectory import AisEstimate

PRECISION = 0.02  # of a normal prior on the shifts, per row; it keeps the samples relevant
LEAST_GAIN = 0.05  # nats per row; less could be the samples' noise
LONGEST_SHIFT, N_STEPS, SETTLING_SWEEPS = 3, 30, 10


def rebalance(
    rbm: Network, climb: AisEstimate, rows: np.ndarray, seed: int, engine: str = "auto"
) -> tuple[Network, AisEstimate] | None:
    """Return the corrected model, with the climb carried over to it. None if it needs none."""
    shift = bias_shift(rbm, rows, climb.states)
    if shift is None:
        return None
    layer = rbm.layers[0]._replace(hidden_bias=rbm.layers[0].hidden_bias + shift)
    corrected = replace(rbm, layers=[layer])
    gains = rbm.free_energy([climb.states]) - corrected.free_energy([climb.states])
    states = climb.states[resample(gains, len(gains), np.random.default_rng(seed))]
    open_sampler(corrected, seed, engine).sweep(states, SETTLING_SWEEPS)
    # The shift has fitted these samples' noise too, which flatters log Z by up to that gain.
    stderr = math.hypot(climb.stderr, LEAST_GAIN)
    return corrected, AisEstimate(climb.log_z + log_mean(gains), stderr, states)


def bias_shift(rbm: Network, rows: np.ndarray, samples: np.ndarray) -> np.ndarray | None:
    """Return what to add to the hidden biases, or None if they are as good as the samples show."""
    of_rows, of_samples = (rbm.conditional([x], 1).astype(np.float64) for x in (rows, samples))

    def shifted(hidden: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the states' gains in log weight, and their new hidden means."""
        factors = 1 + hidden * np.expm1(shift)
        return np.log(factors).sum(1), hidden * np.exp(shift) / factors

    def loss(shift: np.ndarray, hidden: np.ndarray) -> tuple[float, np.ndarray]:
        row_gains, row_means = shifted(of_rows, shift)
        gains, means = shifted(hidden, shift)
        value = log_mean(gains) - row_gains.mean()
        slope = shares(gains) @ means - row_means.mean(0)
        return value + PRECISION * shift @ shift / 2, slope + PRECISION * shift

    def fitted(hidden: np.ndarray) -> np.ndarray:
        start, bounds = np.zeros(hidden.shape[1]), optimize.Bounds(-LONGEST_SHIFT, LONGEST_SHIFT)
        options = {"maxiter": N_STEPS}
        return optimize.minimize(loss, start, (hidden,), jac=True, bounds=bounds, options=options).x

    # The halves come from different groups of chains, so a fit to one's noise fails on the other.
    first, second = np.array_split(of_samples, 2)
    is_real = -loss(fitted(first), second)[0] > LEAST_GAIN
    return fitted(of_samples).astype(np.float32) if is_real else None
