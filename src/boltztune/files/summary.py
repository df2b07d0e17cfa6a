"""How a table is understood, as plain values for ``boltztune inspect``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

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
    if write_schema is not None:
        schema.write_schema(encoder.schema_, write_schema)
    return _summarise(table, encoder)


def _summarise(table: Table, encoder: TableEncoder) -> dict[str, Any]:
    """Describe a table and the encoder fitted on it. Features are the columns that are used."""
    gaps = _count_gaps(table.values, encoder.not_missing_)
    columns = [
        {"name": name, "type": column.type, "n_missing": int(count), **_details(column)}
        for name, column, count in zip(encoder.names_, encoder.columns_, gaps, strict=True)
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


def _details(column: Column) -> dict[str, Any]:
    if column.values:
        return {"values": list(column.values)}
    return {"low": column.low, "high": column.high} if column.width else {}


def _count_gaps(values: Any, not_missing: Sequence[str]) -> np.ndarray:
    if isinstance(values, pd.DataFrame):
        return np.array([cleaned(cells, not_missing).isna().sum() for _, cells in values.items()])
    if sparse.issparse(values):
        return np.bincount(values.indices[np.isnan(values.data)], minlength=values.shape[1])
    if values.dtype.kind != "f":
        return np.zeros(values.shape[1], dtype=np.int64)
    return np.isnan(values).sum(axis=0)
