"""A program that reads one file with a compiled library, which damage can crash or hang.

``apart`` runs it, so it imports nothing of boltztune. It takes the file's bytes on standard input,
and answers with the name of a limit and the amount, or with None and what it has read.
"""

import io
import math
import pickle
import sys
from typing import Any


class TooLarge(Exception):
    """Its arguments are the name of a limit and the amount."""


def read_with_readstat(data: bytes, function: str, most_bytes: int) -> Any:
    import pyreadstat

    def read(**options: Any) -> Any:
        return getattr(pyreadstat, function)(io.BytesIO(data), **options)

    _, about = read(metadataonly=True)
    if (size := 8 * (about.number_rows or 0) * about.number_columns) > most_bytes:
        raise TooLarge("unpacked_bytes", size)
    has_missing_codes = (
        function == "read_sav" and read(user_missing=True, row_limit=1)[1].missing_ranges
    )
    frame, about = read()
    return frame, about.variable_value_labels, about.variable_measure, list(has_missing_codes or ())


def read_with_h5py(data: bytes, _: str, most_bytes: int) -> dict[str, Any]:
    """Return a MAT file's plain matrices. Nothing is followed that points to another file."""
    import h5py
    from scipy import sparse

    size = 0

    def values(parent: Any, name: str) -> Any:
        nonlocal size
        if not isinstance(parent.get(name, getlink=True), h5py.HardLink):
            return None
        stored = parent[name]
        if isinstance(stored, h5py.Group):
            n_rows = stored.attrs.get("MATLAB_sparse")
            if n_rows is None or parent is not file or "data" not in stored:
                return None
            parts = tuple(values(stored, part) for part in ("data", "ir", "jc"))
            return sparse.csc_matrix(parts, shape=(int(n_rows), len(parts[2]) - 1))
        if stored.external or stored.is_virtual or stored.dtype.kind not in "biuf":
            return None
        if (size := size + math.prod(stored.shape) * stored.dtype.itemsize) > most_bytes:
            raise TooLarge("unpacked_bytes", size)
        array = stored[()].T  # MATLAB stores column by column
        if stored.attrs.get("MATLAB_class") == b"char":
            return array.astype("u4", order="C").view(f"U{array.shape[1]}").ravel()
        return None if "MATLAB_empty" in stored.attrs else array

    with h5py.File(io.BytesIO(data)) as file:
        found = {name: values(file, name) for name in file}
    return {name: array for name, array in found.items() if array is not None}


if __name__ == "__main__":
    library, function, most_bytes = sys.argv[1:]
    reader = {"pyreadstat": read_with_readstat, "h5py": read_with_h5py}[library]
    try:
        answer: Any = None, reader(sys.stdin.buffer.read(), function, int(most_bytes))
    except TooLarge as refusal:
        answer = refusal.args
    pickle.dump(answer, sys.stdout.buffer)
