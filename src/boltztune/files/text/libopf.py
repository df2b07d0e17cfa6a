"""LibOPF's data files: per row an id, a label and the features, in binary or as text."""

import struct
from collections.abc import Sequence

import numpy as np
import pandas as pd

from boltztune.files.source import InputFile, parsing
from boltztune.tables.parsing.names import quoted
from boltztune.tables.table import Table

_HEADER = struct.Struct("<3i")


def is_binary_libopf(data: bytes) -> bool:
    """The format has no magic number, but its header gives the file's exact size."""
    if len(data) <= _HEADER.size:
        return False
    n_rows, _, n_features = _HEADER.unpack_from(data)
    return min(n_rows, n_features) > 0 and len(data) == _HEADER.size + 4 * n_rows * (n_features + 2)


def is_text_libopf(lines: Sequence[str]) -> bool:
    """Recognise the first line of three counts, or else running ids with labels from 1 up."""
    rows = [line.split() for line in lines]
    if len(rows) < 2 or any(len(row) < 3 or not _is_whole(row[:2]) for row in rows):
        return False
    if _has_counts(rows[0], rows[1]) and len(rows[1]) != 3:
        return True
    if _has_counts(rows[0], rows[1]) and int(rows[0][0]) == len(rows) - 1:
        rows = rows[1:]
    ids, labels = zip(*((int(row[0]), int(row[1])) for row in rows), strict=True)
    running = ids[0] <= 1 and ids == tuple(range(ids[0], ids[0] + len(ids)))
    return running and len(rows) > 3 and min(labels) == 1 and max(labels) <= len(rows) // 2


def _is_whole(fields: Sequence[str]) -> bool:
    return all(field.isascii() and field.isdigit() and len(field) < 16 for field in fields)


def _has_counts(first: Sequence[str], second: Sequence[str]) -> bool:
    return len(first) == 3 and _is_whole(first) and int(first[2]) == len(second) - 2


def read_libopf(source: InputFile) -> Table:
    is_binary = b"\0" in source.data[:4] and not source.data.startswith((b"\xff\xfe", b"\xfe\xff"))
    ids, labels, features = (
        _binary(source) if is_binary or is_binary_libopf(source.data) else _text(source)
    )
    source.notes.append(
        "LibOPF: each row has an id, a label and then the features. "
        "For a plain table, pass --format text."
    )
    return Table(features, labels, label_name="label", row_names=pd.Series(ids, name="id"))


def _binary(source: InputFile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    with parsing(source.path, "LibOPF"):
        n_rows, _, n_features = _HEADER.unpack_from(source.data)
        if min(n_rows, n_features) < 1:
            raise ValueError(f"{n_rows} rows of {n_features} features")
    source.check_shape(n_rows, n_features)
    source.check_size(4 * n_rows * (n_features + 2), _HEADER.size)
    words = np.frombuffer(source.data, "<i4", offset=_HEADER.size).reshape(n_rows, -1)
    features = words.view("<f4")[:, 2:].astype(np.float32)
    return words[:, 0].astype(np.int64), words[:, 1].astype(np.int64), features


def _text(source: InputFile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    lines = source.lines()
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not numbered:
        raise source.error("no rows with values. Check the file.")
    first = numbered[0][1].split()
    width = len(numbered[min(1, len(numbered) - 1)][1].split())
    # With one feature the first line has as many fields as a row, and only its count tells.
    if (
        len(first) == 3
        and _is_whole(first)
        and (width != 3 or (int(first[0]), first[2]) == (len(numbered) - 1, "1"))
    ):
        numbered, width = numbered[1:], int(first[2]) + 2
        source.check_shape(int(first[0]), width - 2)
        if int(first[0]) != len(numbered):
            raise source.error(
                f"the first line announces {int(first[0]):,} rows, but {len(numbered):,} follow. "
                "The file is cut off or damaged: copy it again."
            )
    rows = []
    for number, line in numbered:
        fields = line.split()
        try:
            if (
                len(fields) != width
                or width < 3
                or not _is_whole([f.lstrip("-") for f in fields[:2]])
            ):
                raise ValueError
            rows.append(np.array(fields, dtype=np.float64))
        except ValueError:
            raise source.error(
                f"{quoted(line.strip())} is not an id, a label and {max(1, width - 2):,} numbers. "
                "Correct it, or pass --format text for a plain table.",
                number,
            ) from None
    if not rows:
        raise source.error("no rows with values. Check the file.")
    table = np.array(rows)
    return table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:]
