"""Putting decoded values back into a user's column, in its dtype and its spelling."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from boltztune.tables.columns import truth
from boltztune.tables.parsing.calendars import as_kind, kind_of
from boltztune.tables.parsing.cells import as_text, distinct_texts, parse_number
from boltztune.tables.parsing.interpreting import spelled_like

_CELLS_FOR_TYPE = 100
_CELLS_FOR_UNIT = 1000


def with_gaps_filled(
    cells: ExtensionArray | np.ndarray,
    gaps: np.ndarray,
    fresh: np.ndarray,
    decimal: str | None = None,
) -> ExtensionArray | np.ndarray:
    """Put values into the gaps as the other cells spell theirs, and keep the dtype if possible."""
    if isinstance(cells, pd.arrays.SparseArray):  # which cannot be written to
        dense = with_gaps_filled(cells.to_dense(), gaps, fresh, decimal)
        return pd.arrays.SparseArray(dense, fill_value=cells.fill_value)
    if type(cells) is pd.arrays.NumpyExtensionArray:  # a string array may be of a subclass
        cells = np.asarray(cells)
    if cells.dtype.kind in "iuf":
        fresh = fresh if gaps.all() else _parsed_if_possible(fresh)
        numbers = _cast_numbers(fresh, cells.dtype)
        if numbers is not None:
            return _replaced(cells, gaps, numbers)
        return with_inferred_dtype(_replaced(_as_objects(cells), gaps, fresh))

    codes, distinct = pd.factorize(fresh, use_na_sentinel=False)
    spelled = _as_objects(spelled_as_the_others(cells, gaps, distinct, decimal))
    if isinstance(cells, pd.Categorical):
        cells = cells.astype(_with_categories(cells.dtype, spelled))
    try:
        return _replaced(cells, gaps, pd.array(spelled, dtype=cells.dtype).take(codes))
    except (TypeError, ValueError):
        return _replaced(_as_objects(cells), gaps, spelled[codes])


def in_dtype(values: np.ndarray, dtype: Any) -> ExtensionArray | np.ndarray:
    """Return decoded values in this dtype, or else in the one that suits them."""
    typed = None
    if isinstance(dtype, pd.CategoricalDtype):
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        own = _as_known(distinct, dtype.categories)
        typed = pd.Categorical(own, dtype=_with_categories(dtype, own)).take(codes)
    elif dtype.kind in "iuf":
        typed = _cast_numbers(_parsed_if_possible(values), dtype)
    elif dtype.kind == "M":
        with suppress(TypeError, ValueError):
            typed = pd.array(values, dtype=dtype)
    elif dtype.kind == "b":
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        bits = [truth(value) for value in distinct]
        if None not in bits:
            # Callers rely on plain booleans where pandas' nullable ones have no gap left.
            kept = bool if isinstance(dtype, pd.BooleanDtype) else dtype
            typed = pd.array(np.array(bits, dtype=bool)[codes], dtype=kept)
        elif pd.isna(distinct).sum() == bits.count(None):
            typed = pd.array(bits, dtype="boolean").take(codes)
    elif pd.api.types.is_string_dtype(dtype) and pd.api.types.infer_dtype(values) == "string":
        typed = pd.array(values, dtype=dtype)
    return with_inferred_dtype(values) if typed is None else typed


def with_inferred_dtype(values: np.ndarray) -> ExtensionArray | np.ndarray:
    """Return objects that are all text, all booleans or all numbers in such a dtype."""
    return pd.Series(values).infer_objects().array if values.dtype == object else values


def numpy_dtype(dtype: Any) -> np.dtype:
    """Return the NumPy dtype behind a nullable, Arrow-backed or sparse one of numbers."""
    if isinstance(dtype, pd.SparseDtype):
        return np.dtype(dtype.subtype)
    return np.dtype(getattr(dtype, "numpy_dtype", dtype))


def _replaced(cells: Any, gaps: np.ndarray, values: Any) -> Any:
    filled = cells.copy()
    filled[gaps] = values
    return filled


def _as_objects(values: Any) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))


def _parsed_if_possible(values: np.ndarray) -> np.ndarray:
    """Return codes such as 007 as numbers, for a column that holds its codes so."""
    if values.dtype != object:
        return values
    codes, texts = distinct_texts(pd.Series(values, dtype=object))
    parsed = np.array([parse_number(text) for text in texts])
    return values if np.isnan(parsed).any() else parsed[codes]


def _cast_numbers(values: np.ndarray, dtype: Any) -> Any:
    """Return numbers in a numeric dtype, rounded for integers, or None if they do not fit."""
    if values.dtype.kind not in "iuf":
        return None
    if dtype.kind in "iu" and values.dtype.kind == "f":
        values = np.rint(values)
    plain = numpy_dtype(dtype)
    limits = np.finfo(plain) if plain.kind == "f" else np.iinfo(plain)
    if (values < float(limits.min)).any() or (values > float(limits.max)).any():
        return None
    holds_gaps = dtype.kind == "f" or not isinstance(dtype, np.dtype | pd.SparseDtype)
    if not holds_gaps and np.isnan(values).any():
        return None
    if isinstance(dtype, np.dtype):
        return values.astype(dtype)
    return pd.Series(values).astype(dtype).array


def spelled_as_the_others(
    cells: Any, gaps: np.ndarray, values: np.ndarray, decimal: str | None
) -> Sequence[Any] | np.ndarray:
    """Return new values of the type that the known cells have, and with their unit."""
    known = np.flatnonzero(~gaps)
    first = cells[known[:_CELLS_FOR_TYPE]].tolist()
    kinds = set(map(type, first))
    if kind := kind_of(first):
        with suppress(TypeError, ValueError):  # they may have been typed as categories
            return [as_kind(value, kind) for value in values]
    if kinds == {bool} or cells.dtype.kind == "b":
        if values.dtype.kind == "f":  # chances, from a model that takes fractions
            return [bool(chance > 0.5) for chance in values]
        return [bool(truth(value)) for value in values]
    if kinds == {str} and values.dtype.kind in "if":
        # A few cells show the unit, but any one may be the only one with a decimal mark.
        examples = cells[known[:_CELLS_FOR_UNIT] if decimal else known]
        return spelled_like(distinct_texts(pd.Series(examples))[1], values, decimal)
    if kinds == {str}:
        return [as_text(value) for value in values]
    if kinds == {Decimal}:
        return [Decimal(as_text(value)) for value in values]
    if isinstance(cells, pd.Categorical):
        return _as_known(values, cells.categories)
    return _as_known(values, cells[known] if values.dtype == object else [])


def _as_known(values: np.ndarray, known: Iterable[Any]) -> np.ndarray:
    """Return the user's own objects: the encoder knows an Interval, say, by its text alone."""
    own = {as_text(cell): cell for cell in known}
    return _as_objects([own.get(as_text(value), value) for value in values.tolist()])


def _with_categories(dtype: pd.CategoricalDtype, values: np.ndarray) -> pd.CategoricalDtype:
    added = [x for x in dict.fromkeys(values) if not pd.isna(x) and x not in dtype.categories]
    return pd.Categorical([], dtype=dtype).add_categories(added).dtype if added else dtype
