"""The types of column, and how each turns into units and back."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from boltztune._errors import InputError
from boltztune._masking import MIN_COUNT
from boltztune.tables.parsing.amounts import without_unit
from boltztune.tables.parsing.calendars import KINDS, Calendar
from boltztune.tables.parsing.cells import (
    GAPS,
    LARGEST_FLOAT32,
    as_text,
    decimal_marks,
    distinct_texts,
    loose_text,
    parse_number,
)
from boltztune.tables.parsing.interpreting import Marks, interpret, parse_numbers
from boltztune.tables.parsing.names import quoted
from boltztune.tables.parsing.withheld import WITHHELD_TEXT

LEFT_OUT = ("identifier", "date", "ignore")  # a date only if it has no calendar
TYPES = ("bit", "flag", "categorical", "ordinal", "real", "raw", "pixel", "fraction", *LEFT_OUT)
BLANK = ""  # a flag's other value
POOL = "(other)"  # the category that stands for the rare ones
BIT_WORDS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("off", "on"))
_EMPTY = {"", "?", "nan", "nat", "<na>", WITHHELD_TEXT}
_TRUTH = {word: bit for pair in BIT_WORDS for bit, word in enumerate(pair)}
_TRUTH |= {"0": 0, "-1": 0, "1": 1}


class Strays(NamedTuple):
    """Which numbers are no values of a column: its ``codes``, and typos beyond the ``fences``."""

    codes: tuple[float, ...] = ()
    fences: tuple[float, float] | None = None

    def among(self, numbers: np.ndarray) -> np.ndarray:
        found = np.zeros(len(numbers), bool)
        for code in self.codes:  # a float32 holds -99.9 only roughly
            found |= np.abs(numbers - np.float64(code)) <= (code % 1 > 0) * 1e-7 * abs(code)
        if self.fences is not None:
            is_out = (numbers < np.float64(self.fences[0])) | (numbers > np.float64(self.fences[1]))
            if np.count_nonzero(is_out):  # zero often means none, and infinity is refused
                found |= is_out & (numbers != 0) & (np.abs(numbers) <= np.float64(LARGEST_FLOAT32))
        return found


NO_STRAYS = Strays()


@dataclass(frozen=True)
class Column:
    """How one column is encoded.

    ``values`` are a bit's spellings of off and on, or the categories; an ordinal column has them
    in their order. ``low`` and ``high`` are the range of a pixel, or the range that a bit had
    in training, or a number's ``usual_range``. If ``is_pooled``, the last category stands for all
    that are not named. An identifier with ``decimals`` is numbered anew from ``high`` on.
    ``decimals`` is the number of digits that followed a number's point.
    A date is the number that its ``calendar`` counts. Fills may leave the range if ``is_open``;
    ``ceiling`` is then what a share or a percentage cannot exceed.
    """

    type: str
    values: tuple[Any, ...] = ()
    low: float = 0.0
    high: float = 1.0
    decimals: int | None = None
    strays: Strays = NO_STRAYS
    calendar: Calendar | None = None
    is_open: bool = False
    ceiling: float | None = None
    is_pooled: bool = False

    @property
    def width(self) -> int:
        """The number of units."""
        if self.type in LEFT_OUT and self.calendar is None:
            return 0
        return len(self.values) if self.is_group else 1

    @property
    def is_group(self) -> bool:
        """Whether the column becomes a one-hot group."""
        return self.type in ("categorical", "ordinal")

    @property
    def is_bit(self) -> bool:
        return self.type in ("bit", "flag")

    @property
    def is_number(self) -> bool:
        """Whether the column is one unit in its own values, which may have any size."""
        return self.type in ("real", "raw") or self.calendar is not None

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number that a fill or a draw may have."""
        if not self.is_open or self.is_constant:
            return self.low, self.high
        if self.calendar is not None:
            first, last = self.calendar.span
            return min(first, self.low), max(last, self.high)
        return 0.0 if self.low >= 0 else -np.inf, 0.0 if self.high <= 0 else self.ceiling or np.inf

    @property
    def is_constant(self) -> bool:
        """Whether training had one value only."""
        return self.width == 1 if self.is_group else self.low == self.high

    @property
    def size(self) -> float | None:
        return max(-self.low, self.high) if self.is_number and not self.calendar else None

    @property
    def magnitude(self) -> float:
        """A size that no number of training exceeds, as the range ends at a mean."""
        return max(-self.low, self.high) * (MIN_COUNT if self.is_open and not self.calendar else 1)

    @property
    def has_words(self) -> bool:
        return any(isinstance(value, str) and value != BLANK for value in self.values)

    @cached_property
    def answers(self) -> list[str]:
        """The categories that would be gaps elsewhere, such as a declared N/A."""
        return [value for value in self.values if value in GAPS and value != BLANK]

    @property
    def scale(self) -> float:
        """The number that a unit of 1 stands for."""
        return self.high if self.type == "pixel" else 1.0

    @cached_property
    def exceeds_float32(self) -> bool:
        """Whether float32 would lose a written digit, as of 1234567.89, or blur a narrow range."""
        if not self.is_number or self == ANY_NUMBER:
            return self.is_number
        finest = (self.high - self.low) / 1e4 if self.decimals is None else 10.0**-self.decimals
        largest = min(self.magnitude, ANY_NUMBER.high)
        return float(np.spacing(np.float32(largest))) > finest > 0

    @property
    def is_plain(self) -> bool:
        """Whether the numbers enter as they are, up to a scale."""
        if self.type == "bit":
            return self.values == (0, 1)
        return self.is_number or self.type in ("pixel", "fraction")

    def numbers(self, cells: pd.Series) -> np.ndarray:
        """Return the cleaned cells of a column without ``values`` as numbers."""
        if self.calendar is None:
            return as_numbers(cells)
        counts = self.calendar.counts(cells)
        if (failed := np.isnan(counts) & cells.notna().to_numpy()).any():
            value = quoted(as_text(cells.iloc[position := int(failed.argmax())]))
            raise CellError.at(
                cells,
                position,
                f"{value} is not a date like the others, such as "
                f"{self.shown(self.high)}. Correct it, or read it as a gap with --missing {value}.",
            )
        return counts

    def numbers_among(self, texts: Sequence[str]) -> tuple[float, ...]:
        """Return the numbers that some texts spell in this column, and NaN for the others."""
        if self.calendar is None:
            return tuple(map(parse_number, texts))
        return tuple(self.calendar.counts(pd.Series(texts, dtype=object)))

    def shown(self, number: float) -> str:
        """Return a number as a message shows it."""
        if self.calendar is None:
            return f"{number:.10g}"
        text = str(self.calendar.spelled(np.array([number]))[0])
        is_a_day = self.calendar.kind == "datetime" and self.calendar.days_per_step >= 1
        return text.split()[0] if is_a_day else text

    def find(self, cells: pd.Series) -> np.ndarray:
        """Return each cell's position among ``values``, or -1."""
        codes, texts = distinct_texts(cells)
        return np.array([self._index_of(text) for text in texts], dtype=np.intp)[codes]

    def _index_of(self, text: str) -> int:
        if self.type == "flag" and text == BLANK:
            return 0
        for key in _keys(text):
            if key in self._lookup:
                return self._lookup[key]
        return len(self.values) - 1 if self.is_pooled and text else -1

    def are_unnamed(self, cells: pd.Series) -> np.ndarray:
        """Tell which cleaned cells belong to the pool, other than by its own name."""
        return (replace(self, is_pooled=False).find(cells) < 0) & (self.find(cells) >= 0)

    def new_identifiers(self, count: int, first: int = 0) -> np.ndarray:
        numbers = np.arange(first + 1, first + count + 1)
        if self.decimals is None:
            return np.array([f"synthetic-{number}" for number in numbers], dtype=object)
        return int(self.high) + numbers

    def write_units(self, index: np.ndarray, units: np.ndarray) -> None:
        """Set a bit's or a group's units, which start at zero, to what ``find`` gave."""
        if self.is_bit:
            units[:, 0] = index
        else:
            units[np.arange(len(index)), index] = 1
        units[index < 0] = np.nan

    @cached_property
    def _lookup(self) -> dict[Any, int]:
        """Map each value's text to its index, and its looser keys too where they are its alone."""
        claims: dict[Any, set[int]] = {}
        for index, value in enumerate(self.values):
            keys = _keys(as_text(value))
            # Where a column has many values, the reader takes the unit off them.
            bare = without_unit(as_text(value))
            marks = decimal_marks(bare)[: 1 if bare == as_text(value) else 2]
            keys += [parse_number(bare, mark) for mark in marks]
            for key in keys:
                claims.setdefault(key, set()).add(index)
        lookup = {key: owners.pop() for key, owners in claims.items() if len(owners) == 1}
        if self.type == "flag" or (self.is_bit and list(map(truth, self.values)) == [0, 1]):
            lookup |= {(word,): bit for word, bit in _TRUTH.items()}
        return lookup

    def decode(self, units: np.ndarray, *, tidy: bool, rounded: bool = True) -> np.ndarray:
        """Return the user's values: the likeliest category, or the number in its own units.

        ``tidy`` keeps bits and numbers within ``bounds`` and, if ``rounded``, to their decimals.
        """
        if self.calendar is not None:
            counts = units[:, 0].astype(np.float64)
            return self.calendar.spelled(counts.clip(*self.bounds) if tidy else counts)
        if not self.values:
            return self._decode_numbers(units[:, 0], tidy=tidy, rounded=rounded)
        if self.is_group:
            index = units.argmax(axis=1)
        elif tidy and self.is_constant:
            index = np.full(len(units), int(self.low))
        else:
            index = (units[:, 0] > 0.5).astype(np.intp)
        chosen = self._choices[index]
        if np.isnan(units).any():
            gaps = np.isnan(units).any(axis=1)
            if chosen.dtype != object:
                return np.where(gaps, np.nan, chosen)
            chosen[gaps] = None
        return chosen

    @cached_property
    def _choices(self) -> np.ndarray:
        if self.type == "flag":
            return np.array([np.nan if type(mark := self.values[1]) is int else None, mark])
        are_numbers = set(map(type, self.values)) <= {int, float}
        return np.array(self.values, dtype=None if are_numbers else object)

    def _decode_numbers(self, units: np.ndarray, *, tidy: bool, rounded: bool) -> np.ndarray:
        is_rounded = tidy and rounded and self.decimals is not None
        if self.type == "pixel":
            numbers = units.astype(np.float64) * self.high
            numbers = numbers if is_rounded else numbers.round(4)
        elif self.exceeds_float32 and units.dtype == np.float64:
            numbers = units.copy()
        elif is_rounded and not self.exceeds_float32:
            numbers = units.astype(np.float64)
        else:
            numbers = _shortest_decimals(units)
        if not tidy:
            return numbers
        numbers = numbers.clip(*self.bounds)
        if not rounded or self.decimals is None:
            return numbers
        if self.decimals == 0 and (np.abs(numbers) < 2**53).all():
            return numbers.round().astype(np.int64)
        return numbers.round(self.decimals) + 0.0  # which turns -0.0 into 0.0

    def certainty(self, units: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Return the likeliest category's probability, or a number's standard deviation.

        That of a date is in days.
        """
        if self.is_constant:
            return np.full(len(units), 1.0 if self.values else 0.0, dtype=units.dtype)
        if self.is_bit:
            return np.maximum(units[:, 0], 1 - units[:, 0])
        if self.is_group:
            return units.max(axis=1)
        return deviations[:, 0] * (self.calendar.days_per_step if self.calendar else self.scale)


BIT = Column("bit", (0, 1))
ANY_NUMBER = Column("real", low=-1e38, high=1e38)


def _shortest_decimals(units: np.ndarray) -> np.ndarray:
    """Return the shortest decimals that give the same float32: 0.1, not 0.10000000149."""
    texts = pa.array(units.astype(np.float32)).cast(pa.string())
    return np.array(texts.cast(pa.float64()))


def truth(value: object) -> int | None:
    """Return the bit that a value spells, if it spells one."""
    return _TRUTH.get(loose_text(as_text(value)))


def _keys(text: str) -> list[Any]:
    """Return what a text may be matched by, strictest first: itself, any case, its number."""
    if not text:
        return []
    keys: list[Any] = [unicodedata.normalize("NFC", text), (loose_text(text),)]
    number = parse_number(text)
    return keys if np.isnan(number) else [*keys, number]


def holds_numbers(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"


def cleaned(
    cells: pd.Series, not_missing: Collection[str], known: Column | None = None
) -> pd.Series:
    """Return a column as NumPy numbers or as stripped text, with every kind of gap as null.

    What is ``known`` of it from training settles what its few cells might leave open.
    """
    if holds_numbers(cells) or cells.dtype.kind in "Mm":
        return cells
    if known and known.type == "date" and pd.api.types.infer_dtype(cells) in KINDS:
        return cells
    if (values := nullable_numbers(cells)) is None:
        codes, texts = distinct_texts(cells)
        if known is None or known.values:
            not_missing = [
                *not_missing,
                *declared_answers(cells),
                *(known.answers if known else ()),
            ]
        marks = Marks(known_size=known.size if known else None)
        expects_numbers = known is not None and not (known.has_words or known.calendar)
        values = interpret(texts, marks, (), not_missing, expects_numbers=expects_numbers)[0][codes]
    return pd.Series(values, index=cells.index, name=cells.name, dtype=values.dtype)


def declared_answers(cells: pd.Series) -> list[str]:
    """A declared category is no gap, unless it only spells out that the cell is empty."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return []
    texts = map(as_text, cells.dtype.categories)
    return [text for text in texts if text.casefold() not in _EMPTY and not decimal_marks(text)]


def nullable_numbers(cells: pd.Series) -> np.ndarray | None:
    """Return numbers of another library's dtype as floats, unless they are too long for that."""
    if cells.dtype.kind == "c":
        raise InputError(f"Column {quoted(cells.name)} holds complex numbers. Split them in two.")
    has_long_keys = cells.dtype.kind in "iu" and (cells.abs() >= 2**53).any()
    if cells.dtype.kind in "iuf" and not has_long_keys:
        return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    return None


def as_numbers(cells: pd.Series) -> np.ndarray:
    """Return a cleaned column that has to hold numbers."""
    if holds_numbers(cells):
        return cells.to_numpy()
    if cells.dropna().isin(["True", "False"]).all():  # booleans with gaps, which cleaning spelled
        return np.where(cells.isna(), np.nan, cells.isin(["True"]))
    known = np.flatnonzero(cells.notna())
    codes, texts = distinct_texts(cells.iloc[known])
    numbers = parse_numbers(texts, any_unit=True)
    if numbers.failed.any():
        position = int(known[numbers.failed[codes].argmax()])
        value = quoted(as_text(cells.iloc[position]))
        raise CellError.at(
            cells,
            position,
            f"{value} is not a number, though the column holds "
            f"numbers. Correct it, read it as a gap with --missing {value}, or give the column "
            "another type with --schema.",
        )
    values = np.full(len(cells), np.nan)
    values[known] = numbers.values[codes]
    return values


class CellError(InputError):
    """A fault in one cell. Whoever read the rows from a file can say where they stand in it."""

    def __init__(self, name: Any, row: int, fault: str) -> None:
        super().__init__(name, row, fault)

    @classmethod
    def at(cls, cells: pd.Series, position: int, fault: str) -> "CellError":
        # An integer index still counts the file's rows after they have been shuffled and split.
        row = cells.index[position] if cells.index.dtype.kind in "iu" else position
        return cls(cells.name, int(row), fault)

    def __str__(self) -> str:
        name, row, fault = self.args
        return f"Column {quoted(name)}, data row {row + 1}: {fault}"
