"""What workbooks and web pages share: choosing a sheet, and taking its cells as a table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from boltztune._limits import check_limit
from boltztune.files.grids.grid import read_grid
from boltztune.files.grids.grid_typing import grid_table
from boltztune.files.grids.headings import Row
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.cells import as_text
from boltztune.tables.names import quoted
from boltztune.tables.table import Layout, Table

Merged = Iterable[tuple[int, int, int, int]]  # first row, end row, first column, end column


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    rows: Callable[[], Iterable[Sequence[Any]]]
    merged: Callable[[], Merged]


def _choose(source: InputFile, sheets: list[Sheet], key: str | None) -> Sheet:
    """Return the one that ``key`` names, or else the first visible one that holds a table."""
    titles = [sheet.title for sheet in sheets]
    if key is not None:
        return sheets[source.find_key(key, titles, "sheet")]
    if len(sheets) == 1:
        return sheets[0]
    sizes = [
        sheet.is_visible * sum(cell is not None for x in islice(sheet.rows(), 50) for cell in x[1:])
        for sheet in sheets
    ]
    chosen = next(
        x for x, size in zip(sheets, sizes, strict=True) if 4 * size >= max(sizes) and x.is_visible
    )
    source.note_choice(f"the sheet {quoted(chosen.title)}", titles)
    return chosen


def chosen_cells(source: InputFile, sheets: list[Sheet], key: str | None) -> list[list[Any]]:
    """Return each row up to its last filled cell. A merged cell's value holds for all its rows."""
    sheet, rows, width = _choose(source, sheets, key), [], 0
    for row in map(list, sheet.rows()):
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        source.check_cells(len(rows), width)
    n_filled = 0
    for top, bottom, left, _ in sheet.merged():
        if top < len(rows) and left < len(rows[top]):
            below = rows[top + 1 : bottom]
            n_filled += len(below)
            check_limit("rows", n_filled, str(source.path))
            for row in filter(None, below):
                row += [None] * (left + 1 - len(row))
                row[left] = rows[top][left]
    if n_filled:
        source.notes.append("A merged cell's value is read in all of its rows.")
    return rows


def sheet_table(
    source: InputFile, raw: list[list[Any]], options: ReadOptions, *, is_text: bool = False
) -> Table:
    width = max(map(len, raw), default=0)
    # Without a header to show them, empty columns at the left would count as positions.
    left = min((_first_filled(row) for row in raw if row), default=0)
    raw = [(row + [None] * (width - len(row)))[left:] if row else row for row in raw]
    rows = (Row(line, [_text(cell) for cell in row]) for line, row in enumerate(raw, 1))
    grid = read_grid(source, rows, options)
    if is_text:
        return grid_table(source, grid, options, "\t")
    table = grid_table(source, grid, replace(options, keep_cells=False), None)
    if not options.keep_cells:
        return table
    cells = {name: [raw[line - 1][at] for line in grid.lines] for name, at in grid.places.items()}
    return replace(table, layout=Layout(pd.DataFrame(cells, dtype=object), grid.header))


def _first_filled(row: list[Any]) -> int:
    return next(at for at, cell in enumerate(row) if cell is not None)


def _text(cell: Any) -> str:
    is_day = isinstance(cell, datetime) and cell.time() == time()
    return as_text(cell.date() if is_day else cell)
