"""Recognising the order of text categories: ranges such as 18-24, and common scales."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from boltztune.tables.parsing.cells import loose_text, parse_number

# A column may use any part of one scale. Words that a slash joins share a step.
_SCALES = (
    "none, very low, low, medium/med/mid/middle/moderate/average/normal, high, very high/vhigh",
    "tiny, very small, small, medium/med, large/big, very large/extra large, huge",
    "xxs, xs, s, m, l, xl, xxl, xxxl",
    "none, minimal, mild, moderate, severe, very severe, extreme/critical",
    "terrible, very poor/very bad, poor/bad, below average, fair/ok/average/neutral,"
    " above average, good, very good, excellent",
    "never, almost never, rarely/seldom, occasionally, sometimes, often/frequently, very often,"
    " usually, almost always, always",
    "never, yearly, quarterly, monthly, weekly, daily",
    "not at all, slightly/a little, somewhat, moderately, quite a bit, very/very much/a lot,"
    " extremely",
    "beginner/novice, intermediate, advanced, expert",
)
# Each pair makes a scale such as strongly disagree, disagree, neutral, agree, strongly agree.
_OPPOSITES = (
    ("disagree", "agree"),
    ("dissatisfied", "satisfied"),
    ("unsatisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("unhappy", "happy"),
    ("negative", "positive"),
    ("difficult", "easy"),
)
_DEGREES = ("slightly ", "somewhat ", "moderately ", "", "very ", "strongly ", "extremely ")

_AMOUNT = r"[$€£¥]?(-?\d[\d.,]*|-?inf)(k\b)?"
_UNIT = r" ?(%|[$€£¥]|[^\W\d]+)?"
_BETWEEN = re.compile(rf"{_AMOUNT} ?(?:-|\u2013|to) ?{_AMOUNT}{_UNIT}")
_INTERVAL = re.compile(rf"[(\[]{_AMOUNT}, {_AMOUNT}[)\]]()")
_BELOW = (
    re.compile(rf"(?:<=?|≤|under|below|less than|fewer than|up to) ?{_AMOUNT}{_UNIT}"),
    re.compile(rf"{_AMOUNT}{_UNIT} (?:or|and) (?:less|fewer|under|below|younger)"),
)
_ABOVE = (
    re.compile(rf"(?:>=?|≥|over|above|more than|at least) ?{_AMOUNT}{_UNIT}"),
    re.compile(rf"{_AMOUNT}{_UNIT} (?:or|and) (?:more|over|above|older|up)"),
    re.compile(rf"{_AMOUNT} ?(?:\+|plus|or more){_UNIT}"),
)
_EXACTLY = re.compile(rf"{_AMOUNT}{_UNIT}")


class _Range(NamedTuple):
    low: float
    high: float
    unit: str | None


@lru_cache(maxsize=256)  # a survey's columns share their answers
def evident_order(texts: tuple[str, ...]) -> list[str] | None:
    """Return the texts from least to most, if each has a place of its own in one order."""
    return _by_scale(texts) or _by_range(texts)


def _steps_of_scales() -> list[dict[str, int]]:
    scales = [[step.split("/") for step in scale.split(", ")] for scale in _SCALES]
    for against, towards in _OPPOSITES:
        middle = ["neutral", "undecided", "neither"]
        middle += [f"neither {towards} nor {against}", f"neither {against} nor {towards}"]
        below = [[degree + against] for degree in reversed(_DEGREES)]
        above = [[degree + towards] for degree in _DEGREES]
        scales.append([*below, middle, *above])
    return [{word: at for at, step in enumerate(scale) for word in step} for scale in scales]


_STEPS = _steps_of_scales()


def _by_scale(texts: Sequence[str]) -> list[str] | None:
    words = {text: re.sub("[_-]", " ", loose_text(text)) for text in texts}
    for steps in _STEPS:
        places = {steps.get(word) for word in words.values()}
        if None not in places and len(places) == len(texts):
            return sorted(texts, key=lambda text: steps[words[text]])
    return None


def _by_range(texts: Sequence[str]) -> list[str] | None:
    ranges = {}
    for text in texts:
        found = _parse_range(loose_text(text))
        if found is None or not found.low <= found.high:
            return None
        ranges[text] = found
    units = {found.unit.removesuffix("s") for found in ranges.values() if found.unit}
    # Without a range among them, numbers in text are rather codes, such as 01 or 4a.
    if len(units) > 1 or all(found.low == found.high for found in ranges.values()):
        return None
    ordered = sorted(texts, key=lambda text: ranges[text][:2])
    overlap = any(ranges[a].high > ranges[b].low for a, b in pairwise(ordered))
    return None if overlap else ordered


def _parse_range(text: str) -> _Range | None:
    if text == "none":
        return _Range(0, 0, None)
    found = _BETWEEN.fullmatch(text) or _INTERVAL.fullmatch(text)
    if found:
        # In 10-20k, the k holds for both ends.
        return _Range(
            _amount(found[1], found[2] or found[4]), _amount(found[3], found[4]), found[5]
        )
    for pattern in (*_BELOW, *_ABOVE, _EXACTLY):
        found = pattern.fullmatch(text)
        if found:
            amount = _amount(found[1], found[2])
            low = -math.inf if pattern in _BELOW else amount
            high = math.inf if pattern in _ABOVE else amount
            return _Range(low, high, found[3])
    return None


def _amount(digits: str, thousands: str | None) -> float:
    return parse_number(digits) * (1000 if thousands else 1)
