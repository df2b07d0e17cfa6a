"""Describing one column, once a rule or the user has chosen its type."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import check_limit, limit
from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import (
    BIT,
    BIT_WORDS,
    BLANK,
    LEFT_OUT,
    CellError,
    Column,
    as_numbers,
    truth,
)
from boltztune.tables.parsing.amounts import are_one_unit, common_unit
from boltztune.tables.parsing.cells import (
    FEW_VALUES,
    LARGEST_FLOAT32,
    as_text,
    is_number,
    loose_text,
    whole_if_possible,
)
from boltztune.tables.parsing.interpreting import are_measured, parse_numbers
from boltztune.tables.parsing.names import listing, quoted
from boltztune.tables.typing import rules
from boltztune.tables.typing.groups import repeats_as_groups

_GENOTYPE = re.compile(r"(?:([a-z]\d?)[/|]?\1[ ;]*)+")  # such as AaBb or R/r
_MOST_TYPOS = 0.02
_POWERS_OF_TEN = 10.0 ** np.arange(13)


def guess_type(tally: ColumnCounts) -> str:
    rule = rules.rule_for(tally)
    if tally.kind == "words" and rule.applies in (rules.seldom_repeats, rules.otherwise):
        _refuse_stray_words(tally)
    if rule.type == "categorical" and tally.n_distinct > limit("categories"):
        return "identifier"
    return "categorical" if rule.type == "identifier" and repeats_as_groups(tally) else rule.type


def _refuse_stray_words(tally: ColumnCounts) -> None:
    """A few words among measurements are a mistake, and make no categories of them."""
    if not any(map(is_number, tally.values[:200])):
        _refuse_stray_units(tally)
        return
    numbers = parse_numbers(tally.values.tolist(), any_unit=True)
    words, n_numbers = tally.values[numbers.failed], np.count_nonzero(~np.isnan(numbers.values))
    are_few = tally.counts[numbers.failed].sum() <= 0.1 * tally.n_known
    are_stray = are_few or len(words) <= 3 < n_numbers or common_unit(words)
    if len(words) and are_measured(numbers) and are_stray:
        as_numbers(tally.clean())  # which refuses the first word, and names its row


def _refuse_stray_units(tally: ColumnCounts) -> None:
    """Among many amounts in one unit, such as kg, a rare cell without it is a typo."""
    unit = common_unit(list(tally.commonest_first())[:1])
    if not unit or tally.n_distinct <= 2 * FEW_VALUES:
        return
    is_odd = np.array([not are_one_unit(common_unit([x]), unit) for x in tally.values])
    if 0 < tally.counts[is_odd].sum() <= max(_MOST_TYPOS * tally.n_known, 1):
        cells = tally.clean()
        value = quoted(cells.iloc[position := int(cells.isin(tally.values[is_odd]).argmax())])
        raise CellError.at(
            cells,
            position,
            f"{value} is not an amount in {unit}, as the others are. Correct it, read it as a gap "
            f"with --missing {value}, or give the column another type with --schema.",
        )


def column_of_type(tally: ColumnCounts, kind: str) -> Column:
    """Return the column of this type that suits these values."""
    if kind in (*LEFT_OUT, "pixel", "fraction"):
        return Column(kind)
    if not tally.n_known:
        return Column("ignore")
    if tally.kind in ("times", "lists"):
        tally = ColumnCounts(tally.cells.astype(object).map(str, na_action="ignore"))
    if kind in ("real", "raw"):
        is_read = tally.kind == "numbers"
        column = _real(tally.numbers if is_read else as_numbers(tally.clean()))
        return column if kind == "real" else replace(column, type=kind)
    if kind == "flag":
        return _flag(tally)
    if kind == "bit" and rules.is_a_usual_pair(tally):
        return _spelled_bit(tally)
    values = _distinct_values(tally)
    if kind == "bit" and len(values) != 2:
        raise InputError(
            f"Column {quoted(tally.name)} cannot be a bit: it holds {listing(values)}. "
            'Give it the type "categorical" in the schema.'
        )
    # An order is settled later.
    return Column("bit" if kind == "bit" else "categorical", values)


def _flag(tally: ColumnCounts) -> Column:
    marks = _distinct_values(tally)
    if len({loose_text(as_text(mark)) for mark in marks}) > 1:
        raise InputError(
            f"Column {quoted(tally.name)} cannot be a flag: it holds {listing(marks)}, not one "
            'mark or blank. Give it the type "categorical" in the schema.'
        )
    if pd.api.types.infer_dtype(tally.cells) == "boolean":
        return Column("flag", (BLANK, marks[0] in (True, "True")))
    return Column(
        "flag", (BLANK, tally.commonest_first()[0] if tally.kind == "words" else marks[0])
    )


def _spelled_bit(tally: ColumnCounts) -> Column:
    """Return one of the usual pairs, spelled as the user does."""
    if pd.api.types.infer_dtype(tally.cells) == "boolean":  # with gaps, they were counted as text
        return Column("bit", (False, True))
    if tally.kind == "numbers":
        return BIT if tally.low >= 0 else Column("bit", (-1, 1))
    spelled = {truth(text): text for text in reversed(tally.commonest_first())}
    if len(spelled) == 1:
        [(bit, text)] = spelled.items()
        pair = next((pair for pair in BIT_WORDS if loose_text(text) in pair), "01")
        absent = 0 if bit else 1
        spelled[absent] = _cased_like(text, pair[absent])
    return Column("bit", (spelled[0], spelled[1]))


def _cased_like(example: str, word: str) -> str:
    if example.isupper():
        return word.upper()
    return word.title() if example.istitle() else word


def _distinct_values(tally: ColumnCounts) -> tuple[Any, ...]:
    check_limit("categories", tally.n_distinct, f"Column {quoted(tally.name)}")
    if tally.kind == "words":
        return tuple(categories(tally.commonest_first()))
    values = whole_if_possible(tally.values) if tally.values.dtype.kind == "f" else tally.values
    return tuple(values.tolist())


def categories(commonest_first: Iterable[Any]) -> list[str]:
    """Keep the commonest spelling of each answer. In a code or a genotype, case may matter."""
    spellings: dict[str, str] = {}
    for text in map(as_text, commonest_first):
        loose = loose_text(text)
        is_code = len(loose) <= 2 or _GENOTYPE.fullmatch(loose)
        spellings.setdefault(unicodedata.normalize("NFC", text) if is_code else loose, text)
    return sorted(spellings.values())


def _real(numbers: np.ndarray) -> Column:
    low, high = float(numbers.min()), float(numbers.max())
    if not -LARGEST_FLOAT32 <= low <= high <= LARGEST_FLOAT32:
        finite = numbers[np.abs(numbers) <= LARGEST_FLOAT32]
        return _real(finite) if finite.size else Column("real")
    if numbers.dtype.kind != "f" or (low.is_integer() and (numbers == np.rint(numbers)).all()):
        return Column("real", (), low, high, 0)
    finite = numbers.astype(np.float64, copy=False)
    # A float32 of 0.54 has two decimals too, though as a float64 it is 0.54000002.
    some = finite[:: len(finite) // 4 + 1, None]
    is_single = all((x.astype(np.float32) == x).all() for x in (some, finite))
    precision = np.float32 if is_single else np.float64
    suits_some = (np.rint(some * _POWERS_OF_TEN) / _POWERS_OF_TEN).astype(precision) == some
    for decimals in suits_some.all(axis=0).nonzero()[0].tolist():
        # With enough digits any float is exact, so many decimals count only in short numbers.
        if decimals > 6 and (precision is np.float32 or max(-low, high) * 10**decimals > 1e13):
            break
        if (finite.round(decimals).astype(precision, copy=False) == finite).all():
            return Column("real", (), low, high, decimals)
    return Column("real", (), low, high)
