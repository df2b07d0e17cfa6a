"""Damping the gradient along the directions in which a layer's units vary together.

A step along those shifts the shares of whole modes, by hundreds of times as much as it changes
anything else. Chains that cross between modes feel that, and would force a tiny learning rate.
This is a low-rank Kronecker approximation of the natural gradient; centering is its first term.
"""

import numpy as np

RANK = 24
DAMPING = 0.25  # a direction of this variance, that of one fair bit, gets half of its step


class Whitener:
    """Multiplies by a power of ``d / (d + C)``, in the leading directions of a covariance C."""

    def __init__(self, n_units: int, power: float, rng: np.random.Generator) -> None:
        self._power = power
        self._directions = rng.standard_normal((n_units, min(RANK, n_units)), np.float32)
        self._cuts = np.zeros_like(self._directions)

    def follow(self, rows: np.ndarray) -> None:
        """Take one step of subspace iteration on these states or means."""
        centred = (rows - rows.mean(0)) / np.float32(np.sqrt(len(rows)))
        span, _ = np.linalg.qr(centred.T @ (centred @ self._directions))
        scores = centred @ span
        variances, rotation = np.linalg.eigh(scores.T @ scores)
        self._directions = span @ rotation
        self._cuts = self._directions * (1 - (DAMPING / (DAMPING + variances)) ** self._power)

    def damp(self, array: np.ndarray) -> None:
        """Change a vector in place, or a matrix with a row for each unit."""
        array -= self._cuts @ (self._directions.T @ array)

    def damp_columns(self, matrix: np.ndarray) -> None:
        matrix -= (matrix @ self._directions) @ self._cuts.T
