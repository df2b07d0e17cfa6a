"""What the user should hear about the types that were guessed."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pandas import CategoricalDtype

from boltztune._errors import BoltztuneWarning
from boltztune._limits import limit
from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import Column
from boltztune.tables.parsing import names as naming
from boltztune.tables.parsing.amounts import mixes_units
from boltztune.tables.parsing.cells import LARGEST_FLOAT32, na_may_be_a_code
from boltztune.tables.parsing.names import as_flag, listing

ONLY_GAPS = "Left out for holding only gaps: {}."
_ROWS_TO_SEE_A_STRAY = range(30, 100_000)  # among more, one value hardly matters
_STRAY_DISTANCE = 3  # from all other values, in their range


def warn_of_na_codes(tallies: Sequence[ColumnCounts]) -> None:
    """A typed table could have held a null, so its text NA is the more likely to be meant."""
    words = (x for x in tallies if x.kind == "words" and na_may_be_a_code(x.texts))
    names = [x.name for x in words if "NA" not in x.values]
    if names:
        warnings.warn(
            f"The text NA counts as a gap in {listing(names)}. If it is a code like the others, "
            'respell it, pass --not-missing NA, or use the schema {"not_missing": ["NA"]}.',
            BoltztuneWarning,
            stacklevel=4,
        )


def remarks(
    tallies: Sequence[ColumnCounts], columns: list[Column], chosen: Mapping[int, str]
) -> tuple[list[str], list[str]]:
    """Return each remark once, with the columns that it is about, and the likely typos."""
    groups: dict[str, list[Any]] = {}
    typos = []
    for position, (tally, column) in enumerate(zip(tallies, columns, strict=True)):
        if position in chosen:
            continue
        if remark := _remark(tally, column):
            groups.setdefault(remark, []).append(tally.name)
        elif column.type == "real" and (value := _stray_value(tally.numbers)) is not None:
            typos.append(
                f"The value {value:g} lies far from all others in {listing([tally.name])}. If it "
                "is a typo, correct it, as it would distort filled and drawn values."
            )
    return [remark.format(listing(names)) for remark, names in groups.items()], typos


def _stray_value(numbers: np.ndarray) -> float | None:
    if len(numbers) not in _ROWS_TO_SEE_A_STRAY:
        return None
    ends = [0, 1, -2, -1]
    lowest, low, high, highest = map(float, np.partition(numbers, ends)[ends])
    distance, value = max((highest - high, highest), (low - lowest, lowest))
    return value if distance > _STRAY_DISTANCE * (high - low) > 0 else None


def _remark(tally: ColumnCounts, column: Column) -> str | None:
    if column.type == "identifier":
        has_too_many = limit("categories") < tally.n_distinct <= tally.n_known / 2
        if has_too_many and tally.kind == "words" and not naming.suggests_identifier(tally.name):
            return (
                f"Left out for holding over {limit('categories'):,} categories: {{}}. "
                "To use one, group its values."
            )
        if tally.kind == "words" and mixes_units(tally.values[:200].tolist()):
            return "Left out for mixing units: {}. To use one, convert its values to one unit."
        return "Left out as identifiers or free text: {}. To use one, set its type with --schema."
    if column.type == "date":
        return "Left out as dates or times: {}."
    if column.type == "ignore":
        return "Left out for holding lists or records: {}." if tally.n_known else ONLY_GAPS
    if column.type == "real" and abs(most := max(tally.low, tally.high, key=abs)) > LARGEST_FLOAT32:
        what = "infinity" if math.isinf(most) else most
        return f"Training will refuse the {what} in {{}}. If it marks a gap, pass {as_flag(most)}."
    if column.type == "real" and tally.low in (-99, -999, -9999):
        is_apart = not (tally.values[1:2] <= tally.low / 2).any()
        advice = f"If it marks a gap, pass --missing {column.low:g}."
        return f"{column.low:g} lies far below the rest in {{}}. {advice}" if is_apart else None
    if column.type != "categorical":
        return None
    for dash in ("-", "--", "."):
        if dash in column.values:
            return f"'{dash}' is a category in {{}}. If it marks a gap, pass --missing={dash}"
    if "None" in column.values and any(str(value).isdigit() for value in column.values):
        return "'None' is an answer in {}. If it marks a gap, pass --missing None."
    if not column.has_words:
        if isinstance(tally.dtype, CategoricalDtype):
            return None
        return (
            "Read as categories, since they hold a few whole numbers: {}. "
            'If they are amounts, give them the type "real" with --schema.'
        )
    if len({value.casefold() for value in column.values}) < len(column.values):
        return "Short codes that differ only in letter case are kept apart in {}."
    if tally.n_distinct > len(column.values):
        return "Spellings that differ only in case, spacing or a period are one category in {}."
    return None
