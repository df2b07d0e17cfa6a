"""Finding what an answer implies: a value, a side of a threshold, or that a column is blank."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from boltztune._masking import MIN_COUNT, roundest
from boltztune.tables.columns import Column
from boltztune.tables.encoding.fitted import Span
from boltztune.tables.parsing.calendars import STEPS, recounted
from boltztune.tables.rules.evidence import Candidate, least_strength, trusted
from boltztune.tables.rules.text import name_text, value_text

# Each value of a count or a code is an answer, if they are few and repeat. Of any other number,
# only a value that many rows share.
_FEW_VALUES, _LEAST_REPEATS, _COMMON = 50, 5, 0.1
_MARGIN = 3.0  # these candidates are many, and the lucky ones differ widely in strength
_FEWEST_BLANKS, _MOST_CLAIMS = 5, 2000


class Claim(NamedTuple):
    """Where ``key`` has the ``answer``, ``target`` is ``sign`` the ``value``, or else blank."""

    key: int
    answer: float
    target: int
    sign: str
    value: float | None = None


class _Groups:
    """The rows by their answer to ``key``; all that know it if ``is_whole``.

    Summaries are answers × columns.
    """

    def __init__(self, cells: np.ndarray, key: int, column: Column) -> None:
        is_number = not column.values
        rows = np.argsort(cells[:, key])[: np.count_nonzero(~np.isnan(cells[:, key]))]
        answers, sizes = np.unique(cells[rows, key], return_counts=True)
        are_few = len(answers) <= min(_FEW_VALUES, len(rows) / _LEAST_REPEATS)
        self.is_whole = not is_number or (column.decimals == 0 and are_few)
        is_kept = self.is_whole | (sizes > _COMMON * len(rows))
        if column.is_pooled:  # the pool is many answers, which need not imply the same
            is_kept &= answers < column.width - 1
        self.key, self.is_number, self.rows = key, is_number, rows[np.repeat(is_kept, sizes)]
        self.answers, self.sizes = answers[is_kept].tolist(), sizes[is_kept]
        self._cells, self.starts = cells, np.cumsum(self.sizes) - self.sizes
        block = cells.T.take(self.rows, axis=1)  # sums are fastest along the last axis
        self.low, self.high = (x.reduceat(block, self.starts, 1).T for x in (np.fmin, np.fmax))
        self.n_known, self.n_low, self.n_high = (
            np.add.reduceat(block == other, self.starts, 1, dtype=np.int32).T
            for other in (block, *(x.T.repeat(self.sizes, 1) for x in (self.low, self.high)))
        )

    def row_without(self, group: int, target: int, value: float) -> int | None:
        """Return the first row of a group that knows the target to be anything else."""
        rows = self.rows[self.starts[group] :][: self.sizes[group]]
        cells = self._cells[rows, target]
        return next(iter(rows[(cells != value) & ~np.isnan(cells)].tolist()), None)


def find_conditionals(
    cells: np.ndarray, typos: np.ndarray, spans: Sequence[Span], settled: Collection[set[int]]
) -> list[str]:
    """``settled`` are the pairs of columns of which an identity says all.

    The ``typos`` are NaN among the cells, but show that their column applied.
    """
    everyone = [_Groups(cells, at, span.column) for at, span in enumerate(spans)]
    keys = {groups.key: groups for groups in everyone if groups.answers}
    least = least_strength(sum(len(x.answers) for x in keys.values()) * len(spans))
    ranked, knows = np.sort(cells, axis=0), (~np.isnan(cells)).astype(np.float32)
    n_rows = knows.T @ knows  # that know both of two columns
    claims = trusted((y for x in keys.values() for y in _fixes(x, ranked, n_rows, least)), _MARGIN)
    fixed = {claim[:3] for claim in claims}
    for groups in keys.values():
        claims += [x for x in _thresholds(groups, spans, least) if x[:3] not in fixed]
    claims = [claim for claim in claims if {claim.key, claim.target} not in settled]
    blanks = trusted((y for x in keys.values() for y in _blanks(x, n_rows, least)), _MARGIN)
    blanks = [x for x in blanks if not typos[cells[:, x.key] == x.answer, x.target].any()]
    claims = [x for x in claims if not _names_a_rare_number(x, cells, spans)]
    claims = [*_covering(blanks, cells), *claims][:_MOST_CLAIMS]
    return _texts(_not_implied(claims, keys), spans)


def _names_a_rare_number(claim: Claim, cells: np.ndarray, spans: Sequence[Span]) -> bool:
    named = [(claim.key, claim.answer), *[(claim.target, claim.value)] * (claim.sign == "=")]
    counts = (np.sum(cells[:, at] == value) for at, value in named if not spans[at].column.values)
    return any(count < MIN_COUNT for count in counts)


def _fixes(
    groups: _Groups, ranked: np.ndarray, n_rows: np.ndarray, least: float
) -> Iterator[Candidate[Claim]]:
    """Yield the answers that fix a value. Where all do, a rare one shares in their strength."""
    values = np.where(groups.n_low >= groups.n_high, groups.low, groups.high)
    n_odd = groups.n_known - np.maximum(groups.n_low, groups.n_high)
    is_near = (n_odd <= 1) & (groups.n_known > 0)
    for target in np.flatnonzero(is_near.any(0)).tolist():
        column, own = ranked[:, target], values[:, target]
        counts = np.searchsorted(column, own, "right") - np.searchsorted(column, own)
        shares = counts / n_rows[target, target]
        strengths = is_near[:, target] * (groups.n_known[:, target] - 1) * (1 - shares)
        if groups.is_whole and n_odd[:, target].sum() <= 1:
            strengths = is_near[:, target] * strengths.sum()
        for group in np.flatnonzero((strengths > least) & (target != groups.key)).tolist():
            value = values[group, target].item()
            claim = Claim(groups.key, groups.answers[group], target, "=", value)
            breaker = groups.row_without(group, target, value)
            yield Candidate(claim, strengths[group], n_rows[groups.key, target], breaker)


def _thresholds(groups: _Groups, spans: Sequence[Span], least: float) -> Iterator[Claim]:
    """Yield the bounds of the answers beside each cut that parts a number's rows by answer."""
    # Between two dates that lie near each other, such cuts come about by luck.
    if not groups.is_whole or spans[groups.key].column.calendar:
        return
    numbers = [at for at, span in enumerate(spans) if not span.column.values]
    order = np.argsort(groups.low[:, numbers], axis=0)
    low, high, counts = (
        np.take_along_axis(x[:, numbers], order, axis=0)
        for x in (groups.low, groups.high, groups.n_known)
    )
    reached, n_below, n_all = np.fmax.accumulate(high)[:-1], counts.cumsum(0)[:-1], counts.sum(0)
    is_cut = (reached < low[1:]) & (2.0 * n_below * (n_all - n_below) > least * n_all)
    for place in np.flatnonzero(is_cut.any(0) & np.not_equal(numbers, groups.key)).tolist():
        cuts = np.flatnonzero(is_cut[:, place])
        parts = np.split(order[counts[:, place] > 0, place], cuts + 1)
        for cut, below, above in zip(cuts, parts, parts[1:], strict=False):
            value = _cut(spans[numbers[place]].column, reached[cut, place], low[cut + 1, place])
            signs = ("<=", ">") if value == reached[cut, place] else ("<", ">=")
            for part, sign in zip((below, above), signs, strict=True):
                for group in part:
                    yield Claim(groups.key, groups.answers[group], numbers[place], sign, value)


def _cut(column: Column, low: float, high: float) -> float:
    """Return the roundest value between two. Of dates, that begins a year, a month or a day."""
    if column.calendar is None:
        return roundest(low, high)
    own = column.calendar.step
    starts = (recounted(np.floor(recounted(np.array(high), own, x)), x, own) for x in STEPS)
    return float(next(start for start in starts if start > low))


def _blanks(groups: _Groups, n_rows: np.ndarray, least: float) -> Iterator[Candidate[Claim]]:
    """Yield the answers under which a column is never known."""
    n_asked = n_rows[groups.key, groups.key]
    shares = (n_rows[groups.key] / n_asked).clip(max=1 - 1e-6)
    # The exact chance tells even of a small class. But gaps often just grow likelier along a
    # number, so that a number's value needs more rows.
    strengths = np.outer(groups.sizes, shares if groups.is_number else -np.log1p(-shares))
    for group, target in np.argwhere((groups.n_known <= 1) & (strengths > least)).tolist():
        if groups.sizes[group] >= _FEWEST_BLANKS:
            claim = Claim(groups.key, groups.answers[group], target, "blank")
            breaker = groups.row_without(group, target, np.nan)
            yield Candidate(claim, strengths[group, target], n_asked, breaker)


def _covering(blanks: list[Claim], cells: np.ndarray) -> Iterator[Claim]:
    """Yield the claims that explain gaps of their own, and do not just go with a stronger one."""
    is_explained = np.zeros(cells.shape, bool)
    for claim in blanks:
        rows = cells[:, claim.key] == claim.answer
        if is_explained[rows, claim.target].mean() < 0.5:
            is_explained[rows, claim.target] = True
            yield claim


def _not_implied(claims: list[Claim], keys: dict[int, _Groups]) -> list[Claim]:
    """Drop what a chain of others implies, or what they leave as the only answer."""
    kept: dict[tuple[int, float | None], set[Claim]] = defaultdict(set)
    for claim in claims:
        kept[claim[:2]].add(claim)

    def follows(claim: Claim) -> bool:
        seen: set[tuple[int, float | None]] = {claim[:2]}
        unread = list(kept[claim[:2]])
        while unread:
            step = unread.pop()
            if step[2:] == claim[2:]:
                return True
            if step.sign == "=" and (step.target, step.value) not in seen:
                seen.add((step.target, step.value))
                unread += kept[step.target, step.value]
        return False

    def is_only_answer(claim: Claim) -> bool:
        if claim.sign != "=" or claim.target not in keys or not keys[claim.target].is_whole:
            return False
        others = (answer for answer in keys[claim.target].answers if answer != claim.value)
        return all(any(_rules_out(x, claim) for x in kept[claim.target, y]) for y in others)

    # The weakest go first, and before them those whose answer is a number.
    for claim in sorted(claims, key=lambda x: keys[x.key].is_number)[::-1]:
        kept[claim[:2]].remove(claim)
        if not (follows(claim) or is_only_answer(claim)):
            kept[claim[:2]].add(claim)
    return [claim for claim in claims if claim in kept[claim[:2]]]


def _rules_out(claim: Claim, other: Claim) -> bool:
    """Tell whether ``claim`` forbids the answer of ``other``."""
    if claim.target != other.key or claim.value is None:
        return claim.target == other.key
    if other.answer == claim.value:
        return "=" not in claim.sign
    return ("<" if other.answer < claim.value else ">") not in claim.sign


def _texts(claims: list[Claim], spans: Sequence[Span]) -> list[str]:
    """Answers with the same consequence share a rule."""
    answers = defaultdict(list)
    for key, answer, target, sign, value in sorted(
        claims, key=lambda x: (x.key, x.target, x.answer)
    ):
        name, column, _ = spans[target]
        verb = "is" if column.values or value is None else sign
        then = f"{verb} {'blank' if value is None else value_text(column, value)}"
        answers[spans[key].name, f"{name_text(name)} {then}"].append(
            value_text(spans[key].column, answer)
        )
    return [
        f"if {name_text(key)} is {', '.join(own)} then {then}"
        for (key, then), own in answers.items()
    ]
