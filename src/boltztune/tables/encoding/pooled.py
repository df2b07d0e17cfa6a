"""A model cannot name a rare category, but the table that it fills has some of its own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from boltztune._masking import MIN_COUNT
from boltztune.tables.encoding.fitted import Span


def name_the_pooled(
    fills: np.ndarray, gaps: np.ndarray, at: int, spans: Sequence[Span], cells: Sequence[pd.Series]
) -> None:
    """Change the ``fills`` of a pooled column's ``gaps``.

    One that drew the pool gets any rare category. Where a rare value of another column fixes this
    one, as a postcode does a town, the rows that share it decide.
    """
    column, own = spans[at].column, cells[at].reset_index(drop=True)
    rare, is_pool = own[column.are_unnamed(own)].to_numpy(), fills == column.values[-1]
    choices = rare if len(rare) else np.array(column.values[:-1], fills.dtype)
    fills[is_pool] = np.random.default_rng(np.flatnonzero(is_pool)).choice(choices, is_pool.sum())
    for span, other in zip(spans, cells, strict=True):
        if span.column.is_pooled and span is not spans[at]:
            keys = other.reset_index(drop=True).where(span.column.are_unnamed(other))
            groups = own.groupby(keys)
            if (groups.nunique() <= 1).all() and (groups.count() > 1).sum() >= MIN_COUNT:
                implied = keys[gaps].map(groups.first())
                fills[implied.notna()] = implied.dropna()
