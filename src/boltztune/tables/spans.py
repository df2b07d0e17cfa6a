"""Where each used column lies among the visible units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from boltztune._errors import InputError
from boltztune.tables.columns import Column


class Span(NamedTuple):
    """A used column: its name in training, its type and its slice of the units."""

    name: Any
    column: Column
    units: slice


def spans_of(names: Sequence[Any], columns: Sequence[Column]) -> list[Span]:
    """Lay the columns out side by side, without those that are left out."""
    spans, start = [], 0
    for name, column in zip(names, columns, strict=True):
        if column.width:
            spans.append(Span(name, column, slice(start, start + column.width)))
            start += column.width
    return spans


def checked_units(Z: Any, spans: Sequence[Span], n_rows: int | None = None) -> np.ndarray:
    """Return ``Z`` as dense floats, if it has a column for each unit."""
    units = np.asarray(Z.toarray() if sparse.issparse(Z) else Z, dtype=np.float32)
    width = spans[-1].units.stop
    if units.ndim != 2 or units.shape[1] != width:
        raise InputError(f"The units have the shape {units.shape}. Give {width} columns.")
    if n_rows not in (None, len(units)):
        raise InputError(
            f"The units have {len(units):,} rows, but the table has {n_rows:,}. "
            "Give the units that belong to this table."
        )
    return units
