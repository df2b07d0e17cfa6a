"""Recognising a log of ratings, whose rows are events and not cases."""

import re
from collections.abc import Sequence

import pandas as pd

from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.parsing.cells import FEW_VALUES

LOG_OF_RATINGS = (
    "This looks like a log of ratings, not a table of cases: {0} and {1} say who rated what, and "
    "are left out. Make a row for each user and a column for each item first, as with pandas: "
    "frame.pivot(index={0}, columns={1}, values={2})."
)
_WHO = re.compile("user|customer|member|reviewer|rater", re.I)
_WHAT = re.compile("item|movie|film|product|book|song|track|artist|isbn|asin", re.I)


def is_log_of_ratings(tallies: Sequence[ColumnCounts]) -> bool:
    """Two keys that each repeat, but not as a pair; then a few marks, and perhaps a time."""
    if len(tallies) not in (3, 4):
        return False
    who, what, marks, *rest = tallies
    are_keys = all(x.is_whole or x.kind == "words" for x in (who, what))
    if not are_keys or marks.kind != "numbers" or not 1 < marks.n_distinct <= 2 * FEW_VALUES:
        return False
    if who.is_unique or who.n_gaps or what.n_gaps:
        return False
    if _WHO.search(str(who.name)) and _WHAT.search(str(what.name)):
        return True
    n_rows = who.n_known
    # Measurements would share a pair by chance, and a designed grid would have all pairs.
    by_chance = ((who.counts / n_rows) ** 2).sum() * ((what.counts / n_rows) ** 2).sum()
    n_expected = by_chance * n_rows**2 / 2
    has_time = bool(rest) and rest[0].low > 1e8
    is_sparse = what.n_distinct > FEW_VALUES and n_rows < 0.9 * who.n_distinct * what.n_distinct
    if not (is_sparse and (has_time or (n_expected > 10 and not rest))):
        return False
    if has_time and not isinstance(who.name, str):
        return True
    return not pd.MultiIndex.from_arrays([who.cells, what.cells]).has_duplicates and n_expected > 10
