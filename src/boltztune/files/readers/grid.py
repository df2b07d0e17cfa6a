"""From rows of text cells, of a delimited file or a spreadsheet, to a table of typed columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boltztune.files.options import ReadOptions
from boltztune.files.readers.headings import Row, Top, find_top
from boltztune.files.readers.source import InputFile
from boltztune.tables.cells import GAPS, decimal_marks, interpret, na_may_be_a_code, unescaped
from boltztune.tables.names import listing, made_unique, quoted
from boltztune.tables.table import Layout, Table

_SAMPLE_ROWS = 200
_CHUNK_CELLS = 2**21
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.I)
_COMMENT_SIGN = re.compile(r"^# (?!of )")  # NumPy's savetxt writes one; "# of rooms" is a name
_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?")


@dataclass
class Grid:
    """The data rows' cells column by column, each row's line, and each column's place."""

    columns: dict[Any, pa.ChunkedArray]
    lines: np.ndarray
    places: dict[Any, int]
    header: list[str] | None


def read_grid(source: InputFile, rows: Iterable[Row], options: ReadOptions) -> Grid:
    """Find the table among the rows, and check that they all have its width."""
    skipped = options.skip_rows or 0
    empty_lines: list[int] = []
    rest = _filled((row for row in rows if row.line > skipped), empty_lines)
    sample: list[Row] = []
    for row in rest:
        source.check_shape(1, len(row.cells))
        sample.append(row)
        if len(sample) == _SAMPLE_ROWS or (
            len(sample) > 8 and len(sample) * len(row.cells) > _CHUNK_CELLS
        ):
            break
    if not sample:
        raise source.error("no rows with values. Check the file, and --skip-rows if given.")
    stripped = [Row(row.line, [cell.strip() for cell in row.cells]) for row in sample]
    top = find_top(source, stripped, options)
    _note_top(source, stripped, top)
    header = None if top.header is None else _header_cells(source, stripped, top)
    data = _checked(source, chain(sample[top.start :], rest), top, header)
    if header is not None and _is_unlike_data(header, stripped[top.start :]):
        data = _without_repeats(source, data, header)
    columns, lines = _transposed(source, data, top.width)
    if not len(lines):
        raise source.error("a header but no data rows. If that row is data, pass --no-header.")
    if within := [line for line in empty_lines if lines[0] < line < lines[-1]]:
        source.notes.append(
            f"Skipped as empty: line {listing(within, 3)}. To keep such a row, write NA in it."
        )
    return _named(source, columns, lines, header, options)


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
    # NumPy's savetxt writes the header as a comment.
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
    source: InputFile, rows: Iterable[Row], top: Top, header: list[str] | None
) -> Iterator[Row]:
    """Yield the data rows at full width."""
    span = max(top.span, Row(0, header or []).extent)
    for line, cells in rows:
        if len(cells) != top.width:
            if len(cells) < span or any(map(str.strip, cells[top.width :])):
                has = f"the header has {span} columns" if header else f"other rows have {span}"
                advice = (
                    "Leave a cell empty for each gap, and check that the file is not cut off."
                    if len(cells) < span
                    else "Put quotes around text that contains the delimiter."
                )
                raise source.error(f"{len(cells)} values, but {has}. {advice}", line)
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
    """Name the columns, and drop a totals row and what trailing separators leave behind."""
    if _ends_in_totals(columns):
        source.notes.append(f"Line {lines[-1]} holds totals and is skipped.")
        columns, lines = [column[:-1] for column in columns], lines[:-1]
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


def _ends_in_totals(columns: Sequence[pa.ChunkedArray]) -> bool:
    if len(columns[0]) < 3:
        return False
    last = [column[-1].as_py().strip() for column in columns[:_SAMPLE_ROWS]]
    words = [at for at, cell in enumerate(last) if cell not in GAPS and not decimal_marks(cell)]
    if len(words) != 1 or not _TOTALS.fullmatch(last[words[0]]) or sum(map(bool, last)) < 2:
        return False
    return bool(pc.sum(pc.equal(columns[words[0]], columns[words[0]][-1])).as_py() == 1)


class _DecimalMark:
    """Settles a column such as 1,234 by the flag, the other columns, training, or the delimiter."""

    def __init__(self, source: InputFile, grid: Grid, options: ReadOptions, delimiter: str | None):
        self._source, self._grid, self._delimiter = source, grid, delimiter
        self._given, self._earlier = options.decimal, options.like.decimal

    @cached_property
    def _evident(self) -> set[str]:
        samples = (column[:1000].to_pylist() for column in self._grid.columns.values())
        texts = {cell.strip() for sample in samples for cell in sample}
        return {marks[0] for marks in map(decimal_marks, texts) if len(marks) == 1}

    def settle(self, name: Any, example: str) -> str:
        if self._given:
            return self._given
        if "," not in example and self._delimiter in (",", None):
            return "."
        if len(self._evident) == 1:
            return next(iter(self._evident))
        if self._earlier:
            return self._earlier
        if "," not in example and self._delimiter != ";":
            return "."
        at = pc.index(pc.match_substring(self._grid.columns[name], example), True).as_py()
        raise self._source.error(
            f"in column {quoted(name)}, {example} may have decimals or a thousands separator. "
            "Name the decimal mark: --decimal point or --decimal comma.",
            int(self._grid.lines[at]),
        )


def grid_table(source: InputFile, grid: Grid, options: ReadOptions, delimiter: str | None) -> Table:
    """Type the columns, and set apart the row names that pandas or R wrote."""
    mark = _DecimalMark(source, grid, options, delimiter)
    typed, marks, units = {}, set(), {}
    for name, column in grid.columns.items():
        coded = column.combine_chunks().dictionary_encode()
        texts = [text.strip() for text in coded.dictionary.to_pylist()]
        typed[name], numbers = interpret(
            coded.indices.to_numpy(),
            texts,
            lambda example, name=name: mark.settle(name, example),  # type: ignore[misc]
            options.missing or (),
            options.not_missing or (),
        )
        is_settled = "NA" in [*(options.missing or ()), *(options.not_missing or ())]
        if numbers is None and not is_settled and na_may_be_a_code(texts):
            source.notes.append(
                f"NA is read as a gap in column {quoted(name)}. If it is a code like the others, "
                "pass --not-missing NA."
            )
        if numbers is not None:
            marks.add(numbers.decimal)
            if numbers.unit:
                units[str(name)] = numbers.unit
    if "," in marks:
        source.notes.append("Numbers have a decimal comma.")
    source.notes += [f"Column {quoted(name)} is in {unit}." for name, unit in units.items()]

    row_names = None
    for name, own in zip(list(typed)[:-1], grid.header or [], strict=False):
        if not _INDEX_NAME.fullmatch(own):
            break
        cells = pd.Series(typed[name], name=name)
        if not (cells.is_unique or cells.dtype.kind == "i") or cells.dtype.kind == "f":
            break
        source.notes.append("An unnamed first column is an index, not a feature.")
        row_names = cells.rename("index") if row_names is None else row_names
        del typed[name]

    layout = None
    if options.keep_cells:
        text = {
            name: column.to_numpy(zero_copy_only=False) for name, column in grid.columns.items()
        }
        decimal = options.decimal or ("," if "," in marks else ".")
        layout = Layout(pd.DataFrame(text, dtype=object), grid.header, delimiter, decimal)
    schema: dict[str, Any] = {"units": units} if units else {}
    if "," in marks:
        schema["decimal"] = ","
    values = pd.DataFrame(typed, copy=False)
    return Table(values, row_names=row_names, schema=schema, layout=layout)
