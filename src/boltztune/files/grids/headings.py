"""Finding a table's top among a sheet's first rows: titles, the header, a row of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.matching import are_positions
from boltztune.tables.parsing.amounts import as_amount, is_money
from boltztune.tables.parsing.cells import (
    GAPS,
    GAPS_AMONG_NUMBERS,
    decimal_marks,
    is_bound,
    is_number,
    parse_number,
)
from boltztune.tables.parsing.dates import is_date
from boltztune.tables.parsing.names import find_names

_MOST_TITLE_ROWS = 30
_COLUMNS_TO_JUDGE, _MOST_HEADER_ROWS = 200, 5
# What an export writes below a question that has one column.
SURVEY_FILLERS = {"Response", "Open-Ended Response", "Antwort", "Réponse", "Respuesta", "Risposta"}
_DASHES = re.compile(r"[\s:–\u2014=_-]*")
_MONTH_IN_DIGITS = re.compile(r"((?:19|20)\d\d)[.,_]?([01]?\d)|([01]?\d)[.,/_-]((?:19|20)?\d\d)")
_NO_VALUE = GAPS_AMONG_NUMBERS - {"none"} | {
    "nd",
    "bdl",
    "<lod",
    "<loq",
    "missing",
    "unknown",
    "k.a.",
}


class Row(NamedTuple):
    """A row of cells, with its line number in the file."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The number of cells up to the last filled one."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


@dataclass(frozen=True)
class Top:
    """The first data row's index, the header's if there is one, and the width of a row.

    Rows may end early as long as they reach ``span``, since the cells beyond it are all empty.
    """

    start: int
    header: int | None
    width: int
    span: int
    items: int | None = None  # the row below a survey's questions


def usual_length(lengths: Sequence[int]) -> tuple[int, int]:
    """Return the commonest length, the greater of two that tie, and how often it occurs."""
    count, length = max((count, length) for length, count in Counter(lengths).items())
    return length, count


def find_top(source: InputFile, rows: Sequence[Row]) -> Top:
    """Judge a sample of stripped rows from the top of the file."""
    options = source.options
    if options.header is not False and (survey := _top_of_a_survey(rows)):
        return survey
    width, _ = usual_length([len(row.cells) for row in rows])
    span = max(row.extent for row in rows if len(row.cells) == width)
    first = 0
    if options.skip_rows is None:
        first = _after_blank_line(rows) or _after_titles(rows, span, width)
        width, _ = usual_length([len(row.cells) for row in rows[first:]])
        span = max(row.extent for row in rows[first:] if len(row.cells) == width)
    has_header = options.header
    if has_header is None and _holds_expected_names(rows[first], options):
        has_header = True
    if has_header is None:
        has_header = is_header(rows, first)
        if has_header and not _counts_months(rows[first]) and _may_be_data(rows, first):
            raise source.error(
                "mostly numbers, but also text, so it may be a header or a faulty row of data. "
                "Pass --header, or correct the row.",
                rows[first].line,
            )
    if has_header is None:
        known = [name for name in options.like.names if isinstance(name, str)]
        shares_a_name = any(at is not None for at in find_names(known, rows[first].cells))
        has_header = shares_a_name or not options.like.names
    if not has_header:
        return Top(first, None, width, span)
    if len(rows) - first == 2:
        # With one data row, the header has the casting vote.
        width, span = len(rows[first].cells), rows[first].extent
    start, most = first + 1, first + (_MOST_HEADER_ROWS if options.skip_rows is None else 1)
    while start < most and _is_further_heading(rows, start, options):
        start += 1
    # Group names above a header repeat or leave gaps, and so do units below it.
    header = max(range(first, start), key=lambda at: len(set(rows[at].cells) - {""}))
    return Top(start, header, width, span)


def _top_of_a_survey(rows: Sequence[Row]) -> Top | None:
    """An export ends its header with a row of the questions' ids, or with one of their items."""
    for at, row in enumerate(rows[1:_MOST_HEADER_ROWS], 1):
        width = len(row.cells)
        if row.cells[0].startswith('{"ImportId"'):
            has_codes = at > 1 and rows[at - 2].filled == row.filled  # above the questions
            return Top(at + 1, at - 1 - has_codes, width, row.extent)
        fillers = [place for place, cell in enumerate(row.cells) if cell in SURVEY_FILLERS]
        above, below = rows[at - 1].cells, (cell for x in rows[at + 1 :] for cell in x.cells)
        has_questions = len(above) == width and all(above[place] for place in fillers)
        is_no_case = not row.cells[0] or len(fillers) > 1
        if fillers and has_questions and is_no_case and SURVEY_FILLERS.isdisjoint(below):
            return Top(at + 1, at - 1, width, row.extent, items=at)
    return None


def _holds_expected_names(row: Row, options: ReadOptions) -> bool:
    """A row with the label's name, or all of an earlier file's names, needs no more evidence."""
    label = options.label
    if isinstance(label, str) and kind_of(label) == "text" and label in row.cells:
        return True
    names = options.like.names
    return not are_positions(names) and set(map(str, names)) <= set(row.cells)


def _after_blank_line(rows: Sequence[Row]) -> int:
    """Return the index of a header that a blank line sets off from lines of text."""
    for at in range(1, min(_MOST_TITLE_ROWS, len(rows) - 1)):
        above = rows[at - 1]
        kinds = [kind_of(cell) for cell in above.cells[:_COLUMNS_TO_JUDGE] if cell]
        if kinds[:1] != ["text"] or (len(kinds) > 2 and "number" in kinds):
            break
        votes = _votes(rows, at)
        is_full = rows[at].filled >= max(row.filled for row in rows[at : at + 5]) - 1
        if rows[at].line > above.line + 1 and is_full and votes["name"] and not votes["value"]:
            return at
    return 0


def _after_titles(rows: Sequence[Row], span: int, width: int) -> int:
    """Return the index of the first row that is no title, comment or line of export details."""
    body = max(row.filled for row in rows[len(rows) // 2 :])

    def may_be_title(row: Row) -> bool:
        thin = row.filled <= body / 2 and (row.filled == 1 or body > 4)
        misfit = len(row.cells) < span or row.extent > width
        return (thin or misfit) and kind_of(next(filter(None, row.cells))) == "text"

    count = 0
    while count < min(_MOST_TITLE_ROWS, len(rows) - 1) and may_be_title(rows[count]):
        count += 1
    if count == 0 or is_header(rows, count) is not False:
        return count
    last = rows[count - 1]
    # Data follow, so the last of these rows is the header or a data row, unless it is a bare line.
    stands_out = len(last.cells) < max(2, width - 1) or _votes(rows, count - 1)["name"] > 0
    is_bare = last.extent == 1 and stands_out
    return count if is_bare else count - 1


def is_header(rows: Sequence[Row], at: int) -> bool | None:
    """Compare a row with those below it. Return None if nothing speaks against a header."""
    if _counts_columns(rows, at) or _counts_months(rows[at]):
        return True
    votes = _votes(rows, at)
    if votes["name"] and 4 * votes["name"] >= votes["repeated number"]:
        return True
    if votes["value"] and votes["value"] >= votes["novel"]:
        return False
    return None


def _may_be_data(rows: Sequence[Row], at: int) -> bool:
    """Numbers that name columns, such as years, items or wavelengths, are whole or in order."""
    votes = _votes(rows, at)
    numeric = filter(is_number, rows[at].cells[: 10 * _COLUMNS_TO_JUDGE])
    numbers = [parse_number(cell, decimal_marks(cell)[0]) for cell in numeric]
    if len(numbers) <= votes["name"] + votes["novel"] or not votes["name"]:
        return False
    if (np.diff(numbers) == 1).all():
        return False
    in_order = sorted(set(numbers)) in (numbers, numbers[::-1])
    whole = len(set(numbers)) == len(numbers) and all(number.is_integer() for number in numbers)
    return kind_of(rows[at].cells[0]) == "number" or not (whole or (in_order and len(numbers) > 3))


def _is_further_heading(rows: Sequence[Row], at: int, options: ReadOptions) -> bool:
    """Units stand over numbers. A survey's questions stand over any answers."""
    if at + 1 >= len(rows) or not set(options.missing or ()).isdisjoint(rows[at].cells):
        return False
    votes, cells = _votes(rows, at), rows[at].cells
    below = {cell for row in rows[at + 1 :] for cell in row.cells[:_COLUMNS_TO_JUDGE]}
    # A dash stands for no unit, unless it marks gaps further down too.
    named = [cell for cell in cells if not _DASHES.fullmatch(cell)]
    if not named and below.isdisjoint(filter(None, cells)):
        return set(cells) != {"-"} or any(kind_of(cell) == "text" for cell in rows[at + 1].cells)
    ask = sum(cell.endswith("?") and " " in cell for cell in cells) >= max(2, len(cells) / 2)
    is_lone_unit = votes["name"] == len(named) == 1 < len(cells)
    return is_lone_unit or (not votes["value"] and votes["name"] + ask * votes["novel"] >= 2)


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> str:
    """Return "gap", "text", or "number", which includes amounts such as 12 kg, bounds and dates."""
    if cell in GAPS or cell.casefold() in _NO_VALUE:
        return "gap"
    if is_number(cell) or is_bound(cell) or is_date(cell):
        return "number"
    amount = as_amount(cell)
    # A name may begin with a number too, as 3rd and 2020 total do.
    has_unit = amount and (
        is_money(amount.unit) or amount.unit == "%" or re.fullmatch(r" \w{1,3}", amount.after)
    )
    return "number" if has_unit else "text"


def _votes(rows: Sequence[Row], at: int) -> Counter[str]:
    """Count the row's cells that look like a name, like a value, or novel among repeating text."""
    cells = rows[at].cells
    body = [row.cells for row in rows[at + 1 :]]
    votes: Counter[str] = Counter()
    occurrences = Counter(cells)
    for column, cell in enumerate(cells[:_COLUMNS_TO_JUDGE]):
        below = [row[column] for row in body if column < len(row) and row[column] not in GAPS]
        below = [other for other in below if other not in _NO_VALUE]
        kind = kind_of(cell)
        if kind == "number" and len(below) > 2 and all(kind_of(other) == "text" for other in below):
            votes["novel"] += 1
        elif kind == "number" and is_date(cell) and below and _are_amounts(below):
            votes["name"] += 1
        elif kind == "number":
            votes["value"] += 1
            votes["repeated number"] += occurrences[cell] > 1
        elif kind == "gap":
            votes["value"] += cell == "?"
        elif below.count(cell) > sum(row == cells for row in body[1:]):
            votes["value"] += 1
        elif below and _are_mostly_numbers(below):
            votes["name"] += 1
        elif len(set(below)) <= len(below) / 2 and below:
            votes["novel"] += 1
    return votes


def _are_mostly_numbers(cells: Sequence[str]) -> bool:
    some = cells[:: len(cells) // 40 + 1]
    return sum(kind_of(cell) == "number" for cell in some) >= 0.8 * len(some)


def _are_amounts(cells: Sequence[str]) -> bool:
    return _are_mostly_numbers(cells) and not any(map(is_date, cells[:40]))


def _counts_months(row: Row) -> bool:
    """Recognise a run of months that could pass for numbers, such as 202401 or 01.2024."""
    found = list(filter(None, map(_MONTH_IN_DIGITS.fullmatch, row.cells[:_COLUMNS_TO_JUDGE])))
    months = [12 * int(x[1] or x[4]) + int(x[2] or x[3]) for x in found]
    is_a_run = len(months) > 2 and set(np.diff(months)) in ({1}, {-1})
    return is_a_run and len(months) >= min(row.filled, _COLUMNS_TO_JUDGE) - 3


def _counts_columns(rows: Sequence[Row], at: int) -> bool:
    """Recognise 0, 1, 2, ..., which pandas writes for unnamed columns, and a run of years."""

    def run(row: Row) -> range | None:
        cells = [cell for cell in row.cells[:_COLUMNS_TO_JUDGE] if kind_of(cell) == "number"]
        if len(cells) < 2 or not all(re.fullmatch("[0-9]{1,7}", cell) for cell in cells):
            return None
        numbers = range(int(cells[0]), int(cells[0]) + len(cells))
        return numbers if [int(cell) for cell in cells] == list(numbers) else None

    numbers = run(rows[at])
    body = rows[at + 1 :]
    if numbers is None or not body or all(run(row) for row in body[:3]):
        return False
    if not (numbers[0] == 0 or (numbers[0] == 1 and len(numbers) > 3) or 1800 < numbers[0] < 2200):
        return False
    if _votes(rows, at)["value"] > len(numbers):
        return False
    firsts = [row.cells[0] for row in body]
    if len(numbers) > 5 or (not rows[at].cells[0] and len(set(firsts)) == len(firsts)):
        # Answers such as rankings may run 1, 2, 3, ... too, but then the last number recurs.
        return numbers[0] != 1 or not any(str(numbers[-1]) in row.cells for row in body[:5])
    # A short run may be data by chance, unless the values below are of another sort.
    places = [place for place, cell in enumerate(rows[at].cells) if kind_of(cell) == "number"]
    below = {row.cells[place] for row in body for place in places if place < len(row.cells)} - GAPS
    whole = all(re.fullmatch(r"-?[0-9]+", cell) for cell in below)
    return (
        (not whole and numbers[0] == 0)
        or numbers[0] > 1
        or (len(numbers) > 2 and below <= {"0", "1"})
    )
