"""How far rows are from their reconstructions."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boltztune.machine.autoencoder import Autoencoder
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.rows import Rows


class SquaredError(NamedTuple):
    """The mean over all known cells: in the user's units, and in the model's own."""

    of_values: float
    of_states: float


def squared_error(rows: Rows, rebuild: Callable[[np.ndarray], np.ndarray]) -> SquaredError:
    """``rebuild`` turns states into the means of their reconstruction."""
    totals, counts = np.zeros((2, 2))
    for piece in rows.pieces():
        states = rows.states(piece)
        means = rebuild(states)
        misses = [means - states]
        if rows.units.recodes:
            misses.append(rows.units.expected_values(means) - rows.dense(piece))
        for kind, miss in enumerate(misses):
            known = miss[~np.isnan(miss)] if rows.has_gaps else miss
            totals[kind] += np.square(known, out=known).sum()
            counts[kind] += known.size
    if not counts[0]:
        return SquaredError(math.nan, math.nan)
    of_values = int(rows.units.recodes)
    return SquaredError(float(totals[of_values] / counts[of_values]), float(totals[0] / counts[0]))


def errors_by_row(network: AnyNetwork | Autoencoder, rows: Rows) -> np.ndarray:
    """Return each row's mean squared error in the model's own units; NaN if nothing is known."""

    def errors(states: np.ndarray) -> np.ndarray:
        squares = np.ma.masked_invalid((network.reconstruct(states) - states) ** 2)
        return squares.mean(axis=1).filled(np.nan)

    return rows.map(errors, np.float64, network.widest)
