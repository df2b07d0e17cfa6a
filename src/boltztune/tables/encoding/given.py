"""Values that drawn rows are to have, such as ``{"sex": "F", "age": 40}``."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import BoltztuneWarning, InputError
from boltztune.tables.columns import BLANK, Column
from boltztune.tables.encoding.fitted import FittedColumns, Span
from boltztune.tables.encoding.writeback import in_dtype, numpy_dtype
from boltztune.tables.matching import check_units
from boltztune.tables.parsing.calendars import Calendar
from boltztune.tables.parsing.cells import (
    GAPS,
    LARGEST_FLOAT32,
    as_text,
    parse_number,
    whole_if_possible,
)
from boltztune.tables.parsing.interpreting import Marks, parse_numbers
from boltztune.tables.parsing.names import find_names, listing, quoted

_MOST_LISTED = 30
_BEYOND_MEANS = 0.1  # of a range that ends at means, by which training will have exceeded it
_LEFT_OUT_AS = {"identifier": "an identifier", "date": "a date", "ignore": "empty or ignored"}


def given_units(fitted: FittedColumns, given: Mapping[Any, Any]) -> np.ndarray:
    """Return one row of units that holds the given values, and NaN elsewhere."""
    row = np.full(fitted.n_units, np.nan, dtype=fitted.unit_dtype)
    for at, value in _parsed(fitted, given):
        name, column, units = fitted.spans[at]
        if column.values:
            index = column.values.index(value)
            row[units] = 0
            column.write_units(np.array([index]), row[None, units])
            if column.type == "bit" and not column.low <= index <= column.high:
                _warn(name, value, f"training had only {quoted(column.values[1 - index])}")
        else:
            number = column.numbers(pd.Series([value]))[0] if column.calendar else value
            row[units] = _unit_of_number(column, number, fitted.settings.get("threshold"))
            if not _is_within_range(column, number):
                _warn(name, value, f"training had {_range_text(column)}")
    return row


def with_given(fitted: FittedColumns, table: Any, given: Mapping[Any, Any]) -> Any:
    """Return a copy of decoded rows in which the given columns hold the given values."""
    if not isinstance(table, pd.DataFrame):
        frame = pd.DataFrame(table, columns=[span.name for span in fitted.spans])
        return with_given(fitted, frame, given).to_numpy()
    table = table.copy()
    for at, value in _parsed(fitted, given):
        name = fitted.spans[at].name
        [position] = find_names([name], list(table.columns))
        if position is None:
            raise InputError(f"The table lacks {quoted(name)}. Give the rows as they were decoded.")
        value = None if isinstance(value, str) and value == BLANK else value
        values = np.full(
            len(table), value, dtype=None if isinstance(value, int | float) else object
        )
        dtype = table.dtypes.iloc[position]
        if isinstance(value, float) and _would_round(value, dtype):
            dtype = np.dtype(np.float64)
        cells = in_dtype(values, dtype)
        table.isetitem(position, pd.Series(cells, index=table.index, dtype=cells.dtype))
    return table


def _would_round(number: float, dtype: Any) -> bool:
    if dtype.kind in "iub":
        return not number.is_integer()
    # A float32 stands for its shortest decimal, so it holds 70.1 but not 1234567.89.
    return dtype.kind == "f" and float(str(numpy_dtype(dtype).type(number))) != number


def _parsed(fitted: FittedColumns, given: Mapping[Any, Any]) -> Iterator[tuple[int, Any]]:
    """Yield each given column's place among the spans, with its category or its number."""
    if not isinstance(given, Mapping):
        raise InputError(f'given is {quoted(given)}. Give a mapping, such as {{"age": 40}}.')
    taken = set()
    for name, value in given.items():
        at = _find_span(fitted, name)
        span = fitted.spans[at]
        if at in taken:
            raise InputError(f"Column {quoted(span.name)} is given twice. Give it one value.")
        taken.add(at)
        if pd.api.types.is_list_like(value):
            raise _refusal(span, value, "is not a single value")
        if _is_gap(value, fitted.settings):
            if span.column.type != "flag":
                raise _refusal(span, value, "marks a gap")
            yield at, BLANK
        elif span.column.values:
            yield at, _category(span, value)
        elif span.column.calendar:
            yield at, _date(span, span.column.calendar, value)
        else:
            yield at, _number(span, value, fitted.settings)


def _find_span(fitted: FittedColumns, name: Any) -> int:
    used = [span.name for span in fitted.spans]
    [at] = find_names([name], fitted.names)
    if at is not None and fitted.columns[at].width:
        return used.index(fitted.names[at])
    label = fitted.settings.get("label")
    if label is not None and find_names([name], [label]) == [0]:
        cause = "it is the label, which this model does not draw"
    elif at is not None:
        cause = f"it was left out as {_LEFT_OUT_AS[fitted.columns[at].type]}"
    else:
        cause = "the training table has no such column"
    raise InputError(
        f"{quoted(name)} cannot be given: {cause}. Choose from {listing(used, _MOST_LISTED)}."
    )


def _is_gap(value: Any, settings: Mapping[str, Any]) -> bool:
    text = as_text(value)
    missing = settings.get("missing", ())
    number = parse_number(text)
    if pd.isna(value) or any(text == mark or number == parse_number(mark) for mark in missing):
        return True
    return text in GAPS and text not in settings.get("not_missing", ())


def _category(span: Span, value: Any) -> Any:
    [index] = replace(span.column, is_pooled=False).find(pd.Series([value], dtype=object))
    if index < 0:
        rarely = ", or too rarely to be named" * span.column.is_pooled
        raise _refusal(span, value, f"did not occur in training{rarely}")
    return span.column.values[index]


def _date(span: Span, calendar: Calendar, value: Any) -> Any:
    cell = pd.Series([value])
    counts = calendar.as_in(cell).counts(cell)
    if np.isnan(counts[0]):
        raise _refusal(span, value, "is not a date")
    return calendar.spelled(counts)[0]


def _number(span: Span, value: Any, settings: Mapping[str, Any]) -> int | float:
    mark = settings.get("decimal", ".") if isinstance(value, str) else "."
    # A point is a decimal mark on a command line, whatever the training file had.
    numbers = parse_numbers([as_text(value)], Marks(with_comma=mark), any_unit=True)
    if not abs(numbers.values[0]) <= LARGEST_FLOAT32:
        raise _refusal(span, value, "is not a number")
    if numbers.unit:
        expected = settings.get("units", {})
        if str(span.name) not in expected:  # 12k is no 12
            raise _refusal(span, value, "is not a plain number")
        check_units(expected, {str(span.name): numbers.unit}, "given")
    number: int | float = whole_if_possible(numbers.values)[0].item()
    return number


def _unit_of_number(column: Column, number: float, threshold: float | None) -> float:
    if column.is_number:
        return number
    if threshold is not None:
        return float(number > threshold)
    return float(np.clip(number / column.scale, 0, 1))


def _is_within_range(column: Column, number: float) -> bool:
    # The range of a float32 column ends at 0.54000002 where the user means 0.54.
    kind = np.float64 if column.exceeds_float32 else np.float32
    margin = column.is_open * _BEYOND_MEANS * (column.high - column.low)
    return bool(kind(column.low - margin) <= kind(number) <= kind(column.high + margin))


def _range_text(column: Column) -> str:
    about = "about " * column.is_open
    return f"{about}{column.shown(column.low)} to {column.shown(column.high)}"


def _refusal(span: Span, value: Any, cause: str) -> InputError:
    if span.column.values:
        advice = f"Choose from {listing(span.column.values, _MOST_LISTED)}"
    else:
        kind = "date" if span.column.calendar else "number"
        advice = f"Give a {kind}; training had {_range_text(span.column)}"
    shown = f"A {type(value).__name__}" if pd.api.types.is_list_like(value) else quoted(value)
    return InputError(f"{shown}, given for {quoted(span.name)}, {cause}. {advice}.")


def _warn(name: Any, value: Any, known: str) -> None:
    warnings.warn(
        f"{quoted(value)} is given for {quoted(name)}, but {known}. The model knows nothing of "
        "such rows, so do not rely on their other columns.",
        BoltztuneWarning,
        stacklevel=4,
    )
