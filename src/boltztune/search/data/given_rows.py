"""Taking rows as Python callers give them: anything that scikit-learn takes as X and y."""

from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import InputError
from boltztune.tables import Table
from boltztune.tables.matching import from_arrow


class PlainTable(Table):
    """Rows that were passed in Python, and so need no encoder just to remember their file."""


def as_table(X: Any, y: Any = None, name: str = "data") -> Table:
    """Wrap whatever scikit-learn takes as X and y."""
    table = X if isinstance(X, Table) else PlainTable(_as_values(X, name), name=name)
    if y is None:
        return table
    return replace(table, labels=_as_labels(y, len(table), name))


def as_held_out(held: Any, name: str) -> Table | float | None:
    """Accept a share (0 for none), rows, or a pair of rows and their labels."""
    if held is None or isinstance(held, Real):
        return float(held) if held else None
    return as_table(*rows_and_labels(held), name)


def rows_and_labels(given: Any) -> tuple[Any, Any]:
    """Take ``(X, y)`` apart. Anything else is rows without labels."""
    if isinstance(given, tuple) and len(given) == 2:
        return given
    return given, None


def _as_values(X: Any, name: str) -> Any:
    if isinstance(X, str | PathLike):
        raise InputError(f"{name}: {X} is a path, not a table. Pass read_table(path).")
    if sparse.issparse(X):
        X = X.tocsr()
    elif isinstance(X, pd.Series):
        X = X.to_numpy()
    elif hasattr(X := from_arrow(X), "to_pandas"):
        X = X.to_pandas()
    elif not isinstance(X, pd.DataFrame):
        X = np.asarray(X)
    if not X.shape:
        raise InputError(f"{name}: {X!r:.60} is not a table. Give an array or a DataFrame.")
    return X


def _as_labels(y: Any, n_rows: int, name: str) -> np.ndarray:
    if isinstance(y, list) and np.ndim(y) == 1:
        y = pd.Series(y)  # NumPy would turn a NaN among strings into a string
    labels = np.asarray(y)
    if labels.dtype.kind == "S":  # pandas lacks bytes
        labels = labels.astype(object)
    if labels.shape[:1] != (n_rows,):
        raise InputError(f"{name}: y has the shape {labels.shape} for {n_rows} rows of X.")
    return labels.ravel() if labels.shape[1:] == (1,) else labels
