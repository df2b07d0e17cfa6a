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

from boltztune._types import OnProgress
from boltztune.engines.cells import CellSampler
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
    model: AnyNetwork | CellModel, rows: Rows, on_progress: OnProgress | None = None
) -> np.ndarray:
    """Return the score, scaled up from the known variables to all; NaN with none.

    Without ordered units it is the pseudo-likelihood.
    """
    units, scorer, scores = rows.units, _Scorer(model), np.empty(len(rows))
    for piece, own in scorer.pieces(rows):
        cells = scorer.given_all(own)
        if units.has_ties:
            cells = (cells + scorer.given_none(own)) / 2
        known = (~np.isnan(cells)).mean(1)
        scores[piece] = np.nansum(cells, 1) / np.where(known > 0, known, np.nan)
        if on_progress is not None:
            on_progress(min(piece.stop, len(rows)), len(rows))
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
        return ((piece, rows.take(piece)) for piece in rows.pieces(self._width))

    def given_all(self, rows: Rows) -> np.ndarray:
        """Return each cell's log density given the rest of its row, and NaN for a gap."""
        units, visible = self._units, rows.states()
        known, states = units.known_variables(visible), np.nan_to_num(visible)
        goes_by_cells = self._goes_by_cells(rows)
        cells = np.empty(known.shape) if goes_by_cells else log_conditionals(self._machine, visible)
        values = np.nan_to_num(rows.dense())
        for at, log_chances in self._log_chances(rows, visible):
            kind, own = units.variables[at].type, values[:, units.first_columns[at]]
            if _is_number(kind):
                cells[:, at] = cautious_log_density(kind.bins, own, log_chances, _BLUR_GIVEN_ALL)
            else:  # a chance is no density, so its column's scale must cancel
                numbers = units.variables[at].numbers_of(states)
                cells[:, at] = log_chances[np.arange(len(rows)), numbers] + units.log_scale[at]
        return np.where(known, cells, np.nan)

    def given_none(self, rows: Rows) -> np.ndarray:
        units, states, base = self._units, rows.states(), self._machine.base[None]
        cells = np.empty((len(rows), units.n_variables))
        for at, (kind, own) in enumerate(units.variables):
            if _is_number(kind):
                values, log_shares = (
                    rows.dense()[:, units.first_columns[at]],
                    np.log(kind.bins.shares),
                )
                cells[:, at] = cautious_log_density(kind.bins, values, log_shares, _BLUR_GIVEN_NONE)
            else:
                rest = kind.log_measure(states[:, own]) - kind.log_partition(base[:, own])
                cells[:, at] = states[:, own] @ base[0, own] + rest[:, 0]
                cells[:, at] += units.log_scale[at] * isinstance(kind, Binned)
        return cells

    def medians(self, rows: Rows) -> np.ndarray:
        units, values = self._units, np.full(rows.shape, np.nan)
        for at, log_chances in self._log_chances(rows, rows.states()):
            if _is_number(kind := units.variables[at].type):
                values[:, units.first_columns[at]] = kind.bins.medians(np.exp(log_chances))
        return values

    def _goes_by_cells(self, rows: Rows) -> bool:
        return bool(self._units.has_ties or self._direct) and rows.state_numbers is not None

    def _log_chances(self, rows: Rows, visible: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield variables with their conditionals: all by cells, or else the binned ones."""
        if not (self._units.has_ties or self._direct):
            return
        if self._direct is not None:
            n_draws = _N_DRAWS if np.isnan(visible).any() else 1
            drawn = [self._direct.conditionals(rows, _N_SWEEPS, seed) for seed in range(n_draws)]
            for at, own in enumerate(zip(*drawn, strict=True)):
                yield at, special.logsumexp(own, axis=0) - np.log(n_draws)
            return
        means = self._machine.infer(visible)
        inputs, (weights, bias, _) = self._machine.total_input(means, 1), self._machine.layers[0]
        if self._goes_by_cells(rows):
            assert rows.state_numbers is not None
            scores = self._sampler.score(rows.state_numbers, inputs)
            for at, own in enumerate(np.split(scores, self._sampler.table.starts[1:-1], axis=1)):
                yield at, special.log_softmax(own.astype(np.float64), axis=1)
            return
        for at, (kind, own) in enumerate(self._units.variables):
            if isinstance(kind, Binned):
                others = inputs - means[0][:, own] @ weights[own]
                _, scores = kind.score_outcomes(
                    others, weights[own], bias[own], self._machine.hidden_units
                )
                yield at, special.log_softmax(scores, axis=1)

    @cached_property
    def _sampler(self) -> CellSampler:
        return open_cell_sampler(replace(self._machine.pair(0), base=self._machine.base))


def cautious_log_density(
    bins: Bins, values: np.ndarray, log_chances: np.ndarray, blur: float
) -> np.ndarray:
    """Return the lower of two standardised densities: a bell on each bin, or one for all of them.

    The bins' own density is a poor guide. A frequent value, such as the 0 of a dead sensor, would
    outshine all others by its narrow bin, and a far value would have a bin to hide in.
    """
    offsets, chances = values[:, None] - bins.means, np.exp(log_chances)
    variances = bins.variances + (blur * _spread(bins)) ** 2
    of_bins = special.logsumexp(log_chances + _log_bell(offsets, variances), axis=1)
    miss = (chances * offsets).sum(1)
    variance = (chances * ((offsets - miss[:, None]) ** 2 + variances)).sum(1)
    return np.minimum(of_bins, _log_bell(miss, variance)) + np.log(bins.deviation)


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
