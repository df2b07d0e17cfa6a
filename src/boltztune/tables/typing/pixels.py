"""Recognising pixels and images, from the table as a whole."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import BIT, Column
from boltztune.tables.parsing.names import are_numbered, may_name_pixels

_BLOCK_CELLS = 2**22
_SMALLEST_GUESS = 64


@dataclass(frozen=True)
class MatrixStats:
    """Each column's range and whether it holds whole numbers only. Gaps do not count."""

    lows: np.ndarray
    highs: np.ndarray
    whole_columns: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "MatrixStats":
        """Look at every value once, with no temporary of the matrix's size."""
        n_columns = matrix.shape[1]
        whole = np.ones(n_columns, dtype=bool)
        if sparse.issparse(matrix):
            # A column has a zero unless all of its cells are stored.
            is_full = np.bincount(matrix.indices, minlength=n_columns) == matrix.shape[0]
            lows = np.where(is_full, np.nan, 0.0)
            highs = lows.copy()
            values = matrix.data.astype(np.float64, copy=False)
            np.fmin.at(lows, matrix.indices, values)
            np.fmax.at(highs, matrix.indices, values)
            whole[matrix.indices[np.abs(values - np.rint(values)) > 0]] = False
            return cls(np.nan_to_num(lows), np.nan_to_num(highs), whole)
        if matrix.dtype.kind == "f":
            step = max(1, _BLOCK_CELLS // n_columns)
            for start in range(0, len(matrix), step):
                block = matrix[start : start + step]
                whole &= ((block == np.rint(block)) | np.isnan(block)).all(axis=0)
        lows, highs = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
        lows, highs = np.nan_to_num(np.array([lows, highs], dtype=np.float64))
        return cls(lows, highs, whole)

    @classmethod
    def of_tallies(cls, tallies: Sequence[ColumnCounts]) -> "MatrixStats":
        lows, highs, whole = np.array([(x.low, x.high, x.is_whole) for x in tallies]).T
        return cls(lows, highs, whole.astype(bool))

    @property
    def low(self) -> float:
        return float(self.lows.min())

    @property
    def high(self) -> float:
        return float(self.highs.max())

    @property
    def is_whole(self) -> bool:
        return bool(self.whole_columns.all())


def looks_like_pixels(survey: MatrixStats, names: Sequence[Any], matrix: Callable[[], Any]) -> bool:
    """Tell whether the columns are grey levels on one scale, and not amounts or answers."""
    if not _share_a_scale(survey, names):
        return False
    by_name = may_name_pixels(names)
    if by_name is None:
        are_ratings = (survey.lows >= 1) & (survey.highs <= 10)
        is_small = len(names) < _SMALLEST_GUESS and not is_square(len(names))
        return are_ratings.mean() < 0.25 and not (is_small and isinstance(names[0], str))
    # Names such as sales_01 are outweighed only by values that form pictures.
    return by_name or guess_image_shape(matrix(), BIT) is not None


def _share_a_scale(survey: MatrixStats, names: Sequence[Any]) -> bool:
    if not 15 <= survey.high <= 255:
        return False
    # Resizing leaves grey levels with decimals, but then only a square's worth is believed.
    if not survey.is_whole and (survey.high < 250 or not is_square(len(names))):
        return False
    reaching_top = float(np.mean(survey.highs >= 0.75 * survey.high))
    if len(names) < _SMALLEST_GUESS:
        return survey.high > 127 and len(names) >= 9 and are_numbered(names) and reaching_top > 0.5
    if survey.high > 127:
        return reaching_top > 0.1
    return is_square(len(names)) and are_numbered(names) and reaching_top > 0.25


def pixel_column(survey: MatrixStats) -> Column:
    """Return the pixel with the smallest usual scale that holds every value."""
    scales = (1, 16, 255) if survey.is_whole or survey.high > 127 else (1,)
    high = next((scale for scale in scales if survey.high <= scale), survey.high)
    return Column("pixel", high=float(high), decimals=0 if survey.is_whole and high > 1 else None)


def guess_image_shape(matrix: Any, column: Column) -> tuple[int, int] | None:
    """Return a square shape for grey levels, or for bits that resemble those above them."""
    side = _side(matrix.shape[1])
    if side is None:
        return None
    if column.type == "pixel":
        return side, side
    if matrix.shape[1] < _SMALLEST_GUESS:
        return None
    rows = matrix[:: max(1, matrix.shape[0] * matrix.shape[1] // 2**20)]
    rows = np.nan_to_num((rows.toarray() if sparse.issparse(rows) else rows).astype(np.float32))
    images = (rows - rows.mean(axis=0)).reshape(-1, side, side)

    def change(down: int, across: int) -> float:
        return float(np.mean((images - np.roll(images, (down, across), axis=(1, 2))) ** 2))

    far = change(side // 2, side // 2)
    return (side, side) if change(1, 0) < 0.75 * far and change(0, 1) < far else None


def is_square(n_columns: int) -> bool:
    return _side(n_columns) is not None


def _side(n_columns: int) -> int | None:
    side = math.isqrt(n_columns)
    return side if side > 2 and side * side == n_columns else None
