"""Finding a table's rules at a bounded cost: on some rows and columns, then checked on all rows."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from boltztune._errors import BoltztuneWarning
from boltztune.tables.columns import Strays
from boltztune.tables.encoding.encoded import Encoded
from boltztune.tables.encoding.fitted import FittedColumns, Span
from boltztune.tables.matching import as_frame
from boltztune.tables.rules.cells import cells_of
from boltztune.tables.rules.conditionals import find_conditionals
from boltztune.tables.rules.identities import find_identities
from boltztune.tables.rules.orders import find_orders
from boltztune.tables.rules.rulebook import Rulebook
from boltztune.tables.rules.text import read_rules
from boltztune.tables.typing.withholding import is_alignment

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 20, 3000, 100
_MOST_SCREENED, _ROWS_TO_SCREEN = 4000, 500
_UNITS_AT_ONCE = 2**23
_N_ROUNDS, _BREAKERS_PER_RULE = 4, 300
_ROWS_FOR_RATES = 100_000


def may_have_rules(fitted: FittedColumns, table: Any) -> bool:
    """Rules are for the table model, and not for images, counts of words or aligned sequences."""
    if not fitted.binned or sparse.issparse(table) or "image_shape" in fitted.settings:
        return False
    columns = [span.column for span in fitted.spans]
    are_sequences = is_alignment(columns, [span.name for span in fitted.spans])
    has_pixels = any(column.type == "pixel" for column in columns)
    return len(table) >= _FEWEST_ROWS and not (are_sequences or has_pixels)


def find_rules(fitted: FittedColumns, table: Any) -> list[str]:
    """Return the rules that no row breaks, and that chance would have."""
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    spans = [span for span in fitted.spans if not span.column.is_constant][:_MOST_SCREENED]
    if len(spans) < 2:
        return []
    spans = _most_related(spans, fitted, table, rows[:_ROWS_TO_SCREEN])
    for _ in range(_N_ROUNDS):
        cells = _cells(fitted, table, spans, rows)
        if (typos := np.isnan(cells)).any():
            typos &= ~np.isnan(_cells(fitted, table, list(map(_unfenced, spans)), rows))
        book, _notes = read_rules(_search(cells, typos, spans), fitted)
        if len(rows) == len(table):
            own = cells[:, [spans.index(span) for span in book.spans]]
            return [rule.text for rule in book.rules if not rule.broken(own).any()]
        # With the rows that break it, a threshold or a tolerance may be found anew, and hold.
        breakers = breaking_rows(book, fitted, table)
        if not any(map(len, breakers)):
            break
        rows = np.union1d(rows, np.concatenate([x[:_BREAKERS_PER_RULE] for x in breakers]))
    return [rule.text for rule, x in zip(book.rules, breakers, strict=True) if not len(x)]


def breaking_rows(book: Rulebook, fitted: FittedColumns, table: Any) -> list[np.ndarray]:
    """Return the numbers of the rows that break each rule."""
    found: list[list[np.ndarray]] = [[] for _ in book.rules]
    start = 0
    for cells in _pieces(fitted, table, book.spans, slice(None)) if book.rules else ():
        for rule, own in zip(book.rules, found, strict=True):
            own.append(start + np.flatnonzero(rule.broken(cells)))
        start += len(cells)
    return [np.concatenate(own) for own in found]


def gap_rates(book: Rulebook, fitted: FittedColumns, table: Any) -> list[float]:
    """Return how often each column that may not apply is empty where it does apply.

    If people who skip a question skip its follow-up too, the rate is that among those people.
    """
    cells, rates = _cells(fitted, table, book.spans, slice(_ROWS_FOR_RATES)), []
    for rule in book.blanks:
        is_asked, is_known = (~np.isnan(cells[:, at]) for at in rule.columns)
        is_due = is_asked & ~rule.applies(cells)
        rate = 1 - is_known[is_due].sum() / max(is_due.sum(), 1)
        n_due, n_known = (
            (~is_asked).sum() * is_due.sum() / max(is_asked.sum(), 1),
            is_known[~is_asked].sum(),
        )
        if n_known < (n_expected := n_due * (1 - rate)) - 2.5 * np.sqrt(n_expected):
            rate = 1 - n_known / n_due
        rates.append(float(rate))
    return rates


def accidental_gaps(
    book: Rulebook, fitted: FittedColumns, table: Any, counts: Sequence[int]
) -> list[float]:
    """Return each used column's share of gaps, among the rows to which it is known to apply."""
    pairs = zip(counts, fitted.columns, strict=True)
    shares = [count / table.shape[0] for count, column in pairs if column.width]
    cells = _cells(fitted, table, book.spans, slice(_ROWS_FOR_RATES)) if book.blanks else None
    for target in {rule.target for rule in book.blanks}:
        assert cells is not None
        own = [rule for rule in book.blanks if rule.target == target]
        is_due = ~np.any([x.applies(cells) | np.isnan(cells[:, x.key]) for x in own], axis=0)
        share = np.isnan(cells[is_due, target]).sum() / max(is_due.sum(), 1)
        shares[fitted.spans.index(book.spans[target])] = float(share)
    return shares if any(shares) else []


def _unfenced(span: Span) -> Span:
    return span._replace(column=replace(span.column, strays=Strays(span.column.strays.codes)))


def _search(cells: np.ndarray, typos: np.ndarray, spans: Sequence[Span]) -> list[str]:
    varies = np.flatnonzero(np.fmin.reduce(cells) < np.fmax.reduce(cells)).tolist()
    numbers = [at for at in varies if not spans[at].column.values]
    identities = find_identities(cells, spans, numbers)
    return [
        *(identity.text for identity in identities),
        *find_orders(cells, spans, numbers, identities),
        *find_conditionals(cells, typos, spans, [set(x.factors) for x in identities]),
    ]


def _cells(
    fitted: FittedColumns, table: Any, spans: Sequence[Span], rows: np.ndarray | slice
) -> np.ndarray:
    return np.concatenate(list(_pieces(fitted, table, spans, rows)))


def _pieces(
    fitted: FittedColumns, table: Any, spans: Sequence[Span], rows: np.ndarray | slice
) -> Iterator[np.ndarray]:
    """Yield the cells as a model will get them. No other column is encoded."""
    names, columns = [str(x.name) for x in spans], [x.column for x in spans]
    places = {name: at for at, name in enumerate(fitted.names)}
    part = as_frame(table).iloc[rows, [places[x.name] for x in spans]].set_axis(names, axis=1)
    own = replace(fitted, names=names, columns=columns)
    # A matrix is encoded at once, and a frame column by column.
    are_plain = all(x.is_plain and not x.calendar for x in columns)
    if are_plain and all(x in (np.float64, np.int64) for x in set(part.dtypes)):
        part = part.to_numpy()
    step = max(_UNITS_AT_ONCE // own.n_units, 1)
    for start in range(0, len(part), step):
        with warnings.catch_warnings(action="ignore", category=BoltztuneWarning):
            units = Encoded(own, part[start : start + step], warn_unseen=False).units
        yield cells_of(own.checked_units(units), own.spans)


def _most_related(
    spans: list[Span], fitted: FittedColumns, table: Any, rows: np.ndarray
) -> list[Span]:
    """Of a wide table, return the columns whose values or gaps go best with another's values."""
    if len(spans) <= _MOST_COLUMNS:
        return spans
    cells = _cells(fitted, table, spans, rows)
    gaps = np.isnan(cells)
    means = np.nansum(cells, axis=0) / np.maximum((~gaps).sum(0), 1)
    values, patterns = (
        (x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)).astype(np.float32)
        for x in (np.nan_to_num(cells - means), gaps - gaps.mean(0))
    )
    ties = values.T @ values
    np.abs(ties, out=ties)
    if gaps.any():
        ties = np.maximum(ties, abs(values.T @ patterns))
    np.fill_diagonal(ties, 0)
    strongest = np.argsort(-np.maximum(ties.max(0), ties.max(1)), kind="stable")
    return [spans[at] for at in np.sort(strongest[:_MOST_COLUMNS])]
