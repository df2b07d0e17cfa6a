"""Scores for finding outliers: of each row, and of each cell given the rest of its row.

By the chain rule, a row's log-likelihood sums each cell's given ever more of the others. A table's
score takes the mean of the two ends: given none, and given all. The first sees values that are
extreme together and vouch for each other, and the second sees broken relations. Neither asks the
model how much weight each mode has, which pseudo-likelihood does not teach it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeGuard

import numpy as np
from scipy import special

from boltztune._host import in_parallel
from boltztune._types import OnProgress
from boltztune.engines.cells import LEAST_CHANCE, CellSampler
from boltztune.engines.choice import open_cell_sampler
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.pseudo_likelihood import log_conditionals
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.direct import CellModel
from boltztune.machine.rows import Rows
from boltztune.machine.units import UnitType
from boltztune.machine.units.binned import Binned, OpenBinned
from boltztune.machine.units.bins import Bins

_OUTER_SHARE, _DEVIATIONS_BETWEEN = 0.01, 4.65  # as a normal distribution has
_BLUR_GIVEN_ALL, _BLUR_GIVEN_NONE = 0.1, 0.5  # in the column's deviations
_N_DRAWS, _N_SWEEPS = 4, 3  # of a row's gaps, under direct couplings
_DEGREES_OF_FREEDOM = 30  # nearly normal, but one far value cannot swamp a mean of scores


def row_scores(
    model: AnyNetwork | CellModel,
    rows: Rows,
    on_progress: OnProgress | None = None,
    n_threads: int = 1,
) -> np.ndarray:
    """Return the score, scaled up from the known variables to all; NaN with none.

    Without ordered units it is the pseudo-likelihood.
    """
    units, scorer, scores = rows.units, _Scorer(model), np.empty(len(rows))

    def score(piece: slice, own: Rows) -> int:
        cells = scorer.given_all(own)
        if units.has_ties:
            cells = (cells + scorer.given_none(own)) / 2
        known = (~np.isnan(cells)).mean(1)
        scores[piece] = np.nansum(cells, 1) / np.where(known > 0, known, np.nan)
        return min(piece.stop, len(rows))

    for n_done in in_parallel(score, scorer.pieces(rows), n_threads):
        if on_progress is not None:
            on_progress(n_done, len(rows))
    return scores - units.log_scale.sum()


def cell_residuals(model: AnyNetwork | CellModel, rows: Rows, samples: Rows) -> np.ndarray:
    """Return rows × variables: how far a cell scores below its column's cells in samples.

    Without that yardstick the least predictable column would always be named. A gap gets −inf.
    """
    scorer = _Scorer(model)
    typical, cells = (
        np.concatenate([scorer.given_all(own) for _, own in scorer.pieces(x)])
        for x in (samples, rows)
    )
    return np.where(np.isnan(cells), -np.inf, typical.mean(0) - cells)


def medians(model: AnyNetwork | CellModel, rows: Rows) -> np.ndarray:
    """Return each binned number's median given the rest of its row, and NaN in other columns.

    A mean would be drawn towards an absurd value that training has seen.
    """
    scorer = _Scorer(model)
    return np.concatenate([scorer.medians(own) for _, own in scorer.pieces(rows)])


class _Scorer:
    """A DBN answers with its bottom RBM."""

    def __init__(self, model: AnyNetwork | CellModel) -> None:
        network = model.rbm if isinstance(model, CellModel) else model
        self._direct = CellFiller([model]) if isinstance(model, CellModel) else None
        self._machine = network.rbms[0] if isinstance(network, BeliefNetwork) else network
        self._units, self._width = network.units, network.widest

    def pieces(self, rows: Rows) -> Iterator[tuple[slice, Rows]]:
        rows = rows.with_units(self._units)
        pieces = rows.pieces_for_cells() if self._direct else rows.pieces(self._width)
        return ((piece, rows.take(piece)) for piece in pieces)

    def given_all(self, rows: Rows) -> np.ndarray:
        """Return each cell's log density given the rest of its row, and NaN for a gap."""
        units, values = self._units, np.nan_to_num(rows.dense())
        known = ~np.isnan(rows.dense()[:, units.first_columns])
        if self._goes_by_cells(rows):
            cells = np.empty(known.shape)
        else:
            cells = log_conditionals(self._machine, rows.states())
        for at, chances in self._chances(rows):
            kind, own = units.variables[at].type, values[:, units.first_columns[at]]
            if _is_number(kind):
                cells[:, at] = cautious_log_density(kind.bins, own, chances, _BLUR_GIVEN_ALL)
            else:  # a chance is no density, so its column's scale must cancel
                chosen = chances[np.arange(len(rows)), self._state_numbers(rows, at)]
                cells[:, at] = np.log(chosen, dtype=np.float64) + units.log_scale[at]
        return np.where(known, cells, np.nan)

    def given_none(self, rows: Rows) -> np.ndarray:
        units, base, values = self._units, self._machine.base[None], rows.dense()
        cells = np.empty((len(rows), units.n_variables))
        for at, (kind, own) in enumerate(units.variables):
            columns = values[:, units.variable_of_column == at]
            if _is_number(kind):
                shares, numbers = kind.bins.shares[None], columns[:, 0]
                cells[:, at] = cautious_log_density(kind.bins, numbers, shares, _BLUR_GIVEN_NONE)
            else:
                states = self._states(rows, at)
                rest = kind.log_measure(states) - kind.log_partition(base[:, own])
                cells[:, at] = states @ base[0, own] + rest[:, 0]
                cells[:, at] += units.log_scale[at] * isinstance(kind, Binned)
        return cells

    def medians(self, rows: Rows) -> np.ndarray:
        units, values = self._units, np.full(rows.shape, np.nan)
        for at, chances in self._chances(rows):
            if _is_number(kind := units.variables[at].type):
                values[:, units.first_columns[at]] = kind.bins.medians(chances)
        return values

    def _goes_by_cells(self, rows: Rows) -> bool:
        return bool(self._units.has_ties or self._direct) and rows.state_numbers is not None

    def _states(self, rows: Rows, at: int) -> np.ndarray:
        """Return one variable's units. Those of a gap mean nothing."""
        variable = self._units.variables[at]
        if rows.state_numbers is None:
            return rows.states()[:, variable.units]
        return variable.support[rows.state_numbers[:, at]]

    def _state_numbers(self, rows: Rows, at: int) -> np.ndarray:
        if rows.state_numbers is None:
            return self._units.variables[at].numbers_of(np.nan_to_num(rows.states()))
        return rows.state_numbers[:, at]

    def _chances(self, rows: Rows) -> Iterator[tuple[int, np.ndarray]]:
        """Yield variables with their conditionals: all by cells, or else the binned ones."""
        if self._direct is not None:
            yield from enumerate(self._direct.conditionals(rows, _N_SWEEPS, 0, _N_DRAWS))
        if self._direct is not None or not self._units.has_ties:
            return
        means = self._machine.infer(rows.states())
        inputs, (weights, bias, _) = self._machine.total_input(means, 1), self._machine.layers[0]
        if rows.state_numbers is not None:
            chances = self._sampler.chances(rows.state_numbers, inputs)
            yield from enumerate(np.split(chances, self._sampler.table.starts[1:-1], axis=1))
            return
        for at, (kind, own) in enumerate(self._units.variables):
            if isinstance(kind, Binned):
                others = inputs - means[0][:, own] @ weights[own]
                _, scores = kind.score_outcomes(
                    others, weights[own], bias[own], self._machine.hidden_units
                )
                yield at, special.softmax(scores, axis=1).clip(LEAST_CHANCE)

    @cached_property
    def _sampler(self) -> CellSampler:
        return open_cell_sampler(replace(self._machine.pair(0), base=self._machine.base))


def cautious_log_density(
    bins: Bins, values: np.ndarray, chances: np.ndarray, blur: float
) -> np.ndarray:
    """Return the lower of two standardised densities: a bell on each bin, or one for all of them.

    The bins' own density is a poor guide. A frequent value, such as the 0 of a dead sensor, would
    outshine all others by its narrow bin, and a far value would have a bin to hide in.
    """
    variances = bins.variances + (blur * _spread(bins)) ** 2
    distinct, which = np.unique(values, return_inverse=True)
    bells = _log_bell(distinct[:, None] - bins.means, variances)
    tops = bells.max(1)
    heights = np.exp((bells - tops[:, None]).clip(-80).astype(np.float32))
    of_bins = np.log(np.einsum("...k,...k", chances, heights[which]), dtype=float) + tops[which]
    middle = np.median(bins.means)
    moments = np.column_stack([bins.means - middle, (bins.means - middle) ** 2, variances])
    mean, square, within = (chances @ moments / chances.sum(1, float, keepdims=True)).T
    variance = (square - mean**2).clip(0) + within
    return np.minimum(of_bins, _log_bell(values - middle - mean, variance)) + np.log(bins.deviation)


def _log_bell(offsets: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Student's log density."""
    freedom, scales = _DEGREES_OF_FREEDOM, _DEGREES_OF_FREEDOM * variances
    falls = (freedom + 1) / 2 * np.log1p(offsets**2 / scales)
    return -falls - np.log(scales) / 2 - special.betaln(0.5, freedom / 2)


def _is_number(kind: UnitType) -> TypeGuard[Binned]:
    return type(kind) in (Binned, OpenBinned)


def _spread(bins: Bins) -> float:
    """A deviation that a few absurd values cannot blow up."""
    low, high = bins.quantiles([_OUTER_SHARE, 1 - _OUTER_SHARE])
    return float(high - low) / _DEVIATIONS_BETWEEN or min(bins.deviation, np.ptp(bins.edges))
