"""Units as cells, and how finely a column's cells differ."""

from collections.abc import Sequence

import numpy as np

from boltztune.tables.columns import Column
from boltztune.tables.encoding.fitted import Span

_FLOAT32, _FLOAT64 = float(np.finfo(np.float32).eps), 16 * float(np.finfo(np.float64).eps)


def cells_of(units: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
    """Return the cells of known units, with their decimals as the user wrote them."""
    cells = np.asfortranarray(units[:, [span.units.start for span in spans]], np.float64)
    for at, (_, column, own) in enumerate(spans):
        first = cells[:, at]
        if column.values:
            index = units[:, own].argmax(1) if column.is_group else first > 0.5
            cells[:, at] = np.where(np.isnan(first), np.nan, index)
        elif column.decimals:
            written = on_grid(first, column)
            cells[:, at] = np.where(abs(written - first) <= _FLOAT32 * abs(first), written, first)
    return cells


def bounds_of(column: Column) -> tuple[float, float]:
    """Return the least and the greatest cell that decoding lets through."""
    return (0, len(column.values) - 1) if column.values else column.bounds


def step_of(column: Column) -> float:
    """Return the distance between neighbouring values, or 0 if numbers have any digits."""
    if column.values:
        return 1.0
    return 0.0 if column.decimals is None else 10.0**-column.decimals


def noise_of(column: Column) -> float:
    """Return how far apart two cells may be that stand for the same value."""
    is_exact = step_of(column) or column.exceeds_float32
    return column.magnitude * (_FLOAT64 if is_exact else _FLOAT32)


def on_grid(numbers: np.ndarray, column: Column) -> np.ndarray:
    return numbers.round(column.decimals or 0) if step_of(column) else numbers
