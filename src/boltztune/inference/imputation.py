"""Whole tables with their gaps filled, in the user's units."""

from typing import NamedTuple

import numpy as np

from boltztune._limits import check_limit
from boltztune.inference.gaps import moments_of_gaps
from boltztune.inference.sampling import draw_values
from boltztune.machine.autoencoder import Autoencoder
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.rows import Rows


class Filling(NamedTuple):
    """Values, and their standard deviations. A known cell keeps its value, and has none."""

    values: np.ndarray
    deviations: np.ndarray


def fill(
    network: AnyNetwork | Autoencoder,
    rows: Rows,
    *,
    n_sweeps: int,
    seed: int,
    draw: bool = False,
    graded: np.ndarray | None = None,
) -> Filling:
    """Give each gap its expected value, or a ``draw``. ``graded`` is as in ``draw_values``."""
    check_limit("unpacked_bytes", 8 * len(rows) * rows.shape[1], "impute's result")
    units, backend = network.units, NumpyBackend(seed)
    values = np.array(rows.dense())
    deviations: np.ndarray = np.zeros(values.shape, rows.dtype)
    incomplete = np.flatnonzero(np.isnan(values).any(1))
    with_gaps = rows.take(incomplete)
    for piece in with_gaps.pieces():
        index = incomplete[piece]
        moments = moments_of_gaps(network, with_gaps.states(piece), n_sweeps, backend)
        if draw:
            guesses = draw_values(units, moments.last, backend, graded)
        else:
            guesses = units.filled_values(moments.mean)
        gaps = np.isnan(values[index])
        values[index] = np.where(gaps, guesses, values[index])
        deviations[index] = gaps * units.deviations(moments.mean, moments.variance)
    return Filling(values.astype(rows.dtype, copy=False), deviations)
