"""Excel workbooks and Parquet files."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from typing import Any

import pandas as pd

from boltztune._limits import check_limit
from boltztune.files.options import ReadOptions
from boltztune.files.readers.grid import grid_table, read_grid
from boltztune.files.readers.headings import Row
from boltztune.files.readers.source import InputFile, parsing
from boltztune.tables.cells import as_text
from boltztune.tables.names import find_names, listing, made_unique, quoted
from boltztune.tables.table import Layout, Table

_EXCEL_ROWS = 2**20


def read_xlsx(source: InputFile, options: ReadOptions) -> Table:
    """Read the sheet that ``key`` names, or else the first that holds a table."""
    import openpyxl

    with parsing(source.path, "xlsx"), warnings.catch_warnings():
        # They are about styles and extensions, which do not touch the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        book = openpyxl.load_workbook(source.stream(), read_only=True, data_only=True)
        raw = list(_values(_choose_sheet(source, book.worksheets, options.key)))
    width = max(map(len, raw), default=0)
    check_limit("unpacked_bytes", 8 * width * len(raw), str(source.path))
    # Without a header to show them, empty columns at the left would count as positions.
    left = min((_first_filled(row) for row in raw if row), default=0)
    raw = [(row + [None] * (width - len(row)))[left:] if row else row for row in raw]
    rows = (Row(line, [_text(cell) for cell in row]) for line, row in enumerate(raw, 1))
    grid = read_grid(source, rows, options)
    table = grid_table(source, grid, replace(options, keep_cells=False), None)
    if not options.keep_cells:
        return table
    cells = {name: [raw[line - 1][at] for line in grid.lines] for name, at in grid.places.items()}
    return replace(table, layout=Layout(pd.DataFrame(cells, dtype=object), grid.header))


def _values(sheet: Any) -> Iterator[list[Any]]:
    """Yield each row up to its last filled cell. The size that a sheet declares is often wrong."""
    sheet.reset_dimensions()
    for row in islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS):
        cells = list(row)
        while cells and cells[-1] is None:
            cells.pop()
        yield cells


def _first_filled(row: list[Any]) -> int:
    return next(at for at, cell in enumerate(row) if cell is not None)


def _text(cell: Any) -> str:
    is_day = isinstance(cell, datetime) and cell.time() == time()
    return as_text(cell.date() if is_day else cell)


def _choose_sheet(source: InputFile, sheets: list[Any], key: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if key is not None:
        [at] = find_names([key], titles)
        if at is None:
            raise source.error(f"no sheet {quoted(key)}. Give --key one of {listing(titles, 10)}.")
        return sheets[at]
    if len(sheets) == 1:
        return sheets[0]
    sizes = [
        sum(cell is not None for row in islice(_values(sheet), 50) for cell in row[1:])
        for sheet in sheets
    ]
    chosen = next(at for at, size in enumerate(sizes) if 4 * size >= max(sizes))
    source.notes.append(
        f"Read the sheet {quoted(titles[chosen])}, of {listing(titles)}. --key chooses another."
    )
    return sheets[chosen]


def read_parquet(source: InputFile, options: ReadOptions) -> Table:
    """Read a Parquet file with the types that it stores."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with parsing(source.path, "Parquet"):
        file = pq.ParquetFile(pa.BufferReader(source.data))
        about = file.metadata
        source.check_shape(about.num_rows, about.num_columns)
        # Constant columns pack into almost nothing, so the count of cells matters too.
        stated = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        size = max(stated, about.num_rows * about.num_columns)
        check_limit("unpacked_bytes", size, str(source.path))
        stored = file.read(use_threads=False)
        stored.validate(full=True)
        frame = stored.to_pandas(use_threads=False, integer_object_nulls=True)
    levels = _index_levels(frame.index)
    row_names = None if levels.columns.empty else levels.squeeze("columns")
    header = list(frame.columns)
    frame = frame.reset_index(drop=True).set_axis(made_unique(header), axis="columns")
    if not options.keep_cells:
        return Table(frame, row_names=row_names)
    levels = levels.drop(columns=frame.columns, errors="ignore")
    layout = Layout(pd.concat([levels, frame], axis="columns"), [*levels, *header])
    return Table(frame, row_names=row_names, layout=layout)


def _index_levels(index: pd.Index) -> pd.DataFrame:
    """Return an index as columns, of which a mere count of the rows has none."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return pd.DataFrame(index=range(len(index)))
    names = made_unique(["index" if name is None else name for name in index.names])
    return index.to_frame(index=False, name=names if index.nlevels > 1 else names[0])
