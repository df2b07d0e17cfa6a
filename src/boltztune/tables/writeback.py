"""Putting decoded values back into a user's column, in its dtype and its spelling."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from boltztune.tables.cells import as_text, distinct_texts, parse_number, spelled_like
from boltztune.tables.columns import holds_numbers, truth


def with_gaps_filled(
    cells: pd.Series, gaps: np.ndarray, fresh: np.ndarray, decimal: str | None = None
) -> pd.Series:
    """Put values into the gaps as the other cells spell theirs, and keep the dtype if possible."""
    if cells.dtype.kind in "iuf":
        fresh = _parsed_if_possible(fresh)
        numbers = _cast_numbers(fresh, cells.dtype)
        if numbers is not None:
            filled = cells.array.copy()
            filled[gaps] = numbers
            return pd.Series(filled, index=cells.index, dtype=cells.dtype, copy=False)
    objects = cells.to_numpy(dtype=object, copy=True)
    objects[gaps] = _spelled_as_the_others(cells, gaps, objects[~gaps], fresh, decimal)
    mixed = pd.Series(objects, index=cells.index, dtype=object, copy=False)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return mixed.astype(_with_categories(cells.dtype, objects[gaps]))
    if holds_numbers(cells):
        return mixed.infer_objects()
    try:
        return mixed.astype(cells.dtype)
    except (TypeError, ValueError):
        return mixed


def in_dtype(values: np.ndarray, dtype: Any) -> Any:
    """Return decoded values in this dtype, or as they are if it cannot hold them."""
    if isinstance(dtype, pd.CategoricalDtype):
        own = _as_known(values, dtype.categories)
        return pd.Categorical(own, dtype=_with_categories(dtype, own))
    if dtype.kind in "iuf":
        numbers = _cast_numbers(_parsed_if_possible(values), dtype)
        return values if numbers is None else numbers
    if dtype.kind == "b" and not pd.isna(values).any():
        codes, distinct = pd.factorize(values)
        bits = [truth(value) for value in distinct]
        return values if None in bits else pd.array(np.array(bits, dtype=bool)[codes], dtype=dtype)
    is_text = pd.api.types.infer_dtype(values) == "string"
    if is_text and pd.api.types.is_string_dtype(dtype):
        return pd.array(values, dtype=dtype)
    return values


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
    plain = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
    limits = np.finfo(plain) if plain.kind == "f" else np.iinfo(plain)
    if (values < float(limits.min)).any() or (values > float(limits.max)).any():
        return None
    if isinstance(dtype, np.dtype):
        has_no_place = dtype.kind != "f" and np.isnan(values).any()
        return None if has_no_place else values.astype(dtype)
    return pd.Series(values).astype(dtype).array


def _spelled_as_the_others(
    cells: pd.Series, gaps: np.ndarray, known: np.ndarray, fresh: np.ndarray, decimal: str | None
) -> Any:
    kinds = {type(cell) for cell in known[:100]}
    if kinds == {bool} or cells.dtype.kind == "b":
        if fresh.dtype.kind == "f":  # chances, from a model that takes fractions
            return (fresh > 0.5).tolist()
        return [bool(truth(value)) for value in fresh]
    if kinds == {str} and fresh.dtype.kind in "if":
        return spelled_like(distinct_texts(cells[~gaps])[1], fresh, decimal)
    if kinds == {str}:
        return [as_text(value) for value in fresh]
    if kinds == {Decimal}:
        return [Decimal(as_text(value)) for value in fresh]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _as_known(fresh, cells.cat.categories)
    return _as_known(fresh, known)


def _as_known(values: np.ndarray, known: Any) -> np.ndarray:
    """Return the user's own objects: the encoder knows an Interval, say, by its text alone."""
    own = {as_text(cell): cell for cell in known}
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    found = (own.get(as_text(value), value) for value in distinct.tolist())
    return np.fromiter(found, object, len(distinct))[codes]


def _with_categories(dtype: pd.CategoricalDtype, values: np.ndarray) -> pd.CategoricalDtype:
    added = [x for x in dict.fromkeys(values) if not pd.isna(x) and x not in dtype.categories]
    return pd.Categorical([], dtype=dtype).add_categories(added).dtype if added else dtype
