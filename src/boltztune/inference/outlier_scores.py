"""Scores for finding outliers: of each row, and of each cell given the rest of its row.

The bins' own density is a poor guide to outliers. A frequent value, such as the 0 of a dead sensor,
outshines all others by its narrow bin, and an absurd value in training gets a bin to hide in.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from boltztune._types import OnProgress
from boltztune.engines.cells import CellSampler
from boltztune.engines.choice import open_cell_sampler
from boltztune.inference.pseudo_likelihood import log_conditionals
from boltztune.inference.sampling import draw_values, sample_means
from boltztune.inference.starts import ChainStarts
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.rows import Rows
from boltztune.machine.units.binned import Binned
from boltztune.machine.units.bins import Bins

_N_TYPICAL, _TYPICAL_BURN_IN = 500, 100
_OUTER_SHARE, _DEVIATIONS_BETWEEN = 0.01, 4.65  # as a normal distribution has
_LEAST_WIDTH = 0.1  # of a bell, in the column's deviations
_DEGREES_OF_FREEDOM = 30  # nearly normal, but one far value cannot swamp a mean of scores
_FALL_IN_HOLES = 5


def row_scores(
    network: AnyNetwork, rows: Rows, on_progress: OnProgress | None = None
) -> np.ndarray:
    """Return the pseudo-likelihood, scaled up from the known variables to all; NaN with none.

    Binned numbers count cautiously. The row's most remote one counts once more, since columns
    that are all extreme together would else vouch for each other.
    """
    units, scorer, scores = network.units, _Scorer(network), np.empty(len(rows))
    for piece in rows.pieces(network.widest):
        cells, remoteness = scorer.score(rows.take(piece))
        known = (~np.isnan(cells)).mean(1)
        scores[piece] = np.nansum(cells, 1) / np.where(known > 0, known, np.nan) + remoteness.min(1)
        if on_progress is not None:
            on_progress(min(piece.stop, len(rows)), len(rows))
    return scores - units.log_scale.sum()


def cell_residuals(network: AnyNetwork, rows: Rows, starts: ChainStarts | None) -> np.ndarray:
    """Return rows × variables: how far a cell scores below its column's cells in samples.

    Without that yardstick the least predictable column would always be named. A gap gets −inf.
    """
    scorer, units, backend = _Scorer(network), network.units, NumpyBackend(0)
    means = sample_means(network, _N_TYPICAL, _TYPICAL_BURN_IN, backend, starts)
    typical = scorer.score(Rows(draw_values(units, means, backend, None), units))[0].mean(0)
    cells = np.concatenate([scorer.score(rows.take(x))[0] for x in rows.pieces(network.widest)])
    return np.where(np.isnan(cells), -np.inf, typical - cells)


def medians(network: AnyNetwork, rows: Rows) -> np.ndarray:
    """Return each binned number's median given the rest of its row, and NaN in other columns.

    A mean would be drawn towards an absurd value that training has seen.
    """
    scorer = _Scorer(network)
    return np.concatenate([scorer.medians(rows.take(x)) for x in rows.pieces(network.widest)])


class _Scorer:
    """A DBN answers with its bottom RBM."""

    def __init__(self, network: AnyNetwork) -> None:
        self._machine = network.rbms[0] if isinstance(network, BeliefNetwork) else network
        self._units = network.units

    def score(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's log density, NaN for a gap, and each binned number's remoteness."""
        units, visible = self._units, rows.states()
        known, states = units.known_variables(visible), np.nan_to_num(visible)
        goes_by_cells = self._goes_by_cells(rows)
        cells = np.empty(known.shape) if goes_by_cells else log_conditionals(self._machine, visible)
        remoteness, values = np.zeros(known.shape), np.nan_to_num(rows.dense())
        for at, log_chances in self._log_chances(rows, visible):
            kind, own = units.variables[at].type, values[:, units.first_columns[at]]
            if type(kind) is Binned:
                cells[:, at] = cautious_log_density(kind.bins, own, log_chances)
                remoteness[:, at] = log_remoteness(kind.bins, own)
            else:  # a chance is no density, so its column's scale must cancel
                numbers = units.variables[at].numbers_of(states)
                cells[:, at] = log_chances[np.arange(len(rows)), numbers] + units.log_scale[at]
        return np.where(known, cells, np.nan), known * remoteness

    def medians(self, rows: Rows) -> np.ndarray:
        units, values = self._units, np.full(rows.shape, np.nan)
        for at, log_chances in self._log_chances(rows, rows.states()):
            if type(kind := units.variables[at].type) is Binned:
                values[:, units.first_columns[at]] = kind.bins.medians(np.exp(log_chances))
        return values

    def _goes_by_cells(self, rows: Rows) -> bool:
        return self._units.has_ties and rows.state_numbers is not None

    def _log_chances(self, rows: Rows, visible: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield variables with their conditionals: all by cells, or else the binned ones."""
        if not self._units.has_ties:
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


def cautious_log_density(bins: Bins, values: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
    """Return the lower of the bins' density and that of a bell with the same mean and variance.

    ``log_chances`` is rows × bins. Where training had no value, the bins' density falls off.
    """
    numbers = bins.find(values)
    lows, highs = bins.lows[numbers], bins.highs[numbers]
    outside = np.maximum(np.maximum(lows - values, values - highs), 0)
    reach = np.maximum(highs - lows, np.median(np.diff(bins.edges)))
    of_bins = log_chances[np.arange(len(values)), numbers] + bins.log_density_within(values)
    of_bins -= _FALL_IN_HOLES * np.log1p(outside / reach)

    chances, offsets = np.exp(log_chances), bins.means - values[:, None]
    miss = (chances * offsets).sum(1)
    variance = (chances * ((offsets - miss[:, None]) ** 2 + bins.variances)).sum(1)
    variance += (_LEAST_WIDTH * _spread(bins)) ** 2
    of_bell = _fall(miss**2 / variance) - np.log(2 * np.pi * variance) / 2
    return np.minimum(of_bins, of_bell) + np.log(bins.deviation)


def log_remoteness(bins: Bins, values: np.ndarray) -> np.ndarray:
    """Return by how much a bell over the whole column has fallen at these values."""
    return _fall(((values - bins.quantiles([0.5])) / _spread(bins)) ** 2)


def _fall(squares: np.ndarray) -> np.ndarray:
    """Student's log density, less its peak."""
    return -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares / _DEGREES_OF_FREEDOM)


def _spread(bins: Bins) -> float:
    """A deviation that a few absurd values cannot blow up."""
    low, high = bins.quantiles([_OUTER_SHARE, 1 - _OUTER_SHARE])
    return float(high - low) / _DEVIATIONS_BETWEEN or min(bins.deviation, np.ptp(bins.edges))
