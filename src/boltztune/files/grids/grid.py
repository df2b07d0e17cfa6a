"""From rows of text cells, of a delimited file or a spreadsheet, to the columns of its data."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boltztune._errors import InputError
from boltztune.files.grids.footings import MOST_NOTES, count_notes, summary_rows
from boltztune.files.grids.headings import Row, Top, find_top
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.cells import decimal_marks, unescaped
from boltztune.tables.names import listing, made_unique, quoted

Columns = list[pa.ChunkedArray]
# Splits all lines from a given one on into so many columns at once, or declines with None.
Bulk = Callable[[int, int], Columns | None]

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 2**18
_CHUNK_CELLS = 2**21
_COMMENT_SIGN = re.compile(r"^# (?!of )")  # NumPy's savetxt writes one; "# of rooms" is a name


@dataclass
class Grid:
    """The data rows' cells column by column, each row's line, and each column's place."""

    columns: dict[Any, pa.ChunkedArray]
    lines: np.ndarray
    places: dict[Any, int]
    header: list[str] | None


def read_grid(
    source: InputFile, rows: Iterable[Row], options: ReadOptions, bulk: Bulk | None = None
) -> Grid:
    """Find the table among the rows, and check that they all have its width."""
    skipped = options.skip_rows or 0
    empty_lines: list[int] = []
    rest = _filled((row for row in rows if row.line > skipped), empty_lines)
    sample: list[Row] = []
    for row in rest:
        source.check_shape(1, len(row.cells))
        sample.append(row)
        if len(sample) == _SAMPLE_ROWS or (
            len(sample) > 8 and len(sample) * len(row.cells) > _SAMPLE_CELLS
        ):
            break
    if not sample:
        raise source.error("no rows with values. Check the file, and --skip-rows if given.")
    stripped = [Row(row.line, [cell.strip() for cell in row.cells]) for row in sample]
    top = find_top(source, stripped, options)
    _note_top(source, stripped, top)
    header = None if top.header is None else _header_cells(source, stripped, top)
    if top.start == len(sample):
        raise source.error("a header but no data rows. If that row is data, pass --no-header.")
    first, misfits = sample[top.start].line, dict[int, InputError]()
    repeatable = header if header and _is_unlike_data(header, stripped[top.start :]) else None
    columns = bulk(first, top.width) if bulk else None
    if columns is not None and not _has_odd_rows(columns, repeatable):
        source.check_shape(len(columns[0]), top.width)
        lines = np.arange(first, first + len(columns[0]))
    else:
        data = _checked(source, chain(sample[top.start :], rest), top, header, misfits)
        data = _without_repeats(source, data, repeatable) if repeatable else data
        columns, lines = _transposed(source, data, top.width)
    columns, lines = _without_footing(source, columns, lines, empty_lines, options.skip_footer)
    if misfits and min(misfits) <= lines[-1]:
        raise misfits[min(misfits)]
    if within := [line for line in empty_lines if lines[0] < line < lines[-1]]:
        source.notes.append(
            f"Skipped as empty: line {listing(within, 3)}. To keep such a row, write NA in it."
        )
    return _named(source, columns, lines, header, options)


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
    source: InputFile, columns: Columns, lines: np.ndarray, empty: list[int], count: int | None
) -> tuple[Columns, np.ndarray]:
    if len(lines) <= (count or 0):
        raise source.error("no data rows are left. Check the file, and --skip-footer if given.")
    start, end, advice = 0, len(lines) - (count or 0), "--skip-footer 0 keeps every row."
    if count is None:
        end -= count_notes(columns, set(np.searchsorted(lines, empty).tolist()))
        if end < len(lines):
            shown = next(text for column in columns if (text := column[end].as_py().strip()))
            source.notes.append(
                f"Left out as notes, from line {lines[end]} on: {quoted(shown)}. {advice}"
            )
        if summaries := summary_rows(columns, end):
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


def _note_top(source: InputFile, rows: Sequence[Row], top: Top) -> None:
    skipped = [row for at, row in enumerate(rows[: top.start]) if at != top.header]
    if skipped:
        shown = listing((" ".join(filter(None, row.cells)) for row in skipped), 2)
        source.notes.append(f"Skipped above the data: {shown}. --skip-rows sets how many lines.")
    if top.header is None:
        source.notes.append(
            "No header; columns are numbered from 0. If there is one, pass --header."
        )
    else:
        line, cells = rows[top.header]
        source.notes.append(
            f"Line {line} is the header ({listing(filter(None, cells), 3)}). "
            "If it is data, pass --no-header."
        )


def _header_cells(source: InputFile, rows: Sequence[Row], top: Top) -> list[str]:
    assert top.header is not None
    line, cells = rows[top.header]
    # Between spaces, the comment sign of NumPy's savetxt is a cell of its own.
    if cells[0] == "#" and len(cells) == top.width + 1:
        cells = cells[1:]
    cells = [unescaped(cell) for cell in cells]
    firsts = [row.cells[0] for row in rows[top.start :]]
    counted = firsts == [str(number + 1) for number in range(len(firsts))]
    worded = len(set(firsts)) == len(firsts) and not any(map(decimal_marks, firsts))
    if len(cells) == top.span - 1 > 1 and (counted or worded):
        source.notes.append("The header is one name short, so the first column holds row names.")
        cells = ["", *cells]
    extent = Row(line, cells).extent
    if extent > top.width or len(cells) < top.span:
        raise source.error(
            f"the header has {extent} names, but the rows have {top.span} values. Correct it, "
            "or pass --delimiter, or --skip-rows if this line is no header.",
            line,
        )
    return (cells + [""] * top.width)[: top.width]


def _checked(
    source: InputFile,
    rows: Iterable[Row],
    top: Top,
    header: list[str] | None,
    misfits: dict[int, InputError],
) -> Iterator[Row]:
    """Yield the rows at full width. Those that do not fit may still be notes at the end."""
    span = max(top.span, Row(0, header or []).extent)
    n_since = 0
    for line, cells in rows:
        n_since += bool(misfits)
        if n_since > MOST_NOTES:
            raise misfits[min(misfits)]
        if len(cells) != top.width:
            if len(cells) < span or any(map(str.strip, cells[top.width :])):
                has = f"the header has {span} columns" if header else f"other rows have {span}"
                advice = (
                    "Leave a cell empty for each gap, and check that the file is not cut off."
                    if len(cells) < span
                    else "Put quotes around text that contains the delimiter."
                )
                misfits[line] = source.error(f"{len(cells)} values, but {has}. {advice}", line)
            cells = (cells + [""] * top.width)[: top.width]
        yield Row(line, cells)


def _is_unlike_data(header: list[str], rows: Sequence[Row]) -> bool:
    """Tell whether some name is neither a number nor a value of its own column."""
    others = [row.cells for row in rows if row.cells != header]
    return any(
        name and not decimal_marks(name) and all(row[at : at + 1] != [name] for row in others)
        for at, name in enumerate(header)
    )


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
    source: InputFile,
    columns: list[pa.ChunkedArray],
    lines: np.ndarray,
    header: list[str] | None,
    options: ReadOptions,
) -> Grid:
    """Name the columns, and drop what trailing separators leave behind."""
    places = list(range(len(columns)))
    if header is None:
        while len(places) > max(1, len(options.like.names)) and _is_blank(columns[places[-1]]):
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
