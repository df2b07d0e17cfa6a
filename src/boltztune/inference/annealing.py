"""Annealed importance sampling from a base in each mode.

Chains from one base fill the modes by their width, not their mass, and may never meet the heavy
ones. Here every mode has a base of its own. Chains from any base give an unbiased estimate of the
mass in any part of the space, so each part takes the estimates of the bases whose chains reach it.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from boltztune.engines.choice import open_sampler
from boltztune.engines.gibbs import Bases
from boltztune.engines.population import renew_groups, shares
from boltztune.inference.modes import MARGIN, bases_at, breed, find_modes
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network

PILOT_CHAINS, PILOT_SHARE = 8, 8  # chains for each base, on one in so many temperatures
EVEN_SHARE = 0.3  # of the chains go to all bases alike, in case the pilot has misjudged one
RESAMPLING_SWEEPS = 10
SHARPNESSES = np.r_[0, np.geomspace(0.01, 1, 7)]


class Weighted(NamedTuple):
    """Samples whose weights add up to an estimate of Z, and the base that each came from."""

    states: np.ndarray
    log_weights: np.ndarray
    origins: np.ndarray

    @property
    def log_z(self) -> float:
        return float(special.logsumexp(self.log_weights))

    @property
    def stderr(self) -> float:
        """The standard error of ``log_z``, if the chains were not resampled."""
        weights = shares(self.log_weights)
        groups = [weights[self.origins == origin] for origin in np.unique(self.origins)]
        return math.sqrt(sum(len(x) * x.var(ddof=1) if len(x) > 1 else x[0] ** 2 for x in groups))


class Annealer:
    """An RBM and its modes. ``starts`` are visible states near which to look for some."""

    def __init__(
        self, rbm: Network, starts: np.ndarray | None, backend: NumpyBackend, engine: str = "auto"
    ) -> None:
        self._rbm, self._backend = rbm, backend
        self.sampler = open_sampler(rbm, int(backend.rng.integers(2**63)), engine)
        self.scouts = find_modes(rbm, self.sampler, starts, backend)
        self.peaks = self.scouts[:0]

    def search(self, n_generations: int) -> None:
        """Look harder for the modes with the most mass. Each call goes on from the last."""
        known = np.concatenate([self.peaks, self.scouts])
        self.peaks = breed(self._rbm, self.sampler, known, n_generations, self._backend)

    def run(self, n_chains: int, n_temperatures: int, *, resampling: bool = False) -> Weighted:
        """Anneal about ``n_chains`` chains, mostly from the bases that bring the most mass."""
        bases = bases_at(self._rbm, self.scouts, self.peaks)
        n_bases, n_hasty = len(bases.visible), max(2, n_temperatures // PILOT_SHARE)
        pilot = self._anneal(bases, np.full(n_bases, PILOT_CHAINS), n_hasty)
        # The mean log weight is steadier than the mean weight, and also marks down a poor base.
        masses = shares(pilot.log_weights.reshape(n_bases, PILOT_CHAINS).mean(1) / 2)
        planned = n_chains * (EVEN_SHARE / n_bases + (1 - EVEN_SHARE) * masses)
        counts = np.maximum(planned.round().astype(int), 2)
        chains = self._anneal(bases, counts, n_temperatures, resampling)
        return chains._replace(log_weights=chains.log_weights + _log_say(self._rbm, chains, pilot))

    def _anneal(
        self, bases: Bases, counts: np.ndarray, n_temperatures: int, resampling: bool = False
    ) -> Weighted:
        origins = np.repeat(np.arange(len(counts)), counts)
        groups = [slice(*ends) for ends in pairwise([0, *np.cumsum(counts)])]
        states = bases.draw(self._rbm.units, origins, self._backend)
        log_weights = (bases.log_z(self._rbm) - np.log(counts))[origins]
        betas = np.linspace(0, 1, n_temperatures + 1)
        stretch = RESAMPLING_SWEEPS if resampling else n_temperatures
        for first in range(0, n_temperatures, stretch):
            if first:
                renew_groups(states, log_weights, groups, self._backend.rng)
            part = betas[first : first + stretch + 1]
            log_weights += self.sampler.anneal(states, bases, origins, part)
        return Weighted(states, log_weights, origins)


def _log_say(rbm: Network, chains: Weighted, pilot: Weighted) -> np.ndarray:
    """Return the log of each chain's say: its base's share of the chains that end where it does.

    Naive Bayes on the hidden means judges that by other chains, or luck would count twice. It is
    softened by as much as best predicts the origins. So where the chains mix freely, this is
    plain AIS.
    """
    units, counts = rbm.hidden_units, np.bincount(chains.origins)
    hidden = rbm.conditional([np.concatenate([chains.states, pilot.states])], 1)
    origins, places = np.r_[chains.origins, pilot.origins], np.arange(len(chains.origins))
    fits = np.empty((len(places), len(counts)))
    for judged in (places[::2], places[1::2]):
        others, whose = np.delete(hidden, judged, 0), np.delete(origins, judged)
        groups = (np.vstack([others[whose == x], others.mean(0)]) for x in range(len(counts)))
        biases = np.array([units.independent_bias(x.mean(0), MARGIN) for x in groups])
        fits[judged] = hidden[judged] @ biases.T - units.log_partition(biases)
    guesses = special.log_softmax(SHARPNESSES[:, None, None] * fits + np.log(counts), axis=2)
    guesses = guesses[:, places, chains.origins]
    return guesses[guesses.sum(1).argmax()]
