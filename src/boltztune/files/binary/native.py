"""A program that reads one file with a compiled library, which damage can crash or hang.

``apart`` runs it, so it imports nothing of boltztune. It takes the file's bytes on standard input,
and answers with the name of a limit and the amount, or with None and what it has read.
"""

import inspect
import io
import math
import pickle
import re
import sys
from typing import Any

# Those of SPSS and SAS that ReadStat would leave as counts of days or seconds.
_DATE_FORMAT = re.compile(
    r"(MOYR|QYR|WKYR|[AEJS]?DATE|MONYY|MMYY[CDNPS]?|YYMM[CDNPS]?|YYMON|YYQR?[CDNPS]?|YEAR|JULIAN"
    r"|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|WORDDAT[EX]|WEEKDAT[EX]|NLDATE|[BE]8601DA|MONNAME|QTRR?)"
    r"\d*\.?\d*$"
)
_TIME_FORMAT = re.compile(
    r"(DATETIME|DATEAMPM|DT(DATE|MONYY|YEAR|YYQC)|YMDHMS|[BE]8601D[TZN])[\d.]*$"
)
_OBJECTS = ("table", "timetable", "categorical", "string", "datetime", "duration")
_DECLARED = ("variable_value_labels", "variable_measure", "missing_ranges", "missing_user_values")


class TooLarge(Exception):
    """Its arguments are the name of a limit and the amount."""


def read_with_readstat(data: bytes, function: str, most_bytes: int, encoding: str) -> Any:
    """Return the rows with their declared codes, and what the file says about them."""
    import pyreadstat

    def read(**options: Any) -> Any:
        known = inspect.signature(reader := getattr(pyreadstat, function)).parameters
        options |= {"encoding": encoding or None, "user_missing": True}
        return reader(io.BytesIO(data), **{name: x for name, x in options.items() if name in known})

    _, about = read(metadataonly=True)
    if (size := 8 * (about.number_rows or 0) * about.number_columns) > most_bytes:
        raise TooLarge("unpacked_bytes", size)
    formats = set(filter(None, about.original_variable_types.values()))
    frame, about = read(
        extra_date_formats=list(filter(_DATE_FORMAT.match, formats)),
        extra_datetime_formats=list(filter(_TIME_FORMAT.match, formats)),
    )
    return frame, {name: getattr(about, name) for name in _DECLARED}


def read_with_h5py(data: bytes, _: str, most_bytes: int, __: str) -> dict[str, Any]:
    """Return a MAT file's plain matrices, and the class of each object.

    Nothing is followed that points to another file.
    """
    import h5py
    from scipy import sparse

    size = 0

    def values(parent: Any, name: str) -> Any:
        nonlocal size
        if not isinstance(parent.get(name, getlink=True), h5py.HardLink):
            return None
        stored = parent[name]
        if "MATLAB_object_decode" in stored.attrs or _class_of(stored) in _OBJECTS:
            return _class_of(stored)  # its numbers are only a handle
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


def _class_of(stored: Any) -> str:
    name = stored.attrs.get("MATLAB_class", "")
    return name.decode(errors="replace") if isinstance(name, bytes) else str(name)


if __name__ == "__main__":
    library, function, most_bytes, encoding = sys.argv[1:]
    reader = {"pyreadstat": read_with_readstat, "h5py": read_with_h5py}[library]
    try:
        answer: Any = None, reader(sys.stdin.buffer.read(), function, int(most_bytes), encoding)
    except TooLarge as refusal:
        answer = refusal.args
    pickle.dump(answer, sys.stdout.buffer)
