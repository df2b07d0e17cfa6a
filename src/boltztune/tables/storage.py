"""An encoder's columns as JSON, and back from JSON that nobody vouches for."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune.tables.cells import as_text
from boltztune.tables.columns import TYPES, Column


def require(condition: bool, part: str) -> None:
    if not condition:
        raise InputError(
            f"The stored table encoder is damaged ({part}). Copy the model again, or train again."
        )


def dump_columns(columns: Sequence[Column]) -> list[dict[str, Any]]:
    """Store each run of equal columns once, as an image has thousands."""
    # To Python 1 equals True, but they are different spellings of a bit.
    runs = [list(run) for _, run in groupby(columns, lambda column: (column, str(column.values)))]
    return [{**asdict(run[0]), "values": list(run[0].values), "count": len(run)} for run in runs]


def load_columns(runs: Any) -> list[Column]:
    require(isinstance(runs, list), "columns")
    columns: list[Column] = []
    for run in runs:
        require(isinstance(run, dict), "columns")
        count = run.get("count")
        require(type(count) is int and count > 0, "count of columns")
        check_limit("columns", len(columns) + count, "The stored table encoder")
        columns += [_load_column(run)] * count
    check_limit("columns", sum(column.width for column in columns), "The stored table encoder")
    require(any(column.width for column in columns), "no column is used")
    return columns


def _load_column(run: dict[str, Any]) -> Column:
    kind, values, decimals = run.get("type"), run.get("values"), run.get("decimals")
    low, high = run.get("low"), run.get("high")
    require(kind in TYPES, "column type")
    require(isinstance(values, list), "categories")
    assert isinstance(kind, str) and isinstance(values, list)
    require(
        all(isinstance(value, str | bool) or _is_finite(value) for value in values), "categories"
    )
    require(len(set(map(as_text, values))) == len(values), "repeated categories")
    require(
        {"bit": len(values) == 2, "categorical": bool(values)}.get(kind, not values), "categories"
    )
    require(_is_finite(low) and _is_finite(high), "range")
    assert low is not None and high is not None
    require(low <= high and (kind != "pixel" or high >= 1), "range")
    require(decimals is None or (type(decimals) is int and 0 <= decimals <= 15), "decimals")
    return Column(kind, tuple(values), float(low), float(high), decimals)


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)
