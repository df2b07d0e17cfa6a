"""Noticing that a training has learnt nothing."""

import numpy as np

from boltztune.machine.belief import AnyNetwork
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows

CHECKED_ROWS = 32
NO_BETTER = 0.99  # share of the baseline's error from which a model counts as no better
SATURATED = 1e-3


def find_fault(network: AnyNetwork, rows: Rows) -> str | None:
    """Return what is wrong with a network that was trained on these rows, and the way out."""
    states = rows.states(rows.evenly_spaced(CHECKED_ROWS))
    means, known = network.infer(states), ~np.isnan(states)
    stuck = (means[-1].max(0) < SATURATED) | (means[-1].min(0) > 1 - SATURATED)
    if network.layer_units[-1].all_bernoulli and stuck.mean() > 0.5:
        return (
            f"{stuck.sum()} of the top layer's {len(stuck)} units are saturated: on or off "
            "for every row. Lower learning_rate."
        )
    # A DBM that is a good density model may reconstruct poorly from its top layer alone.
    if isinstance(network, Network):
        rebuilt = network.conditional(means, 0)
    else:
        rebuilt = network.decode(means[-1])
    error, baseline = (np.square(guess - states)[known].sum() for guess in (rebuilt, rows.mean))
    if error >= NO_BETTER * baseline:
        return (
            "The model reconstructs its training rows no better than the baseline, the column "
            "means. Raise n_iter, lower weight_decay, or let boltztune.tune choose."
        )
    return None
