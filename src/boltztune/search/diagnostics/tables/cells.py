"""A model's rows as the owner's table again: one number for each cell."""

import json
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boltztune._errors import BoltztuneWarning
from boltztune._seeds import derive_seed
from boltztune._text import json_text
from boltztune.machine.belief import BeliefNetwork
from boltztune.machine.rows import Rows
from boltztune.search.data.splits import Split
from boltztune.tables.columns import ANY_NUMBER, BIT
from boltztune.tables.encoding.fitted import Span
from boltztune.tables.parsing.calendars import Calendar
from boltztune.tables.parsing.cells import as_text
from boltztune.tables.rules.cells import cells_of

_MOST_VALUES = 4_000_000  # in one dense block of rows
_MOST_WORK = 10**8  # filled rows × weights
_DIRECTED_COST = 30  # a DBN's chain changes one hidden unit at a time
_LONGEST_TEXT = 60


class LeftOut(Exception):
    """An exhibit cannot be made. The message tells the report's reader why."""


class TableView(NamedTuple):
    """A model of a table, with the rows that it has seen and those that it has not."""

    model: Any
    split: Split
    spans: list[Span]

    @property
    def seen(self) -> Rows:
        return (self.split.train if self.split.test is None else self.split.full).rows

    @property
    def held_out(self) -> Rows:
        return (self.split.test or self.split.valid).rows

    @property
    def held_out_name(self) -> str:
        return "validation" if self.split.test is None else "test"

    @property
    def n_weights(self) -> int:
        return sum(layer.weights.size for layer in self.model.fitted_.network.layers)

    @property
    def rows_per_block(self) -> int:
        return max(_MOST_VALUES // self.model.fitted_.units.n_units, 1)

    @property
    def rows_to_fill(self) -> int:
        """How many rows the model fills within seconds."""
        is_directed = isinstance(self.model.fitted_.network, BeliefNetwork)
        work_per_row = self.n_weights * (_DIRECTED_COST if is_directed else 1)
        return min(self.rows_per_block, _MOST_WORK // work_per_row)

    @property
    def is_category(self) -> np.ndarray:
        return np.array([bool(span.column.values) for span in self.spans])

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.split.seed, "exhibit", purpose))

    def some(self, rows: Rows, most: int) -> Rows:
        """Return a random choice of the rows, in random order."""
        return rows.take(self.rng("rows").permutation(len(rows))[: min(most, self.rows_per_block)])

    def varying(self, most: int) -> list[int]:
        """Return the positions of the first columns that are not constant."""
        return [at for at, span in enumerate(self.spans) if not span.column.is_constant][:most]

    def cells(self, values: np.ndarray) -> np.ndarray:
        """Return numbers in their own units, and the position of each likeliest category."""
        cells = cells_of(values, self.spans) * [span.column.scale for span in self.spans]
        return np.where(np.isnan(cells), np.nan, cells + 0.0)  # one spelling of a gap, and of zero

    def values_of(self, table: Any) -> np.ndarray:
        """Return a table that the model wrote, as the model would read it."""
        encoder = self.split.encoder
        return np.asarray(table if encoder is None else encoder.transform(table), float)

    def filled(self, rows: Rows, **options: Any) -> np.ndarray:
        """Return the cells as a user gets them: in each column's range, and with its decimals."""
        values, encoder = self.model.impute(rows, **options), self.split.encoder
        if encoder is not None:
            values = self.values_of(encoder.inverse_transform(values, tidy=True))
        return self.cells(values)

    def name(self, at: int) -> str:
        name = self.spans[at].name
        return _short(name if isinstance(name, str) else f"column {name}")

    def labels(self, at: int) -> list[str]:
        """Return a column's categories; a column of numbers has none."""
        return [_short(as_text(value)) or "blank" for value in self.spans[at].column.values]

    def calendar(self, at: int) -> Calendar | None:
        return self.spans[at].column.calendar


def table_exhibit(
    measure: Callable[[TableView], dict[str, Any] | None], step: str
) -> Callable[[Any, Split, Callable[[str], None]], Any]:
    """Return a maker that measures generative models of tables, and passes over all others."""

    def make(model: Any, split: Split, on_step: Callable[[str], None]) -> Any:
        spans = spans_of(split) if model.fitted_.fine_tuned is None else None
        if spans is None:
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BoltztuneWarning)  # scoring has given them already
            try:
                on_step(step)
                return json.loads(json_text(measure(TableView(model, split, spans))))
            except LeftOut as reason:
                return {"left_out": str(reason)}

    return make


def spans_of(split: Split) -> list[Span] | None:
    """Return the table's columns; None for images, and for a bare or sparse matrix."""
    rows = split.full.rows
    if split.image_shape is not None or not isinstance(rows.values, np.ndarray):
        return None
    if split.encoder is not None:
        return split.encoder.spans
    if rows.feature_names is None or rows.units.n_variables != rows.shape[1]:
        return None
    are_bits = (np.isin(rows.values, (0, 1)) | pd.isna(rows.values)).all(0)
    return [
        Span(name, BIT if are_bits[at] else ANY_NUMBER, slice(at, at + 1))
        for at, name in enumerate(rows.feature_names)
    ]


def _short(text: str) -> str:
    """Cut the middle, since long names often differ only at their ends."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}…{text[1 - half :]}"
