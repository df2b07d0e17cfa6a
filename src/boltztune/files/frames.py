"""Files of typed columns: Parquet and Feather, and what all such formats share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from boltztune._limits import check_limit
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile, parsing
from boltztune.tables.matching import from_arrow
from boltztune.tables.names import made_unique
from boltztune.tables.rules import repeats_a_few_values, rule_for
from boltztune.tables.table import Layout, Table
from boltztune.tables.tally import Tally


def read_parquet(source: InputFile, options: ReadOptions) -> Table:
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
        return frame_table(_as_frame(file.read(use_threads=False)), options)


def read_feather(source: InputFile, options: ReadOptions) -> Table:
    """Read Arrow's own format, as a file or as a stream."""
    with parsing(source.path, "Feather"):
        if source.data.startswith(b"FEA1"):
            from pyarrow import feather

            return frame_table(_as_frame(feather.read_table(pa.BufferReader(source.data))), options)
        if source.data.startswith(b"ARROW1"):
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
        return frame_table(from_arrow(pa.Table.from_batches(batches, file.schema)), options)


def _check_nesting(source: InputFile, types: list[pa.DataType]) -> None:
    depth = 0
    while types := [kind.field(at).type for kind in types for at in range(kind.num_fields)]:
        check_limit("nesting", depth := depth + 1, str(source.path))


def _as_frame(stored: pa.Table) -> pd.DataFrame:
    stored.validate(full=True)
    return from_arrow(stored)


def frame_table(frame: pd.DataFrame, options: ReadOptions, amounts: Iterable[Any] = ()) -> Table:
    """``amounts`` are the columns that the file declares to be quantities, and not codes."""
    few = [x for x in amounts if rule_for(Tally(frame[x])).applies is repeats_a_few_values]
    schema = {"columns": dict.fromkeys(few, "real")} if few else {}
    levels = _index_levels(frame.index)
    row_names = None if levels.columns.empty else levels.squeeze("columns")
    header = list(frame.columns)
    frame = frame.reset_index(drop=True).set_axis(made_unique(header), axis="columns")
    if not options.keep_cells:
        return Table(frame, row_names=row_names, schema=schema)
    levels = levels.drop(columns=frame.columns, errors="ignore")
    layout = Layout(pd.concat([levels, frame], axis="columns"), [*levels, *header])
    return Table(frame, row_names=row_names, schema=schema, layout=layout)


def _index_levels(index: pd.Index) -> pd.DataFrame:
    """Return an index as columns, of which a mere count of the rows has none."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return pd.DataFrame(index=range(len(index)))
    names = made_unique(["index" if name is None else name for name in index.names])
    return index.to_frame(index=False, name=names if index.nlevels > 1 else names[0])
