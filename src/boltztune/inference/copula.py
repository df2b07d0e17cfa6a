"""Giving drawn numbers the distributions and the correlations that the training rows had.

Hidden units blur a tight relation, and the more so when a penalty keeps them from learning single
rows. A Gaussian unit adds noise as wide as its whole column. So the numbers' scores are moved by
the linear map that mends their covariance with the least movement: a Gaussian copula's, on top of
whatever else the machine has learnt.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from boltztune.inference.cells.gaussian import power
from boltztune.machine.units import Units
from boltztune.machine.units.base import UnitType
from boltztune.machine.units.binned import Binned
from boltztune.machine.units.gaussian import Gaussian
from boltztune.machine.units.layer import Variable

_MOST_NUMBERS, _MOST_CATEGORIES = 200, 100
_RIDGE = 1e-4  # one-hot groups are collinear


@dataclass(frozen=True, eq=False)
class Copula:
    """``covariance`` is of some ``columns``, on ``n_rows``: a number's by its scores."""

    columns: np.ndarray
    covariance: np.ndarray
    shares: np.ndarray  # of each bin, with the gaps drawn; a Gaussian unit has its variance here
    n_rows: int

    @classmethod
    def of(cls, units: Units, values: np.ndarray, gaps: np.ndarray) -> Self:
        """``values`` have their ``gaps`` drawn."""
        kinds = _numbers_in(units)
        numbers = list(kinds)[:_MOST_NUMBERS]
        others = np.flatnonzero(units.fraction_columns)
        others = others[np.argsort(-values[:, others].var(0), kind="stable")][:_MOST_CATEGORIES]
        columns, shares = np.append(numbers, others), np.zeros(units.n_units)
        for column, (kind, own) in kinds.items():
            if isinstance(kind, Binned):
                found = kind.bins.find(values[gaps[:, column], column])
                n_known, drawn = len(values) - len(found), np.bincount(found, None, kind.width)
                shares[own] = (n_known * kind.bins.shares + drawn) / len(values)
            else:
                shares[own] = len(np.unique(values[~gaps[:, column], column])) > 1
        scores = _scores(units, values, columns, len(values), np.random.default_rng(0))
        return cls(columns, _covariance(scores), shares, len(values))

    def imposed(
        self, units: Units, values: np.ndarray, n_free: int, held: np.ndarray, rng: Any
    ) -> np.ndarray:
        """Return the rows with their numbers moved, but for the ``held`` columns.

        The map is that which mends the first ``n_free`` rows, which were drawn with nothing held.
        """
        kinds = _numbers_in(units)
        moves = np.isin(self.columns, list(kinds)) & ~held[self.columns]
        moved = {}
        if moves.any():
            scores = _scores(units, values, self.columns, n_free, rng)
            scores -= scores[:n_free].mean(0)
            slopes, turn = self._map(_covariance(scores[:n_free]), moves)
            mended = scores[:, ~moves] @ slopes + scores[:, moves] @ turn
            moved = dict(zip(self.columns[moves].tolist(), mended.T, strict=True))
        values, (means, deviations) = values.copy(), _scales(units, self.shares)
        for column, (kind, own) in kinds.items():
            if isinstance(kind, Gaussian) and not held[column]:
                new = moved.get(column, values[:, column])
                standard = (new - new[:n_free].mean()) / new[:n_free].std()
                values[:, column] = means[column] + deviations[column] * standard
            elif isinstance(kind, Binned) and column in moved:
                levels = _levels(moved[column], n_free, rng, 1)
                values[:, column] = kind.bins.quantiles_under(self.shares[own], levels)
        return values

    def _map(self, drawn: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights of the columns that stay, and of those that move, in the new scores.

        What the training rows could show by chance is left alone, or it would be their own noise.
        """
        (slopes, errors), (real_slopes, real_errors) = (
            _regression(x, moves) for x in (drawn, self.covariance)
        )
        n_staying, n_moving = slopes.shape
        n_free = max(self.n_rows - n_staying, self.n_rows / 2)
        root, white = power(errors, 0.5), power(errors, -0.5)

        spread = self.covariance[np.ix_(~moves, ~moves)] + _RIDGE * np.eye(n_staying)
        missing = power(spread, 0.5) @ (real_slopes - slopes) @ power(real_errors, -0.5)
        left, sizes, right = np.linalg.svd(missing, full_matrices=False)
        sizes = _beyond(sizes, (n_staying**0.5 + n_moving**0.5) / n_free**0.5)
        added = power(spread, -0.5) @ (left * sizes) @ right @ power(real_errors, 0.5)

        ratios, axes = np.linalg.eigh(white @ real_errors @ white * (self.n_rows / n_free))
        ratios = np.exp(_beyond(np.log(ratios.clip(1e-9)), 2 * (n_moving / n_free) ** 0.5))
        wanted = root @ (axes * ratios) @ axes.T @ root
        turn = white @ power(root @ wanted @ root, 0.5) @ white  # Monge's map between Gaussians
        return slopes + added - slopes @ turn, turn


def has_numbers(units: Units) -> bool:
    return any(_is_number(block.type) for block in units.blocks)


def _is_number(kind: UnitType) -> bool:
    return isinstance(kind, Gaussian) or (isinstance(kind, Binned) and kind.width > 1)


def _numbers_in(units: Units) -> dict[int, Variable]:
    """Return the variables that are numbers, by their columns."""
    pairs = zip(units.first_columns.tolist(), units.variables, strict=True)
    return {at: variable for at, variable in pairs if _is_number(variable.type)}


def _scales(units: Units, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns' means and deviations in training, of which the Gaussian ones count."""
    centre = units.mean(np.zeros((1, units.n_units)))
    return units.expected_values(centre)[0], units.deviations(centre, variances[None])[0]


def _scores(
    units: Units, values: np.ndarray, columns: np.ndarray, n_first: int, rng: Any
) -> np.ndarray:
    """A binned number has its normal scores, and a Gaussian one is standardised."""
    kinds, (means, deviations) = _numbers_in(units), _scales(units, np.ones(units.n_units))
    scores = values[:, columns].astype(np.float64)
    for column, own in zip(columns.tolist(), scores.T, strict=True):
        if column in kinds and isinstance(kinds[column].type, Binned):
            own[:] = special.ndtri(_levels(own, n_first, rng))
        elif column in kinds:
            own[:] = (own - means[column]) / deviations[column]
    return scores


def _levels(values: np.ndarray, n_first: int, rng: Any, blur: float = 0) -> np.ndarray:
    """Return ranks among the first values, from 0 to 1. A tie is broken at random."""
    ordered = np.sort(values[:n_first])
    low, high = ordered.searchsorted(values), ordered.searchsorted(values, "right")
    noise = (rng.random(len(values)) - 0.5) * np.maximum(high - low - 1, blur)
    return ((low + high + 1) / 2 + noise) / (n_first + 1)


def _covariance(scores: np.ndarray) -> np.ndarray:
    centred = scores - scores.mean(0)
    return centred.T @ centred / len(scores)


def _regression(covariance: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes of the moving columns on the others, and the covariance of the errors."""
    covariance = covariance + _RIDGE * np.eye(len(covariance))
    cross = covariance[np.ix_(~moves, moves)]
    slopes = np.linalg.solve(covariance[np.ix_(~moves, ~moves)], cross)
    return slopes, covariance[np.ix_(moves, moves)] - cross.T @ slopes


def _beyond(sizes: np.ndarray, by_chance: float) -> np.ndarray:
    """Shrink as James and Stein do. ``by_chance`` is the edge of a random matrix's spectrum."""
    return sizes * (1 - by_chance**2 / np.maximum(sizes**2, by_chance**2))
