"""What the user should hear about the types that were guessed."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pandas import CategoricalDtype

from boltztune._errors import BoltztuneWarning
from boltztune._limits import limit
from boltztune._masking import QUOTING
from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import NO_STRAYS, Column
from boltztune.tables.parsing import names as naming
from boltztune.tables.parsing.amounts import mixes_units
from boltztune.tables.parsing.cells import FEW_VALUES, LARGEST_FLOAT32, na_may_be_a_code
from boltztune.tables.parsing.names import as_flag, listing, quoted
from boltztune.tables.typing.screening import Screened

ONLY_GAPS = "Left out for holding only gaps: {}."
_MOST_NAMED = 5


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
    screened: Sequence[Screened], columns: list[Column], chosen: Mapping[int, str]
) -> list[str]:
    """Return each remark once, with the columns that it is about."""
    groups: dict[str, list[Any]] = {}
    for position, (own, column) in enumerate(zip(screened, columns, strict=True)):
        if own.obstacle:
            cause = own.obstacle.replace("{", "{{").replace("}", "}}")
            groups.setdefault(f"Left out as dates or times: {{}}. {cause}", []).append(
                own.tally.name
            )
        elif position not in chosen and (remark := _remark(own.tally, column)):
            groups.setdefault(remark, []).append(own.tally.name)
    return [remark.format(listing(names)) for remark, names in groups.items()]


def note_on_strays(tallies: Sequence[ColumnCounts], columns: list[Column]) -> list[str]:
    """Return one note on all the table's strays, if it has any."""
    pairs = zip(tallies, columns, strict=True)
    found = [x for x, column in pairs if len(x.strays) and column.strays != NO_STRAYS]
    if not found:
        return []
    places = [
        f"{listing(dict.fromkeys(_as_written(x.strays)), 3)} in {quoted(x.name)}"
        for x in found[:_MOST_NAMED]
    ]
    return [
        f"Taken for typos or codes, so neither learned from nor changed: "
        f"{sum(len(x.strays) for x in found):,} of the cells in {listing(x.name for x in found)}. "
        "To have one filled, name it with --missing. To use it, name it with --not-missing, or "
        f'give its numbers the type "raw".{QUOTING}{"; ".join(places)}.'
    ]


def _as_written(strays: np.ndarray) -> list[Any]:
    if strays.dtype == object:
        return list(map(str, strays))
    return [int(x) if float(x).is_integer() else float(str(x)) for x in np.unique(strays)]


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
    if column.type == "flag":
        return (
            "Blank is read as no, and stays blank, in {}. "
            'If it is a gap, give them the type "categorical" with --schema.'
        )
    if column.type == "ignore":
        return "Left out for holding lists or records: {}." if tally.n_known else ONLY_GAPS
    if column.type == "real" and abs(most := max(tally.low, tally.high, key=abs)) > LARGEST_FLOAT32:
        what = "infinity" if math.isinf(most) else most
        return f"Training will refuse the {what} in {{}}. If it marks a gap, pass {as_flag(most)}."
    if column.type != "categorical":
        return None
    for dash in ("-", "--", "."):
        if dash in column.values:
            return f"'{dash}' is a category in {{}}. If it marks a gap, pass --missing={dash}"
    if "None" in column.values and any(str(value).isdigit() for value in column.values):
        return "'None' is an answer in {}. If it marks a gap, pass --missing None."
    is_declared = isinstance(tally.dtype, CategoricalDtype)
    is_like_a_key = naming.suggests_identifier(tally.name) or not column.has_words
    if column.width > FEW_VALUES and is_like_a_key and not is_declared:
        return (
            "Read as groups, since their codes repeat: {}. "
            'If they are not, give them the type "real" or "identifier" with --schema.'
        )
    if not column.has_words:
        if is_declared:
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
