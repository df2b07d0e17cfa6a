"""A column of text cells as numbers or words. Plain numbers are left to Arrow, which is fast."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boltztune.tables.parsing.cells import GAPS, whole_if_possible
from boltztune.tables.parsing.interpreting import POINT, Marks, Numbers, interpret

Plain = tuple[np.ndarray, Numbers]

_CELLS_AT_ONCE = 2**15
_GAPS, _NULL = pa.array(sorted(GAPS)), pa.scalar(None, pa.string())
_AS_FLOATS, _AS_WHOLE = map(pc.CastOptions.safe, (pa.float64(), pa.int64()))
_TEXT = pd.Series(["text"]).dtype
_NONE = np.zeros(0)
_PLAIN = {mark: Numbers(_NONE, _NONE, mark) for mark in (".", ",", None)}


def read_column(
    cells: pa.ChunkedArray,
    marks: Marks = POINT,
    missing: Collection[str] = (),
    not_missing: Collection[str] = (),
) -> tuple[Any, Numbers | list[str]]:
    """Return what ``interpret`` makes of the cells, and the spelling or else the distinct texts."""
    coded = cells.combine_chunks().dictionary_encode()
    distinct = coded.dictionary.to_numpy(zero_copy_only=False).tolist()
    texts = [text.strip().replace("\r\n", "\n").replace("\r", "\n") for text in distinct]
    values, numbers = interpret(texts, marks, missing, not_missing)
    if numbers is None and np.dtype(object) != _TEXT:  # pandas would convert every cell again
        return pd.array(pa.array(values, pa.large_string()).take(coded.indices), _TEXT), texts
    return values[coded.indices.to_numpy()], numbers or texts


def plain_numbers(columns: Mapping[Any, pa.ChunkedArray], marks: Marks) -> dict[Any, Plain]:
    """The fast twin of ``read_column``, for digits with the file's usual mark and the usual gaps.

    Columns that hold anything else are left out. Short ones are read many at a time.
    """
    names = [name for name, cells in columns.items() if _may_be_plain(cells[0].as_py())]
    size = max(_CELLS_AT_ONCE // len(columns[names[0]]), 1) if names else 1

    def read(group: list[Any]) -> dict[Any, Plain]:
        found = _all_plain([columns[name] for name in group], marks)
        if found or len(group) == 1:
            return dict(zip(group, found, strict=False))
        return read(group[: len(group) // 2]) | read(group[len(group) // 2 :])

    if len(names) <= size:  # starting a thread would take longer
        return read(names) if names else {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        groups = pool.map(read, (names[at : at + size] for at in range(0, len(names), size)))
        return {name: plain for group in groups for name, plain in group.items()}


def _may_be_plain(cell: str) -> bool:
    return cell in GAPS or not cell[-1].isalpha()


def _all_plain(columns: list[pa.ChunkedArray], marks: Marks) -> list[Plain]:
    texts = columns[0]
    if len(columns) > 1:
        texts = pa.chunked_array([pa.concat_arrays([x for own in columns for x in own.chunks])])
    usual, mark = marks.given or marks.with_point, None
    if _may_hold_codes(texts) or (usual != "." and _holds(texts, ".")):
        return []
    if usual == "," and _holds(texts, ","):
        mark, texts = ",", pc.replace_substring(texts, ",", ".")
    # Whole numbers are parsed much faster as such.
    values = _cast(texts, _AS_WHOLE) if _cast(texts[:99], _AS_WHOLE) is not None else None
    if values is None:
        values = _with_gaps(texts)
    if values is None or _may_hold_keys(texts, values):
        return []
    by_column = np.require(values, requirements="W").reshape(len(columns), -1)
    if values.dtype.kind == "i":
        return [(own, _PLAIN[mark]) for own in by_column]
    may_be_whole = (by_column[:, :9] % 1 == 0).all(axis=1).tolist()
    pairs = zip(by_column, may_be_whole, strict=True)
    return [(whole_if_possible(own) if whole else own, _PLAIN[mark]) for own, whole in pairs]


def _with_gaps(texts: pa.ChunkedArray) -> np.ndarray | None:
    values = _cast(texts, _AS_FLOATS)
    if values is not None and not np.isnan(values).any():
        return values
    known = pc.if_else(pc.is_in(texts, _GAPS), _NULL, texts)
    values = _cast(known, _AS_FLOATS)
    return None if values is None or np.isnan(values).sum() != known.null_count else values


def _may_hold_codes(cells: pa.ChunkedArray) -> bool:
    """Look for a 0 before a further digit, as in 007 and 0x1F. Arrow's patterns are slow."""
    for chunk in cells.chunks:
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        starts, text = ends[:-1], np.frombuffer(data, np.uint8)
        if not len(text):
            continue
        (zeros,) = (text.take(starts, mode="clip") == ord("0")).nonzero()
        seconds = starts[zeros] + 1
        following = text[seconds[seconds < ends[1:][zeros]]]
        if (following >= ord("0")).any():
            return True
    return False


def _may_hold_keys(texts: pa.ChunkedArray, values: np.ndarray) -> bool:
    high = np.fmax.reduce(values)
    is_signed = high >= 1e6 and pc.any(pc.starts_with(texts, "+")).as_py()  # as a telephone is
    return bool(is_signed or high >= 1e15 or np.fmin.reduce(values) <= -1e15)


def _holds(cells: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _cast(texts: pa.ChunkedArray, options: pc.CastOptions) -> np.ndarray | None:
    try:
        return pc.call_function("cast", [texts], options).to_numpy()
    except pa.ArrowInvalid:
        return None
