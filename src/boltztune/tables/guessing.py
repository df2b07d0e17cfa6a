"""Choosing one column's type from its own values and name."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import check_limit, limit
from boltztune.tables import names as naming
from boltztune.tables.cells import (
    FEW_VALUES,
    as_text,
    common_unit,
    is_number,
    loose_text,
    whole_if_possible,
)
from boltztune.tables.columns import (
    BIT,
    BIT_WORDS,
    LEFT_OUT,
    Column,
    as_numbers,
    holds_numbers,
    not_a_number,
    text_as_numbers,
    truth,
)
from boltztune.tables.names import listing, quoted

_MOST_DECIMALS = 12
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d:?\d*)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}|(?:19|20)\d\d-[01]\d"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} (?:\d\d?,? )?\d{{4}})(?:[t ,]+{_TIME})?|{_TIME}",
    re.I,
)


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def guess_column(cells: pd.Series, *, declared: bool, skips_many: bool) -> Column:
    """Judge a cleaned column. ``declared`` says that its dtype was categorical.

    ``skips_many`` leaves a column out, and does not refuse it, if it has too many categories.
    """
    known = cells.dropna()
    if known.empty:
        return Column("ignore")
    if cells.dtype.kind in "Mm":
        return Column("date")
    distinct = known.unique()
    bit = _spelled_bit(known, distinct) if len(distinct) <= FEW_VALUES else None
    if bit is not None:
        return bit
    if declared:
        kind = "categorical"
    elif holds_numbers(cells):
        kind = _type_of_numbers(known, distinct)
    else:
        kind = _type_of_text(cells, known, distinct)
    if kind != "categorical":
        return column_of_type(cells, kind)
    if skips_many and len(distinct) > limit("categories"):
        return Column("identifier")
    return Column(kind, _distinct_values(known, distinct))


def _spelled_bit(known: pd.Series, distinct: np.ndarray) -> Column | None:
    """Return the bit if the values are one of the usual pairs, spelled as the user does."""
    if known.dtype == bool:
        return Column("bit", (False, True))
    if holds_numbers(known):
        values = set(distinct.tolist())
        if values <= {0, 1}:
            return BIT
        return Column("bit", (-1, 1)) if values <= {-1, 1} else None
    words = {loose_text(as_text(text)) for text in distinct}
    # Y, N and F are rather three codes than two spellings of no.
    if any(truth(word) is None for word in words) or (words & {"y", "n"} and words & {"t", "f"}):
        return None
    spelled = {truth(text): text for text in reversed(known.value_counts().index)}
    if len(spelled) == 1:
        [(bit, text)] = spelled.items()
        pair = next(pair for pair in BIT_WORDS if loose_text(text) in pair)
        absent = 0 if bit else 1
        spelled[absent] = _cased_like(text, pair[absent])
    return Column("bit", (spelled[0], spelled[1]))


def _cased_like(example: str, word: str) -> str:
    if example.isupper():
        return word.upper()
    return word.title() if example.istitle() else word


def _type_of_numbers(known: pd.Series, distinct: np.ndarray) -> str:
    values = distinct.astype(np.float64)
    if naming.suggests_date(known.name) and values.min() > 10_000:
        return "date"
    if not (np.isfinite(values).all() and (values == np.rint(values)).all()):
        return "real"
    unique = len(distinct) == len(known)
    if naming.suggests_identifier(known.name) and (unique or len(distinct) > FEW_VALUES):
        return "identifier"
    # Measurements this crowded would repeat a value with a chance above 99.9%.
    crowded = len(known) ** 2 > 14 * (np.ptp(values) + 1) and len(known) > 5 * FEW_VALUES
    if unique and (crowded or (counts_rows(known) and len(known) > FEW_VALUES)):
        return "identifier"
    if 1 < len(distinct) <= FEW_VALUES and len(known) >= 10 * len(distinct):
        return "categorical"
    return "real"


def _type_of_text(cells: pd.Series, known: pd.Series, distinct: np.ndarray) -> str:
    sample = distinct[:200]
    if sum(map(is_date, sample)) >= 0.8 * len(sample):
        return "date"
    mostly_unique = len(distinct) > max(FEW_VALUES, len(known) / 2)
    if naming.suggests_identifier(cells.name) and len(distinct) > min(FEW_VALUES, len(known) - 1):
        return "identifier"
    if any(map(is_number, sample)):
        values, failed = text_as_numbers(cells)
        numbers = np.unique(values[~np.isnan(values)])
        measured = len(numbers) > FEW_VALUES or (numbers != np.rint(numbers)).any()
        stray = failed.sum() <= 0.1 * len(known) or cells[failed].nunique() <= 3 < len(numbers)
        if failed.any() and measured and (stray or common_unit(list(cells[failed].unique()))):
            raise not_a_number(cells, failed)
    all_unique = len(distinct) == len(known) >= 5
    return "identifier" if mostly_unique or all_unique else "categorical"


def column_of_type(cells: pd.Series, kind: str) -> Column:
    """Return the column of this type that suits these cells."""
    if kind in (*LEFT_OUT, "pixel", "fraction"):
        return Column(kind)
    if pd.isna(cells.to_numpy()).all():
        return Column("ignore")
    if kind == "real":
        return _real(as_numbers(cells).astype(np.float64))
    known = cells.dropna()
    distinct = np.asarray(known.unique())
    values = _distinct_values(known, distinct)
    if kind in ("categorical", "ordinal"):  # The order is settled later, and only for binned units.
        return Column("categorical", values)
    bit = _spelled_bit(known, distinct)
    if bit is None and len(values) != 2:
        raise InputError(
            f"Column {quoted(cells.name)} cannot be a bit: it holds {listing(values)}. "
            'Give it the type "categorical" in the schema.'
        )
    return bit or Column(kind, values)


def _distinct_values(known: pd.Series, distinct: np.ndarray) -> tuple[Any, ...]:
    check_limit("categories", len(distinct), f"Column {quoted(known.name)}")
    if not holds_numbers(known):
        return tuple(categories(known))
    ordered = np.sort(distinct)
    if ordered.dtype.kind == "f":
        ordered = whole_if_possible(ordered)
    return tuple(ordered.tolist())


def categories(known: pd.Series) -> list[str]:
    """Keep the commonest spelling of each answer. In a short code such as Aa, case may matter."""
    spellings: dict[str, str] = {}
    for text in map(as_text, known.value_counts().index):
        loose = loose_text(text)
        spellings.setdefault(loose if len(loose) > 2 else unicodedata.normalize("NFC", text), text)
    return sorted(spellings.values())


def _real(numbers: np.ndarray) -> Column:
    finite = numbers[np.abs(numbers) <= np.finfo(np.float32).max]
    if not finite.size:
        return Column("real")
    # A float32 of 0.54 has two decimals too, though as a float64 it is 0.54000002.
    precision = np.float32 if (finite.astype(np.float32) == finite).all() else np.float64
    low, high = float(finite.min()), float(finite.max())

    def is_exact(values: np.ndarray, decimals: int) -> bool:
        return bool((values.round(decimals).astype(precision) == values).all())

    for decimals in range(_MOST_DECIMALS + 1):
        # With enough digits any float is exact, so many decimals count only in short numbers.
        if decimals > 6 and (precision is np.float32 or max(-low, high) * 10**decimals > 1e13):
            break
        if is_exact(finite[:100], decimals) and is_exact(finite, decimals):
            return Column("real", (), low, high, decimals)
    return Column("real", (), low, high)


def counts_rows(cells: pd.Series) -> bool:
    values = np.sort(cells.dropna().to_numpy().astype(np.float64))
    return len(values) >= 5 and bool((np.diff(values) == 1).all())
