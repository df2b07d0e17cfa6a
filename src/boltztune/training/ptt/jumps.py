"""Jumps between modes, which do not depend on what the chains have been through.

Swaps and resampling only pass on the modes' shares that the samples already have, so their errors
add up, and a mode without samples drifts unseen. A jump weighs the modes afresh, by iterated
importance resampling. Its offers come from a mixture q of P(v | h), with an h for each anchor.
"""

import math

import numpy as np

from boltztune.engines.gibbs import Sampler
from boltztune.engines.population import log_mean, resample
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network

LEAST_EXPONENT = -60  # lower ones add nothing to a sum but slow denormals
SOFTENING = 0.8  # on the inputs, so that the offers reach a little further than the model's draws


class Jumps:
    """Offers near the anchors, which are visible states. They serve for any model near ``rbm``."""

    def __init__(self, rbm: Network, anchors: np.ndarray, backend: NumpyBackend) -> None:
        self._rng, units = backend.rng, rbm.units
        hidden = rbm.hidden_units.draw(rbm.conditional([anchors], 1), backend)
        self._inputs = SOFTENING * rbm.total_input([None, hidden], 0)
        self._log_z = units.log_partition(self._inputs) + math.log(len(anchors))
        chosen = self._inputs[self._rng.integers(len(anchors), size=len(anchors))]
        self._offers = np.ascontiguousarray(units.draw(units.mean(chosen), backend), np.float32)
        self._of_offers = self._log_density(self._offers)

    def move(self, states: np.ndarray, model: Sampler, share: float = 1) -> float:
        """Let a share of the states choose among themselves and the offers, by ``p / q``.

        That keeps the model's distribution, however poor the offers. Return how many of them moved.
        """
        places = self._rng.permutation(len(states))[: max(int(share * len(states)), 1)]
        offered = model.log_weights(self._offers) - self._of_offers
        own = model.log_weights(states[places]) - self._log_density(states[places])
        moves = own + self._rng.logistic(size=len(own)) < np.logaddexp.reduce(offered)
        states[places[moves]] = self._offers[resample(offered, moves.sum(), self._rng)]
        return float(moves.mean())

    def log_z(self, samples: np.ndarray, model: Sampler) -> float:
        """Return the model's log Z, by bridge sampling between its samples and the offers."""
        offered = model.log_weights(self._offers) - self._of_offers
        own = model.log_weights(samples) - self._log_density(samples)
        above, below = (np.logaddexp(x, log_mean(offered)) for x in (offered, own))
        return log_mean(offered - above) - log_mean(-below)

    def _log_density(self, states: np.ndarray) -> np.ndarray:
        """Return log q, but for the ``log_measure`` that p is without too."""
        terms = states @ self._inputs.T
        terms -= self._log_z
        top = terms.max(1)
        terms -= top[:, None]
        return top + np.log(np.exp(terms.clip(LEAST_EXPONENT, out=terms), out=terms).sum(1))
