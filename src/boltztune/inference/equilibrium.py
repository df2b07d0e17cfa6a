"""What a training by ptt knows of its last model: log Z, and samples."""

from dataclasses import dataclass

import numpy as np

from boltztune._errors import InputError
from boltztune.inference.starts import ChainStarts
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.bipartite import as_rbm
from boltztune.machine.network import Network


@dataclass(frozen=True, eq=False)
class TemperedState(ChainStarts):
    """It belongs to the ``undirected_part`` of a network."""

    log_z: float
    stderr: float


def undirected_part(network: AnyNetwork) -> Network:
    """Return the RBM that has the network's partition function."""
    return as_rbm(network.top if isinstance(network, BeliefNetwork) else network)


def check_normalisable(rbm: Network) -> None:
    """Between real units, weights of norm 1 or more can outgrow the energy's quadratic terms."""
    sides = [
        x.join("units", lambda own: np.array(own.type.support is None)) for x in rbm.layer_units
    ]
    weights = rbm.layers[0].weights[np.ix_(*sides)]
    if weights.size and (norm := np.linalg.norm(weights, 2)) >= 1:
        raise InputError(
            f"The weights between real visible and real hidden units have a norm of {norm:.2f}. "
            "From 1 up, the model may have no likelihood and no equilibrium. Raise weight_decay, "
            "or use Bernoulli hidden units."
        )
