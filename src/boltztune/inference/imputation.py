"""Whole tables with their gaps filled, in the user's units."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from boltztune._host import in_parallel
from boltztune._limits import check_limit
from boltztune._types import OnProgress
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.gaps import moments_of_gaps
from boltztune.inference.sampling import draw_values
from boltztune.machine.autoencoder import Autoencoder
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.direct import CellModel
from boltztune.machine.rows import Rows
from boltztune.machine.streams import RowBackend, keys_of


class Filling(NamedTuple):
    """Values, and their standard deviations. A known cell keeps its value, and has none."""

    values: np.ndarray
    deviations: np.ndarray


class Request(NamedTuple):
    """Expected values, or else a ``draw``. ``graded`` is as in ``draw_values``.

    Unless it ``needs_deviations``, those of a draw may be NaN.
    """

    n_sweeps: int
    seed: int
    draw: bool = False
    graded: np.ndarray | None = None
    n_threads: int = 1
    on_progress: OnProgress | None = None
    needs_deviations: bool = False


def fill(network: AnyNetwork | Autoencoder, rows: Rows, request: Request) -> Filling:
    """Fill by Gibbs sweeps over whole layers, which suit every model."""
    units = network.units

    def guess(piece: Rows) -> Filling:
        seed = request.seed
        backend = RowBackend(
            piece.keys_by_place(seed) if request.draw else keys_of(piece.dense(), seed)
        )
        moments = moments_of_gaps(network, piece.states(), request.n_sweeps, backend)
        if request.draw:
            values = draw_values(units, moments.last, backend, request.graded)
        else:
            values = units.filled_values(moments.mean)
        return Filling(values, units.deviations(moments.mean, moments.variance))

    return _fill_in_pieces(rows, Rows.pieces, guess, request._replace(n_threads=1))


def fill_by_cells(models: Sequence[CellModel], rows: Rows, request: Request) -> Filling:
    """Fill from the mixture of these models, on threads. The rows must have ``state_numbers``."""
    filler = CellFiller(models)

    def guess(piece: Rows) -> Filling:
        effort = request.n_sweeps, request.seed
        if not request.draw:
            return Filling(*filler.expect(piece, *effort))
        values = filler.draw(piece, *effort)
        if request.needs_deviations:  # they take many times as long as the draw
            return Filling(values, filler.expect(piece, *effort)[1])
        return Filling(values, np.full(values.shape, np.nan))

    return _fill_in_pieces(rows, Rows.pieces_for_cells, guess, request)


def _fill_in_pieces(
    rows: Rows,
    cut: Callable[[Rows], Iterator[slice]],
    guess: Callable[[Rows], Filling],
    request: Request,
) -> Filling:
    check_limit("unpacked_bytes", 8 * len(rows) * rows.shape[1], "impute's result")
    values = np.array(rows.dense())
    deviations: np.ndarray = np.zeros(values.shape, rows.dtype)
    incomplete = np.flatnonzero(np.isnan(values).any(1))
    pieces = [incomplete[piece] for piece in cut(rows.take(incomplete))]
    jobs, n_done = zip(map(rows.placed().take, pieces)), 0
    for index, guessed in zip(pieces, in_parallel(guess, jobs, request.n_threads), strict=True):
        gaps = np.isnan(values[index])
        values[index] = np.where(gaps, guessed.values, values[index])
        deviations[index] = gaps * guessed.deviations
        n_done += len(index)
        if request.on_progress is not None:
            request.on_progress(n_done, len(incomplete))
    return Filling(values.astype(rows.dtype, copy=False), deviations)
