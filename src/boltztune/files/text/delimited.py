"""Delimited text: finding the delimiter, and splitting the lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from boltztune._limits import check_limit, limit
from boltztune.files.grids.grid import Columns, read_grid
from boltztune.files.grids.grid_typing import grid_table
from boltztune.files.grids.headings import Row, usual_length
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.cells import GAPS, is_number
from boltztune.tables.table import Table

# In order of precedence: a file with semicolons or tabs may well have commas in its numbers.
_NAMES = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    "::": "double colons",
    ",": "commas",
    " ": "spaces",
}
_ONE_COLUMN, _LONG_DELIMITER = "\x1f", "\x1e"
_SAMPLE_CHARACTERS = 2**18
_LINE_END = re.compile(rb"\r\n?|\n")


def read_delimited(source: InputFile, options: ReadOptions) -> Table:
    """Read text whose cells are parted by commas, semicolons, tabs, bars or spaces."""
    lines = _bounded(source, source.lines(options.encoding))
    # Skipped lines become blank ones, which keeps the line numbers right.
    head = ["\n" for _ in islice(lines, options.skip_rows or 0)]
    sample = _sample(lines)
    announced = re.fullmatch(r'"?sep=(.)"?\s*', sample[0]) if sample else None
    if announced:
        sample[0] = "\n"
    delimiter = options.delimiter or (announced[1] if announced else _find_delimiter(sample))
    if delimiter != _ONE_COLUMN:
        source.notes.append(f"Text separated by {_NAMES.get(delimiter, repr(delimiter))}.")
    rows = _rows(source, chain(head, sample, lines), delimiter)
    bulk = partial(_split_at_once, source.utf8(options.encoding), delimiter)
    is_usual = len(delimiter) == 1 and delimiter != _ONE_COLUMN
    return grid_table(
        source, read_grid(source, rows, options, bulk), options, delimiter if is_usual else ","
    )


def _split_at_once(text: bytes, delimiter: str, first_line: int, width: int) -> Columns | None:
    """The fast twin of ``_rows``, for a text in which each line is one tidy row."""
    mark = delimiter.encode()
    if len(mark) != 1:
        return None
    start, end = 0, len(text)
    for _ in range(first_line - 1):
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


def _bounded(source: InputFile, lines: Iterable[str]) -> Iterator[str]:
    """Refuse a line with too many cells before it is split into as many objects."""
    most, is_quoted = limit("columns"), False
    for line in lines:
        if len(line) > most:
            cells = max(line.count(mark) for mark in "\t;|,") or len(line.split(None, most))
            check_limit("columns", cells, str(source.path))
        # MS-DOS ends a file with Ctrl-Z, and joined files have byte-order marks within.
        line = line.lstrip("\ufeff").rstrip("\x1a")
        # Text copied from a web page may bring its code fence along, outside any cell.
        yield "\n" if line.startswith("```") and not is_quoted else line
        is_quoted ^= line.count('"') % 2 == 1


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) >= 100 or (len(sample) >= 8 and size > _SAMPLE_CHARACTERS):
            break
    return sample


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool) -> Any:
    if len(delimiter) > 1:
        lines = (line.replace(delimiter, _LONG_DELIMITER) for line in lines)
        return _reader(lines, _LONG_DELIMITER, strict=strict)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        # The csv module takes spaces before an opening quote, but none after a closing one.
        padding = re.compile(rf'(?<!")" +(?={re.escape(delimiter)}|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_delimiter(sample: list[str]) -> str:
    """Choose the delimiter that gives most lines the same number of cells, above one."""
    lines = [line for line in sample if line.strip()]
    if _is_one_column_of_decimals(lines):
        return _ONE_COLUMN
    scores = {}
    for delimiter in _NAMES:
        if not any(delimiter in line or (delimiter == " " and "\t" in line) for line in lines):
            continue
        try:
            rows = [row for row in _reader(lines, delimiter, strict=False) if row]
        except csv.Error:
            continue
        width, count = usual_length([len(row) for row in rows] or [1])
        cells = [cell.strip() for row in rows[-10:] for cell in row[:50] if cell.strip()]
        numeric = sum(is_number(cell) or cell in GAPS for cell in cells) / max(1, len(cells))
        # Spaces also occur within text, so they need more evidence than the others.
        if width > 1 and (delimiter != " " or _parts_a_table(rows, width, count)):
            scores[delimiter] = (count / len(rows), numeric)
    if not scores:
        return _ONE_COLUMN
    best = max(scores, key=lambda delimiter: scores[delimiter][0])
    others = [delimiter for delimiter in scores if delimiter != " " and scores[delimiter][0] > 0.5]
    if best == " " and others and scores[" "][1] <= scores[others[0]][1]:
        return others[0]
    # In "1,5 2,5" commas part every line alike too, but only spaces leave numbers.
    return " " if best == "," and scores.get(" ", (0, 0)) > scores[","] else best


def _parts_a_table(rows: list[list[str]], width: int, count: int) -> bool:
    full = [row[:50] for row in rows if len(row) == width]
    has_numbers = any(
        sum(is_number(cell) or cell in GAPS for cell in column) >= len(column) / 2
        for column in zip(*full, strict=True)
    )
    # Under a single name, "12 kg" is one value.
    under_one_name = len(rows) > 1 and len(rows[0]) == 1 and len(rows[1]) == width == 2
    is_headed = not any(map(is_number, full[0]))
    return count == len(rows) or (has_numbers and (is_headed or not under_one_name))


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    """One name above 1,5 and 2,25 is a column with decimal commas, not two without a header."""
    named = len(lines) > 1 and re.fullmatch(r"[^\W\d][^,;\t|]*\s*", lines[0]) is not None
    return named and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])


def _rows(source: InputFile, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = _reader(lines, delimiter, strict=True)
    line = 1
    try:
        for cells in reader:
            if len(delimiter) > 1:
                cells = [cell.replace(_LONG_DELIMITER, delimiter) for cell in cells]
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise source.error(
                f"a cell runs on for over {csv.field_size_limit():,} characters. Close its quotes; "
                "if it is that long, save the table as Parquet.",
                line,
            ) from None
        raise source.error(
            f'the quotes do not pair up ({error}). Close them, and write "" for a quote within.',
            line,
        ) from None
