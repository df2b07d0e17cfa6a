"""How a table is understood, as plain values for ``boltztune inspect``."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import BoltztuneWarning
from boltztune._files import StrPath
from boltztune.files.datasets import load_data
from boltztune.files.writing import protect_inputs
from boltztune.tables import schema
from boltztune.tables.columns import Column, cleaned
from boltztune.tables.encoder import TableEncoder
from boltztune.tables.table import Table


def inspect(
    data: StrPath, *, write_schema: StrPath | None = None, **options: Any
) -> dict[str, Any]:
    """Return how a file or a named data set is understood, as ``boltztune inspect --json`` does.

    Parameters
    ----------
    data : str or path
        A file, a folder of images, or the name of a data set.
    write_schema : path or None
        A file for the decisions, which can be edited and passed back as ``schema``.
    **options
        The keywords of ``read_table``.

    Returns
    -------
    dict
        ``name``, ``n_rows``, ``n_features``, ``n_missing``, ``label``, ``n_classes``,
        ``n_units``, ``image_shape``, ``notes``, and ``columns`` with an entry for each column.

    Examples
    --------
    >>> import boltztune as bt
    >>> summary = bt.inspect("digits")
    >>> summary["n_rows"], summary["columns"][0]["type"]
    (1797, 'pixel')
    """
    given = options.get("schema")
    protect_inputs([write_schema], [data, None if isinstance(given, Mapping) else given])
    table = load_data(data, **options).train
    encoder = table.encoder().fit(table.values)
    binned = _binned_columns(table, encoder)
    if write_schema is not None:
        decisions = encoder.schema_
        for name, column in zip(encoder.names_, binned, strict=True):
            if column.type == "ordinal":
                decisions["columns"][str(name)] = "ordinal"
        schema.write_schema(decisions, write_schema)
    return _summarise(table, encoder, binned)


def _binned_columns(table: Table, encoder: TableEncoder) -> list[Column]:
    """Return the columns as they are typed for binned units, where that may matter."""
    if not any(column.is_group for column in encoder.columns_):
        return encoder.columns_
    with warnings.catch_warnings(action="ignore", category=BoltztuneWarning):  # said once already
        return table.encoder(binned=True).fit(table.values).columns_


def _summarise(table: Table, encoder: TableEncoder, binned: Sequence[Column]) -> dict[str, Any]:
    """Describe a table and the encoder fitted on it. Features are the columns that are used."""
    gaps = _count_gaps(table.values, encoder.not_missing_)
    columns = [
        {"name": name, "type": column.type, "n_missing": int(count), **_details(column, finer)}
        for name, column, finer, count in zip(
            encoder.names_, encoder.columns_, binned, gaps, strict=True
        )
    ]
    widths = np.array([column.width for column in encoder.columns_])
    return {
        "name": table.name,
        "n_rows": len(table),
        "n_features": int(np.count_nonzero(widths)),
        "n_missing": int(gaps[widths > 0].sum()),
        "label": table.label_name,
        "n_classes": None if table.labels is None else pd.Series(table.labels).nunique(),
        "n_units": int(widths.sum()),
        "image_shape": encoder.image_shape_,
        "columns": columns,
        "notes": table.notes + encoder.notes_,
    }


def _details(column: Column, binned: Column) -> dict[str, Any]:
    details: dict[str, Any] = {"ordinal": binned.type == "ordinal"}
    if column.values:
        details["values"] = list(column.values)
    if binned.type == "ordinal":
        details["order"] = list(binned.values)
    if column.values and set(map(type, column.values)) <= {int, float}:
        details |= {"low": min(column.values), "high": max(column.values)}
    elif column.width and not column.values:
        details |= {"low": column.low, "high": column.high}
    return details


def _count_gaps(values: Any, not_missing: Sequence[str]) -> np.ndarray:
    if isinstance(values, pd.DataFrame):
        return np.array([cleaned(cells, not_missing).isna().sum() for _, cells in values.items()])
    if sparse.issparse(values):
        return np.bincount(values.indices[np.isnan(values.data)], minlength=values.shape[1])
    if values.dtype.kind != "f":
        return np.zeros(values.shape[1], dtype=np.int64)
    return np.isnan(values).sum(axis=0)
