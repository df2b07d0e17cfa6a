"""The training frame's dtypes: which to remember for decoded rows, and how to store them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from boltztune.tables.cells import as_text
from boltztune.tables.columns import Column


def dtypes_to_keep(table: Iterable[pd.Series], columns: Sequence[Column]) -> dict[Any, Any]:
    """Return the used columns' dtypes by name."""
    kept = {}
    for cells, column in zip(table, columns, strict=True):
        is_whole = column.decimals == 0 or set(map(type, column.values)) == {int}
        # NumPy's integers hold no gaps, so these were floats by need and not by choice.
        is_forced = cells.dtype == np.float64 and is_whole and np.isnan(cells.to_numpy()).any()
        if column.width and not is_forced:
            kept[cells.name] = cells.dtype
    return kept


def dump_dtype(dtype: Any) -> str | dict[str, Any] | None:
    """Return a dtype in JSON's types. Categories such as intervals become text."""
    if isinstance(dtype, pd.CategoricalDtype):
        categories = [x if _is_json(x) else as_text(x) for x in dtype.categories.tolist()]
        return {"categories": categories, "ordered": bool(dtype.ordered)}
    return None if dtype is None else str(dtype)


def load_dtype(stored: Any) -> Any:
    """Return what ``dump_dtype`` stored, or None if this pandas has no such dtype for cells."""
    try:
        if isinstance(stored, dict):
            return pd.CategoricalDtype(stored["categories"], bool(stored["ordered"]))
        dtype = pd.api.types.pandas_dtype(stored) if isinstance(stored, str) else None
    except (KeyError, NotImplementedError, SyntaxError, TypeError, ValueError):
        return None
    if isinstance(dtype, np.dtype) and dtype.kind not in "biufO":
        return None
    return dtype


def _is_json(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and bool(np.isfinite(value)))
