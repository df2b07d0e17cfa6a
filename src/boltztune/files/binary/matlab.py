"""MAT files, read by SciPy after a walk over their structure.

SciPy's compiled reader trusts the type codes and sizes that it finds: a damaged one can end the
process or ask for any amount of memory. So the walk checks them, and passes on only the plain
variables, which are all that a table needs.
"""

import io
import math
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from boltztune._limits import check_limit
from boltztune.files.binary.apart import read_apart
from boltztune.files.source import InputFile, parsing

_HEADER_BYTES = 128
_INT32, _UINT32, _MATRIX, _COMPRESSED = 5, 6, 14, 15
_INTEGER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 12: "i8", 13: "u8"}
_NUMBER_TYPES = {*_INTEGER_TYPES, 7, 9}
_TEXT_TYPES = {16, 17, 18}
_CHARACTERS, _SPARSE, _LAST_NUMERIC_CLASS = 4, 5, 15
_COMPLEX_FLAG = 0x800
_OCTAVE_MATRIX = re.compile(
    r"# name: (\w+)\n# type: (?:bool |float |u?int\d+ )?matrix\n"
    r"(?:(# rows: \d+\n# columns: \d+)|# ndims: \d+\n(.*))\n([^#]*)"
)


def is_binary(data: bytes) -> bool:
    """Version 4 has no mark, but begins with a small number."""
    return 0 in data[:4] or data[124:_HEADER_BYTES] in (b"\x00\x01IM", b"\x01\x00MI")


def load_matlab(source: InputFile) -> dict[str, Any]:
    """Return the file's real matrices, dense or sparse, and its character arrays."""
    from scipy.io import loadmat

    header = source.data[:_HEADER_BYTES]
    if header.startswith(b"MATLAB 7.3"):
        return _without_objects(source, read_apart(source, "MAT 7.3", "h5py"))
    if header.startswith(b"# "):
        return _load_octave(source)
    with parsing(source.path, "MAT"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not is_binary(header):
            raise ValueError("unknown first bytes")
        if 0 in header[:4]:
            data = source.data  # Version 4, which SciPy reads in Python.
        else:
            order = "<" if header.endswith(b"IM") else ">"
            data = b"".join([header, *_plain_variables(source, order)])
        arrays = loadmat(io.BytesIO(data))
    return {name: array for name, array in arrays.items() if not name.startswith("__")}


def _without_objects(source: InputFile, found: dict[str, Any]) -> dict[str, Any]:
    """A table is most likely the data, so no other variable is read in its place unasked."""
    key = source.options.key
    arrays = {name: x for name, x in found.items() if not isinstance(x, str)}
    for name in found.keys() - arrays.keys():
        if name == key or not arrays or (key is None and found[name].endswith("table")):
            raise source.error(
                f"{name!r:.60} is a {found[name]:.40} object, which only MATLAB can open. Save it "
                "as CSV with writetable, or give --key a plain matrix."
            )
    return arrays


def _load_octave(source: InputFile) -> dict[str, Any]:
    """Octave's text has a matrix row by row, or else its shape and then each column in turn."""
    arrays = {}
    with parsing(source.path, "Octave"):
        for name, sides, shape, values in _OCTAVE_MATRIX.findall(source.lines().read()):
            numbers = np.array(values.replace("NA", "NaN").split(), np.float64)
            lengths = list(map(int, re.findall(r"\d+", sides or shape)))
            arrays[name] = numbers.reshape(lengths, order="C" if sides else "F")
    return arrays


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield each element's type and content. Short ones share a word with their tag."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:
            kind, size, start, end = kind & 0xFFFF, kind >> 16, at + 4, at + 8
        else:
            start = at + 8
            end = start + size + (0 if kind == _COMPRESSED else -size % 8)
        if start + size > min(end, len(data)):
            raise ValueError("an element runs past its end")
        yield kind, data[start : start + size]
        at = end


def _plain_variables(source: InputFile, order: str) -> Iterator[bytes | memoryview]:
    total = 0
    for kind, content in _elements(memoryview(source.data)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            kind, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(content, 8))
            check_limit("unpacked_bytes", total + size, str(source.path))
            unpacker = zlib.decompressobj()
            content = memoryview(unpacker.decompress(content, size + 16))[8 : size + 8]
            if not unpacker.eof:
                raise ValueError("a packed variable does not end where it should")
        total += len(content)
        if kind != _MATRIX:
            raise ValueError("an element is no variable")
        if _is_plain(list(_elements(content, order)), order):
            yield struct.pack(f"{order}II", _MATRIX, len(content))
            yield content


def _is_plain(parts: list[tuple[int, memoryview]], order: str) -> bool:
    """Check a variable: its flags, its shape, its name, and then its values."""
    flags, _ = struct.unpack(f"{order}II", parts[0][1])
    array_class = flags & 0xFF
    if not _CHARACTERS <= array_class <= _LAST_NUMERIC_CLASS or flags & _COMPLEX_FLAG:
        return False
    shape = struct.unpack(f"{order}{len(parts[1][1]) // 4}i", parts[1][1])
    allowed = _NUMBER_TYPES | _TEXT_TYPES if array_class == _CHARACTERS else _NUMBER_TYPES
    sound = (
        (parts[0][0], parts[1][0]) == (_UINT32, _INT32)
        and 2 <= len(shape) <= 32
        and min(shape) >= 0
        and len(parts) == (6 if array_class == _SPARSE else 4)
        and all(kind in allowed for kind, _ in parts[3:])
        and (
            _is_ordered(parts, shape, order)
            if array_class == _SPARSE
            else math.prod(shape) <= len(parts[3][1])
        )
    )
    if not sound:
        raise ValueError("a variable's shape and values disagree")
    return min(shape) > 0


def _is_ordered(parts: list[tuple[int, memoryview]], shape: tuple[int, ...], order: str) -> bool:
    """Check that a sparse matrix's row numbers and column pointers stay within it."""
    rows, pointers = (
        np.frombuffer(data, order + _INTEGER_TYPES[kind]) for kind, data in parts[3:5]
    )
    used = rows[: pointers[-1]]
    return bool(
        len(pointers) == shape[1] + 1
        and pointers[0] == 0
        and (pointers[1:] >= pointers[:-1]).all()
        and pointers[-1] <= len(rows)
        and ((used >= 0) & (used < shape[0])).all()
    )
