"""The one place where fills, draws and samples are made to obey the rules between columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boltztune.inference.imputation import Filling
from boltztune.machine.rows import Rows
from boltztune.machine.streams import RowBackend, keys_of
from boltztune.tables import TableEncoder
from boltztune.tables.encoding.fitted import Span
from boltztune.tables.parsing.withheld import WITHHELD_NUMBER, are_withheld
from boltztune.tables.rules.cells import bounds_of, cells_of, on_grid
from boltztune.tables.rules.kinds import Linear
from boltztune.tables.rules.rulebook import Rulebook

Fill = Callable[[Rows, int], Filling]
_N_REDRAWS, _N_CANDIDATES = 6, 32
_ROWS_AT_ONCE = 20_000
_TIE = 1e-6  # decides between equal chances


def obeying(
    encoder: TableEncoder | None,
    rows: Rows,
    fill: Fill,
    *,
    draw: bool,
    fill_all: bool = False,
    are_real: bool = True,
    usual: np.ndarray | None = None,
) -> Filling:
    """Return what ``fill`` makes of the rows, within the encoder's rules. Known cells stay.

    ``fill(rows, attempt)`` is called with attempt 0 for all rows, in which the gaps that the rules
    determine are known. For a ``draw``, later attempts get the rows that break a rule, with gaps
    in the offending cells only. What is then left is moved to the nearest value that is allowed.
    Gaps that do not apply come back as NaN, unless ``fill_all``. In rows that ``are_real``, an
    empty cell speaks for the answers under which it does not apply. ``usual`` has each column's
    mean, for ties; without it, that of these rows serves.
    """
    if encoder is not None and not draw and are_real:
        fill = partial(_among_the_named, encoder.spans, fill)
    if encoder is None or not (book := encoder.rulebook).rules or not rows.has_gaps:
        return fill(rows, 0)
    units = np.array(rows.dense())
    withheld = are_withheld(units)
    known = book.cells(units)
    gaps = np.isnan(known)
    for index in _pieces(gaps):
        known[index] = book.deduced(known[index], fill_all=fill_all)
    _write(book, units, known, gaps & ~np.isnan(known))
    filled, deviations = fill(replace(rows, values=units, scale=1.0), 0)
    if are_real:
        _heed_blanks(
            book, replace(rows, values=units, scale=1.0), known, filled, fill if draw else None
        )
    # As exact as the deduced cells, whatever the precision of the model's answer.
    units = np.where(np.isnan(units), filled, units)

    def as_delivered(own: np.ndarray, index: np.ndarray | slice) -> np.ndarray:
        """Return the cells that decoding makes of these units."""
        cells = np.where(np.isnan(known[index]), _rounded(book.spans, own), known[index])
        return cells if fill_all else book.with_blanks(cells, gaps[index])

    # No draw would hit an identity.
    hittable = [x for x in book.rules if not (isinstance(x, Linear) and x.low == x.high)]
    index = np.arange(len(units))
    for attempt in range(1, 1 + _N_REDRAWS * draw):
        cells = as_delivered(units[index], index)
        offending = book.offending(cells, np.isnan(known[index]), hittable)
        index, offending = index[offending.any(1)], offending[offending.any(1)]
        if not len(index):
            break
        again = units[index]
        _write(book, again, np.full(offending.shape, np.nan), offending)
        redrawn = fill(replace(rows.take(index), values=again, scale=1.0), attempt).values
        units[index] = np.where(np.isnan(again), redrawn, again)

    cells = as_delivered(units, slice(None))
    usual = np.nan_to_num(units).mean(0) if usual is None else usual
    for index in _pieces(book.offending(cells, gaps)):
        wishes = [_wishes(span, units[index], usual) for span in book.spans]
        given = np.where(gaps[index], np.nan, known[index])
        cells[index] = book.mended(given, wishes, fill_all=fill_all)
    _write(book, units, cells, gaps)
    units[withheld & np.isnan(units)] = WITHHELD_NUMBER
    return Filling(units.astype(filled.dtype), np.where(np.isnan(units), np.nan, deviations))


def _among_the_named(spans: Sequence[Span], fill: Fill, rows: Rows, attempt: int) -> Filling:
    """The pool may be likelier than any named category, but none of its members is."""
    filling = fill(rows, attempt)
    if pools := [span.units.stop - 1 for span in spans if span.column.is_pooled]:
        filling.values[:, pools] *= ~np.isnan(rows.dense()[:, pools])
    return filling


def blanks_in(encoder: TableEncoder | None, filling: Filling) -> Counter[Any]:
    """Count the gaps that were left as they do not apply, and the uses of each such rule."""
    if encoder is None or not (book := encoder.rulebook).blanks:
        return Counter()
    cells = book.cells(filling.values)
    withheld = are_withheld(filling.values[:, [span.units.start for span in book.spans]])
    tally = Counter[Any](("rule", rule.text) for rule in book.blanks if rule.applies(cells).any())
    tally["blanks"] = int(np.count_nonzero(np.isnan(cells) & ~withheld))
    return tally


def describe_blanks(tally: Counter[Any], flag: str) -> str:
    if not tally["blanks"]:
        return ""
    used = [key[1] for key in tally if key[0] == "rule"]
    others = f" and {len(used) - 1:,} more" if len(used) > 1 else ""
    return (
        f'{tally["blanks"]:,} gaps stay, as they do not apply by the rule "{used[0]}"{others}. '
        f"If the values were just not recorded, fill them with {flag}."
    )


def note_on_blanks(encoder: TableEncoder | None, filling: Filling) -> str:
    return describe_blanks(blanks_in(encoder, filling), "fill_all=True")


def _heed_blanks(
    book: Rulebook, rows: Rows, known: np.ndarray, filled: np.ndarray, redraw: Fill | None
) -> None:
    """Reweight the chances of a missing answer. Of many draws, one is chosen by those weights."""
    keys, has_cells = sorted({rule.key for rule in book.blanks}), ~np.isnan(rows.values).all(1)
    is_open = np.isnan(known) & has_cells[:, None]
    if redraw is None:
        for key in (x for x in keys if book.spans[x].column.values):
            (_, column, own), index = book.spans[key], np.flatnonzero(is_open[:, key])
            chances = filled[index, own]
            chances = chances if column.is_group else np.hstack([1 - chances, chances])
            chances = chances * book.likelihoods(known[index], key, np.arange(len(column.values)))
            filled[index, own] = (chances / chances.sum(1, keepdims=True))[:, -column.width :]
        return
    for index in _pieces(is_open[:, keys], _ROWS_AT_ONCE // _N_CANDIDATES):
        some = rows.placed().take(index)
        places = np.column_stack([some.keys_by_place(x) for x in range(_N_CANDIDATES)])
        candidates = replace(rows.take(index.repeat(_N_CANDIDATES)), places=places.ravel())
        drawn = redraw(candidates, 1 + _N_REDRAWS).values
        cells, weights = book.cells(drawn), np.ones((len(index), _N_CANDIDATES))
        for key in keys:
            likelihoods = book.likelihoods(known[index], key, cells[:, key].reshape(weights.shape))
            weights *= np.where(is_open[index, key, None], likelihoods, 1)
        # The draws are the seed, so that each copy of the table chooses in its own way.
        backend = RowBackend(places[:, 0] ^ keys_of(drawn.reshape(len(index), -1), 0))
        chosen = (weights / -np.log(backend.uniform(weights.shape))).argmax(1)
        filled[index] = drawn[np.arange(len(index)) * _N_CANDIDATES + chosen]


def _pieces(cells: np.ndarray, size: int = _ROWS_AT_ONCE) -> Iterator[np.ndarray]:
    """Yield the numbers of the rows in which any of these cells is True."""
    index = np.flatnonzero(cells.any(1))
    return (index[start : start + size] for start in range(0, len(index), size))


def _rounded(spans: Sequence[Span], units: np.ndarray) -> np.ndarray:
    cells = cells_of(units, spans)
    for at, (_, column, _) in enumerate(spans):
        cells[:, at] = on_grid(cells[:, at].clip(*bounds_of(column)), column)
    return cells


def _wishes(span: Span, units: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A draw gives all other categories no chance. Of those, the commonest is preferred."""
    _, column, own = span
    if not column.values:
        return _rounded([span], units)
    chances = units[:, own] + _TIE * usual[own]
    return np.argsort(-chances if column.is_group else np.hstack([chances, 1 - chances]), axis=1)


def _write(book: Rulebook, units: np.ndarray, cells: np.ndarray, where: np.ndarray) -> None:
    """Put cells into units. A category takes over the chance of the one that it replaces."""
    for at, (_, column, own) in enumerate(book.spans):
        rows = np.flatnonzero(where[:, at])
        new, block = cells[rows, at], units[rows, own]
        if column.is_group:
            every, chosen = np.arange(len(rows)), np.nan_to_num(new).astype(np.intp)
            block = np.where(np.isnan(block), np.arange(column.width) == 0, block)
            likeliest = block.argmax(1)
            top, block[every, likeliest] = block.max(1), block[every, chosen]
            block[every, chosen] = np.minimum(top + _TIE * (chosen != likeliest), 1)
        elif column.values:
            top = np.nan_to_num(np.maximum(block, 1 - block), nan=1.0).clip(0.5 + _TIE)
            block = np.where(new[:, None] == 1, top, 1 - top)
        else:
            block = new[:, None]
        units[rows, own] = np.where(np.isnan(new)[:, None], np.nan, block)
