"""Noticing that persistent chains have left an RBM's mass in the wrong place."""

import math
import warnings

import numpy as np

from boltztune._errors import BoltztuneWarning
from boltztune.inference.partition import least_log_z
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows

CHECKED_ROWS, N_SWEEPS = 32, 8


def warn_of_lost_modes(network: AnyNetwork, rows: Rows, algorithm: str) -> None:
    """Those who choose pcd or ptt want a density, and a good reconstruction hides a ruined one."""
    if algorithm not in ("pcd", "fpcd", "ptt") or not isinstance(network, Network):
        return
    has_a_floor = len(network.layers) == 1 and not all(x.has_unbounded for x in network.layer_units)
    shortfall = _least_shortfall(network, rows) if has_a_floor else 0.0
    if shortfall > 0:
        other = (
            ""
            if algorithm == "ptt" or not network.hidden_units.all_bernoulli
            else 'algorithm="ptt", or '
        )
        warnings.warn(
            f"The model's log-likelihood is at least {shortfall:.2g} nats below that of "
            f"independent columns: {algorithm} has put its mass on a few states, and samples will "
            f'be poor. Use {other}a lower learning_rate with learning_rate_schedule="linear".',
            BoltztuneWarning,
            stacklevel=3,
        )


def _least_shortfall(rbm: Network, rows: Rows) -> float:
    """A floor under log Z is a ceiling on the likelihood. Two standard errors are allowed for."""
    backend, units = NumpyBackend(0), rbm.units
    chosen = rows.epoch_order(backend.rng, shuffle=True)[:CHECKED_ROWS]
    means = rbm.infer(rows.states(chosen))[0]
    states = means if units.has_unbounded else units.draw(means, backend)
    chains = [states, None]
    for _ in range(N_SWEEPS):
        rbm.sweep(chains, backend)
    ceilings = -rbm.free_energy([states]) - least_log_z(rbm, np.concatenate([states, chains[0]]))
    independent = (
        states @ rbm.base + units.log_measure(states) - units.log_partition(rbm.base[None])
    )
    gaps = independent - ceilings
    return float(gaps.mean() - 2 * gaps.std() / math.sqrt(len(gaps)))
