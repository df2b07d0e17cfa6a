"""From rows of text cells, of a delimited file or a spreadsheet, to the columns of its data."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boltztune._errors import InputError
from boltztune.files.grids.footers import MOST_NOTES, count_notes, summary_rows
from boltztune.files.grids.headings import Row
from boltztune.files.grids.outline import Outline
from boltztune.files.source import InputFile
from boltztune.tables.parsing.names import listing, made_unique

Columns = list[pa.ChunkedArray]
# Splits all lines from a given one on into so many columns at once, or declines with None.
Bulk = Callable[[int, int], Columns | None]

_CHUNK_CELLS = 2**21
_COMMENT_SIGN = re.compile(r"^# (?!of )")  # NumPy's savetxt writes one; "# of rooms" is a name


@dataclass
class Grid:
    """The data rows' cells column by column, each row's line, and each column's place."""

    columns: dict[Any, pa.ChunkedArray]
    lines: np.ndarray
    places: dict[Any, int]
    header: list[str] | None

    def texts(self) -> dict[Any, np.ndarray]:
        return {name: x.to_numpy(zero_copy_only=False).copy() for name, x in self.columns.items()}


def read_grid(
    source: InputFile, rows: Iterable[Row], outline: Outline, bulk: Bulk | None = None
) -> Grid:
    """Read the rows from the outline's first line on, and check that they all have its width."""
    first, header, repeatable = outline.first_line, outline.header, outline.repeatable
    empty_lines, misfits = list[int](), dict[int, InputError]()
    columns = bulk(first, outline.width) if bulk else None
    if columns is not None and not _has_odd_rows(columns, repeatable):
        source.check_shape(len(columns[0]), outline.width)
        lines = np.arange(first, first + len(columns[0]))
    else:
        data = _checked(source, _filled(rows, empty_lines), outline, misfits)
        data = _without_repeats(source, data, repeatable) if repeatable else data
        columns, lines = _transposed(source, data, outline.width)
    columns, lines = _without_footing(source, columns, lines, empty_lines)
    if misfits and min(misfits) <= lines[-1]:
        raise misfits[min(misfits)]
    if within := [line for line in empty_lines if lines[0] < line < lines[-1]]:
        source.notes.append(
            f"Skipped as empty: line {listing(within, 3)}. To keep such a row, write NA in it."
        )
    return _named(source, columns, lines, header)


def _has_odd_rows(columns: Columns, header: list[str] | None) -> bool:
    """Tell whether a row may be empty or repeat the header."""
    for texts in ([""] * len(columns), header or ()):
        alike = np.full(len(columns[0]), bool(texts))
        for column, text in zip(columns, texts, strict=False):
            alike &= pc.equal(pc.utf8_trim_whitespace(column), text).to_numpy()
            if not alike.any():
                break
        if alike.any():
            return True
    return False


def _without_footing(
    source: InputFile, columns: Columns, lines: np.ndarray, empty: list[int]
) -> tuple[Columns, np.ndarray]:
    count = source.options.skip_footer if source.has_end else 0
    if len(lines) <= (count or 0):
        raise source.error("no data rows are left. Check the file, and --skip-footer if given.")
    start, end, advice = 0, len(lines) - (count or 0), "--skip-footer 0 keeps every row."
    if source.options.skip_footer is None:
        if source.has_end:
            end -= count_notes(columns, set(np.searchsorted(lines, empty).tolist()))
        if end < len(lines):
            source.notes.append(f"Left out as notes, from line {lines[end]} on. {advice}")
        if summaries := summary_rows(columns, end, source):
            source.notes.append(f"Left out as totals: line {listing(lines[summaries])}. {advice}")
            start, end = (1, end) if summaries == [0] else (0, summaries[0])
    if end - start == len(lines):
        return columns, lines
    return [column[start:end] for column in columns], lines[start:end]


def _filled(rows: Iterable[Row], empty_lines: list[int]) -> Iterator[Row]:
    """Yield the rows that hold something, and list the lines of the others."""
    for row in rows:
        if any(map(str.strip, row.cells)):
            yield row
        else:
            empty_lines.append(row.line)


def _checked(
    source: InputFile,
    rows: Iterable[Row],
    outline: Outline,
    misfits: dict[int, InputError],
) -> Iterator[Row]:
    """Yield the rows at full width. Those that do not fit may still be notes at the end."""
    header, width = outline.header, outline.width
    span = max(outline.span, Row(0, header or []).extent)
    n_since = 0
    for line, cells in rows:
        n_since += bool(misfits)
        if n_since > MOST_NOTES:
            raise misfits[min(misfits)]
        if len(cells) != width:
            if len(cells) < span or any(map(str.strip, cells[width:])):
                has = f"the header has {span} columns" if header else f"other rows have {span}"
                advice = (
                    "Leave a cell empty for each gap, and check that the file is not cut off."
                    if len(cells) < span
                    else "Put quotes around text that contains the delimiter."
                )
                misfits[line] = source.error(f"{len(cells)} values, but {has}. {advice}", line)
            cells = (cells + [""] * width)[:width]
        yield Row(line, cells)


def _without_repeats(source: InputFile, rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Files that were joined repeat their header."""
    for row in rows:
        if row.cells == header:
            source.notes.append(f"Line {row.line} repeats the header and is skipped.")
        else:
            yield row


def _transposed(
    source: InputFile, rows: Iterator[Row], width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Move the cells into Arrow arrays in chunks, since Python strings take ten times the room."""
    parts: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    while chunk := list(islice(rows, max(1, _CHUNK_CELLS // max(width, 16)))):
        lines += [row.line for row in chunk]
        source.check_shape(len(lines), width)
        flat = pa.array(list(chain.from_iterable(row.cells for row in chunk)), pa.string())
        by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
        for at, part in enumerate(parts):
            part.append(by_column.slice(at * len(chunk), len(chunk)))
    return [pa.chunked_array(part, pa.string()) for part in parts], np.array(lines)


def _named(
    source: InputFile, columns: list[pa.ChunkedArray], lines: np.ndarray, header: list[str] | None
) -> Grid:
    """Name the columns, and drop what trailing separators leave behind."""
    places = list(range(len(columns)))
    if header is None:
        least = max(1, len(source.options.like.names))
        while len(places) > least and _is_blank(columns[places[-1]]):
            places.pop()
        names: list[Any] = places
    else:
        places = [at for at in places if header[at] or not _is_blank(columns[at])]
        header = [header[at] for at in places]
        names = _names(source, header)
    kept = dict(zip(names, places, strict=True))
    return Grid({name: columns[at] for name, at in kept.items()}, lines, kept, header)


def _names(source: InputFile, header: list[str]) -> list[Any]:
    if header:
        uncommented = _COMMENT_SIGN.sub("", header[0])
        if uncommented not in header:
            header = [uncommented, *header[1:]]
    positions = [name for name in header if name]
    if positions == [str(at) for at in range(len(positions))] and len(header) - len(positions) < 2:
        return [int(name) if name else "" for name in header]
    given = [name or f"Unnamed: {at}" for at, name in enumerate(header)]
    names = made_unique(given)
    renamed = [name for name, old in zip(names, given, strict=True) if name != old]
    if renamed:
        source.notes.append(f"Repeated column names are told apart as {listing(renamed)}.")
    return names


def _is_blank(column: pa.ChunkedArray) -> bool:
    return not any(cell.strip() for cell in pc.unique(column).to_pylist())
