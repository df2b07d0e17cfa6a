"""Deciding on a table as a whole: which columns are pixels, and which may be a label."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import InputError
from boltztune._masking import MIN_COUNT
from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.columns import BIT, Column, as_numbers
from boltztune.tables.matching import count_gaps
from boltztune.tables.parsing import names as naming
from boltztune.tables.parsing.cells import LARGEST_FLOAT32
from boltztune.tables.parsing.names import listing, quoted
from boltztune.tables.schema import by_position, chosen_types
from boltztune.tables.typing.groups import find_groups
from boltztune.tables.typing.guessing import column_of_type
from boltztune.tables.typing.logs import LOG_OF_RATINGS, is_log_of_ratings
from boltztune.tables.typing.pixels import (
    MatrixStats,
    guess_image_shape,
    is_square,
    looks_like_pixels,
    pixel_column,
)
from boltztune.tables.typing.refining import chosen_ordinal, opened, refined
from boltztune.tables.typing.remarks import ONLY_GAPS, note_on_strays, remarks, warn_of_na_codes
from boltztune.tables.typing.rules import counts_rows
from boltztune.tables.typing.screening import Screened, screen
from boltztune.tables.typing.withholding import withhold_rare_values


@dataclass
class Decisions:
    """The columns' types, the images' shape if the rows are images, and remarks for the user."""

    columns: list[Column]
    image_shape: tuple[int, ...] | None = None
    notes: list[str] = field(default_factory=list)
    tallies: Sequence[ColumnCounts] = ()  # unless a matrix was judged as a whole
    warnings: Sequence[str] = ()  # those of the notes that tell of a likely mistake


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
    whole = [ColumnCounts(cells, not_missing) for _, cells in table.items()]
    if "NA" not in not_missing:
        warn_of_na_codes(whole)
    asked = _asks_for_pixels(schema)
    screened = [
        screen(x, chosen.get(at), not_missing, is_pixel=asked) for at, x in enumerate(whole)
    ]
    columns, tallies = [x.column for x in screened], [x.tally for x in screened]
    notes = []
    if not chosen.keys() >= {0, 1} and is_log_of_ratings(tallies):
        notes.append(LOG_OF_RATINGS.format(*map(quoted, names[:3])))
        columns[:2] = [columns[at] if at in chosen else Column("identifier") for at in (0, 1)]
    label = None if has_label or notes else _likely_label(tallies, columns)
    guessed_shape = _recognise_block(whole, columns, chosen, label, asked=asked)
    image_shape = schema.get("image_shape") or guessed_shape
    _keep_constants_real(tallies, columns, chosen)
    if image_shape is None:
        notes += _refine(tallies, columns, chosen, by_position(schema, "order", names))
        if binned:  # a Bernoulli unit takes a fraction as it is, but bins need its range
            columns = [
                column_of_type(x, "real") if y.type == "fraction" else y
                for x, y in zip(tallies, columns, strict=True)
            ]
        amounts = [at for at, x in enumerate(columns) if x.type == "real" and at not in chosen]
        for at in find_groups(tallies, columns, amounts):
            columns[at] = column_of_type(tallies[at], "categorical")
        columns = list(map(_narrowed_if_constant, columns, tallies))
        columns = [
            opened(x, y) if x.is_number else x for x, y in zip(columns, tallies, strict=True)
        ]
        columns = list(map(_with_strays, columns, screened))
    strays = note_on_strays(tallies, columns)
    notes = remarks(screened, columns, chosen) + strays + notes
    if image_shape is None:
        notes += withhold_rare_values(tallies, columns, schema.get("min_count", MIN_COUNT))
    if label is not None and label not in chosen:
        notes.append(
            f"Column {quoted(names[label])} looks like a label, but is used as a feature. "
            f"To set it apart, pass --label {quoted(names[label])}."
        )
    return Decisions(columns, image_shape, notes, tallies, strays)


def _with_strays(column: Column, screened: Screened) -> Column:
    """Pixels have none. Among categories, what training has not seen is told apart anyway."""
    has_some = column.is_number or (column.values and len(screened.tally.strays))
    return replace(column, strays=screened.strays) if has_some else column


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
    survey = MatrixStats.of(matrix)
    asked = _asks_for_pixels(schema) or "pixel" in types
    columns = _decide_whole(lambda: matrix, survey, names, asked=asked)
    image_shape = schema.get("image_shape")
    if columns is not None and types <= {"pixel"}:
        image_shape = image_shape or guess_image_shape(matrix, columns[0])
    elif sparse.issparse(matrix):
        columns = _decide_sparse(survey, chosen, columns)
    else:
        return None
    if image_shape is not None:
        return Decisions(columns, image_shape)
    if binned and not sparse.issparse(matrix) and any(x.type == "fraction" for x in columns):
        return None

    empty = np.equal(count_gaps(matrix), matrix.shape[0])
    for position, column in enumerate(columns):
        low, high = float(survey.lows[position]), float(survey.highs[position])
        if empty[position]:
            columns[position] = Column("ignore") if binned and position not in chosen else column
        elif binned and column.type == "fraction":
            columns[position] = _sparse_number(low, high, is_whole=False)
        elif low == high and _may_be_constant(column, low):
            columns[position] = replace(column, low=low, high=high)
    left_out = [names[at] for at in np.flatnonzero(empty).tolist() if not columns[at].width]
    return Decisions(columns, notes=[ONLY_GAPS.format(listing(left_out))] if left_out else [])


def _may_be_constant(column: Column, value: float) -> bool:
    if column.type == "bit":
        return value in (0, 1)
    return column.type == "fraction" and 0 <= value <= 1


def _refine(
    tallies: list[ColumnCounts],
    columns: list[Column],
    chosen: Mapping[int, str],
    orders: Mapping[int, Sequence[Any]],
) -> list[str]:
    """Retype amounts and ordered categories, and say which were a guess."""
    amounts, ordered = [], []
    for at, (tally, column) in enumerate(zip(tallies, columns, strict=True)):
        if at not in chosen:
            columns[at] = refined(column, tally)
            if column.is_group and columns[at].type == "real":
                amounts.append(tally.name)
            elif columns[at].type == "ordinal":
                ordered.append(tally.name)
        elif chosen[at] == "ordinal" and column.is_group:
            columns[at] = chosen_ordinal(column, tally, orders.get(at))
    notes = []
    if amounts:
        notes.append(
            f"Read as amounts, though they hold only a few whole numbers: {listing(amounts)}. "
            'If they are codes, give them the type "categorical" with --schema.'
        )
    if ordered:
        notes.append(f"Read as ordered categories: {listing(ordered)}.")
    return notes


def _narrowed_if_constant(column: Column, tally: ColumnCounts) -> Column:
    """Give a bit or a fraction that never varied that one value as its range."""
    if column.type not in ("bit", "fraction"):
        return column
    if tally.low != tally.high or (tally.kind != "numbers" and column.type == "fraction"):
        return column
    distinct = tally.values
    if column.type == "bit":
        distinct = np.unique(column.find(pd.Series(distinct, dtype=object)))
    if len(distinct) != 1 or not 0 <= distinct[0] <= 1:
        return column
    return replace(column, low=float(distinct[0]), high=float(distinct[0]))


def _decide_whole(
    matrix: Callable[[], Any], survey: MatrixStats, names: Sequence[Any], *, asked: bool
) -> list[Column] | None:
    """Return the columns if the matrix as a whole is bits, fractions or pixels."""
    if survey.low < 0:
        return None
    if survey.high <= 1 and survey.is_whole:
        return [BIT] * len(names)
    if asked or looks_like_pixels(survey, names, matrix):
        return [pixel_column(survey)] * len(names)
    if survey.high > 1:
        return None
    if guess_image_shape(matrix(), BIT):
        return [pixel_column(survey)] * len(names)
    return [BIT if whole else Column("fraction") for whole in survey.whole_columns]


def _decide_sparse(
    survey: MatrixStats, chosen: Mapping[int, str], whole: list[Column] | None
) -> list[Column]:
    """Only types that keep a zero a zero, since any other would fill the matrix."""
    columns = []
    for position, (low, high) in enumerate(zip(survey.lows, survey.highs, strict=True)):
        integral = bool(survey.whole_columns[position])
        real = _sparse_number(float(low), float(high), is_whole=integral)
        if whole:
            own = whole[position]
        elif integral and 0 <= low <= high <= 1:
            own = BIT
        else:
            own = real
        kind = chosen.get(position, own.type)
        if kind in ("categorical", "ordinal", "flag"):
            raise InputError(
                f"Column {position} cannot be {kind} in a sparse table. "
                'Give it the type "real" in the schema, or save the table as CSV.'
            )
        known = {
            own.type: own,
            "real": real,
            "raw": real,
            "bit": BIT,
            "pixel": pixel_column(survey),
        }
        columns.append(known.get(kind) or Column(kind))
    return columns


def _sparse_number(low: float, high: float, *, is_whole: bool) -> Column:
    """Sorting every column would take long, so the range ends at powers of two."""
    if low < high:
        low, high = -_power_above(-low), _power_above(high)
    return Column("real", (), low + 0.0, high, 0 if is_whole else None)


def _power_above(size: float) -> float:
    return 2.0 ** math.ceil(math.log2(min(size, LARGEST_FLOAT32))) if size > 0 else 0.0


def _recognise_block(
    tallies: list[ColumnCounts],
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
            for position, tally in enumerate(tallies)
            if position not in chosen
            and position != label
            and tally.kind == "numbers"
            and columns[position].type not in ("flag", "date")
            and (columns[position].width or not _named_or_empty(tally))
        ]
    if not block:
        return None

    @cache
    def matrix() -> np.ndarray:
        with np.errstate(over="ignore"):  # A number beyond float32 is refused when it is encoded.
            return np.array([as_numbers(tallies[at].clean()) for at in block], np.float32).T

    own = [tallies[position] for position in block]
    survey = MatrixStats.of(matrix()) if asked else MatrixStats.of_tallies(own)
    whole = _decide_whole(matrix, survey, [tally.name for tally in own], asked=asked)
    if whole is None:
        if "pixel" in chosen.values():
            raise InputError(
                'A pixel is negative. Give such columns the type "real" in the schema.'
            )
        return None
    alone = not any(columns[at].width for at in set(range(len(columns))) - set(block))
    if whole[0].type == "pixel" or (alone and not all(column == BIT for column in whole)):
        for position, column in zip(block, whole, strict=True):
            columns[position] = column
    return guess_image_shape(matrix(), whole[0]) if alone and is_square(len(block)) else None


def _named_or_empty(tally: ColumnCounts) -> bool:
    """Tell whether a left-out column is surely no pixel, which can pass for a key in few rows."""
    is_out_of_range = not tally.n_known or tally.high > 255
    return naming.suggests_identifier(tally.name) or is_out_of_range or counts_rows(tally)


def _keep_constants_real(
    tallies: list[ColumnCounts], columns: list[Column], chosen: Mapping[int, str]
) -> None:
    """Among measurements, a column of zeros is a measurement that has not varied yet."""
    bits = [position for position, column in enumerate(columns) if column is BIT]
    if any(column.type == "real" for column in columns) and all(
        tallies[position].n_distinct == 1 for position in bits
    ):
        for position in set(bits) - set(chosen):
            columns[position] = column_of_type(tallies[position], "real")


def _likely_label(tallies: list[ColumnCounts], columns: list[Column]) -> int | None:
    """Return a column named like a label, or a lone categorical one at either end."""
    used = [position for position, column in enumerate(columns) if column.width]
    if len(used) < 2:
        return None
    for position in used:
        tally = tallies[position]
        discrete = not columns[position].is_number or columns[position].decimals == 0
        if discrete and naming.suggests_label(tally.name) and tally.n_distinct > 1:
            return position
    for end in (used[-1], used[0]):
        if columns[end].type != "categorical" or len(used) < 4:
            continue
        others = [position for position in used if position != end]
        lone = all(columns[position].type != "categorical" for position in others)
        beside_image = len(others) >= 64 and is_square(len(others))
        if lone or beside_image:
            return end
    return None
