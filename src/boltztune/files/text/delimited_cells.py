"""Finding the cells of delimited text again, to the character, and changing them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from operator import or_

import numpy as np
import pandas as pd

from boltztune.files.grids.grid import Grid
from boltztune.files.source import InputFile
from boltztune.files.text.splicing import Splice, line_starts, spliced_at
from boltztune.tables.layout import Change
from boltztune.tables.parsing.cells import COULD_CALL

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class DelimitedCells:
    """A field is a cell with its quotes and its spaces."""

    def __init__(self, source: InputFile, delimiter: str, grid: Grid) -> None:
        self._source, self._delimiter, self._grid = source, delimiter, grid
        mark = re.escape(delimiter)
        if delimiter == " ":
            field = rf"({_QUOTED}|[^\s\x1a\ufeff]+)"
        else:
            bare = rf"[^{mark}\r\n\x1a]*" if len(delimiter) == 1 else rf"(?:(?!{mark})[^\r\n\x1a])*"
            start = rf"(?:^|(?<={mark})|(?<=[\r\n]))\ufeff*"
            field = rf"{start}( *{_QUOTED} *(?={mark}|[\r\n\x1a]|$)|{bare})"
        self._field = re.compile(field)

    @cached_property
    def _stretches(self) -> list[tuple[int, int]]:
        """What stands above the data, and then each row with whatever follows it."""
        starts, text = line_starts(self._source.text), self._source.text
        rows = [starts[line] for line in (self._grid.lines - self._source.first_line).tolist()]
        return list(pairwise([0, *rows, len(text)]))

    def as_they_stand(self) -> pd.DataFrame:
        """Return the cells with the spaces in front, which reading drops."""
        columns = self._grid.texts()
        text, mark = self._source.text, self._delimiter
        if mark != " " and any(f"{before} " in text for before in (mark, "\n", "\r")):
            for row, (start, end) in enumerate(self._stretches[1:]):
                fields = self._field.findall(text[start:end])
                for name, at in self._grid.places.items():
                    if at < len(fields) and not fields[at].lstrip().startswith('"'):
                        n_spaces = len(fields[at]) - len(fields[at].lstrip(" "))
                        columns[name][row] = " " * n_spaces + columns[name][row]
        return pd.DataFrame(columns, dtype=object)

    def patched(self, changes: Sequence[Change]) -> bytes:
        """Return the file with these cells, and an apostrophe before any that could call."""
        new: dict[int, dict[int, str]] = defaultdict(dict)
        bounds, found = self._bounds, []
        for name, rows, values in changes:
            at, is_quoted = self._grid.places[name], self._is_quoted(name, set(rows.tolist()))
            codes, distinct = pd.factorize(values)
            fields = np.array([self._as_field(x, is_quoted) for x in distinct], object)[codes]
            starts, ends, is_plain = bounds.of(rows + 1, at)
            found.append((starts[is_plain], ends[is_plain], fields[is_plain]))
            for row, field in zip(rows[~is_plain].tolist(), fields[~is_plain], strict=True):
                new[row + 1][at] = field
        for number in {*new, *np.flatnonzero(bounds.has_signs).tolist()}:
            own = self._splices(
                *self._stretches[number], new.get(number, {}), bounds.has_signs[number]
            )
            found += [([start], [end], np.array([text], object)) for start, end, text in own]
        if not found:
            return self._source.data
        return spliced_at(self._source, *map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def _bounds(self) -> "_Bounds":
        return _Bounds(self._source.text, self._delimiter, np.array(self._stretches)[:, 0])

    def _splices(self, start: int, end: int, new: dict[int, str], defuse: bool) -> Iterator[Splice]:
        text, last = self._source.text[start:end], max(new, default=-1)
        defuse = defuse and re.search(r"=|[+@-].*[(|!]", text, re.S) is not None
        for at, found in enumerate(self._field.finditer(text)):
            old, (left, right) = found[1], found.span(1)
            if at in new:
                yield Splice(start + left, start + right, _padded_like(old, new[at]))
            elif defuse and (safe := _defused(old)) != old:
                yield Splice(start + left, start + right, safe)
            if at >= last and not defuse:
                break

    def _is_quoted(self, name: object, changed: set[int]) -> bool:
        """Tell whether the column's known cells have quotes that they do not need."""
        at, cells = self._grid.places[name], self._grid.columns[name]
        known = (row for row in range(len(cells)) if row not in changed)
        row = next((row for row in known if not self._needs_quotes(cells[row].as_py())), 0)
        start, end = self._stretches[row + 1]
        return self._field.findall(self._source.text[start:end])[at].lstrip().startswith('"')

    def _needs_quotes(self, cell: str) -> bool:
        is_split = self._delimiter in cell or (self._delimiter == " " and "\t" in cell)
        return is_split or not set(cell).isdisjoint('"\r\n')

    def _as_field(self, cell: str, is_quoted: bool) -> str:
        if is_quoted or self._needs_quotes(cell):
            cell = '"' + cell.replace('"', '""') + '"'
        return _defused(cell)


class _Bounds:
    """The fast twin of the pattern for a field, in rows whose delimiters all part cells."""

    def __init__(self, text: str, delimiter: str, starts: np.ndarray) -> None:
        self._codes = np.frombuffer(f"{text}\n".encode("utf-32-le", "surrogatepass"), np.uint32)
        self._starts = starts
        line_ends, quotes = self._places("\r\n"), self._places('"')
        self._ends = line_ends[np.searchsorted(line_ends, self._starts)]
        self._marks = self._places(f"{delimiter[0]}\r\n")
        self._firsts = np.searchsorted(self._marks, self._starts)
        self.has_signs = self._holding(self._places("=(|!".replace(delimiter, "")))
        self._is_tidy = ~self.has_signs & ~self._holding(self._places("\x1a\ufeff"))
        self._is_tidy &= len(delimiter) == 1 and delimiter != " "
        if len(quotes):
            openings = self._starts[np.searchsorted(self._starts, self._marks, "right") - 1]
            n_quotes = np.searchsorted(quotes, self._marks) - np.searchsorted(quotes, openings)
            self._is_tidy &= ~self._holding(self._marks[n_quotes % 2 == 1])

    def of(self, numbers: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return where a field of these stretches starts and ends, and whether that is all."""
        following = (self._firsts[numbers] + at).clip(max=len(self._marks) - 1)
        starts = self._marks[following - 1] + 1 if at else self._starts[numbers]
        ends = self._marks[following]
        is_padded = (self._codes.take([starts, ends - 1], mode="clip") == ord(" ")).any(0)
        return starts, ends, self._is_tidy[numbers] & (ends <= self._ends[numbers]) & ~is_padded

    def _places(self, characters: str) -> np.ndarray:
        return np.flatnonzero(reduce(or_, (self._codes == ord(x) for x in characters)))

    def _holding(self, places: np.ndarray) -> np.ndarray:
        numbers = np.searchsorted(self._starts, places, "right") - 1
        return np.bincount(numbers, minlength=len(self._starts)) > 0


def _padded_like(old: str, new: str) -> str:
    """Keep the spaces around a gap, unless the new cell brings its own."""
    if new != new.strip(" ") or not old:
        return new
    core = old.strip(" ")
    return old.replace(core, new, 1) if core else old + new


def _defused(field: str) -> str:
    opening = len(field) - len(field.lstrip(" ")) + 1 if field.lstrip(" ").startswith('"') else 0
    return f"{field[:opening]}'{field[opening:]}" if COULD_CALL.match(field, opening) else field
