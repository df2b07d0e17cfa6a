"""Keeping the weights of binned and ordinal units within the span of their basis."""

import numpy as np
from scipy.linalg import orth

from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.units import Units


class Ties:
    """The projections are orthogonal, so they lengthen no step, and the usual rates stay stable."""

    def __init__(self, units: Units, backend: NumpyBackend = HOST) -> None:
        self._projections = []
        for kind, members in units.variables if units.has_ties else ():
            if kind.basis is not None:
                span = orth(kind.basis).astype(np.float32)
                self._projections.append((backend.put(members), backend.put(span @ span.T)))

    def project(self, weights: Array) -> None:
        """Move visible × hidden weights, or a gradient, to the nearest that are tied."""
        for members, projection in self._projections:
            weights[members] = projection @ weights[members]
