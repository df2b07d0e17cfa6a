"""Turning what a user passes as X into validated ``Rows``."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.tables.matching import from_arrow

COPY_LIMIT = 2**26  # larger inputs are converted piece by piece while training, not copied
ROUNDING = 1e-6  # MinMaxScaler's output can exceed 1 by a rounding error


def to_rows(
    X: Any, visible: Any, out_of_range: str, *, scale: float = 1.0, precise: bool = False
) -> Rows:
    """Validate ``X * scale`` for these visible units. With ``precise``, states are float64."""
    values = as_matrix(X := from_arrow(X))
    check_limit("rows", values.shape[0], "X")
    check_limit("columns", values.shape[1], "X")
    units = visible if isinstance(visible, Units) else Units.named(visible, values.shape[1])
    check_width(values.shape[1], units.n_columns)
    if not sparse.issparse(values):
        values = _as_bytes_if_bits(values)

    stored = values.data if sparse.issparse(values) else values
    low, high = (stored.min(), stored.max()) if stored.size else (0, 0)
    has_gaps = bool(np.isnan(low))
    if has_gaps:
        low, high = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
    if np.isinf(low) or np.isinf(high):
        raise InputError("X holds infinity. Replace it by a number, or by NaN if it is unknown.")
    if low * scale < -ROUNDING or high * scale > 1 + ROUNDING:
        values = _bring_into_range(values, units, out_of_range, scale)

    exact = precise or units.recodes or values.dtype == np.uint8
    if not exact and stored.size <= COPY_LIMIT:
        values = values.astype(np.float32, copy=False)
    if not sparse.issparse(values) and stored.size <= COPY_LIMIT:
        values = np.ascontiguousarray(values)
    dtype = np.float64 if precise else np.float32
    rows = Rows(values, units, has_gaps, scale, dtype, feature_names=_feature_names(X))
    if not units.all_bernoulli:
        _check_variables(rows)
    return rows


def with_weights(rows: Rows, sample_weight: Any) -> Rows:
    """Return the rows with these weights, or with None as they are."""
    if sample_weight is None:
        return rows
    rows = replace(rows, weights=as_weights(sample_weight, len(rows)))
    check_limit("rows", rows.epoch_length, "The sum of sample_weight")
    return rows


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight holds more than numbers. Give one for each row.") from None
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has the shape {weights.shape}, for {n_rows} rows. Give one per row."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError("sample_weight holds a negative number, NaN or infinity. Replace it.")
    if not weights.any():
        raise InputError("sample_weight is zero for all rows. Give some row a weight above zero.")
    return weights


def as_matrix(X: Any) -> Any:
    """Return ``X`` as a two-dimensional array or CSR matrix of numbers."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "buif":
        return X  # check_array would cost a twentieth of a small fit
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        values = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        if values.dtype.kind == "O":
            values = values.astype(float)
    except ValueError as error:
        text = "convert" in str(error) or "strings" in str(error)
        advice = ' For a table that holds text, use visible="auto".' if text else ""
        raise InputError(f"{error}{'.' * text}{advice}") from error
    if values.dtype.kind not in "buif":
        raise InputError(f"X holds {values.dtype} values. Convert them to numbers.")
    if sparse.issparse(values) and not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def check_width(given: int, expected: int, name: str = "the model") -> None:
    if given != expected:
        # The first sentence is scikit-learn's, whose checks look for it.
        raise InputError(
            f"X has {given} features, but {name} is expecting {expected} features as input. "
            "Pass the columns that it was trained on."
        )


def check_names(given: np.ndarray | None, expected: np.ndarray | None) -> None:
    if given is not None and expected is not None and not np.array_equal(given, expected):
        raise InputError(
            "The columns' names or their order differ from those of the training rows. "
            "Pass the columns that the model was trained on."
        )


def _as_bytes_if_bits(values: np.ndarray) -> np.ndarray:
    """Bytes are a quarter of the memory traffic, in every pass and every epoch."""
    if values.dtype == np.bool_:
        return values.view(np.uint8)
    if (
        values.itemsize == 1
        or values.size > COPY_LIMIT
        or (values[0] * values[0] != values[0]).any()
    ):
        return values
    ones = values == 1
    is_binary = np.count_nonzero(ones) + np.count_nonzero(values == 0) == values.size
    return ones.view(np.uint8) if is_binary else values


def _feature_names(X: Any) -> np.ndarray | None:
    columns = list(getattr(X, "columns", ()))
    named = columns and all(isinstance(name, str) for name in columns)
    return np.array(columns, dtype=object) if named else None


def _bring_into_range(values: Any, units: Units, out_of_range: str, scale: float) -> Any:
    bounded = units.fraction_columns
    if sparse.issparse(values):
        stored, where = values.data, bounded[values.indices]
    else:
        stored, where = values, bounded
    if not where.any():
        return values
    extremes = stored if where.all() else stored[..., where]
    low = float(np.fmin.reduce(extremes, axis=None)) * scale
    high = float(np.fmax.reduce(extremes, axis=None)) * scale
    if not (low < -ROUNDING or high > 1 + ROUNDING):
        return values
    if out_of_range != "clip":
        raise InputError(
            f"X has values from {low:g} to {high:g}, but Bernoulli and categorical units take 0 "
            'to 1. Scale the data (pixels: X / 255), or use visible="auto" for a mixed table, '
            'visible="gaussian" for real values, or out_of_range="clip".'
        )
    values = values.astype(np.result_type(values.dtype, np.float32))
    stored = values.data if sparse.issparse(values) else values
    np.clip(stored, 0, 1 / scale, out=stored, where=where)
    return values


def _check_variables(rows: Rows) -> None:
    for piece in rows.pieces():
        values = rows.dense(piece)
        for block in rows.units.blocks:
            invalid = block.type.first_invalid(values[:, block.columns])
            if invalid is not None:
                row, variable, fault = invalid
                column = rows.units.first_columns[block.variables][variable]
                place = f"X, row {piece.start + row}"
                raise InputError(f"{place}: the variable that starts at column {column} {fault}")
