"""Arrow's files: Parquet and Feather."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boltztune._limits import check_limit
from boltztune.files.frames import frame_table
from boltztune.files.joining import with_dictionary
from boltztune.files.source import InputFile, parsing
from boltztune.tables.layout import Change
from boltztune.tables.matching import from_arrow
from boltztune.tables.parsing.names import made_unique
from boltztune.tables.table import Table

_FEATHER_SUFFIXES = (".feather", ".arrow")


def read_parquet(source: InputFile) -> Table:
    import pyarrow.parquet as pq

    with parsing(source.path, "Parquet"):
        file = pq.ParquetFile(pa.BufferReader(source.data))
        about = file.metadata
        source.check_shape(about.num_rows, about.num_columns)
        # Constant columns pack into almost nothing, so the count of cells matters too.
        stated = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        size = max(stated, about.num_rows * about.num_columns)
        check_limit("unpacked_bytes", size, str(source.path))
        _check_nesting(source, [field.type for field in file.schema_arrow])
        return _table(file.read(use_threads=False), pq.write_table, (".parquet",))


def read_feather(source: InputFile) -> Table:
    """Read Arrow's own format, as a file or as a stream."""
    with parsing(source.path, "Feather"):
        if source.data.startswith(b"FEA1"):
            from pyarrow import feather

            stored = file = feather.read_table(pa.BufferReader(source.data)).to_reader()
        elif source.data.startswith(b"ARROW1"):
            file = pa.ipc.open_file(source.data)
            stored = map(file.get_batch, range(file.num_record_batches))
        else:
            stored = file = pa.ipc.open_stream(source.data)
        _check_nesting(source, file.schema.types)
        batches, n_rows, size = [], 0, 0
        for batch in stored:
            batch.validate(full=True)  # before its size is believed
            n_rows, size = n_rows + batch.num_rows, size + batch.nbytes
            source.check_shape(n_rows, batch.num_columns)
            check_limit("unpacked_bytes", max(size, n_rows * batch.num_columns), str(source.path))
            batches.append(batch)
        table = pa.Table.from_batches(batches, file.schema)
        return _table(table, _write_feather, _FEATHER_SUFFIXES)


def parquet_pieces(source: InputFile, n_cells: int) -> Iterator[tuple[Table, float]]:
    """Yield tables with the share that has been read, or nothing for a small file."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(source.path, pre_buffer=False, buffer_size=2**16) as file:
        _check_nesting(source, file.schema_arrow.types)
        n_rows, step = file.metadata.num_rows, max(n_cells // max(len(file.schema_arrow), 1), 1)
        source.check_shape(n_rows, len(file.schema_arrow))
        batches = file.iter_batches(step, use_threads=False) if n_rows > step else []
        for stored, share in _regrouped(batches, file.schema_arrow, n_rows, step):
            yield _table(stored, pq.write_table, (".parquet",)), share


def feather_pieces(source: InputFile, n_cells: int) -> Iterator[tuple[Table, float]]:
    """The same, for Arrow's files that have an index of their batches."""
    if not source.data.startswith(b"ARROW1") or source.path.stat().st_size < n_cells:
        return
    with pa.OSFile(str(source.path)) as opened:
        file = pa.ipc.open_file(opened)
        _check_nesting(source, file.schema.types)
        numbers, step = range(file.num_record_batches), max(n_cells // max(len(file.schema), 1), 1)
        n_rows = sum(file.get_batch(number).num_rows for number in numbers)
        for stored, share in _regrouped(map(file.get_batch, numbers), file.schema, n_rows, step):
            yield _table(stored, _write_feather, _FEATHER_SUFFIXES), share


def _regrouped(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, n_rows: int, step: int
) -> Iterator[tuple[pa.Table, float]]:
    waiting, n_done = schema.empty_table(), 0
    for batch in batches:
        batch.validate(full=True)
        waiting = pa.Table.from_batches([*waiting.to_batches(), batch], schema)
        while len(waiting) and (len(waiting) >= step or n_done + len(waiting) == n_rows):
            own, waiting = waiting[:step], waiting[step:]
            yield own.unify_dictionaries().combine_chunks(), (n_done := n_done + len(own)) / n_rows


def _check_nesting(source: InputFile, types: list[pa.DataType]) -> None:
    depth = 0
    while types := [kind.field(at).type for kind in types for at in range(kind.num_fields)]:
        check_limit("nesting", depth := depth + 1, str(source.path))


def _table(stored: pa.Table, write: Any, suffixes: tuple[str, ...]) -> Table:
    stored.validate(full=True)
    frame = from_arrow(stored)
    about = stored.schema.pandas_metadata or {}
    places = [
        at for at, x in enumerate(stored.column_names) if x not in about.get("index_columns", ())
    ]

    def patch(changes: Sequence[Change]) -> bytes:
        table, at_name = stored, dict(zip(made_unique(list(frame)), places, strict=True))
        for name, rows, values in changes:
            column = _with_values(table.column(at := at_name[name]), rows, values)
            table = table.set_column(at, table.field(at).with_type(column.type), column)
        write(table, written := pa.BufferOutputStream())
        return written.getvalue().to_pybytes()

    return frame_table(frame, patch=patch, suffixes=suffixes)


def _with_values(column: pa.ChunkedArray, rows: np.ndarray, values: np.ndarray) -> pa.Array:
    """Keep the column's type, unless the values need a wider one."""
    if pa.types.is_dictionary(column.type):
        plain = _with_values(column.cast(column.type.value_type), rows, values)
        known = column.unify_dictionaries().chunk(0).dictionary.cast(plain.type)
        words = pc.unique(pa.concat_arrays([known, plain.drop_null()]))
        return with_dictionary(plain, words, column.type)
    new = pa.array(values.tolist())
    try:
        new = new.cast(column.type)
    except pa.ArrowException:
        column = column.cast(new.type)
    order = np.arange(len(column))
    order[rows] = len(column) + np.arange(len(rows))
    return pa.concat_arrays([*column.chunks, new]).take(order)


def _write_feather(table: pa.Table, sink: Any) -> None:
    with pa.ipc.new_file(sink, table.schema) as file:
        file.write(table)
