"""From a grid of text cells to a table of typed columns."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from boltztune.files.grids.grid import Grid
from boltztune.files.grids.numbers import plain_numbers, read_column
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.cells import FEW_VALUES, decimal_marks, na_may_be_a_code
from boltztune.tables.interpreting import AmbiguousNumber, Marks, Numbers
from boltztune.tables.names import listing, quoted
from boltztune.tables.rules import are_round
from boltztune.tables.table import Layout, Table

_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?")
_CELLS_FOR_EVIDENCE, _COLUMNS_FOR_EVIDENCE = 10_000, 500


def grid_table(source: InputFile, grid: Grid, options: ReadOptions, delimiter: str | None) -> Table:
    """Type the columns, and set apart the row names that pandas or R wrote."""
    marks = _marks(grid, options, delimiter)
    gaps = options.missing or (), options.not_missing or ()
    typed, spellings = {}, dict[Any, Numbers | list[str]]()
    plain = {} if any(gaps) else plain_numbers(grid.columns, marks)

    def read(name: Any) -> tuple[Any, Numbers | list[str]]:
        own = replace(marks, known_size=options.like.sizes.get(name))
        return read_column(grid.columns[name], own, *gaps)

    for name, column in grid.columns.items():
        try:
            typed[name], spellings[name] = plain.get(name) or read(name)
        except AmbiguousNumber as doubt:
            at = pc.index(pc.match_substring(column, str(doubt)), True).as_py()
            raise source.error(
                f"in column {quoted(name)}, {doubt} may have decimals or a thousands separator. "
                "Name the decimal mark: --decimal point or --decimal comma.",
                int(grid.lines[at]),
            ) from None
    schema = _note_spellings(source, spellings, is_na_settled="NA" in (*gaps[0], *gaps[1]))
    row_names = _take_row_names(source, typed, grid.header or [])
    if grid.header is None and len(typed) > 2 and _are_repeated_ids(typed[0]):
        source.notes.append("Column 0 looks like ids that repeat, and is left out (--schema).")
        schema["columns"] = {0: "identifier"}

    layout = None
    if options.keep_cells:
        text = {name: x.to_numpy(zero_copy_only=False) for name, x in grid.columns.items()}
        decimal = options.decimal or schema.get("decimal", ".")
        layout = Layout(pd.DataFrame(text, dtype=object), grid.header, delimiter, decimal)
    return Table(pd.DataFrame(typed, copy=False), row_names=row_names, schema=schema, layout=layout)


def _marks(grid: Grid, options: ReadOptions, delimiter: str | None) -> Marks:
    """Settle a column such as 1,234 by the flag, the other columns, training, or the delimiter."""
    columns = list(islice(grid.columns.values(), _COLUMNS_FOR_EVIDENCE))
    n_rows = min(_CELLS_FOR_EVIDENCE // len(columns), 1000)
    texts = {cell.strip() for column in columns for cell in column[:n_rows].to_pylist()}
    marked = (decimal_marks(text) for text in texts if "." in text or "," in text)
    evident = {own[0] for own in marked if len(own) == 1}
    with_comma = evident.pop() if len(evident) == 1 else options.like.decimal
    with_point = "." if delimiter in (",", None) else with_comma
    if with_point is None and delimiter != ";":
        with_point = "."
    return Marks(options.decimal, with_point, with_comma, doubts_prices=not options.like.names)


def _note_spellings(
    source: InputFile, spellings: dict[Any, Numbers | list[str]], *, is_na_settled: bool
) -> dict[str, Any]:
    """Say what was reinterpreted, and return what a later file has to share."""
    schema: dict[str, Any] = {}
    notes: dict[str, list[Any]] = defaultdict(list)
    for name, spelling in spellings.items():
        if isinstance(spelling, list):
            if not is_na_settled and na_may_be_a_code(spelling):
                advice = "If it is a code like the others, pass --not-missing NA."
                notes[f"NA is read as a gap in column \0. {advice}"].append(name)
            continue
        if spelling.decimal == "," and not spelling.assumed:
            schema["decimal"] = ","
        if spelling.unit:
            schema.setdefault("units", {})[str(name)] = spelling.unit
            notes[f"Column \0 is in {spelling.unit}."].append(name)
        if spelling.assumed:
            mark = "comma" if "," in spelling.assumed else "point"
            notes[f"A {mark} separates thousands in \0. If not, pass --decimal {mark}."].append(
                name
            )
        if spelling.gaps:
            notes[f"Read as gaps in \0: {listing(spelling.gaps, 3)}."].append(name)
    if "decimal" in schema:
        source.notes.append("Numbers have a decimal comma.")
    elif any(
        isinstance(x, Numbers) and x.decimal == "," and not x.unit for x in spellings.values()
    ):
        schema["decimal"] = ","
    source.notes += [note.replace("\0", listing(names)) for note, names in notes.items()]
    return schema


def _take_row_names(source: InputFile, typed: dict[Any, Any], header: list[str]) -> Any:
    row_names = None
    for name, own in zip(list(typed)[:-1], header, strict=False):
        if not _INDEX_NAME.fullmatch(own):
            break
        cells = pd.Series(typed[name], name=name)
        if not (cells.is_unique or cells.dtype.kind == "i") or cells.dtype.kind == "f":
            break
        source.notes.append("An unnamed first column is an index, not a feature.")
        row_names = cells.rename("index") if row_names is None else row_names
        del typed[name]
    return row_names


def _are_repeated_ids(values: np.ndarray) -> bool:
    """They count up in runs, or are long and repeat far more often than they have neighbours."""
    if values.dtype.kind != "i":
        return False
    distinct, steps = np.unique(values), np.diff(values)
    n_repeats = len(values) - len(distinct)
    if len(distinct) <= FEW_VALUES or n_repeats < 3:
        return False
    is_no_age_or_year = distinct[0] in (0, 1) or (
        distinct[0] >= 100 and abs(distinct[0] - 2000) > 200
    )
    if steps.min() >= 0 and is_no_age_or_year and np.median(np.diff(distinct)) == 1:
        return n_repeats >= len(distinct)
    n_neighbours = np.count_nonzero(np.diff(distinct) == 1)
    return bool(distinct[0] >= 1e4 and n_repeats > 3 * n_neighbours and not are_round(distinct))
