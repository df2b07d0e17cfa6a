"""What the user should hear about the types that were guessed."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import BoltztuneWarning
from boltztune._limits import limit
from boltztune.tables import names as naming
from boltztune.tables.cells import distinct_texts, mixes_units, na_may_be_a_code
from boltztune.tables.columns import Column, holds_numbers
from boltztune.tables.names import listing

ONLY_GAPS = "Left out for holding only gaps: {}."


def warn_of_na_codes(raw: list[pd.Series], clean: list[pd.Series]) -> None:
    """A typed table could have held a null, so its text NA is the more likely to be meant."""
    names = []
    for cells, words in zip(raw, clean, strict=True):
        # The first few words rule out most columns at no cost.
        may_hold_codes = words.dtype == object and all(
            word is None or word.isupper() for word in words.to_numpy()[:20]
        )
        if may_hold_codes and na_may_be_a_code(distinct_texts(cells)[1]):
            names.append(cells.name)
    if names:
        warnings.warn(
            f"The text NA counts as a gap in {listing(names)}. If it is a code like the others, "
            'respell it, pass --not-missing NA, or use the schema {"not_missing": ["NA"]}.',
            BoltztuneWarning,
            stacklevel=4,
        )


def remarks(clean: list[pd.Series], columns: list[Column], chosen: Mapping[int, str]) -> list[str]:
    """Return each remark once, with the columns that it is about."""
    groups: dict[str, list[Any]] = {}
    for position, (cells, column) in enumerate(zip(clean, columns, strict=True)):
        remark = None if position in chosen else _remark(cells, column)
        if remark:
            groups.setdefault(remark, []).append(cells.name)
    return [remark.format(listing(names)) for remark, names in groups.items()]


def _remark(cells: pd.Series, column: Column) -> str | None:
    if column.type == "identifier":
        has_too_many = limit("categories") < cells.nunique() <= cells.count() / 2
        if has_too_many and not naming.suggests_identifier(cells.name):
            return (
                f"Left out for holding over {limit('categories'):,} categories: {{}}. "
                "To use one, group its values."
            )
        if mixes_units(distinct_texts(cells.dropna()[:200])[1]):
            return "Left out for mixing units: {}. To use one, convert its values to one unit."
        return "Left out as identifiers or free text: {}. To use one, set its type with --schema."
    if column.type == "date":
        return "Left out as dates or times: {}."
    if column.type == "ignore":
        return ONLY_GAPS
    if column.type == "real" and holds_numbers(cells) and np.isinf(cells.to_numpy()).any():
        return "Training will refuse the infinity in {}. If it marks a gap, pass --missing inf."
    if column.type == "real" and column.low in (-99, -999, -9999) and holds_numbers(cells):
        is_apart = not cells.between(column.low, column.low / 2, inclusive="right").any()
        advice = f"If it marks a gap, pass --missing {column.low:g}."
        return f"{column.low:g} lies far below the rest in {{}}. {advice}" if is_apart else None
    if column.type != "categorical":
        return None
    for dash in ("-", "--", "."):
        if dash in column.values:
            return f"'{dash}' is a category in {{}}. If it marks a gap, pass --missing={dash}"
    if not isinstance(column.values[0], str):
        return (
            "Read as categories, since they hold a few whole numbers: {}. "
            'If they are amounts, give them the type "real" with --schema.'
        )
    if len({value.casefold() for value in column.values}) < len(column.values):
        return "Short codes that differ only in letter case are kept apart in {}."
    if cells.nunique() > len(column.values):
        return "Spellings that differ only in case, spacing or a period are one category in {}."
    return None
