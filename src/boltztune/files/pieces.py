"""Reading a file that may be larger than memory, as one table after another."""

import gc
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from boltztune._errors import InputError
from boltztune._limits import limit
from boltztune._outputs import note_input
from boltztune.files.binary import arrays, arrow
from boltztune.files.formats import find_format
from boltztune.files.options import ReadOptions
from boltztune.files.reading import finished, os_errors_explained, read_table, resolved, with_source
from boltztune.files.source import IMAGE_SUFFIXES, InputFile, name_within, parsing, unpacking
from boltztune.files.text.delimited import delimited_grid, read_delimited
from boltztune.files.text.dialect import Dialect
from boltztune.files.text.stretches import encoding_of, read_block, stretches
from boltztune.files.writing import TEXT_SUFFIXES, suffix_of
from boltztune.tables.table import Table

PART_SUFFIXES = (*TEXT_SUFFIXES[:2], ".parquet", ".feather", ".npy")
_BYTES_PER_CELL = 4  # about as many as text takes


class Piece(NamedTuple):
    """``share`` is how much of the file has been read with it, and is 1 only for the last."""

    table: Table
    first_row: int = 0
    share: float = 1.0


def parts_in(folder: Path) -> list[Path]:
    """Return the tables in a folder as Dask or Spark write one, or none if it is another kind."""
    files = [
        path
        for path in (sorted(folder.rglob("*")) if folder.is_dir() else ())
        if path.is_file() and not any(x[0] in "._" for x in path.relative_to(folder).parts)
    ]
    has_images = any(path.suffix.lower() in IMAGE_SUFFIXES for path in files)
    return [] if has_images else [path for path in files if suffix_of(path) in PART_SUFFIXES]


def read_pieces(path: Path, piece_bytes: int | None = None, **options: Any) -> Iterator[Piece]:
    """Long text, Parquet, Feather and NPY come in pieces, and anything else as one."""
    settings, first_row = resolved(ReadOptions(**options)), 0
    note_input(path)
    with os_errors_explained(path):
        for table, share in _tables(path, settings, piece_bytes or limit("piece_bytes")):
            yield Piece(finished(table, settings, str(path)), first_row, share)
            first_row += len(table)
            # Frames hold cycles, and the collector counts objects, of which a piece has few.
            if share < 1:
                gc.collect()
    if not first_row:
        yield Piece(read_table(path, **options))


def _tables(path: Path, options: ReadOptions, size: int) -> Iterator[tuple[Table, float]]:
    """Yield nothing for a file that is to be read whole."""
    if not path.is_file() or path.suffix.lower() in IMAGE_SUFFIXES:
        return
    with path.open("rb") as file, parsing(path, "packed"):
        stream = unpacking(file)
        head, is_over = read_block(stream, min(size, 2**16), options.skip_rows or 0)
        source, kind = InputFile(path, head, name_within(path).suffix.lower(), options), None
        with suppress(InputError):  # the whole file will tell what is wrong
            kind = options.format or find_format(replace(source, notes=[]))
    if kind == "text" and not is_over:
        yield from _of_text(source, size)
    elif kind in _BINARY and stream is file:
        yield from _of_binary(source, kind, size // _BYTES_PER_CELL)


def _of_text(source: InputFile, size: int) -> Iterator[tuple[Table, float]]:
    def stretches_but(first_line: int) -> Iterator[dict[int, Any]]:
        for other, dialect, _ in _stretches_of(replace(source, notes=[]), size):
            if other.first_line != first_line:
                grid = delimited_grid(other, dialect)
                yield {grid.places[name]: cells for name, cells in grid.columns.items()}

    options = source.options
    with parsing(source.path, "text"):
        for own, dialect, share in _stretches_of(source, size):
            others = partial(stretches_but, own.first_line)
            own = replace(own, options=options, other_stretches=others)
            yield with_source(table := read_delimited(own, dialect), own), share
            if decimal := table.schema.get("decimal"):
                options = replace(options, like=replace(options.like, decimal=decimal))


def _stretches_of(source: InputFile, size: int) -> Iterator[tuple[InputFile, Dialect, float]]:
    n_bytes = source.path.stat().st_size
    with source.path.open("rb") as file:
        stream = unpacking(file)
        head, is_over = read_block(stream, size, source.options.skip_rows or 0)
        source = replace(source, data=head)
        encoding = None if is_over else encoding_of(source, stream)
        if encoding is None or encoding.startswith(("utf-16", "utf-32")):
            return
        stream.seek(len(head))
        for own, dialect in stretches(replace(source, found_encoding=encoding), stream, size):
            yield own, dialect, 1 if own.has_end else min(file.tell() / n_bytes, 0.999)


def _of_binary(source: InputFile, kind: str, n_cells: int) -> Iterator[tuple[Table, float]]:
    with parsing(source.path, kind):
        for table, share in _BINARY[kind](source, n_cells):
            yield with_source(table, source), share


def _of_npy(source: InputFile, n_cells: int) -> Iterator[tuple[Table, float]]:
    try:
        shape = np.load(source.path, mmap_mode="r").shape
    except ValueError:  # the reader of whole files tells why
        return
    step = max(n_cells // max(math.prod(shape[1:]), 1), 1)
    for start in range(0, shape[0], step) if shape and shape[0] > step else ():
        # Mapped anew each time, since the pages that were read count as used memory.
        rows = np.array(np.load(source.path, mmap_mode="r")[start : start + step])
        yield arrays.array_table(source, rows), min((start + step) / shape[0], 1)


_BINARY = {"parquet": arrow.parquet_pieces, "feather": arrow.feather_pieces, "npy": _of_npy}
