"""What the strongest hidden units stand for: read from their weights, checked on held-out rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from boltztune._masking import smoothed
from boltztune.search.diagnostics.tables.cells import LeftOut, TableView

_FEWEST_ROWS, _MOST_ROWS = 30, 2000
_N_UNITS, _MOST_CONDITIONS, _MOST_CATEGORIES = 8, 3, 3
_LEAST_BITS = 0.01  # a unit that tells less about a row stands for nothing
_SAME = 0.9  # the correlation at which two units say the same
_LEAST_PULL = 0.4  # of a column on a unit, beside that of its strongest column
_LEAST_SIDE = 0.2  # of the pull that the far end of a range must have to be named


class _Condition(NamedTuple):
    text: str
    holds: np.ndarray  # for each held-out row


def describe_hidden_units(view: TableView) -> dict[str, Any]:
    """Describe the first layer's units whose states tell the most about a row."""
    if len(view.seen) < _FEWEST_ROWS:
        raise LeftOut(f"It takes {_FEWEST_ROWS} training rows to describe them.")
    network = view.model.fitted_.network
    seen, held_out = (
        view.some(rows, _MOST_ROWS).with_units(network.units) for rows in (view.seen, view.held_out)
    )
    states, chances = network.infer(seen.states())[:2]
    held_out_chances = network.infer(held_out.states())[1]
    cells, held_out_cells = view.cells(seen.dense()), view.cells(held_out.dense())
    bits = _entropy(chances.mean(0)) - _entropy(chances).mean(0)  # the mutual information
    firsts = [span.units.start for span in view.spans]
    membership = network.units.variable_of_column[firsts]

    varies, described = [len(np.unique(smoothed(x))) > 1 for x in cells.T], []
    for unit in _strongest(bits, chances):
        inputs = _by_variable(states * network.layers[0].weights[:, unit], network.units)
        inputs = inputs[:, membership]
        pulls = np.where(varies, inputs.std(0), 0)
        # A unit and its opposite are the same model. Its rarer state is the easier to describe.
        sign = 1 if chances[:, unit].mean() <= 0.5 else -1
        conditions = [
            _condition(view, at, cells[:, at], sign * inputs[:, at], held_out_cells[:, at])
            for at in np.argsort(-pulls, kind="stable")[:_MOST_CONDITIONS]
            if pulls[at] > _LEAST_PULL * pulls.max()
        ]
        in_state = 0.5 + sign * (held_out_chances[:, unit] - 0.5)
        meets = np.all([condition.holds for condition in conditions], axis=0)
        if conditions:
            described.append(
                {
                    "unit": unit,
                    "bits": bits[unit],
                    "state": "on" if sign > 0 else "off",
                    "conditions": [condition.text for condition in conditions],
                    "meeting": _share(in_state[meets]),
                    "others": _share(in_state[~meets]),
                }
            )
    if not described:
        raise LeftOut("No hidden unit depends on the row: the model has learnt no dependence.")
    return {
        "rows": view.held_out_name,
        "prefix": type(view.model).__name__.lower() if len(network.layers) == 1 else None,
        "n_units": len(bits),
        "units": described,
    }


def _strongest(bits: np.ndarray, chances: np.ndarray) -> list[int]:
    """Return the units that tell the most, less those that repeat a stronger one."""
    chosen: list[int] = []
    for unit in np.argsort(-bits, kind="stable"):
        if bits[unit] < _LEAST_BITS or len(chosen) == _N_UNITS:
            break
        likeness = (np.corrcoef(chances[:, unit], chances[:, other])[0, 1] for other in chosen)
        if all(abs(value) < _SAME for value in likeness):
            chosen.append(unit)
    return chosen


def _entropy(chances: np.ndarray) -> np.ndarray:
    return (special.entr(chances) + special.entr(1 - chances)) / math.log(2)


def _by_variable(inputs: np.ndarray, units: Any) -> np.ndarray:
    order = np.argsort(units.variable_of_unit, kind="stable")
    starts = np.searchsorted(units.variable_of_unit[order], np.arange(units.n_variables))
    return np.add.reduceat(inputs[:, order], starts, axis=1)


def _share(chances: np.ndarray) -> dict[str, Any]:
    """Return the number of rows, their mean chance and its standard error."""
    if len(chances) < 2:
        return {"n_rows": len(chances), "value": math.nan, "error": math.nan}
    error = chances.std(ddof=1) / math.sqrt(len(chances))
    return {"n_rows": len(chances), "value": chances.mean(), "error": error}


def _condition(
    view: TableView, at: int, cells: np.ndarray, inputs: np.ndarray, held_out: np.ndarray
) -> _Condition:
    """Return which values of a column give the unit more input than the column does on average."""
    known = ~np.isnan(cells)
    cells, excess = cells[known], inputs[known] - inputs[known].mean()
    if labels := view.labels(at):
        text, holds = _among(labels, np.bincount(cells.astype(int), excess), held_out)
    else:
        show = view.spans[at].column.shown if view.calendar(at) else None
        text, holds = _within(cells, excess, held_out, show)
    return _Condition(f"{view.name(at)} {text}", holds & ~np.isnan(held_out))


def _among(labels: list[str], excess: np.ndarray, held_out: np.ndarray) -> _Condition:
    """Name the categories that raise the input, or else those that lower it, if they are fewer."""
    sides = []
    for sign in (1, -1):
        order = np.argsort(-sign * excess, kind="stable")
        covered = np.cumsum(np.maximum(sign * excess[order], 0))
        sides.append(order[: np.searchsorted(covered, 0.9 * covered[-1]) + 1])
    is_negated = len(sides[1]) < len(sides[0])
    chosen = sides[is_negated]
    names = [labels[at] for at in chosen[:_MOST_CATEGORIES]]
    if len(chosen) > _MOST_CATEGORIES:
        names[-1] = f"{len(chosen) - _MOST_CATEGORIES + 1:,} others"
    text = f"is {' or '.join(names)}"
    if is_negated:
        text = f"is {'neither' if names[1:] else 'not'} {' nor '.join(names)}"
    return _Condition(text, np.isin(held_out, chosen) != is_negated)


def _within(
    cells: np.ndarray,
    excess: np.ndarray,
    held_out: np.ndarray,
    as_date: Callable[[float], str] | None,
) -> _Condition:
    """Name the range of numbers with the most excess, or both ends around that with the least."""
    cuts = _round_cuts(smoothed(cells))
    below = np.array([excess[cells <= cut].sum() for cut in cuts])  # it falls, rises, and ends at 0
    start, end = cuts[below.argmin()], cuts[below.argmax()]
    above_start, up_to_end = f"above {_number(start)}", f"at most {_number(end)}"
    if as_date:
        above_start, up_to_end = f"after {as_date(start)}", f"no later than {as_date(end)}"
    if below.max() <= _LEAST_SIDE * -below.min():
        return _Condition(f"is {above_start}", held_out > start)
    if -below.min() <= _LEAST_SIDE * below.max():
        return _Condition(f"is {up_to_end}", held_out <= end)
    if start < end:
        return _Condition(
            f"is {above_start} and {up_to_end}", (held_out > start) & (held_out <= end)
        )
    return _Condition(f"is {up_to_end} or {above_start}", (held_out > start) | (held_out <= end))


def _round_cuts(cells: np.ndarray) -> np.ndarray:
    """Return the twentieths of the cells, each with no more digits than it needs."""
    lower = cells[cells < cells.max()]
    cuts = np.unique([*np.quantile(cells, np.arange(1, 20) / 20, method="lower"), lower.max()])
    cuts = np.append(cuts[cuts < cells.max()], cells.max())
    steps = np.diff(cuts)
    steps[1:] = np.minimum(steps[1:], steps[:-1])
    digits = np.ceil(-np.log10(steps)).astype(int) + 1
    rounded = np.array(
        [round(cut, n) for cut, n in zip(cuts[:-1].tolist(), digits.tolist(), strict=True)]
    )
    # As float32, a cell of 0.3 lies a little above 0.3, and must still count as at most that.
    return np.where(np.isclose(rounded, cuts[:-1], rtol=1e-7, atol=0), cuts[:-1], rounded)


def _number(value: float) -> str:
    as_written = np.float32(value) if np.float32(value) == value else value
    if value and not 1e-6 < abs(value) < 1e15:
        return np.format_float_scientific(as_written, trim="-")
    return np.format_float_positional(as_written, trim="-")
