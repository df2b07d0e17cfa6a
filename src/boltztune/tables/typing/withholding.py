"""Taking out of the columns what would name a single row: rare categories, and extremes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from boltztune._masking import usual_range
from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import POOL, Column
from boltztune.tables.parsing.cells import FEW_VALUES, as_text, loose_text
from boltztune.tables.parsing.names import are_numbered, listing
from boltztune.tables.typing.rules import TICKS

_NOTES = {
    "pooled": 'Categories of under {count} rows are pooled as "' + POOL + '" in {names}',
    "left out": "Left out, as no value of theirs could rest on {count} rows: {names}",
}


def is_alignment(columns: Sequence[Column], names: Sequence[object]) -> bool:
    are_letters = all(x.has_words and {len(str(y)) for y in x.values} == {1} for x in columns)
    return are_letters and are_numbered(names)


def withhold_rare_values(
    tallies: Sequence[ColumnCounts], columns: list[Column], min_count: int
) -> list[str]:
    """Change the columns, and return notes. A table too small for two groups can hide no one."""
    used = [at for at, column in enumerate(columns) if column.width]
    is_tiny = len(tallies[0].cells) < 2 * min_count
    is_exempt = is_tiny or is_alignment(
        [columns[at] for at in used], [tallies[at].name for at in used]
    )
    changed: dict[str, list[object]] = {}
    for at, (tally, column) in enumerate(zip(tallies, columns, strict=True)):
        if column.type == "identifier":
            columns[at] = _numbered_anew(tally)
        elif column.is_number and not is_tiny:
            columns[at] = _without_extremes(column, tally)
        if is_exempt or not column.width or isinstance(tally.dtype, pd.CategoricalDtype):
            continue
        if column.type == "categorical" and not _are_small_codes(column):
            columns[at] = _pooled(column, tally, min_count)
        elif tally.n_known < min_count and _shows_its_cells(column):
            columns[at] = Column("ignore")
        if columns[at].is_pooled or not columns[at].width:
            changed.setdefault("pooled" if columns[at].width else "left out", []).append(tally.name)
    return [
        _NOTES[kind].format(count=min_count, names=listing(names)) + ". --min-count 1 keeps them."
        for kind, names in changed.items()
    ]


def _are_small_codes(column: Column) -> bool:
    is_short = not column.has_words and column.width <= FEW_VALUES
    return is_short and max(abs(float(x)) for x in column.values) <= FEW_VALUES


def _shows_its_cells(column: Column) -> bool:
    if column.type == "flag":
        return column.has_words and loose_text(as_text(column.values[1])) not in TICKS
    return column.is_number or column.type == "categorical"


def _pooled(column: Column, tally: ColumnCounts, min_count: int) -> Column:
    found = column.find(pd.Series(tally.values, dtype=object))
    counts = np.bincount(found[found >= 0], tally.counts[found >= 0], column.width)
    pairs = zip(column.values, counts, strict=True)
    common = [value for value, count in pairs if count >= min_count]
    if len(common) in (0, column.width):
        return column if common else Column("ignore")
    if len(common) == 1 and not column.has_words:  # as an amount would be
        return Column("real", (), common[0], common[0], 0 if isinstance(common[0], int) else None)
    pool = POOL if column.has_words else min(int(min(common)), 0) - 1
    return replace(column, values=(*(x for x in common if x != pool), pool), is_pooled=True)


def _without_extremes(column: Column, tally: ColumnCounts) -> Column:
    """The range keeps its signs, which bound the fills."""
    numbers = tally.numbers
    if column.calendar or tally.kind != "numbers":
        numbers = column.numbers(tally.clean(column))
    numbers = numbers[(column.low <= numbers) & (numbers <= column.high)]
    if column.is_constant or not len(numbers):
        return column
    low, high = usual_range(numbers)
    if column.decimals is not None:
        low, high = round(low, column.decimals), round(high, column.decimals)
    if column.calendar is None:
        step = 10.0 ** -(column.decimals or 0)
        low = min(low, -step) if column.low < 0 <= low else low
        high = max(high, step) if high <= 0 < column.high and low < 0 else high
    return replace(column, low=low, high=high)


def _numbered_anew(tally: ColumnCounts) -> Column:
    """New whole numbers have a digit more than the real ones, so that none is anyone's."""
    if tally.is_whole and tally.high < 1e15:
        return Column("identifier", high=10.0 ** len(str(int(abs(tally.high)))), decimals=0)
    return Column("identifier")
