"""One table as a fitted encoder sees it: matched and cleaned once, for all that a call needs."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import BoltztuneWarning
from boltztune._types import TableLike
from boltztune.tables import matching
from boltztune.tables.columns import ANY_NUMBER, NO_STRAYS, Column, Strays, cleaned, holds_numbers
from boltztune.tables.encoding.blocks import encode_block, encode_cells
from boltztune.tables.encoding.fitted import FittedColumns, Span
from boltztune.tables.encoding.pooled import name_the_pooled
from boltztune.tables.encoding.writeback import in_dtype, with_gaps_filled, with_inferred_dtype
from boltztune.tables.layout import Change
from boltztune.tables.parsing.names import quoted
from boltztune.tables.parsing.withheld import WITHHELD_NUMBER, are_withheld

_MOST_TYPOS = 0.1


class Matched:
    """A table whose columns have been found among those of the training rows.

    Attributes
    ----------
    spans : list of Span
        The encoder's used columns, with dates in this table's spelling.
    names : list
        The table's own names of those columns.
    """

    def __init__(self, fitted: FittedColumns, X: TableLike) -> None:
        self._fitted = fitted
        self._own_library = partial(matching.in_library_of, X)
        self._X = X = matching.from_arrow(X)
        self.spans = fitted.spans
        table = matching.as_table(X)
        if getattr(X, "ndim", 2) > 2:
            matching.check_image_shape(fitted.settings.get("image_shape"), np.shape(X)[1:], "X")
        label = fitted.settings.get("label")
        self._as_given = matching.with_width(table, len(fitted.names), label)
        self._table = matching.with_gaps(self._as_given, fitted.settings.get("missing", ()))

        needed = [column.width > 0 for column in fitted.columns]
        found = matching.locate(matching.names_of(self._table), fitted.names, needed, label)
        self._positions = [
            at for at, need in zip(found, needed, strict=True) if need and at is not None
        ]
        own = matching.names_of(X if isinstance(X, pd.DataFrame) else self._table)
        self.names = [own[at] for at in self._positions]
        if any(span.column.calendar for span in self.spans):
            self.spans = list(map(_in_own_spelling, self.spans, self._cells))

    @cached_property
    def _raw(self) -> list[pd.Series]:
        """The used columns, under their names in training."""
        columns = [cells for _, cells in matching.as_frame(self._table).items()]
        for at, span in zip(self._positions, self.spans, strict=True):
            if columns[at].name != span.name:
                columns[at] = columns[at].rename(span.name)
        return [columns[at] for at in self._positions]

    @cached_property
    def _cells(self) -> list[pd.Series]:
        not_missing = self._fitted.settings.get("not_missing", ())
        return [
            cleaned(cells, not_missing, span.column)
            for cells, span in zip(self._raw, self.spans, strict=True)
        ]

    @property
    def _block(self) -> Any:
        """The used columns of an array or a sparse matrix."""
        if self._positions == list(range(self._table.shape[1])):
            return self._table
        return self._table[:, self._positions]

    @cached_property
    def gaps(self) -> np.ndarray:
        """The cells to fill, of shape (n_rows, n_used_columns)."""
        if isinstance(self._table, pd.DataFrame):
            empty = np.array([pd.isna(cells.to_numpy()) for cells in self._cells]).T
        elif sparse.issparse(self._table):
            empty = matching.as_frame(self._block).isna().to_numpy()
        else:
            empty = np.isnan(self._block)
        are_flags = np.array([span.column.type == "flag" for span in self.spans])
        return empty & ~self.withheld & ~are_flags

    @cached_property
    def withheld(self) -> np.ndarray:
        """The cells that the model takes as unknown but leaves as they are, such as a bound."""
        if isinstance(self._table, pd.DataFrame):
            pairs = zip(self._raw, self._cells, strict=True)
            return np.array([are_withheld(raw) | are_withheld(cells) for raw, cells in pairs]).T
        if sparse.issparse(self._table):
            return np.zeros((1, len(self.spans)), bool)
        return are_withheld(self._block)

    @property
    def n_gaps(self) -> int:
        """The number of cells to fill."""
        if sparse.issparse(self._table):
            return int(np.isnan(self._block.data).sum())
        return int(self.gaps.sum())

    def unused_with_gaps(self) -> list[Any]:
        """Return the names of the columns that have gaps, and that the model does not use."""
        names, used = matching.names_of(self._table), set(self._positions)
        unused = [at for at in range(len(names)) if at not in used]
        if not unused:
            return []
        frame = matching.as_frame(self._table)
        return [names[at] for at in unused if frame.iloc[:, at].isna().any()]

    def filled(self, Z: TableLike, tidy: bool = True) -> Any:
        """Return a copy of the table with its gaps, and nothing else, filled from the units ``Z``.

        A gap whose units are NaN stays. Without ``tidy``, numbers in columns of floats are not
        rounded to the column's decimals.
        """
        if sparse.issparse(self._X) and not self.n_gaps:
            return self._X.copy()
        is_cut = sparse.issparse(self._X) and self._X.shape[1] > self._as_given.shape[1]
        frame = matching.as_frame(self._X if is_cut else self._as_given)
        columns = [cells.array for _, cells in frame.items()]
        for at, gaps, fresh in self._fills(Z, tidy):
            columns[at] = with_gaps_filled(columns[at], gaps, fresh)
        if isinstance(self._X, pd.DataFrame):
            return self._own_library(_frame_of(columns, self._X.index, self._X.columns))
        shape = frame.shape if sparse.issparse(self._X) else np.asarray(self._X).shape
        return _frame_of(columns, None, frame.columns).to_numpy(copy=True).reshape(shape)

    def fills(self, Z: TableLike, tidy: bool = True) -> list[Change]:
        """Return what ``filled`` puts into each column, in the model's own spelling."""
        names = dict(zip(self._positions, self.names, strict=True))
        return [Change(names[at], np.flatnonzero(x), new) for at, x, new in self._fills(Z, tidy)]

    def replacements(self, Z: TableLike) -> list[Change]:
        """Return the units ``Z`` as new values for every cell of the used columns."""
        units = self._fitted.checked_units(Z, self._table.shape[0])
        return [
            Change(name, np.arange(len(units)), column.decode(units[:, span], tidy=True))
            for name, (_, column, span) in zip(self.names, self.spans, strict=True)
        ]

    def _fills(self, Z: TableLike, tidy: bool) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        units = self._fitted.checked_units(Z, self._table.shape[0])
        dtypes = getattr(self._as_given, "dtypes", None)
        columns = zip(self._positions, self.spans, self._answered(units), strict=True)
        for place, (at, (_, column, span), gaps) in enumerate(columns):
            if gaps.any():
                dtype = self._as_given.dtype if dtypes is None else dtypes.iloc[at]
                rounded = tidy or dtype.kind != "f"
                values = column.decode(units[:, span][gaps], tidy=True, rounded=rounded)
                if column.is_pooled:
                    name_the_pooled(values, gaps, place, self.spans, self._cells)
                yield at, gaps, values

    def _answered(self, units: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each used column's gaps for which ``units`` hold a value."""
        for span, gaps in zip(self.spans, self.gaps.T, strict=True):
            yield gaps & ~np.isnan(units[:, span.units]).any(axis=1)

    def certainty(self, Z: TableLike, deviations: TableLike) -> pd.DataFrame:
        """Return how sure each filled cell is, and NaN for the others.

        For a bit or a category that is the probability of the value filled in. For a number it
        is the standard deviation, in the column's own units.
        """
        n_rows = self._table.shape[0]
        units = self._fitted.checked_units(Z, n_rows)
        spread = self._fitted.checked_units(deviations, n_rows)
        sure = [
            np.where(gaps, column.certainty(units[:, span], spread[:, span]), np.nan)
            for (_, column, span), gaps in zip(self.spans, self._answered(units), strict=True)
        ]
        return _frame_of(sure, getattr(self._table, "index", None), self.names)

    def decoded(self, Z: TableLike) -> pd.DataFrame | np.ndarray:
        """Return the units ``Z`` as the used columns, with the table's index, names and dtypes."""
        units = self._fitted.checked_units(Z, self._table.shape[0])
        if not isinstance(self._X, pd.DataFrame):
            return decode(self._fitted, units, tidy=True)
        values = [column.decode(units[:, span], tidy=True) for _, column, span in self.spans]
        dtypes = self._X.dtypes.iloc[self._positions]
        typed = [in_dtype(cells, dtype) for cells, dtype in zip(values, dtypes, strict=True)]
        return self._own_library(_frame_of(typed, self._X.index, self._X.columns[self._positions]))


class Encoded(Matched):
    """A table with its visible units. ``TableEncoder.encode`` makes one.

    Attributes
    ----------
    units : ndarray or CSR matrix of shape (n_rows, n_units)
        With NaN for gaps, and the NaN of ``withheld`` cells for other unknown ones. Bits and
        pixels may be bytes.
    scale : float
        The factor by which ``units`` must still be multiplied.
    unseen : ndarray of shape (n_rows, n_used_columns) or None
        The cells that became gaps because training never saw their value, if there are any.
    strays : ndarray of shape (n_rows, n_used_columns) or None
        The typos and codes, if there are any. They are NaN in ``units``, and are never filled.
    """

    def __init__(self, fitted: FittedColumns, X: TableLike, *, warn_unseen: bool) -> None:
        super().__init__(fitted, X)
        spans = self.spans
        if fitted.passes_through:
            spans = [Span(span.name, ANY_NUMBER, span.units) for span in spans]
        columns = [span.column for span in spans]
        is_block = not isinstance(self._table, pd.DataFrame)
        if is_block and all(x.is_plain and not x.calendar for x in columns):
            block, self.strays = self._block, None
            if not sparse.issparse(block):
                self.strays = self._find_strays(block.T, warn_unseen)
            if self.strays is not None:
                block = np.where(self.strays, np.nan, block)
            units = encode_block(block, spans, fitted, warn_unseen)
        else:
            if "units" in fitted.settings:
                found = matching.units_in(self._raw, columns)
                matching.check_units(fitted.settings["units"], found, "The table")
            cells = list(map(_as_numbers_if_any, self._cells, columns))
            self.strays = self._find_strays(cells, warn_unseen)
            if self.strays is not None:
                cells = [
                    x.mask(y) if y.any() else x for x, y in zip(cells, self.strays.T, strict=True)
                ]
            units = encode_cells(cells, spans, fitted, warn_unseen)
        self.units, self.scale, self.unseen = units
        self._mark_withheld()

    def _mark_withheld(self) -> None:
        """So that whatever has only the units can tell these cells from gaps."""
        marked = self.strays
        if any(x.column.values and not x.column.is_plain for x in self.spans):  # numbers keep it
            marked = self.withheld if marked is None else self.withheld | marked
        if marked is not None and marked.any():
            self.units = self.units.astype(self._fitted.unit_dtype, copy=False)
            widths = [span.column.width for span in self.spans]
            self.units[marked.repeat(widths, axis=1)] = WITHHELD_NUMBER

    def _find_strays(self, cells: Iterable[Any], warns: bool) -> np.ndarray | None:
        kept = self._fitted.settings.get("not_missing", ())
        found = None
        for at, (own, (name, column, _)) in enumerate(zip(cells, self.spans, strict=True)):
            if column.strays != NO_STRAYS:
                numbers = np.asarray(own if holds_numbers(own) else pd.to_numeric(own, "coerce"))
                if (rows := column.strays.among(numbers)).any():
                    rows &= ~Strays(column.numbers_among(kept)).among(numbers)
                    found = np.zeros((len(rows), len(self.spans)), bool) if found is None else found
                    found[:, at] = rows
                    if warns:
                        _warn_if_no_typos(name, column, numbers, rows)
        return found if found is not None and found.any() else None


def _warn_if_no_typos(name: Any, column: Column, numbers: np.ndarray, strays: np.ndarray) -> None:
    """More far values than training can have had are rather another unit, or another population."""
    far, n_known = (
        numbers[strays & ~Strays(column.strays.codes).among(numbers)],
        np.isfinite(numbers).sum(),
    )
    if len(far) > _MOST_TYPOS * n_known:
        warnings.warn(
            f"Column {quoted(name)}: {len(far):,} of {n_known:,} values, such as "
            f"{column.shown(far[0])}, lie so far from those of training that they count as "
            "unknown. Check their unit. If they are right, train on such rows, or give the column "
            'the type "raw".',
            BoltztuneWarning,
            stacklevel=5,
        )


def _in_own_spelling(span: Span, cells: pd.Series) -> Span:
    if span.column.calendar is None:
        return span
    return span._replace(column=replace(span.column, calendar=span.column.calendar.as_in(cells)))


def _as_numbers_if_any(cells: pd.Series, column: Column) -> pd.Series:
    if not column.is_number or (holds_numbers(cells) and not column.calendar):
        return cells
    return pd.Series(column.numbers(cells), cells.index, name=cells.name)


def decode(fitted: FittedColumns, Z: TableLike, *, tidy: bool) -> pd.DataFrame | np.ndarray:
    """Return units as columns like those of training."""
    units = fitted.checked_units(Z)
    columns = []
    for name, column, span in fitted.spans:
        values = column.decode(units[:, span], tidy=tidy)
        if tidy and name in fitted.dtypes:
            columns.append(in_dtype(values, fitted.dtypes[name]))
        else:
            columns.append(with_inferred_dtype(values))
    frame = _frame_of(columns, None, [span.name for span in fitted.spans])
    return frame if fitted.as_frame else frame.to_numpy()


def _frame_of(columns: Sequence[Any], index: Any, names: Any) -> pd.DataFrame:
    """Build a frame whose columns keep their dtypes, and whose names may repeat."""
    typed = dict(enumerate(columns))
    for at, cells in typed.items():
        if cells.dtype.name == "object":  # pandas would take a bare array of objects for text
            typed[at] = pd.Series(cells, dtype=object, copy=False)
    frame = pd.DataFrame(typed)
    frame.columns = names
    if index is not None:
        frame.index = index
    return frame
