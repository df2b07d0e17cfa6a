"""Joining the binary files of a table's pieces into one, with types that hold every piece."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def join_arrays(parts: Sequence[Path], target: Path) -> None:
    shapes, dtypes = zip(*((x.shape, x.dtype) for x in map(_mapped, parts)), strict=True)
    shape, dtype = (sum(x[0] for x in shapes), *shapes[0][1:]), np.result_type(*set(dtypes))
    with target.open("wb") as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for part in parts:
            file.write(np.load(part).astype(dtype).tobytes())


def _mapped(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")


def join_parquet(parts: Sequence[Path], target: Path) -> None:
    import pyarrow.parquet as pq

    schema = _common_schema([pq.read_schema(part) for part in parts])
    with pq.ParquetWriter(target, schema) as file:
        for part in parts:
            file.write(pq.ParquetFile(part).read(use_threads=False).cast(schema))


def join_feather(parts: Sequence[Path], target: Path) -> None:
    """Such a file has one dictionary for each column of categories."""

    def tables() -> Iterator[pa.Table]:
        for part in parts:
            with pa.OSFile(str(part)) as file:
                yield pa.ipc.open_file(file).read_all()

    schema, words = _common_schema([table.schema for table in tables()]), dict[int, pa.Array]()
    coded = [at for at, kind in enumerate(schema.types) if pa.types.is_dictionary(kind)]
    for table in tables() if coded else ():
        for at in coded:
            found = [x.dictionary for x in table.cast(schema).column(at).chunks]
            words[at] = pc.unique(pa.concat_arrays([words.get(at, found[0]), *found]))
    with pa.ipc.new_file(str(target), schema) as file:
        for table in (x.cast(schema) for x in tables()):
            for at in coded:
                column = with_dictionary(table.column(at), words[at], schema.types[at])
                table = table.set_column(at, schema.field(at), column)
            file.write(table)


def with_dictionary(column: Any, words: pa.Array, kind: pa.DictionaryType) -> pa.Array:
    indices = pc.index_in(column.cast(words.type), words).cast(kind.index_type)
    indices = indices.combine_chunks() if isinstance(indices, pa.ChunkedArray) else indices
    return pa.DictionaryArray.from_arrays(indices, words, ordered=kind.ordered)


def _common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Text holds what no other type can."""
    fields = []
    for own in zip(*schemas, strict=True):
        try:
            single = [pa.schema([field]) for field in own]
            fields.append(pa.unify_schemas(single, promote_options="permissive").field(0))
        except pa.ArrowException:
            fields.append(own[0].with_type(pa.string()))
    common = pa.schema(fields)
    # pandas' notes on the types are right only for a piece that has them.
    return next((schema for schema in schemas if schema.equals(common)), common)
