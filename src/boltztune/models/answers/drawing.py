"""New rows in the user's terms: with the given values kept, and with their label."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._types import OnProgress
from boltztune.inference.imputation import Filling, Request
from boltztune.inference.pairwise import sample_states
from boltztune.inference.sampling import draw_values, sample_means, sample_means_given
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.rows import Rows
from boltztune.models.answers.filling import fill_freely
from boltztune.models.answers.label_model import features_of
from boltztune.models.answers.obeying import obeying
from boltztune.models.arguments.arrays import to_rows
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import check_values
from boltztune.tables import TableEncoder
from boltztune.tables.parsing.names import find_names, quoted

_MOST_AT_ONCE, _LEAST_TRIES = 20_000, 500
_TRIES_TO_JUDGE, _RAREST_LABEL = 10_000, 1e-3
_LEFT_IF_TIGHT = 0.005  # of a number's variance, given the rest of its row
_SWEEPS_TO_REDRAW, _ROWS_FOR_COPULA = 100, 2000


class Order(NamedTuple):
    """What ``sample`` was asked for."""

    n_rows: int
    burn_in: int | None
    probabilities: bool
    given: Mapping[Any, Any] | None
    on_progress: OnProgress | None
    gaps: bool = False


def draw_table(fitted: Fitted, order: Order, backend: NumpyBackend) -> Any:
    if fitted.encoder is None:
        fitted = replace(fitted, label=None)
    values, labels = draw_units(fitted, order, backend)
    given, given_label = _split_off_label(fitted, order.given)
    table = _as_table(
        fitted, values, given, backend.rng if order.gaps and not order.probabilities else None
    )
    if fitted.label is None:
        return table
    drawn = fitted.label.units.drawn_values(labels, backend.rng)
    return _with_label(fitted, table, _as_table(fitted.label, drawn, given_label, None).iloc[:, 0])


def draw_units(
    fitted: Fitted, order: Order, backend: NumpyBackend
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows before the encoder decodes them, and the states of their labels.

    Rows are drawn until enough of them have a given label.
    """
    check_values(n_samples=order.n_rows, burn_in=order.burn_in)
    check_limit("unpacked_bytes", 8 * order.n_rows * fitted.units.n_units, "n_samples")
    given, given_label = _split_off_label(fitted, order.given)
    held = _held_row(fitted, given or {})
    wanted = _held_row(_label_of(fitted), given_label).states()[0] if given_label else None
    parts, n_kept, n_tried = [], 0, 0
    while n_kept < order.n_rows:
        count = order.n_rows - n_kept
        if wanted is not None:
            count = max(round(1.2 * count * (n_tried + 1) / (n_kept + 1)), _LEAST_TRIES)
        values, labels = _draw(fitted, order, min(count, _MOST_AT_ONCE), held, backend)
        n_tried += len(values)
        if wanted is not None:
            is_kept = (labels == wanted).all(1)
            values, labels = values[is_kept], labels[is_kept]
        parts.append((values, labels))
        n_kept += len(values)
        if n_tried >= _TRIES_TO_JUDGE and n_kept < _RAREST_LABEL * n_tried:
            raise InputError(
                f"Only {n_kept:,} of {n_tried:,} drawn rows had the given label. Give fewer other "
                "values, or train without --label, so that it is a column like the others."
            )
        if order.on_progress is not None:
            order.on_progress(min(n_kept, order.n_rows), order.n_rows)
    values, labels = (np.concatenate(x)[: order.n_rows] for x in zip(*parts, strict=True))
    return values, labels


def _draw(
    fitted: Fitted, order: Order, count: int, held: Rows, backend: NumpyBackend
) -> tuple[np.ndarray, np.ndarray]:
    def attempt(rows: Rows, number: int) -> Filling:
        if number:
            seed = int(backend.rng.integers(2**63))
            request = Request(_SWEEPS_TO_REDRAW, seed, True, fitted.graded_columns)
            return fill_freely(fitted, rows, request)
        values = _sample(fitted, order, count, rows.take(slice(1)), backend)
        return Filling(values, np.broadcast_to(np.nan, values.shape))

    empty = replace(held, values=np.broadcast_to(held.values, (count, held.shape[1])))
    values = obeying(
        fitted.encoder, empty, attempt, draw=not order.probabilities, are_real=False
    ).values
    if order.given:
        _check_given(fitted, np.where(np.isnan(held.dense()), values, held.dense()))
    if fitted.label is None:
        return values, np.zeros((count, 0))
    states, given = fitted.units.encode(values).astype(np.float32), held.states()
    features = features_of(fitted, np.where(np.isnan(given), states, given))
    return values, fitted.label.units.draw(fitted.label.network.decode(features), backend)


def _sample(
    fitted: Fitted, order: Order, count: int, held: Rows, backend: NumpyBackend
) -> np.ndarray:
    """``held`` is one row, with gaps for what is to be drawn."""
    units, state, chains = fitted.units, held.states()[0], (order.burn_in, backend)

    def drawn(count: int, is_free: bool) -> np.ndarray:
        means = drawn_means(fitted, count, *chains, None if is_free else state)
        if order.probabilities:
            return units.expected_values(means)
        return draw_values(units, means, backend, fitted.graded_columns)

    is_free = bool(np.isnan(state).all())
    copula = None if order.burn_in or order.probabilities else fitted.copula
    if copula is None:
        return drawn(count, is_free)
    values = drawn(n_free := max(count * is_free, _ROWS_FOR_COPULA), True)
    is_held = ~np.isnan(held.dense()[0])
    if not is_free:
        values = np.vstack([values, np.where(is_held, held.dense(), drawn(count, False))])
    values = copula.imposed(units, values, n_free, is_held, backend.rng)[-count:]
    return _tightened(fitted, values, is_held, backend)


def _tightened(
    fitted: Fitted, values: np.ndarray, is_held: np.ndarray, backend: NumpyBackend
) -> np.ndarray:
    """Redraw each number that the others all but fix, as a day of admission does that of leaving.

    The copula keeps such a relation only between ranks, and direct couplings keep it in values.
    """
    field = fitted.direct[0].field if fitted.direct else None
    if field is None:
        return values
    tight = field.numbers.columns[np.square(field.of_numbers).sum(1) > 1 / _LEFT_IF_TIGHT]
    for column in tight[~is_held[tight]]:
        values[:, column] = np.nan
        request = Request(1, int(backend.rng.integers(2**63)), draw=True)
        values = fill_freely(
            fitted, Rows(values, fitted.units, True, dtype=np.float64), request
        ).values
    return values


def drawn_means(
    fitted: Fitted,
    count: int,
    burn_in: int | None,
    backend: NumpyBackend,
    held: np.ndarray | None = None,
) -> np.ndarray:
    """Return the visible means of samples. ``held`` is a row of states, with NaN for the others."""
    if fitted.pairwise is not None and fitted.summary is not None:
        held = np.full(fitted.units.n_units, np.nan, np.float32) if held is None else held
        return sample_states(fitted.pairwise, fitted.summary.parts, held, count, burn_in, backend)
    chains = count, burn_in, backend, fitted.chain_starts(burn_in)
    if held is None:
        return sample_means(fitted.network, *chains)
    return sample_means_given(fitted.network, held, *chains)


def _check_given(fitted: Fitted, values: np.ndarray) -> None:
    """If no row could be made to obey a rule, the given values leave no way to."""
    book = _encoder_of(fitted).rulebook
    cells = book.cells(values)
    for rule in book.rules:
        if rule.broken(cells).all():
            raise InputError(
                f'No row with the given values can obey the rule "{rule.text}". Give other values, '
                "or remove the rule from the schema and train again."
            )


def _split_off_label(fitted: Fitted, given: Any) -> tuple[Any, dict[Any, Any]]:
    if fitted.label is None or not isinstance(given, Mapping):
        return given, {}
    label = _encoder_of(fitted).schema_["label"]
    own = [name for name in given if find_names([name], [label]) == [0]]
    others = {name: value for name, value in given.items() if name not in own}
    if len(own) > 1:
        raise InputError(f"Column {quoted(label)} is given twice. Give it one value.")
    return others, {str(label): given[name] for name in own}


def _label_of(fitted: Fitted) -> Fitted:
    assert fitted.label is not None
    return fitted.label


def _encoder_of(fitted: Fitted) -> TableEncoder:
    if fitted.encoder is not None:
        return fitted.encoder
    names = range(fitted.units.n_columns) if fitted.feature_names is None else fitted.feature_names
    return TableEncoder.for_units(list(names), fitted.units.visible)


def _held_row(fitted: Fitted, given: Mapping[Any, Any]) -> Rows:
    """Return one row, with gaps for what is not given."""
    units = fitted.units
    values = _encoder_of(fitted).encode_given(given) if given else np.full(units.n_columns, np.nan)
    members = np.bincount(units.variable_of_column)[units.variable_of_column]
    is_on = values == 1
    for variable in units.variable_of_column[is_on & (members > 1)]:  # a group without an encoder
        own = units.variable_of_column == variable
        values[own] = np.nan_to_num(values[own])
    return to_rows(values[None], units, "error", precise=True).with_units(units)


def _as_table(fitted: Fitted, values: np.ndarray, given: Any, rng: Any) -> Any:
    if fitted.encoder is not None:
        return fitted.encoder.whole_rows(values, given, rng)
    return _encoder_of(fitted).with_given(values, given) if given else values


def _with_label(fitted: Fitted, table: Any, labels: pd.Series) -> Any:
    """A label that has a position goes there, and a named one last."""
    name, frame = _encoder_of(fitted).schema_["label"], pd.DataFrame(table)
    place = min(name, frame.shape[1]) if isinstance(name, int) else frame.shape[1]
    frame.insert(place, name, labels, allow_duplicates=True)
    return frame if isinstance(table, pd.DataFrame) else frame.to_numpy()
