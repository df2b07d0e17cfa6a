"""From a grid of text cells to a table of typed columns."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from boltztune._masking import QUOTING
from boltztune.files.grids.grid import Grid
from boltztune.files.grids.numbers import plain_numbers, read_column
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.layout import Layout
from boltztune.tables.parsing.cells import FEW_VALUES, decimal_marks, is_bound, na_may_be_a_code
from boltztune.tables.parsing.interpreting import AmbiguousNumber, Marks, Numbers
from boltztune.tables.parsing.names import find_names, listing, quoted
from boltztune.tables.parsing.places import na_is_a_place
from boltztune.tables.table import Table
from boltztune.tables.typing.rules import are_round

_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?")
_CELLS_FOR_EVIDENCE, _COLUMNS_FOR_EVIDENCE = 10_000, 500


def grid_table(source: InputFile, grid: Grid, delimiter: str | None) -> Table:
    """Type the columns, and set apart the row names that pandas or R wrote."""
    options = source.options
    marks = _marks(grid, options, delimiter)
    missing = options.missing or ()
    answers_of = _answers(grid, options)
    typed, spellings = {}, dict[Any, Numbers | list[str]]()
    plain = {} if missing or any(answers_of.values()) else plain_numbers(grid.columns, marks)

    def read(name: Any, *more_gaps: str) -> tuple[Any, Numbers | list[str]]:
        own = replace(marks, known_size=options.like.sizes.get(name))
        return read_column(grid.columns[name], own, [*missing, *more_gaps], answers_of[name])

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
    with_na = [x for x, texts in spellings.items() if isinstance(texts, list) and "NA" in texts]
    places = [x for x in with_na if na_is_a_place(spellings[x])]  # type: ignore[arg-type]
    if places and _has_na_for_gaps(grid, places):
        typed |= {x: read(x, "NA")[0] for x in places if "NA" not in answers_of[x]}
    if "NA" not in missing:
        _note_na(source, {x: spellings[x] for x in with_na if "NA" not in answers_of[x]}, typed)
    schema, whole = _note_spellings(source, spellings), dict(typed)
    row_names = _take_row_names(source, typed, grid.header or [])
    if grid.header is None and len(typed) > 2 and _are_repeated_ids(typed[0]):
        source.notes.append("Column 0 looks like ids that repeat, and is left out (--schema).")
        schema["columns"] = {0: "identifier"}

    layout = None
    if options.keep_cells:
        decimal = options.decimal or schema.get("decimal", ".")
        layout = Layout(
            lambda: pd.DataFrame(grid.texts(), dtype=object),
            grid.header,
            pd.DataFrame(whole, copy=False),
            delimiter,
            decimal,
        )
    return Table(pd.DataFrame(typed, copy=False), row_names=row_names, schema=schema, layout=layout)


def _answers(grid: Grid, options: ReadOptions) -> dict[Any, list[str]]:
    """Return each column's texts that are values, by the user's word or as in training."""
    known, names = options.like.answers, list(grid.columns)
    trained = dict(zip(find_names(list(known), names), known.values(), strict=True))
    return {x: [*(options.not_missing or ()), *trained.get(at, ())] for at, x in enumerate(names)}


def _has_na_for_gaps(grid: Grid, places: Collection[Any]) -> bool:
    others = (cells for name, cells in grid.columns.items() if name not in places)
    return any(pc.any(pc.equal(pc.utf8_trim_whitespace(x), "NA")).as_py() for x in others)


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


def _note_na(source: InputFile, texts: dict[Any, Any], typed: dict[Any, Any]) -> None:
    unclear = [name for name, own in texts.items() if na_may_be_a_code(own)]
    if gaps := [name for name in unclear if "NA" not in set(pd.unique(typed[name]))]:
        source.notes.append(
            f"NA is read as a gap in column {listing(gaps)}. If it is a code like the others, "
            "pass --not-missing NA."
        )
    if places := [name for name in unclear if name not in gaps]:
        source.notes.append(
            f"NA is read as a place like the others in column {listing(places)}. If it marks a "
            "gap, pass --missing NA."
        )


def _note_spellings(source: InputFile, spellings: dict[Any, Numbers | list[str]]) -> dict[str, Any]:
    """Say what was reinterpreted, and return what a later file has to share."""
    schema: dict[str, Any] = {}
    notes: dict[str, list[Any]] = defaultdict(list)
    for name, spelling in spellings.items():
        if isinstance(spelling, list):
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
        if gaps := [text for text in spelling.gaps if not is_bound(text)]:
            notes[f"Read as gaps in \0: {listing(gaps, 3)}."].append(name)
        if bounds := list(filter(is_bound, spelling.gaps)):
            notes[
                f"Bounds in \0 are neither used nor filled.{QUOTING}{listing(bounds, 3)}."
            ].append(name)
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
