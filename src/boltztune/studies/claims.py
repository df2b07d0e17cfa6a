"""The papers' conclusions as paired tests on a study's runs, and what a match is worth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from boltztune.studies.published import TOLERANCE
from boltztune.studies.statistics import LEVEL, MODEL_COLUMNS

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
_KEY = [*MODEL_COLUMNS, "optimizer"]
_SWARMS = ["aiwpso", "cs", "fa"]
_EVOLUTION = ["ihs", "bsa", "jade", "cobide"]


class Claim(NamedTuple):
    """The searches with ``first`` in ``column`` score lower than those with ``second``.

    With a ``margin`` they score the same instead, within that. Only what both sides have is paired.
    """

    text: str
    column: str
    first: Sequence[object]
    second: Sequence[object]
    margin: float = 0.0
    measure: str = "test_score"
    handicap: float = 1.0  # a factor on the first side
    among: str = "run > 0"
    is_control: bool = False


_DEPTH = Claim("The number of layers makes no difference", "layers", [1], [2, 3], TOLERANCE)
_ALGORITHM = Claim("cd and pcd are equally good", "algorithm", ["cd"], ["pcd"], TOLERANCE)
_QUATERNIONS = Claim("qhs and qihs beat hs and ihs", "optimizer", ["qhs", "qihs"], ["hs", "ihs"])
_MEMORY = Claim("Harmony search and evolution beat swarms", "optimizer", _EVOLUTION, _SWARMS)
CLAIMS = {
    "quaternion-dbn": [
        _QUATERNIONS,
        _QUATERNIONS._replace(
            text="Control: they do so with the trainer of 2015 on both sides",
            first=["qhs/2015", "qihs/2015"],
            is_control=True,
        ),
        _QUATERNIONS._replace(
            text="Control: they do so with the later trainer on both sides",
            second=["hs/later", "ihs/later"],
            is_control=True,
        ),
        Claim(
            "Quaternions take at least twice the time",
            "optimizer",
            ["hs", "ihs"],
            ["qhs", "qihs"],
            measure="seconds",
            handicap=2,
        ),
        _DEPTH,
        _ALGORITHM,
        Claim("cd beats fpcd", "algorithm", ["cd"], ["fpcd"]),
    ],
    "metaheuristic-dbm": [
        Claim(
            "Metaheuristics beat random search", "optimizer", [*_EVOLUTION, *_SWARMS], ["random"]
        ),
        Claim("DBMs beat DBNs", "kind", ["dbm"], ["dbn"], among="algorithm == 'cd'"),
        Claim(
            "ihs beats the other metaheuristics", "optimizer", ["ihs"], [*_EVOLUTION[1:], *_SWARMS]
        ),
        _MEMORY,
        _MEMORY._replace(
            text="Control: they do so with cs and fa in full",
            second=["aiwpso", "cs/full", "fa/full"],
            is_control=True,
        ),
        _DEPTH,
        _ALGORITHM._replace(among="kind == 'dbn'"),  # the historical DBMs have only cd
    ],
}


class Evidence(NamedTuple):
    """The first side's mean less the second's, and half the width of its 95% interval."""

    dataset: str
    verdict: str
    difference: float
    reach: float


def judge(claim: Claim, searches: pd.DataFrame) -> list[Evidence]:
    """Return the verdict on each data set that has both sides."""
    rows = searches.query(f"status == 'finished' and {claim.among}")
    is_variant = rows["optimizer"].str.contains("/")
    if not claim.is_control:
        rows = rows[~is_variant]
    elif not is_variant.any():
        return []
    shared = ["dataset", "run", *(name for name in _KEY if name != claim.column)]
    first, second = (
        rows[rows[claim.column].isin(side)].groupby(shared)[claim.measure].mean()
        for side in (claim.first, claim.second)
    )
    by_run = (claim.handicap * first - second).dropna().groupby(["dataset", "run"]).mean()
    found = []
    for dataset, gaps in by_run.groupby("dataset"):
        mean, reach = float(gaps.mean()), math.inf
        if len(gaps) > 1:
            reach = float(stats.t.ppf(1 - LEVEL / 2, len(gaps) - 1) * gaps.sem())
        excess = abs(mean) - claim.margin if claim.margin else mean
        verdict = UNDECIDED if abs(excess) <= reach else HOLDS if excess < 0 else FAILS
        found.append(Evidence(str(dataset), verdict, mean, reach))
    return found


def overall(evidence: list[Evidence]) -> str:
    """A claim holds if it does on every data set, and one data set can refute it."""
    verdicts = {own.verdict for own in evidence}
    return FAILS if FAILS in verdicts else HOLDS if verdicts == {HOLDS} else UNDECIDED


class Matches(NamedTuple):
    """Which published cells a guess comes within ``TOLERANCE`` of."""

    name: str
    hits: np.ndarray


def rivals(published: np.ndarray, baselines: np.ndarray) -> list[Matches]:
    """Return what no training at all achieves: the luckiest constant, and the mean image."""
    lows = np.sort(published)
    highs = lows[np.searchsorted(lows, lows + 2 * TOLERANCE - 1e-9) - 1]
    constant = max((lows + highs) / 2, key=lambda x: is_near(x, published).sum())
    return [
        Matches(f"the constant {constant:.4f}", is_near(constant, published)),
        Matches("the mean image", is_near(baselines, published)),
    ]


def is_near(values: np.ndarray | float, published: np.ndarray) -> np.ndarray:
    return np.abs(values - published) <= TOLERANCE
