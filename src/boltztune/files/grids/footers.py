"""Finding what stands with a table's rows but is no data: totals, and notes below them."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boltztune.files.grids.headings import kind_of
from boltztune.files.grids.numbers import plain_numbers, read_column
from boltztune.tables.parsing.amounts import without_unit
from boltztune.tables.parsing.cells import decimal_marks, parse_number
from boltztune.tables.parsing.interpreting import POINT, Numbers

MOST_NOTES = 30
_MOST_SUMMARIES, _COLUMNS_TO_JUDGE, _ROWS_TO_COMPARE = 3, 20, 200
_NOTE = re.compile(r"[*#©†‡]|[(\[]\w+( \w+)*[)\]]|[^\W\d][\w ()]{2,30}[:\uff1a]|https?://")
_HEADED = re.compile(r".*:$|(source|note|quelle|hinweis|fuente|fonte|nota|bron)s?(:|$)", re.I)
# Exact sums are known by their arithmetic. With one of these words, rough ones count too.
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt\w*|insgesamt|suma|somme|razem|итого"
    r"|всего|合计|合計):?",
    re.I,
)
_MEAN = re.compile(r"(average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio):?", re.I)


def count_notes(columns: Sequence[pa.ChunkedArray], after_blank: Collection[int]) -> int:
    """Count the rows at the end that are notes. ``after_blank`` are rows below an empty line."""
    n_rows, count = len(columns[0]), 0
    columns = columns[:_COLUMNS_TO_JUDGE]
    for at in range(n_rows - 1, max(n_rows - 1 - MOST_NOTES, 0), -1):
        cells = _row(columns, at)
        filled = [place for place, cell in enumerate(cells) if kind_of(cell) != "gap"]
        if not filled or kind_of(first := cells[filled[0]]) != "text":
            break
        above = [_cells(columns[place], at) for place in filled]
        has_numbers = any(kind_of(cells[place]) == "number" for place in filled)
        is_misplaced = any(
            kind_of(cells[place]) == "text" and _are_numbers(others)
            for place, others in zip(filled, above, strict=True)
        )
        is_headed = _HEADED.match(first) is not None
        is_thin = len(filled) <= max(len(cells) / 2, 1) or is_headed
        if first in above[0] or (has_numbers and not is_headed):
            break
        if not (is_thin or is_misplaced):
            break
        usual = above[0][: len(above[0]) // 2 + 1]
        is_marked = (is_headed or _NOTE.match(first)) and not any(map(_NOTE.match, usual))
        is_prose = " " in first and (is_misplaced or len(first) > 2 * max(map(len, usual)))
        is_apart = at in after_blank and len(cells) > 1
        if is_marked or is_apart or (is_prose and filled == [0] and len(cells) > 1):
            count = n_rows - at
    return count


def summary_rows(
    columns: Sequence[pa.ChunkedArray], n_rows: int, has_start: bool = True, has_end: bool = True
) -> list[int]:
    """Of the first ``n_rows``, return the last ones, or the first, if they sum up the others."""
    columns = [column[:n_rows] for column in columns[:_COLUMNS_TO_JUDGE]]

    def sums_up(at: int, body: range) -> bool:
        cells = _row(columns, at)
        places = [place for place, cell in enumerate(cells) if decimal_marks(without_unit(cell))]
        words = [x for x, cell in enumerate(cells) if x not in places and kind_of(cell) != "gap"]
        if not all(_occurs_once(columns[place], at) for place in words):
            return False
        word = cells[words[0]] if len(words) == 1 else ""
        if _TOTAL.fullmatch(word):
            return _is_roughly_a_total(cells, _terms(columns, places, body))
        if not places or _MEAN.fullmatch(word):
            return bool(_MEAN.fullmatch(word))
        # Long columns are read only where the cell outweighs their first rows.
        some = _terms(columns, places, body[:_ROWS_TO_COMPARE])
        likely = [x for x in places if _outweighs(cells[x], some[x], len(body))]
        if 2 * len(likely) < len(places) or len(words) > 2:
            return False
        sums = [x for place, x in _terms(columns, likely, body).items() if _is_sum(cells[place], x)]
        telling = filter(_is_no_accident, sums)
        n_terms = sum(np.count_nonzero(terms) - 1 for terms in telling)
        return 2 * len(sums) >= len(places) and int(n_terms) >= (3 if words else 6)

    for first in range(max(n_rows - _MOST_SUMMARIES, 2), n_rows) if has_end else ():
        if all(sums_up(at, range(first)) for at in range(first, n_rows)):
            return list(range(first, n_rows))
    return [0] if has_start and n_rows > 2 and sums_up(0, range(1, n_rows)) else []


def _is_roughly_a_total(cells: Sequence[str], terms: dict[int, np.ndarray]) -> bool:
    """Tell a total from a firm of that name. Some rows may be subtotals, and rates average."""
    pairs = [(np.array(_readings(cells[at])), own) for at, own in terms.items() if own.any()]
    sums = (abs(x) > max(0.45 * abs(own.sum()), abs(own).max()) for x, own in pairs)
    means = (abs(x - own.mean()) <= own.std() / np.sqrt(len(own)) for x, own in pairs)
    exact = (_is_sum(cells[at], own) for at, own in terms.items() if own.any())
    return any(map(np.any, sums)) or any(exact) or all(map(np.any, means))


def _terms(
    columns: Sequence[pa.ChunkedArray], places: list[int], rows: range
) -> dict[int, np.ndarray]:
    """Return these columns' finite numbers. A column of words has none."""
    chosen = {place: columns[place][rows.start : rows.stop] for place in places}
    plain, terms = plain_numbers(chosen, POINT), dict.fromkeys(places, np.zeros(0))
    for place, cells in chosen.items():
        values, spelling = plain.get(place) or read_column(cells)
        if isinstance(spelling, Numbers):
            finite = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
            terms[place] = finite.clip(-1e100, 1e100)
    return terms


def _row(columns: Sequence[pa.ChunkedArray], at: int) -> list[str]:
    return [column[at].as_py().strip() for column in columns]


def _cells(column: pa.ChunkedArray, end: int) -> list[str]:
    return [cell.strip() for cell in column[: min(end, _ROWS_TO_COMPARE)].to_pylist()]


def _are_numbers(cells: Sequence[str]) -> bool:
    kinds = list(map(kind_of, cells))
    return kinds.count("number") > kinds.count("text")


def _occurs_once(column: pa.ChunkedArray, at: int) -> bool:
    return bool(pc.sum(pc.equal(column, column[at])).as_py() == 1)


def _readings(cell: str) -> list[float]:
    bare = without_unit(cell)
    return [parse_number(bare, mark) for mark in decimal_marks(bare)]


def _outweighs(cell: str, some: np.ndarray, n_terms: int) -> bool:
    """Terms of both signs cancel, and their sum grows with the root of their number only."""
    if not some.any():
        return False
    least = 0.1 * np.sqrt(n_terms) * np.abs(some).mean() if some.min() < 0 else 0.9 * some.sum()
    return bool(max(map(abs, _readings(cell))) >= least)


def _is_sum(cell: str, terms: np.ndarray) -> bool:
    """Terms with decimals may have been rounded after they were added."""
    unit = _last_digit(terms)
    slack = 1e-9 * np.abs(terms).sum() + (unit < 1) * unit * np.sqrt(len(terms))
    return any(abs(total - terms.sum()) <= slack for total in _readings(cell))


def _is_no_accident(terms: np.ndarray) -> bool:
    """A sum that has the size of its terms, and few digits, is often met by an ordinary cell."""
    sizes, may_cancel = np.abs(terms), terms.min() < 0 < terms.max()
    stands_out = abs(terms.sum()) > (2 if may_cancel else 1) * sizes.max()
    return bool(stands_out or _last_digit(terms) < 1e-3 * sizes.mean())


def _last_digit(terms: np.ndarray) -> float:
    finest = 1e-6 * min(float(np.abs(terms).mean()), 1)
    return next((10.0**-n for n in range(7) if (terms.round(n) == terms).all()), finest)
