"""Cutting a column of numbers into bins, and what is kept of their smoothed shape within each."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from boltztune._limits import check_limit
from boltztune._masking import MIN_COUNT, grid_step, smoothed

MAX_BINS, _MAX_OPEN_BINS = 32, 16
_SKETCH_SIZE = 16  # quantiles per bin
_SKETCH_LEVELS = (np.arange(_SKETCH_SIZE) + 0.5) / _SKETCH_SIZE
_FREQUENT = 1.5  # times a bin's usual share, from which a value gets one of its own
_TAIL_SHARE = 1e-3  # of an outer bin's probability, for values beyond those of training
_LEAST_STAND_INS = 2 * MAX_BINS * _SKETCH_SIZE  # so that no two quantiles coincide


@dataclass(frozen=True, eq=False)
class Bins:
    """Each array has an entry per bin. A bin reaches halfway to its neighbour's nearest value."""

    lows: np.ndarray  # the smallest and the largest of the smoothed values
    highs: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    sketches: np.ndarray  # bins × quantiles
    are_lumpy: np.ndarray  # 1 where a few values repeat, so that draws must not fall between them

    @property
    def mean(self) -> float:
        return float(self.shares @ self.means)

    @cached_property
    def deviation(self) -> float:
        """The whole column's; 1 for a constant."""
        centred = self.means - self.mean
        return float(np.sqrt(self.shares @ (centred**2 + self.variances))) or 1.0

    def quantiles(self, levels: list[float]) -> np.ndarray:
        """Return values of the column, to within a step of the sketches."""
        ends = np.cumsum(self.shares.repeat(_SKETCH_SIZE)) / _SKETCH_SIZE
        return self.sketches.ravel()[np.searchsorted(ends, levels)]

    def medians(self, chances: np.ndarray) -> np.ndarray:
        """Return the median of each row of ``chances``, which is rows × bins."""
        ends, rows = chances.cumsum(1), np.arange(len(chances))
        middle = (ends >= 0.5).argmax(1)
        level = 1 - (ends[rows, middle] - 0.5) / chances[rows, middle]
        return self.sketches[middle, np.minimum(level * _SKETCH_SIZE, _SKETCH_SIZE - 1).astype(int)]

    @cached_property
    def edges(self) -> np.ndarray:
        if len(self.lows) == 1:
            margin = max(1e-3, 1e-6 * abs(self.lows[0]))
            return np.array([self.lows[0] - margin, self.highs[0] + margin])
        inner = self.highs[:-1] + (self.lows[1:] - self.highs[:-1]) / 2
        below, above = inner[0] - self.highs[0], self.lows[-1] - inner[-1]
        return np.concatenate([[self.lows[0] - below], inner, [self.highs[-1] + above]])

    @cached_property
    def _step(self) -> float:
        return grid_step(np.unique([self.lows, self.highs, *self.sketches.T]))

    def are_points(self, n_values: int) -> np.ndarray:
        """Tell which bins are a value that recurs, and all do in a column of a few such values."""
        is_single = self.lows == self.highs
        has_few = is_single.all() and n_values >= MIN_COUNT * len(is_single)
        return is_single & (
            has_few | (self.shares >= max(_FREQUENT / _MAX_OPEN_BINS, MIN_COUNT / n_values))
        )

    def find(self, values: np.ndarray) -> np.ndarray:
        """Return each value's bin. The outer bins take whatever lies beyond them."""
        return np.searchsorted(self.edges[1:-1], values)

    def draw(self, numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a value from each of these bins."""
        return self._within(numbers, rng.random(len(numbers)))

    def quantiles_under(self, shares: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles that the column would have if its bins had these shares."""
        places = np.interp(levels, np.append(0, shares.cumsum()), np.arange(len(shares) + 1))
        numbers, within = np.divmod(places.clip(max=len(shares) - 1e-9), 1)
        return self._within(numbers.astype(np.intp), within)

    def _within(self, numbers: np.ndarray, level: np.ndarray) -> np.ndarray:
        levels = np.concatenate([[0], _SKETCH_LEVELS, [1]])
        knots = np.column_stack([self.lows, self.sketches, self.highs])
        position = np.interp(level, levels, np.arange(len(levels)))
        left = np.minimum(position.astype(np.intp), _SKETCH_SIZE)
        low, high = knots[numbers, left], knots[numbers, left + 1]
        between = low + (position - left) * (high - low)
        if self._step:
            between = low + self._step * np.round((between - low) / self._step)
        listed = self.sketches[numbers, (level * _SKETCH_SIZE).astype(np.intp)]
        return np.where(self.are_lumpy[numbers] > 0, listed, between)

    def snapped(self, values: np.ndarray) -> np.ndarray:
        """Move values onto the column's grid, or in a lumpy bin onto the nearest that it has."""
        numbers = self.find(values)
        sketches, lows = self.sketches[numbers], self.lows[numbers]
        nearest = sketches[np.arange(len(values)), abs(sketches - values[:, None]).argmin(1)]
        is_listed = (
            (self.are_lumpy[numbers] > 0) & (self.edges[0] < values) & (values < self.edges[-1])
        )
        on_grid = (
            lows + self._step * np.round((values - lows) / self._step) if self._step else values
        )
        return np.where(is_listed, nearest, on_grid)

    def log_density_within(self, values: np.ndarray) -> np.ndarray:
        """Return the log density of values given their bins: flat, with a tail on an outer bin."""
        edges, widths = self.edges, np.maximum(np.diff(self.edges), np.finfo(float).tiny)
        n_tails = np.bincount([0, len(widths) - 1], minlength=len(widths))
        numbers = self.find(values)
        inside = (np.log1p(-_TAIL_SHARE * n_tails) - np.log(widths))[numbers]
        beyond = np.maximum(np.maximum(edges[0] - values, values - edges[-1]), 0)
        # Lomax's distribution: far values score ever lower, but none is ruled out.
        scale, shape = min(self.deviation, edges[-1] - edges[0]), 4
        tail = np.log(_TAIL_SHARE * shape / scale) - (shape + 1) * np.log1p(beyond / scale)
        return np.where(beyond > 0, tail, inside)

    def as_vectors(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name).ravel() for field in fields(self)}

    @classmethod
    def from_vectors(cls, vectors: Mapping[str, np.ndarray]) -> Self:
        count = len(vectors["shares"])
        check_limit("categories", count, "A binned column")
        arrays = {name: vector.reshape(count, -1) for name, vector in vectors.items()}
        sketches = arrays.pop("sketches").reshape(count, _SKETCH_SIZE)
        bins = cls(sketches=sketches, **{name: x.reshape(count) for name, x in arrays.items()})
        in_order = (bins.lows <= bins.highs).all() and (bins.highs[:-1] < bins.lows[1:]).all()
        if not in_order or bins.shares.min() <= 0 or bins.variances.min() < 0:
            raise ValueError("the bins of a column are not sound")
        return bins


def cut_into_bins(
    values: np.ndarray, *, each_value_alone: bool = False, open_ended: bool = False
) -> Bins:
    """Return the bins of a column. NaN is left out, and an empty column counts as all 0."""
    known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
    repeats = -(-_LEAST_STAND_INS // len(known))
    ordered = np.sort(known) if each_value_alone else smoothed(known, repeats)
    distinct, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
    most = min(_MAX_OPEN_BINS if open_ended else MAX_BINS, max(len(known) // MIN_COUNT, 2))
    if each_value_alone:
        check_limit("categories", len(distinct), "An ordinal column")
    if each_value_alone or len(distinct) <= MAX_BINS:
        openers = np.arange(len(distinct))
    else:
        openers = _first_values_of_bins(distinct, counts / len(ordered), most)
        if open_ended:  # a row's share at either end
            outer = firsts.searchsorted([repeats, len(ordered) - repeats])
            openers = np.union1d(openers, outer.clip(1, len(distinct) - 1))
    starts, n_distinct = firsts[openers], np.diff(openers, append=len(distinct))
    sizes, lows = np.diff(starts, append=len(ordered)), ordered[starts]
    above = ordered - lows.repeat(sizes)
    means = np.add.reduceat(above, starts) / sizes
    return Bins(
        lows=lows,
        highs=ordered[starts + sizes - 1],
        shares=sizes / len(ordered),
        means=lows + means,
        variances=np.add.reduceat((above - means.repeat(sizes)) ** 2, starts) / sizes,
        sketches=ordered[starts[:, None] + (_SKETCH_LEVELS * sizes[:, None]).astype(np.intp)],
        are_lumpy=((n_distinct <= _SKETCH_SIZE) & (2 * n_distinct <= sizes)).astype(float),
    )


def _first_values_of_bins(distinct: np.ndarray, shares: np.ndarray, most: int) -> np.ndarray:
    """Compromise between equal shares and the least squared error.

    Equal shares alone would put a long tail into one bin, where it would rule the error. The least
    error wants as many bins as the cube root of the density (Panter and Dite 1951).
    """
    is_frequent = shares >= _FREQUENT / most
    by_share = np.minimum(shares, 1 / most)
    by_error = np.cbrt(by_share * np.gradient(distinct) ** 2)
    weights = by_share / by_share.sum() + by_error / by_error.sum()
    positions = (np.cumsum(weights) - weights / 2) / weights.sum()
    beside_frequent = is_frequent[1:] | is_frequent[:-1]
    for n_steps in range(most, 0, -1):
        cuts = np.flatnonzero(beside_frequent | (np.diff((positions * n_steps).astype(int)) > 0))
        if len(cuts) < most:
            break
    return np.concatenate([[0], cuts + 1])
