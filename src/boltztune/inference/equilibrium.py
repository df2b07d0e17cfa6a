"""What a training by ptt knows of its last model: log Z, and samples."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from boltztune.engines.trajectory import Climb
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.bipartite import as_rbm
from boltztune.machine.network import Network


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """It belongs to the ``undirected_part`` of a network, for as long as no parameter changes."""

    log_z: float
    stderr: float
    hidden: np.ndarray  # samples × hidden units, as bytes of eight bits
    checksum: str  # of the parameters

    @classmethod
    def of(cls, rbm: Network, climb: Climb, seed: int) -> Self:
        bits = NumpyBackend(seed).bernoulli(rbm.conditional([climb.states], 1))
        return cls(climb.log_z, climb.stderr, np.packbits(bits > 0, axis=1), _checksum(rbm))

    def holds_for(self, rbm: Network) -> bool:
        return self.checksum == _checksum(rbm)

    def draw(self, rbm: Network, count: int, backend: NumpyBackend) -> np.ndarray:
        """Return visible states. No sample is used again before all have been."""
        chosen = np.resize(backend.rng.permutation(len(self.hidden)), count)
        hidden = np.unpackbits(self.hidden[chosen], axis=1, count=len(rbm.biases[1]))
        means = rbm.conditional([None, hidden.astype(np.float32)], 0)
        return np.ascontiguousarray(rbm.units.draw(means, backend))


def undirected_part(network: AnyNetwork) -> Network:
    """Return the RBM that has the network's partition function."""
    return as_rbm(network.top if isinstance(network, BeliefNetwork) else network)


def _checksum(rbm: Network) -> str:
    arrays = (np.ascontiguousarray(array, "<f8").tobytes() for array in rbm.layers[0])
    return hashlib.sha256(b"".join(arrays)).hexdigest()
