"""Deciding on a table as a whole: which columns are pixels, and which may be a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import InputError
from boltztune.tables import names as naming
from boltztune.tables.columns import (
    BIT,
    Column,
    as_numbers,
    cleaned,
    holds_numbers,
)
from boltztune.tables.guessing import column_of_type, counts_rows, guess_column
from boltztune.tables.names import listing, quoted
from boltztune.tables.pixels import Survey, guess_image_shape, looks_like_pixels, pixel_column
from boltztune.tables.refining import chosen_ordinal, refined
from boltztune.tables.remarks import ONLY_GAPS, remarks, warn_of_na_codes
from boltztune.tables.schema import chosen_orders, chosen_types


@dataclass
class Decisions:
    """The columns' types, the images' shape if the rows are images, and remarks for the user."""

    columns: list[Column]
    image_shape: tuple[int, ...] | None = None
    notes: list[str] = field(default_factory=list)


def decide(
    table: Any, names: Sequence[Any], schema: Mapping[str, Any], *, has_label: bool, binned: bool
) -> Decisions:
    """Decide on a DataFrame, array or sparse matrix, where the schema leaves it open."""
    chosen = chosen_types(schema, names)
    if not isinstance(table, pd.DataFrame):
        decisions = _decide_matrix(table, names, schema, chosen, binned=binned)
        if decisions is not None:
            return decisions
        table = pd.DataFrame(table, columns=names, copy=False)

    not_missing = schema.get("not_missing", ())
    raw = [cells for _, cells in table.items()]
    clean = [cleaned(cells, not_missing) for cells in raw]
    if "NA" not in not_missing:
        warn_of_na_codes(raw, clean)
    columns = [
        _decide_column(raw[position], cells, chosen.get(position), binned=binned)
        for position, cells in enumerate(clean)
    ]
    label = None if has_label else _likely_label(clean, columns)
    guessed_shape = _recognise_block(clean, columns, chosen, label, asked=_asks_for_pixels(schema))
    image_shape = schema.get("image_shape") or guessed_shape
    _keep_constants_real(clean, columns, chosen)
    notes = []
    if image_shape is None:
        if binned:
            notes += _refine(raw, clean, columns, chosen, chosen_orders(schema, names))
        columns = list(map(_narrowed_if_constant, columns, clean))
    notes = remarks(clean, columns, chosen) + notes
    if label is not None and label not in chosen:
        notes.append(
            f"Column {quoted(names[label])} looks like a label, but is used as a feature. "
            f"To set it apart, pass --label {quoted(names[label])}."
        )
    return Decisions(columns, image_shape, notes)


def _asks_for_pixels(schema: Mapping[str, Any]) -> bool:
    return "image_shape" in schema or "threshold" in schema


def _decide_matrix(
    matrix: Any,
    names: Sequence[Any],
    schema: Mapping[str, Any],
    chosen: Mapping[int, str],
    *,
    binned: bool,
) -> Decisions | None:
    """Decide on an array or a sparse matrix as a whole, unless each column needs a look."""
    types = set(chosen.values())
    all_chosen_as_pixels = types == {"pixel"} and len(chosen) == len(names)
    if not sparse.issparse(matrix) and types and not all_chosen_as_pixels:
        return None
    survey = Survey.of(matrix)
    asked = _asks_for_pixels(schema) or "pixel" in types
    columns = _decide_whole(matrix, survey, names, asked=asked)
    image_shape = schema.get("image_shape")
    if columns is not None and types <= {"pixel"}:
        image_shape = image_shape or guess_image_shape(matrix, columns[0])
    elif sparse.issparse(matrix):
        columns = _decide_sparse(survey, chosen, columns)
    else:
        return None
    if image_shape is not None:
        return Decisions(columns, image_shape)

    empty = _empty_columns(matrix)
    for position, column in enumerate(columns):
        low, high = float(survey.lows[position]), float(survey.highs[position])
        is_open = binned and position not in chosen
        if empty[position]:
            columns[position] = Column("ignore") if is_open else column
        elif is_open and column.type == "fraction" and sparse.issparse(matrix):
            columns[position] = Column("real", low=low, high=high)
        elif is_open and column.type == "fraction":
            columns[position] = column_of_type(pd.Series(matrix[:, position]), "real")
        elif low == high and _may_be_constant(column, low):
            columns[position] = replace(column, low=low, high=high)
    left_out = [names[at] for at in np.flatnonzero(empty).tolist() if not columns[at].width]
    return Decisions(columns, notes=[ONLY_GAPS.format(listing(left_out))] if left_out else [])


def _may_be_constant(column: Column, value: float) -> bool:
    if column.type == "bit":
        return value in (0, 1)
    return column.type == "fraction" and 0 <= value <= 1


def _empty_columns(matrix: Any) -> np.ndarray:
    if sparse.issparse(matrix):
        gaps = matrix.indices[np.isnan(matrix.data)]
        return np.asarray(np.bincount(gaps, minlength=matrix.shape[1]) == matrix.shape[0])
    return np.isnan(np.fmax.reduce(matrix, axis=0))


def _decide_column(raw: pd.Series, cells: pd.Series, kind: str | None, *, binned: bool) -> Column:
    if kind is None:
        declared = isinstance(raw.dtype, pd.CategoricalDtype)
        column = guess_column(cells, declared=declared, skips_many=binned)
    else:
        column = column_of_type(cells, kind)
    # With gaps, booleans have been cleaned to text.
    if column.type == "bit" and pd.api.types.infer_dtype(raw) == "boolean":
        return Column("bit", (False, True))
    return column


def _refine(
    raw: list[pd.Series],
    clean: list[pd.Series],
    columns: list[Column],
    chosen: Mapping[int, str],
    orders: Mapping[int, Sequence[Any]],
) -> list[str]:
    """Retype amounts and ordered categories for binned units, and say which were a guess."""
    amounts, ordered = [], []
    for position, (cells, column) in enumerate(zip(clean, columns, strict=True)):
        dtype = raw[position].dtype
        if position not in chosen:
            columns[position] = refined(column, cells, dtype)
            if column.is_group and columns[position].type == "real":
                amounts.append(cells.name)
            elif columns[position].type == "ordinal":
                ordered.append(cells.name)
        elif chosen[position] == "ordinal" and column.is_group:
            columns[position] = chosen_ordinal(column, cells.name, dtype, orders.get(position))
    notes = []
    if amounts:
        notes.append(
            f"Read as amounts, though they hold only a few whole numbers: {listing(amounts)}. "
            'If they are codes, give them the type "categorical" with --schema.'
        )
    if ordered:
        notes.append(f"Read as ordered categories: {listing(ordered)}.")
    return notes


def _narrowed_if_constant(column: Column, cells: pd.Series) -> Column:
    """Give a bit or a fraction that never varied that one value as its range."""
    if column.type not in ("bit", "fraction"):
        return column
    if column.type == "fraction" and not holds_numbers(cells):
        return column
    distinct = pd.unique(cells.to_numpy())
    distinct = distinct[pd.notna(distinct)]
    if column.type == "bit":
        distinct = np.unique(column.find(pd.Series(distinct, dtype=object)))
    if len(distinct) != 1 or not 0 <= distinct[0] <= 1:
        return column
    return replace(column, low=float(distinct[0]), high=float(distinct[0]))


def _decide_whole(
    matrix: Any, survey: Survey, names: Sequence[Any], *, asked: bool
) -> list[Column] | None:
    """Return the columns if the matrix as a whole is bits, fractions or pixels."""
    if survey.low < 0:
        return None
    if survey.high <= 1 and survey.is_whole:
        return [BIT] * len(names)
    if asked or looks_like_pixels(survey, names):
        return [pixel_column(survey)] * len(names)
    if survey.high > 1:
        return None
    if guess_image_shape(matrix, BIT):
        return [pixel_column(survey)] * len(names)
    return [BIT if whole else Column("fraction") for whole in survey.whole_columns]


def _decide_sparse(
    survey: Survey, chosen: Mapping[int, str], whole: list[Column] | None
) -> list[Column]:
    """Only types that keep a zero a zero, since any other would fill the matrix."""
    columns = []
    for position, (low, high) in enumerate(zip(survey.lows, survey.highs, strict=True)):
        integral = bool(survey.whole_columns[position])
        real = Column("real", (), float(low), float(high), 0 if integral else None)
        if whole:
            own = whole[position]
        elif integral and 0 <= low <= high <= 1:
            own = BIT
        else:
            own = real
        kind = chosen.get(position, own.type)
        if kind in ("categorical", "ordinal"):
            raise InputError(
                f"Column {position} cannot be {kind} in a sparse table. "
                'Give it the type "real" in the schema, or save the table as CSV.'
            )
        known = {own.type: own, "real": real, "bit": BIT, "pixel": pixel_column(survey)}
        columns.append(known.get(kind) or Column(kind))
    return columns


def _recognise_block(
    clean: list[pd.Series],
    columns: list[Column],
    chosen: Mapping[int, str],
    label: int | None,
    *,
    asked: bool,
) -> tuple[int, ...] | None:
    """Look at the numeric columns together, and retype them if they are pixels or fractions."""
    block = [position for position, kind in chosen.items() if kind == "pixel"]
    if block:
        asked = True
    else:
        block = [
            position
            for position, cells in enumerate(clean)
            if position not in chosen
            and position != label
            and holds_numbers(cells)
            and (columns[position].width or not _named_or_empty(cells))
        ]
    if not block:
        return None
    with np.errstate(over="ignore"):  # A number beyond float32 is refused when it is encoded.
        parts = [as_numbers(clean[position]).astype(np.float32) for position in block]
    matrix = np.array(parts).T
    names = [clean[position].name for position in block]
    whole = _decide_whole(matrix, Survey.of(matrix), names, asked=asked)
    if whole is None:
        if "pixel" in chosen.values():
            raise InputError(
                'A pixel is negative. Give such columns the type "real" in the schema.'
            )
        return None
    alone = not any(column.width for column in np.delete(np.array(columns, dtype=object), block))
    if whole[0].type == "pixel" or (alone and not all(column == BIT for column in whole)):
        for position, column in zip(block, whole, strict=True):
            columns[position] = column
    for position in block:
        if columns[position].type == "pixel" and whole[0] == BIT:
            columns[position] = Column("pixel")
    return guess_image_shape(matrix, whole[0]) if alone else None


def _named_or_empty(cells: pd.Series) -> bool:
    """Tell whether a left-out column is surely no pixel, which can pass for a key in few rows."""
    high = cells.max()
    return naming.suggests_identifier(cells.name) or not high <= 255 or counts_rows(cells)


def _keep_constants_real(
    clean: list[pd.Series], columns: list[Column], chosen: Mapping[int, str]
) -> None:
    """Among measurements, a column of zeros is a measurement that has not varied yet."""
    bits = [position for position, column in enumerate(columns) if column == BIT]
    if any(column.type == "real" for column in columns) and all(
        clean[position].nunique() == 1 and clean[position].dtype != bool for position in bits
    ):
        for position in set(bits) - set(chosen):
            columns[position] = column_of_type(clean[position], "real")


def _likely_label(clean: list[pd.Series], columns: list[Column]) -> int | None:
    """Return a column named like a label, or a lone categorical one at either end."""
    used = [position for position, column in enumerate(columns) if column.width]
    if len(used) < 2:
        return None
    for position in used:
        cells = clean[position]
        discrete = columns[position].type != "real" or columns[position].decimals == 0
        if discrete and naming.suggests_label(cells.name) and cells.nunique() > 1:
            return position
    for end in (used[-1], used[0]):
        if columns[end].type != "categorical" or len(used) < 4:
            continue
        others = [position for position in used if position != end]
        lone = all(columns[position].type != "categorical" for position in others)
        beside_image = len(others) >= 64 and np.sqrt(len(others)) % 1 == 0
        if lone or beside_image:
            return end
    return None
