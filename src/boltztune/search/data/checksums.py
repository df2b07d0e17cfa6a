"""Checksums of rows, by which a folder recognises its data. They must never change."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune.tables import Table
from boltztune.tables.parsing.withheld import as_plain_gaps


def checksum(*tables: Table) -> str:
    """Return the SHA-256 of the tables' values, labels and weights."""
    return _checksum([replace(table, values=_with_one_time_unit(table.values)) for table in tables])


def _with_one_time_unit(values: Any) -> Any:
    dtypes = values.dtypes if isinstance(values, pd.DataFrame) else ()
    for at, dtype in enumerate(dtypes):
        if dtype.kind in "Mm" and not isinstance(dtype, pd.ArrowDtype):
            values = values.copy(deep=False)
            values.isetitem(at, values.iloc[:, at].dt.as_unit("us"))
    return values


def _checksum(tables: Sequence[Table]) -> str:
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
        frame = as_plain_gaps(pd.DataFrame(values))
        digest.update(ascii(list(frame.columns)).encode())
        try:
            hashes = pd.util.hash_pandas_object(frame, index=False)
        except (TypeError, NotImplementedError):  # cells that hold lists
            hashes = pd.util.hash_pandas_object(frame.astype(object).map(str), index=False)
        arrays = [hashes.to_numpy()]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
