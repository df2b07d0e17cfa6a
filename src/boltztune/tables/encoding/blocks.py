"""Turning a later table's columns into units, with as few copies as possible."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import InputError, warn
from boltztune._masking import MIN_COUNT
from boltztune.tables.columns import CellError, as_numbers, holds_numbers
from boltztune.tables.encoding.fitted import FittedColumns, Span
from boltztune.tables.matching import as_frame
from boltztune.tables.parsing.cells import LARGEST_FLOAT32, as_text
from boltztune.tables.parsing.names import as_flag, listing, quoted
from boltztune.tables.typing.pixels import MatrixStats


class Units(NamedTuple):
    """Units, the factor that they still lack, and the cells whose value training never saw."""

    values: Any
    scale: float
    unseen: np.ndarray | None


def encode_cells(
    cells: Sequence[pd.Series], spans: Sequence[Span], fitted: FittedColumns, warn_unseen: bool
) -> Units:
    """Encode cleaned columns. Numbers go as one block, and categories one column at a time."""
    are_plain = [
        column.is_plain and (column.type != "bit" or holds_numbers(own))
        for own, (_, column, _) in zip(cells, spans, strict=True)
    ]
    if plain := np.flatnonzero(are_plain).tolist():
        matrix = np.array([_narrowed(as_numbers(cells[at])) for at in plain]).T
        own_spans = [spans[at] for at in plain]
        block = encode_block(matrix, own_spans, fitted, warn_unseen, cells[0].index)
        if all(are_plain):
            return Units(np.ascontiguousarray(block.values), block.scale, block.unseen)

    units: np.ndarray = np.zeros((len(cells[0]), fitted.n_units), dtype=fitted.unit_dtype)
    unseen = np.zeros((len(units), len(spans)), dtype=bool)
    if plain:
        units[:, [span.units.start for span in own_spans]] = block.values
        if block.unseen is not None:
            unseen[:, plain] = block.unseen
    for at, (name, column, own_units) in enumerate(spans):
        if are_plain[at]:
            continue
        index = column.find(cells[at])
        column.write_units(index, units[:, own_units])
        if column.is_pooled and warn_unseen:
            _warn_if_not_rare(name, cells[at][column.are_unnamed(cells[at])], len(index))
        unfound = index < 0
        unfound[unfound] = pd.notna(cells[at].to_numpy()[unfound])
        if unfound.any():
            unseen[:, at] = unfound
            if warn_unseen:
                _warn_of_unseen(name, cells[at], unfound)
    if all(span.column.is_bit for span in spans) and np.isin(units, (0, 1)).all():
        units = units.astype(np.uint8)
    return Units(units, 1.0, unseen if unseen.any() else None)


def _warn_if_not_rare(name: Any, unnamed: pd.Series, n_rows: int) -> None:
    counts = unnamed.value_counts()
    if len(common := counts.index[counts > max(n_rows / 10, 2 * MIN_COUNT)]):
        warn(
            f"Column {quoted(name)}: training had {listing(map(as_text, common))} rarely or never, "
            "so it counts as one of the pooled categories. Check its spelling."
        )


def _warn_of_unseen(name: Any, cells: pd.Series, unseen: np.ndarray) -> None:
    warn(
        f"Column {quoted(name)}: training did not have "
        f"{listing(map(as_text, cells[unseen].unique()))}, which counts as a gap "
        f"({unseen.sum():,} of {len(cells):,} rows)."
    )


def encode_block(
    matrix: Any, spans: Sequence[Span], fitted: FittedColumns, warn_unseen: bool, index: Any = None
) -> Units:
    """Encode a matrix of plain columns. If bytes of pixels are the whole table, they stay bytes."""
    dtype, threshold = fitted.unit_dtype, fitted.settings.get("threshold")
    survey, alone = MatrixStats.of(matrix), len(spans) == len(fitted.spans)
    types = np.array([span.column.type for span in spans])
    tops = np.array([span.column.scale for span in spans])
    bounded = ~np.array([span.column.is_number for span in spans])
    _check_finite(matrix, survey, spans, index)
    off_scale = bounded & ((survey.lows < 0) | (survey.highs > tops))
    unseen = None
    if off_scale.any():
        matrix = matrix.astype(dtype)
        unseen = _mend_off_scale(matrix, spans, off_scale, alone and all(bounded), warn_unseen)
    if 0 < survey.high <= 1 < tops.min() and np.prod(matrix.shape) >= 64:
        warn(
            f"The pixels reach only {survey.high:g}, but training had 0 to {tops.min():g}. "
            "If they were scaled or thresholded, pass the raw values."
        )

    is_sparse = sparse.issparse(matrix)
    values = matrix.data if is_sparse else matrix
    # Spreads one entry per column over the values.
    at = matrix.indices if is_sparse else slice(None)
    cut = bounded & (types != "bit") & (threshold is not None)
    has_gaps = values.dtype.kind == "f" and values.size > 0 and np.isnan(values.min())
    are_bytes = alone and not is_sparse and values.dtype == np.uint8
    scale = 1.0
    if threshold is not None and cut.all() and not has_gaps:
        units = (values > threshold).view(np.uint8)
    elif (types == "bit").all() and survey.is_whole and not has_gaps:
        units = values.astype(np.uint8, copy=False)
    elif are_bytes and (types == "pixel").all() and not cut.any():
        units, scale = values, 1 / float(tops[0])
    else:
        units = values.astype(dtype)
        units /= tops.astype(dtype)[at]
        if cut.any():
            np.copyto(units, values > threshold, where=cut[at] & ~np.isnan(units))
    if is_sparse:
        # Sparse bytes save little, and float32 is what sparse products take.
        data = units.astype(dtype, copy=False)
        units = type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)
    return Units(units, scale, unseen)


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """Return integers as bytes where they fit, so that a table of pixels stays small."""
    fits = numbers.dtype.kind in "iu" and numbers.min() >= 0 and numbers.max() <= 255
    return numbers.astype(np.uint8) if fits else numbers


def _check_finite(matrix: Any, survey: MatrixStats, spans: Sequence[Span], index: Any) -> None:
    huge = (survey.lows < -LARGEST_FLOAT32) | (survey.highs > LARGEST_FLOAT32)
    if huge.any():
        at = int(huge.argmax())
        cells = pd.Series(as_frame(matrix[:, [at]])[0].to_numpy(), index, name=spans[at].name)
        position = int((cells.abs() > LARGEST_FLOAT32).argmax())
        value = float(cells.iloc[position])
        raise CellError.at(
            cells,
            position,
            f"{value} is beyond 3e38, and a model takes no such "
            f"number or infinity. Correct it, or read it as a gap with {as_flag(value)}.",
        )


def _mend_off_scale(
    matrix: Any, spans: Sequence[Span], off: np.ndarray, whole_table: bool, warn_unseen: bool
) -> np.ndarray | None:
    """Clip a few values outside the range, or make them gaps in a bit. Many mean other data.

    This changes ``matrix``, and returns the mask of the new gaps.
    """
    is_bit = np.array([span.column.type == "bit" for span in spans])
    tops = np.array([span.column.scale for span in spans])
    is_sparse = sparse.issparse(matrix)
    values, at = (matrix.data, matrix.indices) if is_sparse else (matrix, slice(None))
    outside = off[at] & ((values < 0) | (values > tops[at]))
    count = int(outside.sum())
    where = listing(spans[position].name for position in np.flatnonzero(off).tolist())
    found = f"{count:,} values such as {values[outside][0]:g} in {where} lie outside"
    found += f" 0 to {tops[off].max():g}, the range in training"
    if whole_table and count > max(4, 0.05 * values.size):
        raise InputError(f"{found}. Scale the data as the training rows were, or train again.")
    np.copyto(values, values.clip(0, tops[at]), where=outside)
    unseen = None
    if not is_sparse and is_bit[off].any():
        unseen = outside & is_bit
        values[unseen] = np.nan
    if unseen is None or not is_bit[off].all():
        warn(f"{found}. They are clipped.")
    elif warn_unseen:
        warn(f"{found}. They count as gaps.")
    return unseen
