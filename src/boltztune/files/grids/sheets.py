"""What workbooks and web pages share: choosing a sheet, and taking its cells as a table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boltztune._limits import check_limit
from boltztune.files.grids.grid import Grid, read_grid
from boltztune.files.grids.grid_typing import grid_table
from boltztune.files.grids.headings import Row
from boltztune.files.grids.outline import find_outline
from boltztune.files.source import InputFile
from boltztune.tables.layout import Change, Layout
from boltztune.tables.parsing.cells import as_text
from boltztune.tables.parsing.names import listing, quoted
from boltztune.tables.parsing.withheld import withhold
from boltztune.tables.table import Table

Place = tuple[int, int]  # row and column, from 0
Merged = Iterable[tuple[int, int, int, int]]  # first row, end row, first column, end column


class NewCell(NamedTuple):
    """``like`` is a row whose cell in the same column is known, and so shows the format."""

    value: Any
    like: int | None


NewCells = Mapping[int, Mapping[int, NewCell]]  # by row, and then by column


class Sheet(NamedTuple):
    """``formulas`` tells for each whether it has been calculated."""

    title: str
    is_visible: bool
    rows: Callable[[], Iterable[Sequence[Any]]]
    merged: Callable[[], Merged] = tuple
    formulas: Callable[[], Mapping[Place, bool]] = dict
    patch: Callable[[NewCells], bytes] | None = None
    suffixes: tuple[str, ...] = ()


def _chosen(source: InputFile, sheets: list[Sheet]) -> Sheet:
    """Return the one that ``--key`` names, or else the first visible one that holds a table."""
    if (key := source.options.key) is not None:
        return sheets[source.find_key(key, [sheet.title for sheet in sheets], "sheet")]
    if len(sheets) == 1:
        return sheets[0]
    sizes = [
        sheet.is_visible * sum(cell is not None for x in islice(sheet.rows(), 50) for cell in x[1:])
        for sheet in sheets
    ]
    chosen = next(
        x for x, size in zip(sheets, sizes, strict=True) if 4 * size >= max(sizes) and x.is_visible
    )
    source.note_choice(f"the sheet {quoted(chosen.title)}", len(sheets))
    return chosen


def load_sheet(source: InputFile, sheets: list[Sheet]) -> Sheet:
    """Read one sheet's rows up to their last filled cell. A merged value holds for all its rows."""
    sheet = _chosen(source, sheets)
    rows, width = [], 0
    for row in map(list, sheet.rows()):
        rows.append(_trimmed(row))
        width = max(width, len(row))
        source.check_cells(len(rows), width)
    formulas = dict(sheet.formulas())
    if unknown := [place for place, is_calculated in formulas.items() if not is_calculated]:
        _blank_formulas(source, rows, unknown)
    n_filled = 0
    for top, bottom, left, right in sheet.merged():
        check_limit("rows", len(formulas), str(source.path))
        hidden = product(range(top, min(bottom, len(rows))), range(left, min(right, width)))
        formulas |= dict.fromkeys(islice(hidden, 1, None), True)  # nothing shows in them either
        if top < len(rows) and left < len(rows[top]):
            below = rows[top + 1 : bottom]
            n_filled += len(below)
            check_limit("rows", n_filled, str(source.path))
            for row in filter(None, below):
                row += [None] * (left + 1 - len(row))
                row[left] = rows[top][left]
    if n_filled:
        source.notes.append("A merged cell's value is read in all of its rows.")
    return sheet._replace(rows=lambda: rows, formulas=lambda: formulas)


def _trimmed(row: list[Any]) -> list[Any]:
    while row and row[-1] is None:
        row.pop()
    return row


def _blank_formulas(source: InputFile, rows: list[list[Any]], places: Sequence[Place]) -> None:
    from openpyxl.utils import get_column_letter

    for row, column in places:
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = None
            _trimmed(rows[row])
    shown = listing((f"{get_column_letter(column + 1)}{row + 1}" for row, column in places), 3)
    source.notes.append(
        f"The formulas in {shown} were never calculated, so their values are unknown, and not "
        "zero. Open the file in a spreadsheet, have it recalculate, and save it again."
    )


def sheet_table(source: InputFile, sheet: Sheet, *, is_text: bool = False) -> Table:
    """Take the table from a sheet whose rows are lists."""
    raw: Any = sheet.rows()
    width = max(map(len, raw), default=0)
    # Without a header to show them, empty columns at the left would count as positions.
    left = min((_first_filled(row) for row in raw if row), default=0)
    raw = [(row + [None] * (width - len(row)))[left:] if row else row for row in raw]

    def rows_from(first: int) -> Iterable[Row]:
        return (Row(at, list(map(_text, x))) for at, x in enumerate(raw[first - 1 :], first))

    outline = find_outline(source, rows_from(1))
    grid = read_grid(source, rows_from(outline.first_line), outline)
    table = grid_table(source, grid, "\t" if is_text else None)
    if formulas := sheet.formulas():
        _withhold_formulas(table.values, grid, left, formulas)
    if is_text or table.layout is None:
        return table

    def cells() -> pd.DataFrame:
        rows = [raw[line - 1] for line in grid.lines]
        return pd.DataFrame(
            {x: [row[at] for row in rows] for x, at in grid.places.items()}, dtype=object
        )

    def patch(changes: Sequence[Change]) -> bytes:
        assert sheet.patch is not None
        new: dict[int, dict[int, NewCell]] = {}
        for name, rows, values in changes:
            known = grid.lines[pd.notna(values_read[name]).to_numpy()]
            like, column = int(known[0]) - 1 if len(known) else None, grid.places[name] + left
            for line, value in zip(grid.lines[rows].tolist(), values, strict=True):
                new.setdefault(line - 1, {})[column] = NewCell(value, like)
        return sheet.patch(new) if new else source.data

    values_read = table.values
    layout = Layout(cells, grid.header, patch=sheet.patch and patch, suffixes=sheet.suffixes)
    return replace(table, layout=layout)


def _withhold_formulas(values: Any, grid: Grid, left: int, formulas: Iterable[Place]) -> None:
    """A formula that gives no value is the user's work all the same."""
    rows, columns = np.array(list(formulas)).T
    for name in values:
        is_formula = np.isin(grid.lines - 1, rows[columns == grid.places[name] + left])
        if (empty := is_formula & values[name].isna().to_numpy()).any():
            values[name] = withhold(values[name], empty)


def _first_filled(row: list[Any]) -> int:
    return next(at for at, cell in enumerate(row) if cell is not None)


def _text(cell: Any) -> str:
    is_day = isinstance(cell, datetime) and cell.time() == time()
    return as_text(cell.date() if is_day else cell)
