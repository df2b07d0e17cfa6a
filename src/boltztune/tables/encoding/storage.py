"""An encoder's fitted columns as JSON, and back from JSON that nobody vouches for."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune.tables.columns import BLANK, TYPES, Column, Strays
from boltztune.tables.encoding.dtypes import dump_dtype, load_dtype
from boltztune.tables.encoding.fitted import FittedColumns
from boltztune.tables.parsing.calendars import KINDS, STEPS, Calendar
from boltztune.tables.parsing.cells import as_text
from boltztune.tables.schema import load_schema


def dump(fitted: FittedColumns) -> dict[str, Any]:
    """Return the record in JSON's types."""
    settings = dict(fitted.settings)
    if "image_shape" in settings:
        settings["image_shape"] = list(settings["image_shape"])
    names = list(fitted.names)
    state = {
        "version": 3,
        "names": None if names == list(range(len(names))) else names,
        "columns": _dump_columns(fitted.columns),
        "settings": settings,
        "as_frame": fitted.as_frame,
        "binned": fitted.binned,
    }
    if any(fitted.gap_shares):
        state["gap_shares"] = list(fitted.gap_shares)
    if fitted.dtypes:
        state["dtypes"] = [dump_dtype(fitted.dtypes.get(name)) for name in names]
    return state


def load(state: Any) -> FittedColumns:
    """Rebuild the record, checking every part."""
    _require(isinstance(state, dict), "not a table")
    _require(state.get("version") in (1, 2, 3), "or is from a newer boltztune")
    _require(isinstance(state.get("settings"), dict), "settings")
    columns = _load_columns(state.get("columns"))
    names = state.get("names")
    if names is None:
        names = list(range(len(columns)))
    _require(isinstance(names, list), "names")
    _require({type(name) for name in names} in ({int}, {str}), "names")
    _require(len(names) == len(set(names)) == len(columns), "names")
    stored = state.get("dtypes", [None] * len(names))
    _require(isinstance(stored, list) and len(stored) == len(names), "dtypes")
    dtypes = zip(names, map(load_dtype, stored), strict=True)
    shares = state.get("gap_shares", [])
    n_used = sum(column.width > 0 for column in columns)
    _require(isinstance(shares, list) and len(shares) in (0, n_used), "shares of gaps")
    _require(all(map(_is_finite, shares)), "shares of gaps")
    return FittedColumns(
        names,
        columns,
        load_schema(state["settings"]),
        as_frame=bool(state.get("as_frame")),
        dtypes={name: dtype for name, dtype in dtypes if dtype is not None},
        binned=bool(state.get("binned")),
        gap_shares=shares,
    )


def _require(condition: bool, part: str) -> None:
    if not condition:
        raise InputError(
            f"The stored table encoder is damaged ({part}). Copy the model again, or train again."
        )


def _dump_columns(columns: Sequence[Column]) -> list[dict[str, Any]]:
    """Store each run of equal columns once, as an image has thousands."""
    # To Python 1 equals True, but they are different spellings of a bit.
    runs = [list(run) for _, run in groupby(columns, lambda column: (column, str(column.values)))]
    return [{**_dump_column(run[0]), "count": len(run)} for run in runs]


def _dump_column(column: Column) -> dict[str, Any]:
    strays = [list(column.strays.codes), list(column.strays.fences or ())]
    return {**asdict(column), "values": list(column.values), "strays": strays}


def _load_columns(runs: Any) -> list[Column]:
    _require(isinstance(runs, list), "columns")
    columns: list[Column] = []
    for run in runs:
        _require(isinstance(run, dict), "columns")
        count = run.get("count")
        _require(type(count) is int and count > 0, "count of columns")
        check_limit("columns", len(columns) + count, "The stored table encoder")
        columns += [_load_column(run)] * count
    check_limit("columns", sum(column.width for column in columns), "The stored table encoder")
    _require(any(column.width for column in columns), "no column is used")
    return columns


def _load_column(run: Any) -> Column:
    kind, values, decimals = run.get("type"), run.get("values"), run.get("decimals")
    low, high = run.get("low"), run.get("high")
    _require(kind in TYPES, "column type")
    _require(isinstance(values, list), "categories")
    _require(
        all(isinstance(value, str | bool) or _is_finite(value) for value in values), "categories"
    )
    _require(len(set(map(as_text, values))) == len(values), "repeated categories")
    if kind in ("categorical", "ordinal"):
        _require(bool(values), "categories")
    else:
        _require(len(values) == (2 if kind in ("bit", "flag") else 0), "categories")
    _require(kind != "flag" or values[0] == BLANK, "categories")
    _require(_is_finite(low) and _is_finite(high), "range")
    _require(low <= high and (kind != "pixel" or high >= 1), "range")
    _require(kind not in ("bit", "flag") or {low, high} <= {0, 1}, "range")
    _require(decimals is None or (type(decimals) is int and 0 <= decimals <= 15), "decimals")
    ceiling = run.get("ceiling")
    _require(ceiling is None or (_is_finite(ceiling) and ceiling >= high), "range")
    column = Column(kind, tuple(values), float(low), float(high), decimals)
    return replace(
        column,
        strays=_load_strays(run.get("strays", [[], []])),
        calendar=_load_calendar(run.get("calendar"), column),
        is_open=bool(run.get("is_open")),
        ceiling=ceiling,
        is_pooled=kind == "categorical" and bool(run.get("is_pooled")),
    )


def _load_strays(stored: Any) -> Strays:
    _require(isinstance(stored, list) and list(map(type, stored)) == [list, list], "strays")
    codes, fences = stored
    _require(len(fences) in (0, 2) and all(map(_is_finite, codes + fences)), "strays")
    return Strays(tuple(codes), tuple(fences) or None)


def _load_calendar(stored: Any, column: Column) -> Calendar | None:
    if stored is None:
        return None
    try:
        calendar = Calendar(**stored)
        calendar.counts(pd.Series(calendar.spelled(np.array([column.low, column.high]))))
        is_sound = calendar.step in STEPS and calendar.kind in KINDS and bool(calendar.span)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError, re.error):
        is_sound = False
    _require(is_sound and column.type == "date", "dates")
    return calendar


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300
