"""Hidden states that a training leaves behind, from which chains reach each mode in its share."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network


@dataclass(frozen=True, eq=False)
class ChainStarts:
    """They belong to one RBM, for as long as none of its parameters changes."""

    hidden: np.ndarray  # samples × hidden units, as bytes of eight bits
    checksum: str  # of the parameters

    @classmethod
    def above(cls, rbm: Network, visible: np.ndarray, seed: int, *more: float) -> Self:
        """Draw the hidden units given these states. ``more`` are a subclass's fields."""
        bits = rbm.draw_hidden(visible, NumpyBackend(seed))
        return cls(np.packbits(bits > 0, axis=1), checksum_of(rbm), *more)

    def holds_for(self, rbm: Network) -> bool:
        return self.checksum == checksum_of(rbm)

    def draw(self, rbm: Network, count: int, backend: NumpyBackend) -> np.ndarray:
        """Return visible states. No sample is used again before all have been."""
        chosen = np.resize(backend.rng.permutation(len(self.hidden)), count)
        hidden = np.unpackbits(self.hidden[chosen], axis=1, count=len(rbm.biases[1]))
        means = rbm.conditional([None, hidden.astype(np.float32)], 0)
        return np.ascontiguousarray(rbm.units.draw(means, backend))


def checksum_of(rbm: Network) -> str:
    arrays = (np.ascontiguousarray(array, "<f8").tobytes() for array in rbm.layers[0])
    return hashlib.sha256(b"".join(arrays)).hexdigest()
