"""A tally of a column's numbers: what it takes to tell whether a cell is their sum or mean."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from boltztune.files.grids.numbers import plain_numbers, read_column
from boltztune.tables.parsing.interpreting import POINT, Numbers


class Terms(NamedTuple):
    """Tallies of a long file's stretches add up, so that none of its rows need be kept."""

    n_terms: int = 0
    n_nonzero: int = 0
    total: float = 0.0
    size: float = 0.0  # the sum of the absolute values
    squares: float = 0.0
    least: float = 0.0
    most: float = 0.0
    last_digit: float = 1.0

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        x = np.nan_to_num(values.astype(float), posinf=0, neginf=0).clip(-1e100, 1e100)
        sizes = np.abs(x)
        finest = 1e-6 * min(float(sizes.mean()), 1)
        digit = next((10.0**-n for n in range(7) if (x.round(n) == x).all()), finest)
        return cls(
            len(x), int((x != 0).sum()), x.sum(), sizes.sum(), x @ x, x.min(), x.max(), digit
        )

    def joined(self, other: "Terms") -> "Terms":
        return Terms(
            self.n_terms + other.n_terms,
            self.n_nonzero + other.n_nonzero,
            self.total + other.total,
            self.size + other.size,
            self.squares + other.squares,
            min(self.least, other.least),
            max(self.most, other.most),
            min(self.last_digit, other.last_digit),
        )

    @property
    def largest(self) -> float:
        return max(-self.least, self.most)

    def have_the_sum(self, number: float) -> bool:
        """Terms with decimals may have been rounded after they were added."""
        rounding = (self.last_digit < 1) * self.last_digit * np.sqrt(self.n_terms)
        return bool(abs(number - self.total) <= 1e-9 * self.size + rounding)

    def have_about_the_sum(self, number: float) -> bool:
        """Subtotals among the terms double their sum."""
        return abs(number) > max(0.45 * abs(self.total), self.largest)

    def have_about_the_mean(self, number: float) -> bool:
        mean = self.total / self.n_terms
        variance = max(self.squares / self.n_terms - mean**2, 0)
        return bool(abs(number - mean) <= np.sqrt(variance / self.n_terms))

    def are_outweighed_by(self, number: float, n_in_all: int) -> bool:
        """Terms of both signs cancel, and their sum grows with the root of their number only."""
        if self.least < 0:
            return bool(abs(number) >= 0.1 * np.sqrt(n_in_all) * self.size / self.n_terms)
        return abs(number) >= 0.9 * self.total > 0

    @property
    def have_a_telling_sum(self) -> bool:
        """A sum that has the size of its terms, and few digits, is often met by any cell."""
        stands_out = abs(self.total) > (2 if self.least < 0 < self.most else 1) * self.largest
        return stands_out or self.last_digit * self.n_terms < 1e-3 * self.size


def tally(columns: Mapping[int, pa.ChunkedArray]) -> dict[int, Terms]:
    """A column of words has no terms."""
    plain, terms = plain_numbers(columns, POINT), dict.fromkeys(columns, Terms())
    for place, cells in columns.items():
        values, spelling = plain.get(place) or read_column(cells)
        if isinstance(spelling, Numbers):
            terms[place] = Terms.of(values)
    return terms
