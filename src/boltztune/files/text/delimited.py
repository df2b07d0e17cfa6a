"""Reading delimited text in a known dialect."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from boltztune.files.grids.grid import Columns, Grid, read_grid
from boltztune.files.grids.grid_typing import grid_table
from boltztune.files.source import InputFile
from boltztune.files.text.delimited_cells import DelimitedCells
from boltztune.files.text.dialect import Dialect, data_rows, sniff
from boltztune.tables.table import Table

_LINE_END = re.compile(rb"\r\n?|\n")


def read_delimited(source: InputFile, dialect: Dialect | None = None) -> Table:
    """Read text whose cells are parted by commas, semicolons, tabs, bars or spaces."""
    dialect = dialect or sniff(source)
    grid = delimited_grid(source, dialect)
    table = grid_table(source, grid, dialect.delimiter if dialect.is_usual else ",")
    if table.layout is None:
        return table
    cells = DelimitedCells(source, dialect.delimiter, grid)
    suffixes = [".txt", ".data", ".dat", source.suffix]
    suffixes += {"\t": [".tsv"], " ": []}.get(dialect.delimiter, [".csv"])
    layout = replace(
        table.layout,
        load_cells=cells.as_they_stand,
        patch=cells.patched,
        lines=grid.lines,
        suffixes=tuple(x for x in suffixes if not x.startswith(".xls")),
    )
    return replace(table, layout=layout)


def delimited_grid(source: InputFile, dialect: Dialect) -> Grid:
    bulk = partial(_split_at_once, source, dialect.delimiter)
    return read_grid(source, data_rows(source, dialect), dialect.outline, bulk)


def _split_at_once(
    source: InputFile, delimiter: str, first_line: int, width: int
) -> Columns | None:
    """The fast twin of ``data_rows``, for a text in which each line is one tidy row."""
    text, mark = source.utf8, delimiter.encode()
    if len(mark) != 1:
        return None
    start, end = 0, len(text)
    for _ in range(first_line - source.first_line):
        start = _LINE_END.search(text, start).end()  # type: ignore[union-attr]
    while text[end - 1] in b"\r\n":
        end -= 1
    # Searching for one byte is much quicker than for several.
    oddities = [b"\x1a", "\ufeff".encode(), b"```", *([b"\t"] if mark == b" " else [])]
    if any(text.find(odd[:1], start) >= 0 <= text.find(odd, start) for odd in oddities):
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:end]),
            arrow_csv.ReadOptions(column_names=names, block_size=2**24 + 2**12 * width),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except (pa.ArrowInvalid, ValueError):
        return None
    columns: Any = table.columns
    if mark == b" ":  # where an empty cell is only a further space
        if any(pc.any(pc.equal(column, "")).as_py() for column in columns):
            return None
    elif text.find(b" ", start) >= 0:
        columns = [pc.ascii_ltrim(column, " ") for column in columns]
    if text.find(b'"', start) >= 0:
        columns = list(map(_unquoted, columns))
    return None if any(column is None for column in columns) else columns


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return None unless all quotes stand in pairs around whole cells."""
    n_quotes = pc.sum(pc.count_substring(cells, '"')).as_py()
    if not n_quotes:
        return cells
    are_quoted = pc.and_(
        pc.starts_with(cells, '"'), pc.ends_with(pc.utf8_slice_codeunits(cells, 1), '"')
    )
    return pc.ascii_trim(cells, '"') if 2 * pc.sum(are_quoted).as_py() == n_quotes else None
