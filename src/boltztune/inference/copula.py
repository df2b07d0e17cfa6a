"""Giving drawn numbers the distributions and the correlations that the training rows had.

Hidden units blur a tight relation, and the more so when a penalty keeps them from learning single
rows. So the numbers' normal scores are moved by the linear map that mends their covariance with
the least movement: a Gaussian copula's, on top of whatever else the machine has learnt.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from boltztune.inference.cells.gaussian import power
from boltztune.machine.units import Units
from boltztune.machine.units.binned import Binned

_MOST_NUMBERS, _MOST_CATEGORIES = 200, 100
_RIDGE = 1e-4  # one-hot groups are collinear


@dataclass(frozen=True, eq=False)
class Copula:
    """``covariance`` is of some ``columns``, on ``n_rows``: a number's by its normal scores."""

    columns: np.ndarray
    covariance: np.ndarray
    shares: np.ndarray  # of each unit, with the gaps drawn
    n_rows: int

    @classmethod
    def of(cls, units: Units, values: np.ndarray, gaps: np.ndarray) -> Self | None:
        """``values`` have their ``gaps`` drawn. Without a binned number there is no copula."""
        kinds = _numbers_in(units)
        numbers = list(kinds)[:_MOST_NUMBERS]
        if not numbers:
            return None
        others = np.flatnonzero(units.fraction_columns)
        others = others[np.argsort(-values[:, others].var(0), kind="stable")][:_MOST_CATEGORIES]
        columns, shares = np.append(numbers, others), np.zeros(units.n_units)
        for column, (kind, own) in kinds.items():
            drawn = np.bincount(kind.bins.find(values[gaps[:, column], column]), None, kind.width)
            shares[own] = (len(values) - drawn.sum()) * kind.bins.shares + drawn
        scores = _scores(values[:, columns], len(numbers), len(values), np.random.default_rng(0))
        return cls(columns, _covariance(scores), shares / len(values), len(values))

    def imposed(
        self, units: Units, values: np.ndarray, n_free: int, held: np.ndarray, rng: Any
    ) -> np.ndarray:
        """Return the rows with their numbers moved, but for the ``held`` columns.

        The map is that which mends the first ``n_free`` rows, which were drawn with nothing held.
        """
        kinds = _numbers_in(units)
        is_number = np.isin(self.columns, list(kinds))
        moves = is_number & ~held[self.columns]
        if not moves.any():
            return values
        scores = _scores(values[:, self.columns], is_number.sum(), n_free, rng)
        scores -= scores[:n_free].mean(0)
        slopes, turn = self._map(_covariance(scores[:n_free]), moves)
        moved, values = scores[:, ~moves] @ slopes + scores[:, moves] @ turn, values.copy()
        for column, own_scores in zip(self.columns[moves].tolist(), moved.T, strict=True):
            (kind, own), levels = kinds[column], _levels(own_scores, n_free, rng, 1)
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


def _numbers_in(units: Units) -> dict[int, tuple[Binned, np.ndarray]]:
    """Return the type and the units of each column that is a binned number, and varies."""
    pairs = zip(units.first_columns.tolist(), units.variables, strict=True)
    return {at: (x, own) for at, (x, own) in pairs if isinstance(x, Binned) and x.width > 1}


def _scores(values: np.ndarray, n_numbers: int, n_first: int, rng: Any) -> np.ndarray:
    scores = values.astype(np.float64)
    for column in scores.T[:n_numbers]:
        column[:] = special.ndtri(_levels(column, n_first, rng))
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
