"""Finding linear identities, such as ``total = a + b``, to the columns' rounding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boltztune._masking import roundest
from boltztune.tables.encoding.fitted import Span
from boltztune.tables.parsing.calendars import STEPS, recounted, step_ratio
from boltztune.tables.rules.cells import noise_of, on_grid, step_of
from boltztune.tables.rules.evidence import least_strength
from boltztune.tables.rules.text import name_text, number_text

_ROWS_TO_SELECT, _SPARE_ROWS, _MOST_TERMS = 400, 12, 30
_LEAST_GAIN = 6.0  # a chi-square: below it, a further term explains nothing
_EXACT = 1e-11  # a share of the variance that floats cannot tell from none
_LOOSEST = 0.2  # a tolerance, in the target's standard deviations


class Identity(NamedTuple):
    """``factors`` is by column, with −1 for the left side."""

    text: str
    factors: dict[int, float]


def find_identities(cells: np.ndarray, spans: Sequence[Span], numbers: list[int]) -> list[Identity]:
    """Each identity has a column that no earlier one has, so none follows from the others."""
    block = cells[:, numbers]
    spreads = np.nanstd(block, axis=0)
    fullest = np.argsort(np.isnan(block).sum(1), kind="stable")[:_ROWS_TO_SELECT]
    scaled = (block[fullest] - np.nanmean(block, axis=0)) / spreads
    found: list[Identity] = []
    may_be_tight = _least_unexplained(scaled) < _LOOSEST**2
    for place in np.argsort(-spreads, kind="stable").tolist():
        if may_be_tight[place] and not any(numbers[place] in x.factors for x in found):
            terms = [numbers[x] for x in _best_terms(scaled, place)]
            if terms and (identity := _identity(cells, spans, numbers[place], sorted(terms))):
                found.append(identity)
    return found


def _least_unexplained(scaled: np.ndarray) -> np.ndarray:
    """Return the variance that all other columns leave of each, in the complete rows."""
    rows = scaled[~np.isnan(scaled).any(1)]
    if len(rows) <= rows.shape[1]:
        return np.zeros(rows.shape[1])
    rows -= rows.mean(0)
    return 1 / np.linalg.inv(rows.T @ rows / len(rows) + 1e-8 * np.eye(rows.shape[1])).diagonal()


def _best_terms(scaled: np.ndarray, target: int) -> list[int]:
    """Select forward, each column on the rows that know it. Return none unless the fit is tight."""
    chosen, unexplained = [target], 1.0
    rows = scaled[~np.isnan(scaled[:, target])]
    while len(chosen) <= _MOST_TERMS and unexplained > _EXACT and len(rows) > _SPARE_ROWS:
        known, values = 1.0 - np.isnan(rows), np.nan_to_num(rows)
        basis = np.column_stack([np.ones(len(rows)), rows[:, chosen[1:]], rows[:, target]])
        size, counts = basis.shape[1], known.sum(0)
        # For each column, the Gram matrix of itself and the basis. The target comes last.
        gram = np.empty((len(counts), size + 1, size + 1))
        products = (basis[:, :, None] * basis[:, None]).reshape(len(rows), -1)
        gram[:, 1:, 1:] = (known.T @ products).reshape(-1, size, size)
        gram[:, 0, 1:] = gram[:, 1:, 0] = values.T @ basis
        gram[:, 0, 0] = (values**2).sum(0)
        inverse = np.linalg.inv(gram + _EXACT / 100 * len(rows) * np.eye(size + 1))
        partial = inverse[:, 0, -1] ** 2 / (inverse[:, 0, 0] * inverse[:, -1, -1])
        gains = -(counts - size) * np.log((1 - partial).clip(1e-300))
        repeats_basis = inverse[:, 0, 0] * (1 - partial) * counts * _EXACT > 1
        gains[repeats_basis | (counts < size + _SPARE_ROWS)] = gains[chosen] = 0
        if gains[best := int(gains.argmax())] < _LEAST_GAIN:
            break
        chosen.append(best)
        rows, unexplained = rows[known[:, best] > 0], 1 / (inverse[best, -1, -1] * counts[best])
    return chosen[1:] if unexplained < _LOOSEST**2 else []


def _identity(
    cells: np.ndarray, spans: Sequence[Span], target: int, terms: list[int]
) -> Identity | None:
    """Return the identity with the least tolerance, and then the fewest digits, that holds."""
    block = cells[:, [target, *terms]]
    block = block[~np.isnan(block).any(1)]
    columns = [spans[at].column for at in (target, *terms)]
    unit = max((x.calendar.step for x in columns if x.calendar), key=[*STEPS].index, default="D")
    sizes = np.ones(len(columns))
    for place, column in enumerate(columns):
        if column.calendar:
            block[:, place] = recounted(block[:, place], column.calendar.step, unit)
            sizes[place] = step_ratio(column.calendar.step, unit)
    y, X = block[:, 0], block[:, 1:]
    own, *steps = sizes * list(map(step_of, columns))
    own_noise, *noises = sizes * list(map(noise_of, columns))
    centred = X - X.mean(0)
    exact = np.linalg.lstsq(centred, y - y.mean())[0]
    misses = y - y.mean() - centred @ exact
    noise, rounding = own_noise + abs(exact) @ noises, (own + abs(exact) @ steps) / 2
    if abs(misses).max() > 2 * (rounding + noise):
        return None
    is_idle = abs(exact) * X.std(0) < max(misses.std(), noise)
    if is_idle.any():  # a step of the selection that later ones made needless
        rest = np.array(terms)[~is_idle].tolist()
        return _identity(cells, spans, target, rest) if rest else None
    # Nothing was rounded; the target was computed, and rounded; or each column was.
    for tolerance in (0.0, own / 2, _shortened(1.05 * rounding, 2)):
        strength = (abs(y - np.median(y)) > 2 * tolerance + noise).sum() - len(terms)
        if strength < least_strength(len(spans) ** 2) or tolerance > _LOOSEST * y.std():
            break
        for digits in range(1, 10):
            factors = np.array([_shortened(factor, digits) for factor in exact])
            rest, slack = y - X @ factors, tolerance + noise / 2
            if np.ptp(rest) > 2 * slack:
                continue
            constant = roundest(rest.max() - slack, rest.min() + slack)
            # A constant finer than the target would only squeeze these rows into the tolerance.
            if tolerance != own / 2 or constant == on_grid(
                np.array(constant), spans[target].column
            ):
                by_column = dict(zip(terms, factors.tolist(), strict=True))
                text = _text(spans, target, by_column, constant, tolerance)
                text += f" in {STEPS[unit]}" * (unit != "D")
                return Identity(text, {target: -1.0, **by_column})
    return None


def _text(
    spans: Sequence[Span], target: int, factors: dict[int, float], constant: float, tolerance: float
) -> str:
    *parts, whole = sorted(factors, key=factors.__getitem__)
    if factors[whole] == 1 and parts and all(factors[at] < 0 for at in parts):  # a sum reads best
        factors = dict(sorted({target: 1.0, **{at: -factors[at] for at in parts}}.items()))
        target, constant = whole, -constant
    terms = [
        (factor, f"{number_text(abs(factor))} * " * (abs(factor) != 1) + name_text(spans[at].name))
        for at, factor in sorted(factors.items(), key=lambda item: item[1] < 0)
    ]
    terms += [(constant, number_text(abs(constant)))] * bool(constant)
    right = " ".join(f"{'-' if value < 0 else '+'} {text}" for value, text in terms)
    within = f" within {number_text(tolerance)}" * bool(tolerance)
    return f"{name_text(spans[target].name)} = {right.removeprefix('+ ')}{within}"


def _shortened(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
