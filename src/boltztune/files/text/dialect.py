"""Deciding how to read delimited text, from its first lines alone."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from boltztune._limits import check_limit, limit
from boltztune.files.grids.headings import Row, usual_length
from boltztune.files.grids.outline import Outline, find_outline
from boltztune.files.source import InputFile
from boltztune.tables.parsing.cells import GAPS, is_number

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


@dataclass(frozen=True)
class Dialect:
    """All that it takes to split any stretch of the file's lines into the table's columns."""

    delimiter: str
    outline: Outline

    @property
    def is_usual(self) -> bool:
        """Whether a new file could have this delimiter."""
        return len(self.delimiter) == 1 and self.delimiter != _ONE_COLUMN


def sniff(source: InputFile) -> Dialect:
    lines = _bounded(source, source.lines(as_they_end=True))
    # Skipped lines become blank ones, which keeps the line numbers right.
    head = ["\n" for _ in islice(lines, source.options.skip_rows or 0)]
    sample = _sample(lines)
    announced = re.fullmatch(r'"?sep=(.)"?\s*', sample[0]) if sample else None
    if announced:
        sample[0] = "\n"
    delimiter = source.options.delimiter or (announced[1] if announced else _find_delimiter(sample))
    if delimiter not in (_ONE_COLUMN, ","):
        source.notes.append(f"Text separated by {_NAMES.get(delimiter, repr(delimiter))}.")
    rows = _rows(source, chain(head, sample, lines), delimiter, first_line=1)
    return Dialect(delimiter, find_outline(source, rows))


def data_rows(source: InputFile, dialect: Dialect) -> Iterator[Row]:
    """Split the lines from the first row of data on."""
    first = dialect.outline.first_line
    lines = _bounded(
        source, islice(source.lines(as_they_end=True), first - source.first_line, None)
    )
    return _rows(source, lines, dialect.delimiter, first)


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
        padding = re.compile(rf'(?<!")" +(?={re.escape(delimiter)}|[\r\n]|$)')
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


def _rows(
    source: InputFile, lines: Iterable[str], delimiter: str, first_line: int
) -> Iterator[Row]:
    reader = _reader(lines, delimiter, strict=True)
    line = first_line
    try:
        for cells in reader:
            if len(delimiter) > 1:
                cells = [cell.replace(_LONG_DELIMITER, delimiter) for cell in cells]
            yield Row(line, cells)
            line = reader.line_num + first_line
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
