"""Deciding where a grid's data begin and what its columns are called, from its first rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from boltztune.files.grids.headings import SURVEY_FILLERS, Row, Top, find_top, is_header
from boltztune.files.source import InputFile
from boltztune.tables.parsing.cells import decimal_marks, unescaped
from boltztune.tables.parsing.names import listing

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 2**18


@dataclass(frozen=True)
class Outline:
    """``width`` and ``span`` are as in ``Top``. ``repeatable`` is a header that may come again."""

    first_line: int
    header: list[str] | None
    repeatable: list[str] | None
    width: int
    span: int


def find_outline(source: InputFile, rows: Iterable[Row]) -> Outline:
    sample: list[Row] = []
    for line, cells in rows:
        if line > (source.options.skip_rows or 0) and any(map(str.strip, cells)):
            source.check_shape(1, len(cells))
            sample.append(Row(line, [cell.strip() for cell in cells]))
            is_large = len(sample) > 8 and len(sample) * len(cells) > _SAMPLE_CELLS
            if is_large or len(sample) == _SAMPLE_ROWS:
                break
    if not sample:
        raise source.error("no rows with values. Check the file, and --skip-rows if given.")
    top = find_top(source, sample)
    header = None if top.header is None else _header_cells(source, sample, top)
    if top.start == len(sample):
        raise source.error("a header but no data rows. If that row is data, pass --no-header.")
    repeatable = header if header and _is_unlike_data(header, sample[top.start :]) else None
    _note_top(source, sample, top, header)
    return Outline(sample[top.start].line, header, repeatable, top.width, top.span)


def _note_top(source: InputFile, rows: Sequence[Row], top: Top, header: list[str] | None) -> None:
    """Notes reach reports, so they quote nothing that stands outside the table."""
    if skipped := [row.line for at, row in enumerate(rows[: top.start]) if at != top.header]:
        source.notes.append(
            f"Skipped above the data: line {listing(skipped)}. --skip-rows sets how many lines."
        )
    if top.header is None or header is None:
        source.notes.append(
            "No header; columns are numbered from 0. If there is one, pass --header."
        )
    elif skipped or not is_header(rows, top.header):
        source.notes.append(
            f"Line {rows[top.header].line} is the header ({listing(filter(None, header), 3)}). "
            "If it is data, pass --no-header."
        )


def _with_answers(questions: list[str], answers: list[str]) -> list[str]:
    """A survey's question stands over the first of its columns, and each column's item below."""
    names, question = [], ""
    for at, answer in enumerate(answers):
        question = "".join(questions[at : at + 1]) or (question if answer else "")
        item = "" if answer in SURVEY_FILLERS else answer
        names.append(": ".join(filter(None, (question, item))))
    return names


def _header_cells(source: InputFile, rows: Sequence[Row], top: Top) -> list[str]:
    assert top.header is not None
    line, cells = rows[top.header]
    if top.items is not None:
        cells = _with_answers(cells, rows[top.items].cells)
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


def _is_unlike_data(header: list[str], rows: Sequence[Row]) -> bool:
    """Tell whether some name is neither a number nor a value of its own column."""
    others = [row.cells for row in rows if row.cells != header]
    return any(
        name and not decimal_marks(name) and all(row[at : at + 1] != [name] for row in others)
        for at, name in enumerate(header)
    )
