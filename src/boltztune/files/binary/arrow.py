"""Arrow's files: Parquet and Feather."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boltztune._limits import check_limit
from boltztune.files.frames import frame_table
from boltztune.files.source import InputFile, parsing
from boltztune.tables.layout import Change
from boltztune.tables.matching import from_arrow
from boltztune.tables.parsing.names import made_unique
from boltztune.tables.table import Table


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
        return _table(table, _write_feather, (".feather", ".arrow"))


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
        indices = pc.index_in(plain, words).cast(column.type.index_type)
        return pa.DictionaryArray.from_arrays(indices, words, ordered=column.type.ordered)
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
