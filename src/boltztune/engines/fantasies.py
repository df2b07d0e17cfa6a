"""The chains behind pl's likelihood term.

Pseudo-likelihood only compares rows that differ in one cell, so it leaves heavy modes far from the
data, into which gaps and samples then drift. Chains find those modes, and the likelihood's gradient
wears them down. Now and then a chain starts again at a row, so that none stays stuck.
"""

import numpy as np

from boltztune.engines.protocol import Settings

_MOST_CHAINS = 128
_RESTART_CHANCE = 0.3  # at each new anchor of the penalty


def count_chains(settings: Settings) -> int:
    return min(settings.batch_size, _MOST_CHAINS)


def restarts(
    n_chains: int, order: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return which chains start again, and at which of the rows in ``order``."""
    chains = np.flatnonzero(rng.random(n_chains) < _RESTART_CHANCE)
    return chains, rng.choice(order, len(chains))
