"""The types of column, and how each turns into units and back."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune.tables.cells import (
    as_text,
    distinct_texts,
    interpret,
    loose_text,
    parse_number,
    parse_numbers,
    without_unit,
)
from boltztune.tables.names import quoted

LEFT_OUT = ("identifier", "date", "ignore")
TYPES = ("bit", "categorical", "real", "pixel", "fraction", *LEFT_OUT)
BIT_WORDS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("off", "on"))
_TRUTH = {word: bit for pair in BIT_WORDS for bit, word in enumerate(pair)}
_TRUTH |= {"0": 0, "-1": 0, "1": 1}


@dataclass(frozen=True)
class Column:
    """How one column is encoded.

    ``values`` are a bit's spellings of off and on, or the categories. ``low`` and ``high`` are
    the range of a pixel, or the range that a real column had in training, and ``decimals`` is
    the number of digits after the point that it was written with.
    """

    type: str
    values: tuple[Any, ...] = ()
    low: float = 0.0
    high: float = 1.0
    decimals: int | None = None

    @property
    def width(self) -> int:
        """The number of units."""
        if self.type in LEFT_OUT:
            return 0
        return len(self.values) if self.type == "categorical" else 1

    @property
    def is_plain(self) -> bool:
        """Whether the numbers enter as they are, up to a scale."""
        if self.type == "bit":
            return self.values == (0, 1)
        return self.type in ("real", "pixel", "fraction")

    def find(self, cells: pd.Series) -> np.ndarray:
        """Return each cell's position among ``values``, or -1."""
        codes, texts = distinct_texts(cells)
        lookup = self._lookup()
        found = [next((lookup[key] for key in _keys(text) if key in lookup), -1) for text in texts]
        return np.array(found, dtype=np.intp)[codes]

    def write_units(self, index: np.ndarray, units: np.ndarray) -> None:
        """Set a bit's or a group's units, which start at zero, to what ``find`` gave."""
        if self.type == "bit":
            units[:, 0] = index
        else:
            units[np.arange(len(index)), index] = 1
        units[index < 0] = np.nan

    def _lookup(self) -> dict[Any, int]:
        """Map each value's text to its index, and its looser keys too where they are its alone."""
        claims: dict[Any, set[int]] = {}
        for index, value in enumerate(self.values):
            # Where a column has many values, the reader takes the unit off them.
            bare = parse_number(without_unit(as_text(value)))
            for key in [*_keys(as_text(value)), *([] if np.isnan(bare) else [bare])]:
                claims.setdefault(key, set()).add(index)
        lookup = {key: owners.pop() for key, owners in claims.items() if len(owners) == 1}
        if self.type == "bit" and [truth(value) for value in self.values] == [0, 1]:
            lookup |= {(word,): bit for word, bit in _TRUTH.items()}
        return lookup

    def decode(self, units: np.ndarray, *, tidy: bool, rounded: bool = True) -> np.ndarray:
        """Return the user's values: the likeliest category, or the number in its own units.

        ``tidy`` keeps numbers in the training range and, if ``rounded``, to its decimals.
        """
        gaps = np.isnan(units).any(axis=1)
        if self.type not in ("bit", "categorical"):
            return self._decode_numbers(units[:, 0], tidy=tidy, rounded=rounded)
        index = (units[:, 0] > 0.5).astype(np.intp) if self.type == "bit" else units.argmax(axis=1)
        choices = pd.Series(self.values)
        if choices.dtype.kind in "if":
            numbers = choices.to_numpy()[index]
            return np.where(gaps, np.nan, numbers) if gaps.any() else numbers
        chosen = choices.to_numpy(dtype=object)[index]
        chosen[gaps] = None
        return chosen

    def _decode_numbers(self, units: np.ndarray, *, tidy: bool, rounded: bool) -> np.ndarray:
        numbers = units.astype(np.float64) * (self.high if self.type == "pixel" else 1.0)
        if tidy:
            numbers = numbers.clip(self.low, self.high)
            if not rounded:
                return numbers
            if self.decimals == 0 and (np.abs(numbers) < 2**53).all():
                return numbers.round().astype(np.int64)
            if self.decimals is not None:
                return numbers.round(self.decimals) + 0.0
        if self.type == "pixel":
            return numbers.round(4)
        # The shortest decimal that gives the same float32: 0.1, not 0.10000000149.
        return numbers.astype(np.float32).astype(str).astype(np.float64)

    def certainty(self, units: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Return the likeliest category's probability, or a number's standard deviation."""
        if self.type == "bit":
            return np.maximum(units[:, 0], 1 - units[:, 0])
        if self.type == "categorical":
            return units.max(axis=1)
        return deviations[:, 0] * (self.high if self.type == "pixel" else 1.0)


BIT = Column("bit", (0, 1))


def truth(value: object) -> int | None:
    """Return the bit that a value spells, if it spells one."""
    return _TRUTH.get(loose_text(as_text(value)))


def _keys(text: str) -> list[Any]:
    """Return what a text may be matched by, strictest first: itself, any case, its number."""
    if not text:
        return []
    number = parse_number(text)
    exact = unicodedata.normalize("NFC", text)
    return [exact, (loose_text(text),), *([] if np.isnan(number) else [number])]


def holds_numbers(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"


def cleaned(cells: pd.Series, not_missing: Collection[str]) -> pd.Series:
    """Return a column as NumPy numbers or as stripped text, with every kind of gap as null."""
    if holds_numbers(cells) or cells.dtype.kind in "Mm":
        return cells
    if cells.dtype.kind == "c":
        raise InputError(f"Column {quoted(cells.name)} holds complex numbers. Split them in two.")
    has_long_keys = cells.dtype.kind in "iu" and (cells.abs() >= 2**53).any()
    if cells.dtype.kind in "iuf" and not has_long_keys:
        values = cells.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values, _ = interpret(*distinct_texts(cells), lambda _: ".", not_missing=not_missing)
    return pd.Series(values, index=cells.index, name=cells.name, dtype=values.dtype)


def text_as_numbers(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return a cleaned text column's numbers, and a mask of the cells that are not numbers."""
    known = cells.notna().to_numpy()
    codes, texts = distinct_texts(cells[known])
    numbers = parse_numbers(texts, lambda _: ".", any_unit=True)
    values, failed = np.full(len(cells), np.nan), np.zeros(len(cells), dtype=bool)
    values[known], failed[known] = numbers.values[codes], numbers.failed[codes]
    return values, failed


def as_numbers(cells: pd.Series) -> np.ndarray:
    """Return a cleaned column that has to hold numbers."""
    if holds_numbers(cells):
        return cells.to_numpy()
    if cells.dropna().isin(["True", "False"]).all():  # booleans with gaps, which cleaning spelled
        return np.where(cells.isna(), np.nan, cells.isin(["True"]))
    values, failed = text_as_numbers(cells)
    if failed.any():
        raise not_a_number(cells, failed)
    return values


def not_a_number(cells: pd.Series, failed: np.ndarray) -> InputError:
    position = int(failed.argmax())
    # An integer index still counts the file's rows after they have been shuffled and split.
    row = cells.index[position] if cells.index.dtype.kind in "iu" else position
    value = quoted(as_text(cells.iloc[position]))
    return InputError(
        f"Column {quoted(cells.name)}, data row {row + 1}: {value} is not a number, though the "
        f"column holds numbers. Correct it, read it as a gap with --missing {value}, or give the "
        "column another type with --schema."
    )
