"""A unit type in one module: counts of successes in four tries."""

import numpy as np
from scipy.special import gammaln, logit

from boltztune.machine.units import UnitType

TRIES = 4


class Binomial(UnitType):
    @property
    def support(self):
        return np.arange(TRIES + 1.0)[:, None]

    def log_measure(self, states):
        return gammaln(TRIES + 1) - gammaln(states + 1) - gammaln(TRIES - states + 1)

    def log_partition(self, inputs):
        return TRIES * np.logaddexp(0, inputs)

    def mean(self, inputs, backend):
        return TRIES * backend.sigmoid(inputs)

    def mean_square(self, means):
        return means * (1 - means / TRIES) + means**2

    def draw(self, means, backend):
        return sum(backend.bernoulli(means / TRIES) for _ in range(TRIES))

    def first_bias(self, means, margin):
        return logit(np.clip(means / TRIES, margin, 1 - margin))
