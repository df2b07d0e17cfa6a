"""Direct couplings: a Gaussian field on a table's numbers, by which an RBM is multiplied.

    log p*(row) = log RBM*(its bins and categories) − ½ ‖ψ · lines‖²

ψ holds the row's visible units, perhaps some products of two cells, its numbers' *positions*, and
then 1. A position is the number or its logarithm, standardised. ψ · lines is the row's *residual*.
Given the rest of its row, a number is thus a bell curve, cut into its bins, each of which the
hidden units reweight.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from boltztune.machine.network import Network
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.machine.units.binned import Binned, OpenBinned
from boltztune.machine.units.bins import Bins

FAR = 1e6  # stands for the open end of an outer bin
NARROW = 0.02  # in deviations; across less, a difference of two tails would lose its digits
MOST_WITHIN = 4.0  # the variance of a logarithm within a bin
_LEAST_LOGGED = 1e-30
_HEADROOM = 2.0  # the bins end at a mean of the highest values, which some exceed

_CLOSE = 0.5  # a partial correlation


class Pieces(NamedTuple):
    """What a bell curve has in each bin. Its peak counts as 1."""

    log_masses: np.ndarray
    means: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Numbers:
    """The binned variables that are in the field, and how their values become positions."""

    units: Units
    variables: np.ndarray
    is_logged: np.ndarray
    shifts: np.ndarray  # added before the logarithm, for a column with zeros
    centres: np.ndarray
    spreads: np.ndarray
    is_point: np.ndarray  # for each unit: whether it is one value, and not a range of them

    @classmethod
    def none(cls, units: Units) -> Self:
        places, scales = np.zeros(0, np.int64), np.zeros((3, 0))
        return cls(units, places, places > 0, *scales, np.zeros(units.n_units, bool))  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.variables)

    @cached_property
    def columns(self) -> np.ndarray:
        return self.units.first_columns[self.variables]

    @cached_property
    def other_units(self) -> np.ndarray:
        """Those of bits and categories. Numbers outside the field are left to the hidden units."""
        is_number = np.array([type(kind) is OpenBinned for kind, _ in self.units.variables])
        return np.flatnonzero(~is_number[self.units.variable_of_unit])

    @cached_property
    def tops(self) -> np.ndarray:
        """Above these, a logarithm goes on along its tangent, lest a fill grow exponentially."""
        highest = [self.bins(number).highs[-1] for number in range(len(self))]
        return np.where(self.is_logged, _HEADROOM * (highest + self.shifts), 1)

    @cached_property
    def log_tops(self) -> np.ndarray:
        return np.log(self.tops) - self.centres

    def as_vectors(self) -> dict[str, np.ndarray]:
        return {x.name: getattr(self, x.name).astype(float) for x in fields(self)[1:]}

    @classmethod
    def from_vectors(cls, units: Units, take: Callable[[str, int | None], np.ndarray]) -> Self:
        """``take`` returns a vector by its name and its length."""
        variables = take("variables", None).astype(np.int64)
        is_logged, *scales = (take(x.name, len(variables)) for x in fields(cls)[2:-1])
        is_in_order = variables[0] >= 0 and (np.diff(variables) > 0).all()
        are_binned = all(isinstance(units.variables[at].type, Binned) for at in variables)
        if not (is_in_order and are_binned and scales[-1].min() > 0):
            raise ValueError("the numbers of its couplings are not sound")
        shifts, centres, spreads = scales
        is_point = take("is_point", units.n_units) > 0
        return cls(units, variables, is_logged > 0, shifts, centres, spreads, is_point)

    def bins(self, number: int) -> Bins:
        kind = self.units.variables[self.variables[number]].type
        assert isinstance(kind, Binned)
        return kind.bins

    def positions(self, values: np.ndarray, which: int | slice = slice(None)) -> np.ndarray:
        """``values`` has a column for each number, unless one is chosen. A gap stays NaN."""
        shifted, tops = values + self.shifts[which], self.tops[which]
        logs = np.log(shifted.clip(_LEAST_LOGGED, tops)) + np.maximum(shifted / tops - 1, 0)
        plain = np.where(self.is_logged[which], logs, values)
        return ((plain - self.centres[which]) / self.spreads[which]).clip(-FAR, FAR)

    def values(self, positions: np.ndarray) -> np.ndarray:
        plain = self.centres + self.spreads * positions
        return np.where(self.is_logged, _exp(plain, np.log(self.tops)) - self.shifts, plain)

    @cached_property
    def ranges(self) -> np.ndarray:
        """The lowest and the highest position of each unit. A column of one sign keeps it."""
        ranges = np.zeros((2, self.units.n_units))
        for number, variable in enumerate(self.variables):
            bins, own = self.bins(number), self.units.variables[variable].units
            low, high = 0 if bins.lows[0] >= 0 else -np.inf, 0 if bins.highs[-1] <= 0 else np.inf
            edges = np.r_[low, bins.edges[1:-1], high]
            ends = np.where(self.is_point[own], bins.lows, [edges[:-1], edges[1:]])
            ranges[:, own] = self.positions(ends, number)
        return ranges

    def pieces(self, number: int, means: np.ndarray, deviations: np.ndarray) -> Pieces:
        """Cut bell curves into a number's bins. A point has the height. Means are rows × bins."""
        own = self.units.variables[self.variables[number]].units
        deviations = deviations[:, None]
        lows, highs = ((x - means) / deviations for x in self.ranges[:, own])
        log_masses, middles, variances = truncated_normal(lows, highs)
        log_masses = np.where(self.is_point[own], -(lows**2) / 2, log_masses + np.log(deviations))
        return Pieces(log_masses, means + deviations * middles, deviations**2 * variances)

    def moments(self, number: int, pieces: Pieces, chances: np.ndarray) -> np.ndarray:
        """Return rows × 2: the mean and the mean square that ``mean_and_deviation`` takes."""
        means, variances = pieces.means, pieces.variances
        if self.is_logged[number]:  # within a bin, as if the position were normal
            spread, top = self.spreads[number], self.log_tops[number]
            logs, within = spread * means, np.minimum(spread**2 * variances, MOST_WITHIN)
            logs = np.minimum(logs + within / 2, np.maximum(logs, top))
            means, variances = _exp(logs, top), np.exp(2 * np.minimum(logs, top)) * np.expm1(within)
        squares = means**2 + variances
        return np.column_stack([(chances * x).sum(1) for x in (means, squares)])

    def mean_and_deviation(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn rows × numbers × 2 of moments into the values' own units."""
        mean, square = moments[..., 0], moments[..., 1]
        scales = np.where(self.is_logged, np.exp(self.centres * self.is_logged), self.spreads)
        origins = np.where(self.is_logged, -self.shifts, self.centres)
        return origins + scales * mean, scales * np.sqrt(np.maximum(square - mean**2, 0))


class Products(NamedTuple):
    """Squares and interactions. Each multiplies what the states of two variables stand for."""

    pairs: np.ndarray  # products × 2 variables
    factors: np.ndarray  # products × units

    @classmethod
    def none(cls, units: Units) -> Self:
        return cls(np.zeros((0, 2), np.int64), np.zeros((0, units.n_units)))

    def of(self, visible: np.ndarray, units: Units) -> np.ndarray:
        sides = (self.factors * (units.variable_of_unit == x[:, None]) for x in self.pairs.T)
        first, second = (visible @ side.T for side in sides)
        return first * second


@dataclass(frozen=True, eq=False)
class Field:
    """``lines`` has a row for each entry of ψ, and a column for each number at least."""

    numbers: Numbers
    products: Products
    lines: np.ndarray

    @property
    def of_numbers(self) -> np.ndarray:
        return self.lines[-len(self.numbers) - 1 : -1]

    @property
    def slides(self) -> np.ndarray:
        """The numbers with a partner so close that they must move together. No factor can."""
        precision = self.of_numbers @ self.of_numbers.T
        scales = np.sqrt(np.diag(precision)).clip(1e-9)
        partial = abs(precision / np.outer(scales, scales) - np.eye(len(scales)))
        return (partial > _CLOSE).any(1) & ~np.isin(self.numbers.variables, self.products.pairs)

    def features(self, visible: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return ψ."""
        products = self.products.of(visible, self.numbers.units)
        return np.column_stack([visible, products, positions, np.ones(len(visible))])


class Slips(NamedTuple):
    """What it takes to tell numbers whose decimal point has slipped."""

    gaussian: Field  # as it was before training, when it was a model by itself
    means: np.ndarray  # of the units
    rate: float


class CellModel(NamedTuple):
    """What answers cell by cell: an RBM, which its field makes a semi-restricted machine."""

    rbm: Network
    field: Field | None = None
    shrinkage: np.ndarray = np.zeros(0)  # of each column's fills towards its mean
    slips: Slips | None = None


def positions_in(rows: Rows, field: Field | None) -> np.ndarray:
    """Return rows × numbers, with NaN for the gaps."""
    if field is None:
        return np.zeros((len(rows), 0))
    numbers = field.numbers
    return np.vstack([numbers.positions(rows.dense(x)[:, numbers.columns]) for x in rows.pieces()])


def truncated_normal(lows: np.ndarray, highs: np.ndarray) -> Pieces:
    """Return the integral of exp(−t² / 2) between the ends, and the moments of t there."""
    signs = np.where(lows + highs > 0, 1, -1)  # mirrored, the far end lies in the upper tail
    near, far = np.minimum(signs * lows, signs * highs), np.maximum(signs * lows, signs * highs)
    widths, peaks = far - near, np.maximum(near, 0)
    far = np.maximum(far, near + NARROW)
    at_near, at_far = (np.exp((peaks - x) * (peaks + x) / 2) for x in (near, far))
    beyond_near, beyond_far = at_near * mills_ratio(abs(near)), at_far * mills_ratio(far)
    masses = np.where(near < 0, np.sqrt(2 * np.pi) - beyond_near, beyond_near) - beyond_far
    means = (at_near - at_far) / masses
    variances = (1 + (near * at_near - far * at_far) / masses - means**2).clip(0, 1)
    is_narrow, middles = widths < NARROW, near + widths / 2
    log_masses = np.log(np.where(is_narrow, np.maximum(widths, 1e-30), masses))
    return Pieces(
        log_masses - np.where(is_narrow, middles, peaks) ** 2 / 2,
        signs * np.where(is_narrow, middles, means),
        np.where(is_narrow, widths**2 / 12, variances),
    )


def _exp(logs: np.ndarray, top: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(logs, top)) * (1 + np.maximum(logs - top, 0))


def mills_ratio(x: np.ndarray) -> np.ndarray:
    """Return the normal distribution's upper tail over its density."""
    return np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2))
