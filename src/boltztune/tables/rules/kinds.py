"""The two forms that every rule has. Each tells which rows break it, and narrows ``Domains``."""

import math
from dataclasses import dataclass

import numpy as np

from boltztune.tables.parsing.calendars import recounted, step_ratio
from boltztune.tables.rules.cells import step_of
from boltztune.tables.rules.domains import Domains

BLANK = (math.inf, -math.inf)  # the interval that no value lies in


@dataclass(frozen=True, eq=False)
class Linear:
    """``low <= Σ factor × cell <= high``: an order, or an identity if both ends are the same.

    An identity may miss by its ``tolerance``, and any rule by the ``noise`` of floats.
    Dates are counted in the rule's ``unit``; each column has its own in ``steps``, which for a
    number is the rule's.
    """

    text: str
    columns: tuple[int, ...]
    factors: tuple[float, ...]
    low: float
    high: float
    tolerance: float
    noise: float
    steps: tuple[str, ...]
    unit: str

    @property
    def weights(self) -> list[float]:
        """By how much the sum changes if a cell does by 1."""
        pairs = zip(self.factors, self.steps, strict=True)
        return [abs(factor) * step_ratio(step, self.unit) for factor, step in pairs]

    def _terms(self, cells: np.ndarray) -> np.ndarray:
        pairs = zip(self.columns, self.steps, strict=True)
        counts = [recounted(cells[:, at], step, self.unit) for at, step in pairs]
        return np.column_stack(counts) * self.factors

    def broken(self, cells: np.ndarray) -> np.ndarray:
        is_order = self.low != self.high and sorted(self.factors) == [-1, 1]
        is_exact = is_order and 0 in (self.low, self.high)  # rounding keeps an order
        total, slack = self._terms(cells).sum(1), self.tolerance + self.noise * (not is_exact)
        return (total < self.low - slack) | (total > self.high + slack)

    def narrow(self, domains: Domains) -> None:
        least, most = np.sort([self._terms(domains.low), self._terms(domains.high)], axis=0)
        terms = zip(self.columns, self.factors, self.weights, self.steps, strict=True)
        for place, (at, factor, weight, step) in enumerate(terms):
            others = np.arange(len(self.columns)) != place
            rest = self.low - most[:, others].sum(1), self.high - least[:, others].sum(1)
            ends = np.sort(rest, axis=0)[:: 1 if factor > 0 else -1] / factor
            low, high = recounted(ends, self.unit, step)
            # Of all that the tolerance allows, the value nearest to the exact one is right.
            slack = min(self.tolerance / weight, step_of(domains.columns[at]) / 2)
            domains.narrow(at, low - slack, high + slack, noise=self.noise / weight)


@dataclass(frozen=True, eq=False)
class Conditional:
    """Where ``key`` has one of the ``answers``, ``target`` lies from ``low`` to ``high``.

    That is a fixed value, a part of a function, one side of a threshold, or ``BLANK``.
    """

    text: str
    key: int
    answers: tuple[float, ...]
    target: int
    low: float
    high: float
    noise: float

    @property
    def columns(self) -> tuple[int, int]:
        return self.key, self.target

    @property
    def leaves_blank(self) -> bool:
        return (self.low, self.high) == BLANK

    def applies(self, cells: np.ndarray) -> np.ndarray:
        return np.isin(cells[:, self.key], self.answers)

    def broken(self, cells: np.ndarray) -> np.ndarray:
        target = cells[:, self.target]
        return self.applies(cells) & self._lies_outside(target, target)

    def narrow(self, domains: Domains) -> None:
        low, high = domains.low[:, self.target], domains.high[:, self.target]
        applies = domains.is_settled(self.key) & self.applies(domains.low)
        if self.leaves_blank:
            domains.leave_blank(self.target, applies)
            cannot_hold = ~domains.free[:, self.target]
        else:
            ends = np.where(applies, self.low, -np.inf), np.where(applies, self.high, np.inf)
            domains.narrow(self.target, *ends, noise=self.noise)
            cannot_hold = self._lies_outside(low, high)
        domains.exclude(self.key, self.answers, cannot_hold)

    def _lies_outside(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return (high < self.low - self.noise) | (low > self.high + self.noise)


Rule = Linear | Conditional
