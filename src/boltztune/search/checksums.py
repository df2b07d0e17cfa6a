"""Checksums of rows, by which a folder recognises its data. They must never change."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune.tables import Table


def checksum(*tables: Table) -> str:
    """Return the SHA-256 of the tables' values, labels and weights."""
    digest = hashlib.sha256()
    for table in tables:
        for values in (table.values, table.labels, table.weights):
            if values is not None:
                _add(values, digest)
    return digest.hexdigest()


def have_same_values(first: Table, second: Table) -> bool:
    if first.values.shape != second.values.shape:
        return False
    return checksum(Table(first.values)) == checksum(Table(second.values))


def _add(values: Any, digest: Any) -> None:
    digest.update(repr(values.shape).encode())
    if sparse.issparse(values):
        values = sparse.csr_array(values).sorted_indices()
        arrays = [values.indptr.astype(np.int64), values.indices.astype(np.int64), values.data]
    elif isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        arrays = [values]
    else:
        frame = pd.DataFrame(values)
        digest.update(ascii(list(frame.columns)).encode())
        arrays = [pd.util.hash_pandas_object(frame, index=False).to_numpy()]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
