"""Files of arrays: NPY, NPZ, MAT and IDX. Nothing is ever unpickled."""

import math
import re
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._outputs import note_input
from boltztune.files.binary.matlab import load_matlab
from boltztune.files.source import InputFile, parsing
from boltztune.tables.parsing.cells import as_text
from boltztune.tables.parsing.names import listing, quoted
from boltztune.tables.parsing.shapes import shape_text
from boltztune.tables.table import Table

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHANNELS = (1, 3, 4)
_DATA_NAME = re.compile(r"(train(ing)?_?)?(x|data|images?|features|fea)(_?train)?", re.I)
_LABEL_NAME = re.compile(
    r"(^|_|train|test|val|valid)(y|labels?|targets?|gnd|class)($|_|train|test)", re.I
)


def array_table(source: InputFile, array: Any) -> Table:
    """Return rows of features from a vector, a matrix, a stack of images or a record array."""
    if sparse.issparse(array):
        source.check_shape(*array.shape)
        with parsing(source.path, "sparse matrix"):
            if hasattr(array, "indptr"):
                # SciPy's own check stops short if the last pointer is 0, and its loops then crash.
                if (array.indptr[1:] < array.indptr[:-1]).any():
                    raise ValueError("its pointers are out of order")
                array.check_format(full_check=True)
            array = sparse.csr_matrix(array)
    elif array.dtype.names:
        with parsing(source.path, "record array"):
            return Table(pd.DataFrame(array.ravel().astype(array.dtype.newbyteorder("="))))
    if array.ndim == 0 or 0 in array.shape or array.dtype.kind not in "biufUS":
        raise source.error(
            f"an array of {array.dtype} with the shape {array.shape} is no table. "
            "Save real numbers, with a row for each example."
        )
    if sparse.issparse(array):
        return Table(array)
    if array.ndim == 4 and array.shape[1] in _CHANNELS and array.shape[3] not in _CHANNELS:
        array = np.moveaxis(array, 1, 3)
    is_image = array.ndim == 3 or (array.ndim == 4 and array.shape[3] in _CHANNELS)
    shape = array.shape[1:3] + tuple(n for n in array.shape[3:] if n > 1) if is_image else None
    if array.ndim > 2 and not is_image:
        source.notes.append(f"Each block of {shape_text(array.shape[1:])} is one row.")
    native = array.dtype.newbyteorder("=")
    rows = np.ascontiguousarray(array, dtype=native).reshape(len(array), -1)
    return Table(pd.DataFrame(rows.astype(str)) if rows.dtype.kind in "US" else rows, None, shape)


def read_npy(source: InputFile) -> Table:
    return array_table(source, _load_npy(source, source.stream(), len(source.data)))


def _load_npy(source: InputFile, stream: IO[bytes], size: int) -> np.ndarray:
    """Check the header's claim against the limits and the file's size before NumPy believes it."""
    with parsing(source.path, "NPY"):
        major, _ = np.lib.format.read_magic(stream)
        formats = np.lib.format
        read_header = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise source.error(
                "holds pickled Python objects, which could run code. "
                "Save numbers only, or save the table as CSV or Parquet."
            )
        claimed = math.prod(shape) * max(1, dtype.itemsize)
        if claimed > size - stream.tell():
            raise source.error(
                f"the header announces {math.prod(shape):,} values, more than the file holds. "
                "It is cut off or damaged: copy it again."
            )
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def read_npz(source: InputFile) -> Table:
    """Read named arrays, or the sparse matrix that SciPy saves in the same container."""
    with parsing(source.path, "NPZ"), zipfile.ZipFile(source.stream()) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        arrays = {
            member.filename.removesuffix(".npy"): _load_npy(
                source, archive.open(member), member.file_size
            )
            for member in members
        }
        if {"format", "shape", "data"} <= arrays.keys():
            source.check_shape(*map(int, arrays["shape"]))
            return array_table(source, sparse.load_npz(source.stream()))
    return _named_arrays(source, arrays)


def read_mat(source: InputFile) -> Table:
    arrays = load_matlab(source)
    key = _feature_key(source, arrays)
    if arrays[key].ndim in (3, 4):
        is_last = _is_stacked_last(source, arrays[key].shape, arrays)
        arrays[key] = np.moveaxis(arrays[key], -1, 0) if is_last else arrays[key]
        source.notes.append(
            f"The images are stacked along the {'last' if is_last else 'first'} axis. "
            "If not, name their shape with --image-shape."
        )
    table = _named_arrays(source, arrays)
    side = math.isqrt(table.values.shape[1])
    if table.image_shape is None and side >= 8 and side**2 == table.values.shape[1]:
        source.notes.append("Images that MATLAB flattened by column will appear transposed.")
    return table


def _is_stacked_last(source: InputFile, shape: tuple[int, ...], arrays: Mapping[str, Any]) -> bool:
    """MATLAB stacks images along the last axis, and Python along the first. Weigh the evidence."""
    wanted = source.options.image_shape or source.options.like.image_shape
    lengths = {max(x.shape) for x in arrays.values() if x.ndim == 2 and min(x.shape) == 1}

    def evidence(count: int, image: tuple[int, ...]) -> tuple[bool, ...]:
        is_image = len(image) == 2 or image[2] in _CHANNELS
        return image == wanted, count in lengths, is_image, image[0] == image[1]

    first, last = evidence(shape[0], shape[1:]), evidence(shape[-1], shape[:-1])
    is_from_scipy = re.search(rb"Platform: (posix|nt),", source.data[:128]) is not None
    return last > first or (last == first and not is_from_scipy)


def _named_arrays(source: InputFile, arrays: Mapping[str, Any]) -> Table:
    """Choose the array of features, and the labels that go with it."""
    options = source.options
    key = _feature_key(source, arrays)
    table = array_table(source, arrays[key])
    fitting = {
        name: labels
        for name, array in arrays.items()
        if name != key and (labels := _as_labels(array, len(table))) is not None
    }
    if options.label is not None:
        named = [name for name in fitting if name == options.label]
    elif options.like.label in fitting:
        named = [str(options.like.label)]
    else:
        named = [name for name in fitting if _LABEL_NAME.search(name)]
        part = re.search("train|test|val", key.lower())
        if part:
            named = [name for name in named if part[0] in name.lower()]
    if len(arrays) > 1:
        source.note_choice(quoted(key), len(arrays))
    if len(named) != 1:
        return table
    source.notes.append(f"The labels are {quoted(named[0])}.")
    return replace(table, labels=fitting[named[0]], label_name=named[0])


def _feature_key(source: InputFile, arrays: Mapping[str, Any]) -> str:
    names = list(arrays)
    if not names:
        raise source.error("holds no array of numbers. Save the table as a plain matrix.")
    if (key := source.options.key) is not None:
        return names[source.find_key(key, names, "array")]
    matrices = [name for name in names if sum(side > 1 for side in arrays[name].shape) > 1]
    for likely in (names, [name for name in names if _DATA_NAME.fullmatch(name)], matrices):
        if len(likely) == 1:
            return likely[0]
    raise source.error(f"holds several arrays. Give --key one of {listing(matrices or names, 10)}.")


def _as_labels(array: Any, n_rows: int) -> np.ndarray | None:
    """Return a vector of this length, or the classes of a one-hot matrix."""
    if sparse.issparse(array) or array.dtype.kind not in "biufUS":
        return None
    if array.size == n_rows == max(array.shape, default=0):
        flat = array.ravel().astype(array.dtype.newbyteorder("="))
        return (
            np.array(list(map(as_text, flat.tolist())), object) if flat.dtype.kind in "US" else flat
        )
    if array.ndim == 2 and len(array) == n_rows and array.dtype.kind in "biuf":
        one_hot = np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()
        return array.argmax(axis=1) if one_hot else None
    return None


def read_idx(source: InputFile) -> Table:
    """Read MNIST's format, with the labels from the file beside it if there is one."""
    table = array_table(source, _load_idx(source))
    name = re.sub(r"images([-.])idx3", r"labels\1idx1", source.path.name)
    beside = source.path.with_name(name)
    if beside == source.path or source.options.label is not None or not beside.is_file():
        return table
    note_input(beside)
    labels = _as_labels(_load_idx(InputFile.open(beside, source.options)), len(table))
    if labels is None:
        raise source.error(f"{name} does not hold one label per image. Replace or rename it.")
    source.notes.append(f"The labels are from {name}.")
    return replace(table, labels=labels, label_name="label")


def _load_idx(source: InputFile) -> np.ndarray:
    """Two zero bytes, the type, the number of axes, then each axis as a big-endian uint32."""
    with parsing(source.path, "IDX"):
        zeros, code, n_axes = struct.unpack_from(">HBB", source.data)
        if zeros or code not in IDX_TYPES or not 0 < n_axes <= 8:
            raise ValueError("unknown first bytes")
        shape = struct.unpack_from(f">{n_axes}I", source.data, 4)
    source.check_shape(shape[0], math.prod(shape[1:]))
    dtype, offset = np.dtype(IDX_TYPES[code]), 4 + 4 * n_axes
    source.check_size(math.prod(shape) * dtype.itemsize, offset)
    return np.frombuffer(source.data, dtype, offset=offset).reshape(shape).copy()
