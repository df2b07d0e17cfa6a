"""Finding what stands with a table's rows but is no data: totals, and notes below them."""

import re
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from boltztune.files.grids.headings import kind_of
from boltztune.files.grids.terms import Terms, tally
from boltztune.files.source import InputFile
from boltztune.tables.parsing.amounts import without_unit
from boltztune.tables.parsing.cells import decimal_marks, parse_number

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


def summary_rows(columns: Sequence[pa.ChunkedArray], n_rows: int, source: InputFile) -> list[int]:
    """Of the first ``n_rows``, return the last ones, or the first, if they sum up the others."""
    columns = [column[:n_rows] for column in columns[:_COLUMNS_TO_JUDGE]]

    def tally_of(places: list[int], rows: range) -> dict[int, Terms]:
        return tally({place: columns[place][rows.start : rows.stop] for place in places})

    def with_other_stretches(terms: dict[int, Terms]) -> dict[int, Terms]:
        for other in source.other_stretches():
            for place, more in tally({x: other[x] for x in terms if x in other}).items():
                terms[place] = terms[place].joined(more)
        return terms

    def sums_up(at: int, body: range) -> bool:
        cells = _row(columns, at)
        readings = {place: found for place, cell in enumerate(cells) if (found := _readings(cell))}
        places = list(readings)
        words = [x for x, cell in enumerate(cells) if x not in places and kind_of(cell) != "gap"]
        if not all(_occurs_once(columns[place], at) for place in words):
            return False
        word = cells[words[0]] if len(words) == 1 else ""
        if _TOTAL.fullmatch(word):
            return _is_roughly_a_total(readings, with_other_stretches(tally_of(places, body)))
        if not places or _MEAN.fullmatch(word):
            return bool(_MEAN.fullmatch(word))
        # Long columns are read only where the cell outweighs their first rows.
        some = tally_of(places, body[:_ROWS_TO_COMPARE])
        likely = [
            x for x in places if some[x].are_outweighed_by(max(map(abs, readings[x])), len(body))
        ]
        if 2 * len(likely) < len(places) or len(words) > 2:
            return False
        terms = with_other_stretches(tally_of(likely, body))
        sums = [x for place, x in terms.items() if any(map(x.have_the_sum, readings[place]))]
        n_terms = sum(x.n_nonzero - 1 for x in sums if x.have_a_telling_sum)
        return 2 * len(sums) >= len(places) and n_terms >= (3 if words else 6)

    for first in range(max(n_rows - _MOST_SUMMARIES, 2), n_rows) if source.has_end else ():
        if all(sums_up(at, range(first)) for at in range(first, n_rows)):
            return list(range(first, n_rows))
    return [0] if source.first_line == 1 and n_rows > 2 and sums_up(0, range(1, n_rows)) else []


def _is_roughly_a_total(readings: dict[int, list[float]], terms: dict[int, Terms]) -> bool:
    """Tell a total from a firm of that name. Some rows may be subtotals, and rates average."""
    pairs = [(own, readings[place]) for place, own in terms.items() if own.n_nonzero]
    sums = (own.have_about_the_sum(x) or own.have_the_sum(x) for own, read in pairs for x in read)
    return any(sums) or all(any(map(own.have_about_the_mean, read)) for own, read in pairs)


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
