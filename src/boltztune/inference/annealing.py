"""Annealed importance sampling from a base in each mode.

Chains from one base fill the modes by their width, not their mass, and may never meet the heavy
ones. Here every mode has a base of its own. Chains from any base give an unbiased estimate of the
mass in any cell of the space, so each cell takes the estimates of the bases whose chains reach it.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from boltztune.engines.choice import open_sampler
from boltztune.engines.population import renew_groups, shares
from boltztune.inference.modes import Modes, find_modes
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network

PILOT_CHAINS, PILOT_SHARE = 8, 8  # chains for each base, on one in so many temperatures
EVEN_SHARE = 0.3  # of the chains go to all bases alike, in case the pilot has misjudged one
RESAMPLING_SWEEPS = 10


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
        self._modes = Modes(rbm, self.scouts)

    def run(self, n_chains: int, n_temperatures: int, *, resampling: bool = False) -> Weighted:
        """Anneal about ``n_chains`` chains, mostly from the bases that bring the most mass."""
        n_bases = len(self._modes.bases.visible)
        pilot = self._anneal(np.full(n_bases, PILOT_CHAINS), max(2, n_temperatures // PILOT_SHARE))
        # The mean log weight is steadier than the mean weight, and also marks down a poor base.
        masses = shares(pilot.log_weights.reshape(n_bases, PILOT_CHAINS).mean(1) / 2)
        planned = n_chains * (EVEN_SHARE / n_bases + (1 - EVEN_SHARE) * masses)
        chains = self._anneal(
            np.maximum(planned.round().astype(int), 2), n_temperatures, resampling
        )
        trust = _trust(chains.origins, self._modes.cells(chains.states))
        return chains._replace(log_weights=chains.log_weights + np.log(trust))

    def _anneal(
        self, counts: np.ndarray, n_temperatures: int, resampling: bool = False
    ) -> Weighted:
        bases, units = self._modes.bases, self._rbm.units
        origins = np.repeat(np.arange(len(counts)), counts)
        groups = [slice(*ends) for ends in pairwise([0, *np.cumsum(counts)])]
        states = bases.draw(units, origins, self._backend)
        log_weights = (bases.log_z(self._rbm) - np.log(counts))[origins]
        betas = np.linspace(0, 1, n_temperatures + 1)
        stretch = RESAMPLING_SWEEPS if resampling else n_temperatures
        for first in range(0, n_temperatures, stretch):
            if first:
                renew_groups(states, log_weights, groups, self._backend.rng)
            part = betas[first : first + stretch + 1]
            log_weights += self.sampler.anneal(states, bases, origins, part)
        return Weighted(states, log_weights, origins)


def _trust(origins: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return each chain's say in its cell: its base's share of the chains that end there.

    The share is judged by the other chains, or luck would count twice. It is shrunk towards the
    base's share of all chains, by as much as best predicts the origins. So where the chains mix
    freely, this is plain AIS.
    """
    counts = np.zeros((origins.max() + 1, cells.max() + 1))
    np.add.at(counts, (origins, cells), 1)
    sizes, own = counts.sum(1)[origins], counts[origins, cells]
    kin, strangers = (own - 1) * sizes / (sizes - 1), counts.sum(0)[cells] - own
    strengths = np.geomspace(1e-3, 1e5, 17)[:, None]
    guesses = (kin + strengths * sizes / len(origins)) / (kin + strangers + strengths)
    return guesses[np.log(guesses).sum(1).argmax()]
