"""The rules by which a column gets its type. The first that applies decides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import truth
from boltztune.tables.parsing import names
from boltztune.tables.parsing.cells import FEW_VALUES, as_text, loose_text
from boltztune.tables.parsing.dates import are_compact_dates, is_date, may_count_time

TICKS = {"y", "yes", "x", "×", "✓", "✔", "☑", "*", "checked", "ja", "oui", "si", "sí"}


class Rule(NamedTuple):
    """The example is a column that this rule is the first to apply to."""

    type: str
    applies: Callable[[ColumnCounts], Any]
    example_name: str
    example: Any


def has_only_gaps(column: ColumnCounts) -> bool:
    return not column.n_known


def holds_lists(column: ColumnCounts) -> bool:
    return column.kind == "lists"


def is_declared_time(column: ColumnCounts) -> bool:
    return column.kind == "times"


def is_a_mark_or_blank(column: ColumnCounts) -> bool:
    """A tick may stand in most rows. Other text, or a 1, is then a constant that has gaps."""
    if not column.n_gaps or column.low != column.high or column.n_distinct > FEW_VALUES:
        return False
    mark, *others = {loose_text(as_text(value)) for value in column.values}
    if others or truth(mark) == 0 or (column.kind == "numbers" and mark != "1") or is_date(mark):
        return False
    return mark in TICKS or column.n_gaps > column.n_known


def is_a_usual_pair(column: ColumnCounts) -> bool:
    if column.kind == "numbers":
        is_small = column.is_whole and -1 <= column.low <= column.high <= 1
        return is_small and (column.low >= 0 or 0 not in column.values)
    if column.n_distinct > FEW_VALUES:
        return False
    words = set(map(loose_text, column.values))
    # Y, N and F are rather three codes than two spellings of no.
    return None not in map(truth, words) and not (words & {"y", "n"} and words & {"t", "f"})


def is_declared_categorical(column: ColumnCounts) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def spells_days_in_digits(column: ColumnCounts) -> bool:
    if column.low < 1e5 or not column.is_whole:
        return False
    is_enough = column.n_distinct >= 5 or names.suggests_date(column.name)
    return is_enough and are_compact_dates(column.values)


def counts_time_and_says_so(column: ColumnCounts) -> bool:
    return column.low > 1e4 and names.suggests_date(column.name) and may_count_time(column.values)


def counts_seconds_to_midnights(column: ColumnCounts) -> bool:
    """So JSON holds days."""
    return column.low > 1e8 and column.n_distinct > 2 and not (column.values % 86_400).any()


def has_decimals(column: ColumnCounts) -> bool:
    return not column.is_whole


def is_named_a_key(column: ColumnCounts) -> bool:
    is_named = names.suggests_identifier(column.name)
    return is_named and (column.is_unique or column.n_distinct > FEW_VALUES)


def counts_something(column: ColumnCounts) -> bool:
    """Years, and what is named as an amount, may run on one by one or have many digits."""
    are_years = column.low > 1800 and column.high < 2100 and column.low != 2001  # as keys begin
    if not (are_years or names.suggests_quantity(column.name)):
        return False
    return not (repeats_a_few_values(column) or names.suggests_numbering(column.name))


def is_unique_beyond_chance(column: ColumnCounts) -> bool:
    # Measurements this crowded would repeat a value with a chance above 99.9%.
    is_crowded = column.n_known**2 > 14 * (column.high - column.low + 1)
    if is_crowded and column.n_known > 5 * FEW_VALUES:
        return column.is_unique
    return column.n_known > FEW_VALUES and counts_rows(column)


def repeats_a_few_values(column: ColumnCounts) -> bool:
    return 1 < column.n_distinct <= FEW_VALUES and column.n_known >= 10 * column.n_distinct


def is_named_like_a_code(column: ColumnCounts) -> bool:
    """A count can be named so too, but is small or of any size."""
    if column.high < 1000 or not names.suggests_numbering(column.name):
        return False
    typical = column.values[column.n_distinct // 10]
    is_long = typical >= 1000 and column.high < 10**3 * typical
    return is_long and column.n_distinct > 2 and not are_round(column.values)


def has_long_numbers_of_one_length(column: ColumnCounts) -> bool:
    """Keys share their first digits or take any, and lie evenly. Amounts crowd in the middle."""
    low, high = column.low, column.high
    if not 1e8 <= low <= high < 1e20 or column.n_distinct < 5 or are_round(column.values):
        return False
    least = 10 ** (len(str(int(low))) - 1)
    take_any = low >= 1e9 and low < 3 * least and 7 * least < high
    if high >= 10 * least or not (take_any or high < 1.01 * low):
        return False
    first, third = np.quantile(column.values.astype(float), [0.25, 0.75])
    return column.n_distinct < 30 or third - first > 0.38 * (high - low)


def spells_dates(column: ColumnCounts) -> bool:
    sample = column.values[:200]
    if len(sample) >= 5 and all(len(text) == 8 and text.isdecimal() for text in sample):
        return are_compact_dates(sample.astype(np.int64))  # which a leading zero made words of
    return sum(map(is_date, sample)) >= 0.8 * len(sample)


def seldom_repeats(column: ColumnCounts) -> bool:
    is_mostly_unique = column.n_distinct > max(FEW_VALUES, column.n_known / 2)
    return is_mostly_unique or (column.is_unique and column.n_known >= 5)


def otherwise(column: ColumnCounts) -> bool:
    return True


FOR_ANY_COLUMN = (
    Rule("ignore", has_only_gaps, "notes", ["", "?", "NA"]),
    Rule("ignore", holds_lists, "tags", [["a", "b"], []]),
    Rule("date", is_declared_time, "born", pd.DatetimeIndex(["2024-08-04"])),
    Rule("flag", is_a_mark_or_blank, "died", ["Y", "", ""]),
    Rule("bit", is_a_usual_pair, "smoker", ["yes", "No", "YES"]),
    Rule("categorical", is_declared_categorical, "ward", pd.Categorical([3, 5, 8])),
)
FOR_NUMBERS = (
    Rule("date", spells_days_in_digits, "ordered", range(20240804, 20240814)),
    Rule("date", counts_time_and_says_so, "created_at", [1722729600, 1722816000]),
    Rule("date", counts_seconds_to_midnights, "due", range(1722729600, 1723000000, 86_400)),
    Rule("real", has_decimals, "sales_to_date", [199906.0, 182549.5]),
    Rule("identifier", is_named_a_key, "patient_id", [17, 4, 230]),
    Rule("real", counts_something, "year", range(1960, 2020)),
    Rule("identifier", is_unique_beyond_chance, "case", range(1, 13)),
    Rule("categorical", repeats_a_few_values, "pets", [0, 1, 2] * 10),
    Rule("identifier", is_named_like_a_code, "zip", [24199, 18893, 12257]),
    Rule("identifier", has_long_numbers_of_one_length, "to", range(4155550132, 4155550189, 7)),
    Rule("real", otherwise, "pulse", [34, 51, 28]),
)
FOR_WORDS = (
    Rule("date", spells_dates, "seen", ["4 Aug 2024", "2024-08-05", "6.8.24"]),
    Rule("identifier", is_named_a_key, "order_id", ["A1", "B7"]),
    Rule("identifier", seldom_repeats, "name", ["Ann", "Bo", "Cy", "Di", "Ed"]),
    Rule("categorical", otherwise, "grade", ["1", "2", "2-", "2"]),
)


def rule_for(column: ColumnCounts) -> Rule:
    rules = FOR_ANY_COLUMN + (FOR_NUMBERS if column.kind == "numbers" else FOR_WORDS)
    return next(rule for rule in rules if rule.applies(column))


def counts_rows(column: ColumnCounts) -> bool:
    is_full = column.is_whole and column.high - column.low + 1 == column.n_known
    return is_full and column.is_unique and column.n_known >= 5


def are_round(numbers: np.ndarray) -> bool:
    """Amounts often end in 0 or 5, and codes no more often than in other digits."""
    return bool(np.mean(numbers % 5 == 0) > 0.7)
