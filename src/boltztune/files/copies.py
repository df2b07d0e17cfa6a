"""The user's table with new values: in its own file where that can be, and else cell for cell."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from boltztune._files import StrPath
from boltztune.files.writing import TEXT_SUFFIXES, suffix_of, table_suffix
from boltztune.tables import Encoded, Table
from boltztune.tables.columns import Column, cleaned
from boltztune.tables.encoding.writeback import spelled_as_the_others, with_gaps_filled
from boltztune.tables.layout import Change
from boltztune.tables.matching import as_frame
from boltztune.tables.parsing.cells import COULD_CALL, as_text, whole_if_possible
from boltztune.tables.parsing.withheld import are_withheld

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*|(?=\.\d))(?:\.(\d*))?([eE][+-]?\d+)?", re.A)


class Copy:
    """A table that was read with ``keep_cells``, and changes to the columns that a model uses.

    With ``bare_numbers``, new numbers do not take the unit and the type of the old ones.
    """

    def __init__(
        self, table: Table, encoded: Encoded, changes: Sequence[Change], bare_numbers: bool = False
    ) -> None:
        assert table.layout is not None
        self._table, self._layout, self._bare_numbers = table, table.layout, bare_numbers
        self.changes, self._spelled = list[Change](), list[Change]()
        self._modelled = set[Any]()
        self.add(as_frame(table.values), encoded, changes)

    def add(self, values: pd.DataFrame, encoded: Encoded, changes: Sequence[Change]) -> None:
        """Take more changes, such as those of the label, unless that came from another file."""
        columns = dict(zip(encoded.names, (span.column for span in encoded.spans), strict=True))
        self._modelled.update(columns)
        for change in map(self._allowed, changes):
            if len(change.rows) and change.name in self._layout.cells:
                self.changes.append(change)
                self._spelled.append(
                    self._as_spelled(change, columns[change.name], values[change.name])
                )

    @property
    def n_changed(self) -> int:
        return sum(len(change.rows) for change in self.changes)

    def __len__(self) -> int:
        return len(self._table)

    def goes_back(self, suffix: str) -> bool:
        return goes_back(self._table, suffix)

    @property
    def could_go_back(self) -> bool:
        return self._layout.patch is not None

    def own_file(self) -> bytes:
        assert self._layout.patch is not None
        return self._layout.patch(self._spelled)

    def as_table(self, suffix: str) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Return the cells as a file with this ending takes them, and how to write them."""
        layout, cells = self._layout, self._layout.cells.copy()
        for name, rows, values in self._spelled:
            cells[name] = _replaced(cells[name], rows, values)
        if suffix == ".npy":
            cells = self._as_array(cells)
        elif suffix in TEXT_SUFFIXES:
            cells = cells.apply(_without_idle_decimals)
        elif layout.typed is not None:
            changed = {change.name: change.rows for change in self.changes}
            for name, read in layout.typed.items():
                texts = _without_gaps(cells[name], read, changed.get(name, []))
                numbers = texts
                if read.dtype.kind in "if":
                    known = layout.cells[name]
                    # In a column that the model leaves out, 12.345.678 may be someone's key.
                    if name in self._modelled and _has_thousands_marks(known, read, layout.decimal):
                        known, numbers = (_ungrouped(x, layout.decimal) for x in (known, texts))
                    numbers = _as_numbers(numbers, known.unique(), layout.decimal)
                has_one_type = not any(isinstance(cell, str) for cell in numbers)
                cells[name] = (
                    numbers if has_one_type or suffix not in (".parquet", ".feather") else texts
                )
        header = layout.header is not None or any(isinstance(name, str) for name in cells)
        settings = {"header": header, "is_a_copy": True} | dialect_of(self._table, suffix)
        if suffix == ".npy" or layout.header is None:
            return cells, settings
        return cells.set_axis(layout.header, axis="columns"), settings

    def _allowed(self, change: Change) -> Change:
        if self._layout.never_filled_with is None:
            return change
        kept = change.values != self._layout.never_filled_with
        return Change(change.name, change.rows[kept], change.values[kept])

    def _as_spelled(self, change: Change, column: Column, read: pd.Series) -> Change:
        """A category is spelt as it most often is in the file, and a number as the others are."""
        layout = self._layout
        cells = layout.cells[change.name].to_numpy(object)
        are_unknown = cleaned(read, (), column).isna().to_numpy()
        codes, distinct = pd.factorize(change.values)  # a blank has the code -1
        decimal = layout.decimal if layout.typed is not None else None
        spelled = list(distinct)
        if column.values or column.calendar or not self._bare_numbers:
            spelled = list(spelled_as_the_others(cells, are_unknown, distinct, decimal))
        if column.values:
            found = pd.Series(cells[~are_unknown]).groupby(column.find(read[~are_unknown]))
            usual = {at: own.value_counts().index[0] for at, own in found if at >= 0}
            wanted = column.find(pd.Series(distinct, dtype=object)).tolist()
            spelled = [usual.get(at, other) for at, other in zip(wanted, spelled, strict=True)]
        if layout.typed is not None:
            spelled = [_as_cell(value, layout.decimal) for value in spelled]
        plain = (value.item() if isinstance(value, np.generic) else value for value in spelled)
        blank = None if layout.typed is None else ""
        return change._replace(values=np.fromiter([*plain, blank], object)[codes])

    def _as_array(self, cells: pd.DataFrame) -> pd.DataFrame:
        """An array has no names, so it leaves out the labels that were not a column."""
        if not isinstance(self._table.values, pd.DataFrame):
            return cells[[name for name in cells if not isinstance(name, str)]]
        if self._layout.typed is None:
            return cells
        numbers = self._layout.typed.copy()
        for name, rows, values in self.changes:
            numbers[name] = _replaced(numbers[name], rows, values)
        return numbers


def goes_back(table: Table, suffix: str) -> bool:
    """Tell whether a copy with this ending is the user's own file."""
    return bool(table.layout and table.layout.patch and suffix in table.layout.suffixes)


def check_copy(table: Table, path: StrPath) -> None:
    """Refuse an ending that is neither the file's own nor one for any table."""
    if not goes_back(table, suffix_of(path)):
        table_suffix(path, also=table.layout.suffixes[:1] if table.layout else ())


def dialect_of(table: Table, suffix: str) -> dict[str, Any]:
    """Return the delimiter and decimal mark of the user's file, as far as the ending takes them."""
    if table.layout is None or table.layout.delimiter is None:
        return {}
    if suffix == ".csv" and table.layout.delimiter.isspace():
        return {"decimal": table.layout.decimal}
    return {"decimal": table.layout.decimal, "delimiter": table.layout.delimiter}


def _as_cell(value: Any, decimal: str) -> str:
    if isinstance(value, float | np.floating):
        return as_text(value).replace(".", decimal)
    return value if isinstance(value, str) else as_text(value)


def _replaced(cells: pd.Series, rows: np.ndarray, values: np.ndarray) -> pd.Series:
    if cells.dtype == object or len(rows) == len(cells):
        new = cells.to_numpy(object, copy=True)
        new[rows] = values
        return pd.Series(new, dtype=object) if cells.dtype == object else pd.Series(new.tolist())
    gaps = np.zeros(len(cells), bool)
    gaps[rows] = True
    return pd.Series(
        with_gaps_filled(cells.array, gaps, pd.Series(values).infer_objects().to_numpy())
    )


def _without_idle_decimals(cells: pd.Series) -> pd.Series:
    """Many formats hold whole numbers as floats."""
    if cells.dtype.kind != "f":
        return cells
    are_whole = whole_if_possible(cells.dropna().to_numpy(float)).dtype.kind == "i"
    return cells.astype("Int64") if are_whole else cells


def _without_gaps(texts: pd.Series, read: pd.Series, changed: Any) -> pd.Series:
    """Drop what only a text file needs: spellings of a gap, and the apostrophe before a formula."""
    are_gaps = read.isna().to_numpy() & ~are_withheld(read)
    are_gaps[changed] = False
    codes, distinct = pd.factorize(texts.mask(are_gaps))
    plain = [x[1:] if x.startswith("'") and COULD_CALL.match(x, 1) else x for x in distinct]
    return pd.Series(np.array([*plain, None], dtype=object)[codes], dtype=object)


def _ungrouped(texts: pd.Series, decimal: str) -> pd.Series:
    grouped = rf"^ *-?[1-9]\d{{0,2}}([^\deE+{decimal}-])\d{{3}}(?:\1\d{{3}})*(?:[{decimal}]\d*)? *$"
    return texts.str.replace(grouped, lambda found: found[0].replace(found[1], ""), regex=True)


def _has_thousands_marks(texts: pd.Series, read: pd.Series, decimal: str) -> bool:
    """A column may have another decimal mark than its file, and 1,234 then has none."""
    sizes = np.nan_to_num(np.abs(read.to_numpy(float)), nan=-1)

    def any_is_grouped(chosen: Any) -> bool:
        return not _ungrouped(texts.iloc[chosen], decimal).equals(texts.iloc[chosen])

    return any_is_grouped([sizes.argmax()]) and not any_is_grouped((sizes >= 0) & (sizes < 1000))


def _as_numbers(texts: pd.Series, known: Iterable[str], decimal: str) -> pd.Series:
    """Return numbers where they show the same as the text. A Decimal keeps the zero of 1.10."""
    with_point = str.maketrans(",.", ".,") if decimal == "," else {}

    def parsed(cells: Iterable[str]) -> list[re.Match[str] | None]:
        return [_PLAIN_NUMBER.fullmatch(text.strip().translate(with_point)) for text in cells]

    fractions = [own[1] or "" for own in parsed(known) if own and not own[2]]
    has_final_zeros = any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
    lengths = list(map(len, fractions))
    if has_final_zeros and lengths.count(max(lengths)) < 0.8 * len(lengths):  # as 1.9 and 1.10
        return texts
    codes, distinct = pd.factorize(texts)
    found = parsed(distinct)

    def number(own: re.Match[str]) -> Any:
        if own[2] or (own[1] is not None and not has_final_zeros):
            return float(own[0])
        return Decimal(own[0]) if has_final_zeros else int(own[0])

    cells = [number(own) if own else text for own, text in zip(found, distinct, strict=True)]
    return pd.Series(np.array([*cells, None], dtype=object)[codes], dtype=object)
