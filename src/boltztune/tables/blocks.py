"""Turning a later table's columns into units, with as few copies as possible."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import BoltztuneWarning, InputError
from boltztune.tables.cells import as_text
from boltztune.tables.columns import Column, as_numbers, cleaned, holds_numbers
from boltztune.tables.names import listing, quoted
from boltztune.tables.pixels import Survey

_LARGEST = float(np.finfo(np.float32).max)


def encode_frame(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    threshold: float | None,
    *,
    not_missing: Sequence[str],
    compact: bool,
) -> tuple[np.ndarray, float]:
    """Return units and their scale. Categories go one column at a time, numbers as one block."""
    plain: dict[int, np.ndarray] = {}
    parts: dict[int, np.ndarray] = {}
    for at, (column, (name, raw)) in enumerate(zip(columns, frame.items(), strict=True)):
        cells = cleaned(raw, not_missing)
        if column.is_plain and (column.type != "bit" or holds_numbers(cells)):
            plain[at] = _narrowed(as_numbers(cells))
            continue
        parts[at], unseen = column.encode(cells)
        if unseen.any():
            _warn(
                f"Column {quoted(name)}: training did not have "
                f"{listing(map(as_text, cells[unseen].unique()))}, which counts as a gap "
                f"({unseen.sum():,} of {len(cells):,} rows)."
            )
    if plain:
        block, scale = encode_block(
            np.column_stack(list(plain.values())),
            [columns[at] for at in plain],
            [frame.columns[at] for at in plain],
            threshold,
            alone=not parts,
            compact=compact and not parts,
        )
        if not parts:
            return block, scale
        parts |= {at: block[:, [index]] for index, at in enumerate(plain)}
    units = np.hstack([parts[at] for at in range(len(columns))], dtype=np.float32)
    pure = all(column.type == "bit" for column in columns) and np.isin(units, (0, 1)).all()
    return (units.astype(np.uint8) if pure else units), 1.0


def encode_block(
    matrix: Any,
    columns: Sequence[Column],
    names: Sequence[Any],
    threshold: float | None,
    *,
    alone: bool,
    compact: bool,
) -> tuple[Any, float]:
    """Return plain columns as units, and the scale by which those must still be multiplied.

    ``alone`` says that the table has no other columns. Only ``compact`` leaves a scale over.
    """
    survey = Survey.of(matrix)
    types = np.array([column.type for column in columns])
    tops = np.array([column.high if column.type == "pixel" else 1.0 for column in columns])
    bounded = types != "real"
    _check_finite(survey, names)
    stray = bounded & ((survey.lows < 0) | (survey.highs > tops))
    if stray.any():
        matrix = _mend_strays(matrix, stray, types == "bit", tops, names, alone and bounded.all())
    if 0 < survey.high <= 1 < tops.min() and np.prod(matrix.shape) >= 64:
        _warn(
            f"The pixels reach only {survey.high:g}, but training had 0 to {tops.min():g}. "
            "If they were scaled or thresholded, pass the raw values."
        )

    is_sparse = sparse.issparse(matrix)
    values = matrix.data if is_sparse else matrix
    # Spreads one entry per column over the values.
    at = matrix.indices if is_sparse else slice(None)
    cut = (types != "real") & (types != "bit") & (threshold is not None)
    has_gaps = values.dtype.kind == "f" and values.size > 0 and np.isnan(values.min())
    scale = 1.0
    if threshold is not None and cut.all() and not has_gaps:
        units = (values > threshold).view(np.uint8)
    elif (types == "bit").all() and survey.is_whole and not has_gaps:
        units = values.astype(np.uint8, copy=False)
    elif compact and values.dtype == np.uint8 and (types == "pixel").all() and not cut.any():
        units, scale = values, 1 / float(tops[0])
    else:
        units = values.astype(np.float32)
        units /= tops.astype(np.float32)[at]
        if cut.any():
            np.copyto(units, values > threshold, where=cut[at] & ~np.isnan(units))
    if is_sparse:
        # Sparse bytes save little, and float32 is what sparse products take.
        data = units.astype(np.float32, copy=False) * np.float32(scale)
        return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape), 1.0
    return units, scale


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """Return integers as bytes where they fit, so that a table of pixels stays small."""
    fits = numbers.dtype.kind in "iu" and numbers.min() >= 0 and numbers.max() <= 255
    return numbers.astype(np.uint8) if fits else numbers


def _check_finite(survey: Survey, names: Sequence[Any]) -> None:
    huge = (survey.lows < -_LARGEST) | (survey.highs > _LARGEST)
    if huge.any():
        raise InputError(
            f"Column {quoted(names[int(huge.argmax())])} holds infinity or a number beyond 3e38. "
            "Correct it, or read it as a gap with --missing inf."
        )


def _mend_strays(
    matrix: Any,
    stray: np.ndarray,
    is_bit: np.ndarray,
    tops: np.ndarray,
    names: Sequence[Any],
    whole_table: bool,
) -> Any:
    """Clip a few values outside the range, or make them gaps in a bit. Many mean other data."""
    matrix = matrix.astype(np.float32)
    is_sparse = sparse.issparse(matrix)
    values, at = (matrix.data, matrix.indices) if is_sparse else (matrix, slice(None))
    outside = stray[at] & ((values < 0) | (values > tops[at]))
    count = int(outside.sum())
    where = listing(names[position] for position in np.flatnonzero(stray).tolist())
    found = f"{count:,} values such as {values[outside][0]:g} in {where} lie outside"
    found += f" 0 to {tops[stray].max():g}, the range in training"
    if whole_table and count > max(4, 0.05 * values.size):
        raise InputError(f"{found}. Scale the data as the training rows were, or train again.")
    np.copyto(values, values.clip(0, tops[at]), where=outside)
    if not is_sparse:
        values[outside & is_bit] = np.nan
    as_gaps = not is_sparse and is_bit[stray].all()
    _warn(f"{found}. They {'count as gaps' if as_gaps else 'are clipped'}.")
    return matrix


def _warn(message: str) -> None:
    warnings.warn(message, BoltztuneWarning, stacklevel=5)
