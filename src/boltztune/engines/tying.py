"""The parameters that pseudo-likelihood training moves, and the network's that follow from them.

    weights = basis · U,   hidden bias = c − mean · weights,   visible bias = α − weights · offset

The basis ties the weights of neighbouring bins. The two means centre the units, which leaves the
model as it is and makes its parameters far less dependent on each other.
"""

import numpy as np
from scipy import sparse

from boltztune.machine.network import Parameters
from boltztune.machine.units import Units

HIDDEN_OFFSET = 0.5
AVERAGING_SPAN = 10  # the result averages the parameters over about the last 1/10 of the steps


class Tying:
    """*Features* is U with c as its last row, and *biases* is α."""

    def __init__(self, units: Units, mean: np.ndarray) -> None:
        self._units, self.basis = units, units.basis
        self.hidden_bias_row = np.append(-(mean @ self.basis), 1)

    def parameters(self, features: np.ndarray, biases: np.ndarray) -> Parameters:
        weights = self.basis @ features[:-1]
        arrays = weights, biases - HIDDEN_OFFSET * weights.sum(1), self.hidden_bias_row @ features
        return Parameters(*(array.astype(np.float32) for array in arrays))

    def fit(self, layer: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return the smallest features, and the biases, that come closest to these parameters."""
        tied = []
        for kind, units in self._units.variables:
            own = layer.weights[units]
            tied.append(own if kind.basis is None else np.linalg.pinv(kind.basis, 1e-6) @ own)
        features = np.vstack(tied)
        hidden_bias = layer.hidden_bias - self.hidden_bias_row[:-1] @ features
        biases = layer.visible_bias + HIDDEN_OFFSET * (self.basis @ features).sum(1)
        return np.vstack([features, hidden_bias]), biases

    def to_lines(self, over_units: sparse.csr_array) -> sparse.csr_array:
        """Return the map from features to these sums of weights, and then to the hidden bias."""
        upper = sparse.hstack([over_units @ self.basis, sparse.csr_array((over_units.shape[0], 1))])
        return sparse.csr_array(
            sparse.vstack([upper, sparse.csr_array(self.hidden_bias_row[None])])
        )
