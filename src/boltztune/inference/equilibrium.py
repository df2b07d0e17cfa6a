"""What a training by ptt knows of its last model: log Z, and samples."""

from dataclasses import dataclass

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
