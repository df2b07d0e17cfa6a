"""How a table is understood, as plain values for ``boltztune inspect``."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune.data.columns import Column, cleaned
from boltztune.data.encoder import TableEncoder
from boltztune.data.table import Table


def summarise(table: Table, encoder: TableEncoder) -> dict[str, Any]:
    """Describe a table and the encoder fitted on it. Features are the columns that are used."""
    gaps = _count_gaps(table.values)
    columns = [
        {"name": name, "type": column.type, "n_missing": int(count), **_details(column)}
        for name, column, count in zip(encoder.names_, encoder.columns_, gaps, strict=True)
    ]
    widths = np.array([column.width for column in encoder.columns_])
    return {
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


def _count_gaps(values: Any) -> np.ndarray:
    if isinstance(values, pd.DataFrame):
        return np.array([cleaned(cells).isna().sum() for _, cells in values.items()])
    if sparse.issparse(values):
        return np.bincount(values.indices[np.isnan(values.data)], minlength=values.shape[1])
    if values.dtype.kind != "f":
        return np.zeros(values.shape[1], dtype=np.int64)
    return np.isnan(values).sum(axis=0)
