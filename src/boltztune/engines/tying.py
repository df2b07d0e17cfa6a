"""Two ways to tie the weights of neighbouring bins: to project them, or to learn fewer."""

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.network import Parameters
from boltztune.machine.units import Units

HIDDEN_OFFSET = 0.5


class WeightProjection:
    """The projections are orthogonal, so they lengthen no step, and the usual rates stay stable."""

    def __init__(self, units: Units, backend: NumpyBackend = HOST) -> None:
        self._projections = []
        for kind, members in units.variables if units.has_ties else ():
            if kind.basis is not None:
                span = orth(kind.basis).astype(np.float32)
                self._projections.append((backend.put(members), backend.put(span @ span.T)))

    def __call__(self, weights: Array) -> None:
        """Move visible × hidden weights, or a gradient, to the nearest that are tied."""
        for members, projection in self._projections:
            weights[members] = projection @ weights[members]


class TiedParameters:
    """What pl learns. *Features* is U with c as its last row, and *biases* is α:

    weights = basis · U,   hidden bias = c − mean · weights,   visible bias = α − weights · offset

    The two means centre the units, which leaves the model as it is and makes its parameters far
    less dependent on each other.
    """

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
