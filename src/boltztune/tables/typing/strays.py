"""Finding strays: typos and codes, which lie where the rest of their column does not reach.

The rest is granted a power-law tail, the heaviest that is usual, with Hill's estimate of its
slope. So a heavy tail is no stray, and no unit of measurement matters. The helpers look at the
upper end of numbers in ascending order; the lower end is that of their negatives.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc

from boltztune._masking import roundest
from boltztune.tables.columns import Strays
from boltztune.tables.parsing.cells import FEW_VALUES

_NINES = [round(10**k - 10**-j, j) for k in range(1, 10) for j in range(4) if not j or k + j < 7]
_CODES = np.sort([*_NINES, *(-x for x in _NINES)])  # such as -9, 999 and 99.9
_TYPO_SHARE = 0.03  # more cells than this, beyond chance, are a group
_HEAP_CHANCE = 1e-5
_FEWEST, _ENOUGH = 6, 20  # values to estimate a tail from
_LEAST_SLOPE, _HEAVY_SLOPE = 0.1, 0.65


class _Bar(NamedTuple):
    """What it takes to be a typo."""

    extents: float  # of the rest, by which it lies beyond them
    factor: float  # by which it is off, as a slipped point or unit is
    chance: float  # at most, that the tail gives as many values as far out
    excess: float  # of those values, over the number that the tail gives on average

    def reach(self, edge: float, extent: float) -> float:
        return max(edge + self.extents * extent, edge * self.factor, edge / self.factor)


_FIRST = _Bar(2, 3, 3e-4, 12)
_FURTHER = _Bar(1, 2, 0.05, 3)  # in a column that is known to have many typos
_LATER = _FIRST._replace(factor=5)  # a later table may follow a trend


class _Tail(NamedTuple):
    """A power law in the distance from ``origin``, from ``edge`` on, fitted to ``n`` values."""

    origin: float
    edge: float
    slope: float
    n: int

    def share_beyond(self, values: np.ndarray) -> np.ndarray:
        """Of the values beyond the edge, allowing for the error of the slope."""
        steps = np.log((values - self.origin) / (self.edge - self.origin))
        if self.edge < 0:  # towards zero a slip shows in the ratio, as of 1.82 among 182
            steps = np.maximum(steps, np.log(self.edge / np.where(values < 0, values, self.edge)))
        return (1 + steps / (self.n * self.slope)) ** -self.n


def find_strays(
    numbers: np.ndarray, kept: Collection[float], *, has_typos: bool, has_codes: bool
) -> Strays:
    """Screen a column's known numbers for what it may have. Those in ``kept`` are no strays."""
    rising = np.sort(numbers.astype(np.float64, copy=False))
    kept = _present(np.array(list(kept), float), rising).tolist() if kept else []
    beside = _beside_a_scale(rising) if has_codes else []
    suspects = sorted({*_spelled_like_codes(rising), *beside}) if has_codes else []
    rest = _without(rising, suspects)
    n_low, n_high = (_count_typos(-rest[::-1]), _count_typos(rest)) if has_typos else (0, 0)
    ends = [rest.item(n_low), rest.item(-1 - n_high), *(x for x in kept if x not in suspects)]
    low, high = min(ends), max(ends)
    codes = tuple(
        x
        for x in suspects
        if x not in kept
        and (x in beside or _is_apart(_between(rising, x, x), _between(rest, low, high)))
    )
    if not has_typos or low == high:
        return Strays(codes)
    ends = [low, high, *(x for x in suspects if x not in codes)]
    rest = _without(rising, codes)
    first, end = rest.searchsorted(min(ends)), rest.searchsorted(max(ends), "right")
    below, sound, above = rest[:first], rest[first:end], rest[end:]
    return Strays(codes, (-_fence(-sound[::-1], -below), _fence(sound, above)))


def _between(rising: np.ndarray, low: float, high: float) -> np.ndarray:
    return rising[rising.searchsorted(low) : rising.searchsorted(high, "right")]


def _count_typos(rising: np.ndarray) -> int:
    """Typos make the tail seem heavier than it is, so it is fitted again without those found."""
    usual = _TYPO_SHARE * len(rising)
    most, count = int(usual + 4 * math.sqrt(usual)), 0
    while more := _count_beyond_tail(rising[: len(rising) - count], most, count):
        count += more
    is_few = count <= max(usual + math.sqrt(usual), 2)
    return count if is_few or _have_slipped(rising[-count:], rising[:-count]) else 0


def _have_slipped(outer: np.ndarray, rest: np.ndarray) -> bool:
    """Tell whether most would be ordinary with their point elsewhere, as a group's need not."""
    low, high = np.quantile(rest, [0.05, 0.95])
    moved = outer[:, None] * 10.0 ** np.arange(-6, 7)
    return bool(low * high >= 0 and ((low <= moved) & (moved <= high)).any(axis=1).mean() > 0.5)


def _count_beyond_tail(rising: np.ndarray, most: int, n_removed: int) -> int:
    """Many typos hide each other from a tail that starts far out, so several starts are tried."""
    depth, bar = min(2 * most, len(rising) // 4), _FIRST if n_removed < _FEWEST else _FURTHER
    bottom, found = rising.item(depth), 0
    while depth > found:
        edge = rising.item(-depth - 1)
        if (reach := bar.reach(edge, edge - bottom)) >= rising.item(-1):
            break  # a start further out reaches further still
        outer = rising[rising.searchsorted(reach, "right") :]
        if len(outer := outer[outer != 0]) and (tail := _fit_tail(rising, depth, len(outer))):
            counts = len(rising) - rising.searchsorted(outer)
            expected = (depth + 1) * tail.share_beyond(outer)
            is_odd = (gammainc(counts, expected) < bar.chance) & (bar.excess * expected < counts)
            count = counts[is_odd].max(initial=0)
            found = max(found, count) if n_removed + count <= most else found
        depth //= 2
    return found


def _fit_tail(rising: np.ndarray, depth: int = 0, n_doubted: int = 0) -> _Tail | None:
    """Fit the values below the ``depth`` highest, if enough of them lie above the median."""
    median = rising.item(len(rising) // 2)
    first, end = rising.searchsorted(median), rising.searchsorted(median, "right")
    if first and median and len(rising) - end < len(rising) // 10:  # the top of a scale
        median, end = rising[first - 1], first
    upper = rising[end:]
    n = min(max(3 * depth, _ENOUGH), len(upper) - depth - 1)
    if n < max(depth, _FEWEST):
        return None
    # Seen from nearby, a bell's flank would pass for a heavy tail. Few values show nothing else.
    offset = max(upper[len(upper) // 2] - median, abs(median) * (len(rising) < 10 * _ENOUGH))
    # Ties would hide how the tail falls off, so each is spread down to the value below it.
    inner = rising[rising.searchsorted(rising[-1 - depth - n]) - 1 : len(rising) - depth]
    ends = inner.searchsorted(inner, "right") - 1
    spread = np.interp(np.arange(len(inner) - 1, len(inner) - n - 2, -1), ends, inner - median)
    logs, ranks = np.log(spread + offset), np.arange(depth + 1.0, depth + n + 1)
    spacings = logs[:-1] - logs[1:]
    # Typos push the ranks up. The doubted count as such unless the tail is heavy even so.
    slope = float(ranks.dot(spacings)) / n
    if (lighter := slope - n_doubted * (logs[0] - logs[-1]) / n) < _HEAVY_SLOPE:
        slope = lighter
    return _Tail(median - offset, inner[-1], max(slope, _LEAST_SLOPE), n)


def _fence(sound: np.ndarray, typos: np.ndarray) -> float:
    """Return the value above which a later one is a typo, as all those of training are.

    It is round, so that it gives no extreme away.
    """
    edge = sound.item(-1)
    far = _LATER.reach(edge, edge - sound.item(0))
    if edge > 0:  # without a tail to go by, the values may be anything from a wide range
        tail = _fit_tail(sound)
        origin, slope = (tail.origin, min(tail.slope, 4)) if tail else (sound[0], 0.4)
        far = max(far, origin + (edge - origin) * _LATER.chance**-slope)
    nearest_typo = typos[typos != 0].min(initial=np.inf) if len(typos) else np.inf
    far = roundest(far, far + min(far - edge, abs(far)) / 2)
    if nearest_typo <= far:
        return roundest((2 * edge + nearest_typo) / 3, (edge + 2 * nearest_typo) / 3)
    return far


def _spelled_like_codes(rising: np.ndarray) -> list[float]:
    """Return the nines towards either end. Among prices, which all end in 9, they mean nothing."""
    near = _between(_CODES, rising.item(0) - 0.1, rising.item(-1) + 0.1)
    if not len(near) or not len(nines := _present(near, rising)):
        return []
    found = nines.tolist()
    for nine in filter(float.is_integer, nines.tolist()):
        # 97 and 98 may stand beside a 99, as further reasons, unless a 96 shows a scale.
        *beside, further = (nine - math.copysign(step, nine) for step in (1, 2, 3))
        if not _holds(rising, further):
            found += [x for x in beside if _holds(rising, x)]
    rest = _without(rising, found)
    if (rest[:: len(rest) // FEW_VALUES + 1] % 10 == 9).all():
        return []
    low, high = rest.item(len(rest) // 10), rest.item(-1 - len(rest) // 10)
    return [x for x in found if not low < x < high]


def _holds(rising: np.ndarray, value: float) -> bool:
    return (at := int(rising.searchsorted(value))) < len(rising) and rising.item(at) == value


def _beside_a_scale(rising: np.ndarray) -> list[float]:
    """Return -1 and 9 if they are heaped beside a scale such as 1 to 5, beyond empty steps.

    A count grows no commoner outwards, so those steps would have had an equal share of the cells.
    """
    if rising.item(0) != -1 and rising.item(-1) != 9:
        return []
    scale = np.setdiff1d(rising, [-1, *_CODES])
    if len(scale) < 3 or scale[0] not in (0, 1) or scale[-1] > 8 or (np.diff(scale) != 1).any():
        return []
    steps = {-1.0: scale[0] + 1, 9.0: 9 - scale[-1]}
    counts = {code: len(_between(rising, code, code)) for code in steps}
    return [code for code, count in counts.items() if steps[code] ** -count < _HEAP_CHANCE]


def _present(wanted: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """Return those that occur, as the numbers have them: a float32 holds 99.9 only roughly."""
    slack = (wanted % 1 > 0) * 1e-7 * np.abs(wanted)
    first, end = rising.searchsorted(wanted - slack), rising.searchsorted(wanted + slack, "right")
    return rising[first[first < end]]


def _without(rising: np.ndarray, values: Sequence[float]) -> np.ndarray:
    if not len(values):
        return rising
    is_kept = np.ones(len(rising), bool)
    for value in values:
        is_kept[rising.searchsorted(value) : rising.searchsorted(value, "right")] = False
    return rising[is_kept]


def _is_apart(cells: np.ndarray, rest: np.ndarray) -> bool:
    """A code may be as common as any value. Its spelling stands in for its rarity."""
    code, low, high = cells[0], rest[0], rest[-1]
    if low == high:
        return False
    # On the scale of logarithms, what is negative lies infinitely far.
    if code < 0 <= low or max(low - code, code - high) > 3 * (high - low):
        return True
    if high <= 0 or code < 0:
        return False
    values, counts = np.unique(rest[rest != code], return_counts=True)
    place = values.searchsorted(code)
    neighbours = counts[max(place - _ENOUGH, 0) : place + _ENOUGH].max()
    if code < 1.5 * high:  # within a tail, only a heap among values that never repeat tells
        return len(counts) > FEW_VALUES and code >= 999 and len(cells) > 1 + 2 * neighbours
    is_a_spike = len(cells) > 2 * neighbours
    return len(counts) > FEW_VALUES and (
        is_a_spike or (low > 0 and (code / high) ** 2 > high / low)
    )
