"""A column's distinct values and their counts, which is all that its type depends on."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from boltztune.tables.cells import distinct_texts
from boltztune.tables.columns import cleaned, holds_numbers, nullable_numbers
from boltztune.tables.interpreting import interpret


class Tally:
    """``values`` are numbers in ascending order, or words in the order in which they appear.

    ``kind`` is "numbers", "words", "times" or "lists". The last two have no ``values``.
    """

    def __init__(self, cells: pd.Series, not_missing: Collection[str] = ()) -> None:
        self.cells, self.name, self.dtype = cells, cells.name, cells.dtype
        self._not_missing = not_missing
        self.texts: list[str] = []  # as they stand, with the gaps
        self.values: Any = np.zeros(0, np.int64)
        self.counts: np.ndarray = self.values
        self.kind, self.is_whole, self.low, self.high = "numbers", False, 0.0, 0.0
        if holds_numbers(cells):
            self._count_numbers(cells.to_numpy())
        elif self.dtype.kind in "Mm" or _holds_lists(cells):
            self.kind = "times" if self.dtype.kind in "Mm" else "lists"
            self.n_known = int(cells.count())
        elif (numbers := nullable_numbers(cells)) is not None:
            self._count_numbers(numbers)
        else:
            codes, self.texts = distinct_texts(cells)
            values, spelling = interpret(self.texts, not_missing=not_missing)
            if spelling is None:
                self._count_words(values.tolist(), np.bincount(codes))
            else:
                self._count_numbers(values[codes])
        self.n_distinct, self.n_gaps = len(self.values), len(cells) - self.n_known

    def _count_numbers(self, numbers: np.ndarray) -> None:
        ordered = np.sort(numbers)
        if ordered[-1] != ordered[-1]:  # NaN comes last
            ordered = ordered[: np.searchsorted(ordered, np.nan)]
        self.n_known = len(ordered)
        if not self.n_known:
            return
        is_edge = np.ones(self.n_known + 1, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
        (edges,) = is_edge.nonzero()
        self.values, self.counts = ordered[edges[:-1]], edges[1:] - edges[:-1]
        self.low, self.high = float(ordered[0]), float(ordered[-1])
        self.is_whole = ordered.dtype.kind != "f" or (
            self.low.is_integer()
            and self.high.is_integer()
            and bool((self.values == np.rint(self.values)).all())
        )

    def _count_words(self, words: list[Any], counts: np.ndarray) -> None:
        if len(set(words)) < len(words):  # texts that differ in the spaces around them
            merged: Counter[Any] = Counter()
            for word, count in zip(words, counts.tolist(), strict=True):
                merged[word] += count
            words, counts = list(merged), np.array(list(merged.values()))
        values = np.array(words, dtype=object)
        is_known = values.astype(bool)
        self.kind, self.values, self.counts = "words", values[is_known], counts[is_known]
        self.n_known = int(self.counts.sum())

    @property
    def is_unique(self) -> bool:
        return self.n_distinct == self.n_known

    def commonest_first(self) -> list[Any]:
        return self.values[np.argsort(-self.counts, kind="stable")].tolist()

    def clean(self) -> pd.Series:
        """Return every row's value."""
        return cleaned(self.cells, self._not_missing)


def _holds_lists(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.ArrowDtype):
        return bool(pa.types.is_nested(cells.dtype.pyarrow_dtype))
    is_objects = isinstance(cells.dtype, np.dtype)
    return is_objects and not {list, dict, np.ndarray}.isdisjoint(map(type, cells.to_numpy()))
