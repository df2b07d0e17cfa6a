"""A column of text cells as numbers or words. Plain numbers are left to Arrow, which is fast."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boltztune.tables.cells import GAPS, whole_if_possible
from boltztune.tables.interpreting import CODE, POINT, Marks, Numbers, interpret

_GAPS, _NULL = pa.array(sorted(GAPS)), pa.scalar(None, pa.string())
_AS_FLOATS = pc.CastOptions.safe(pa.float64())
_NONE = np.zeros(0)
_PLAIN = {mark: Numbers(_NONE, _NONE, mark) for mark in (".", ",", None)}


def read_column(
    cells: pa.ChunkedArray,
    marks: Marks = POINT,
    missing: Collection[str] = (),
    not_missing: Collection[str] = (),
) -> tuple[np.ndarray, Numbers | list[str]]:
    """Return what ``interpret`` makes of the cells, and the spelling or else the distinct texts."""
    if not (missing or not_missing) and (plain := _plain_numbers(cells, marks)):
        return plain
    coded = cells.combine_chunks().dictionary_encode()
    texts = [text.strip() for text in coded.dictionary.to_numpy(zero_copy_only=False).tolist()]
    values, numbers = interpret(texts, marks, missing, not_missing)
    return values[coded.indices.to_numpy()], numbers or texts


def _plain_numbers(cells: pa.ChunkedArray, marks: Marks) -> tuple[np.ndarray, Numbers] | None:
    """The fast twin of ``interpret``, for digits with the file's usual mark, and the usual gaps."""
    first = cells[0].as_py()
    if first[-1:].isalpha() and first not in GAPS:
        return None
    usual, mark, texts = marks.given or marks.with_point, None, cells
    if usual != "." and _holds(cells, "."):
        return None
    if usual == "," and _holds(cells, ","):
        mark, texts = ",", pc.replace_substring(cells, ",", ".")
    values = _floats(texts)
    if values is None or np.isnan(values.sum()):
        known = pc.if_else(pc.is_in(texts, _GAPS), _NULL, texts)
        values = _floats(known)
        if values is None or np.isnan(values).sum() != known.null_count:
            return None
    is_whole = values == np.rint(values)
    # A cell that is a code, such as 007, makes words of the whole column.
    suspects = cells if is_whole.all() else cells.filter(is_whole) if is_whole.any() else None
    if suspects is not None and pc.any(pc.match_substring_regex(suspects, CODE)).as_py():
        return None
    return whole_if_possible(values) if suspects is cells else values, _PLAIN[mark]


def _holds(cells: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _floats(texts: pa.ChunkedArray) -> np.ndarray | None:
    try:
        return pc.call_function("cast", [texts], _AS_FLOATS).to_numpy()
    except pa.ArrowInvalid:
        return None
