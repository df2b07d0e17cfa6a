"""Which hyperparameters mattered, from how well each helps to predict the trials' ranks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boltztune.optimizers.space import is_number
from boltztune.results.records import Trial

_FEWEST_TRIALS, _MOST_TRIALS = 12, 2000
_RIDGE = 0.5
LEAST_EXPLAINED = 0.2  # of the ranks' variance; by chance, a fit seldom predicts as much


class Importance(NamedTuple):
    """Shares of the variance of ranks that were left out of the fit, one trial at a time."""

    explained: float
    lost_without: dict[str, float]  # by variable, the greatest first


def importance(trials: Sequence[Trial], sign: int) -> Importance | None:
    """Fit a curve for each variable, and add them up. None if the trials are too few."""
    # A layerwise search has other variables for each layer, and so has each kind of machine.
    trials = [x for x in trials if x.params.keys() == trials[-1].params.keys()][:_MOST_TRIALS]
    ranks = pd.Series([_standing(trial, sign) for trial in trials]).rank(pct=True).to_numpy()
    columns = {name: _features([x.params[name] for x in trials]) for name in trials[-1].params}
    columns = {name: block for name, block in columns.items() if block.size}
    if len(trials) < _FEWEST_TRIALS or not columns or ranks.std() == 0:
        return None
    whole = _predicted_share(list(columns.values()), ranks)
    lost = {
        name: whole - _predicted_share([x for other, x in columns.items() if other != name], ranks)
        for name in columns
    }
    return Importance(whole, dict(sorted(lost.items(), key=lambda item: -item[1])))


def _standing(trial: Trial, sign: int) -> tuple[float, float]:
    """A trial that came further is better, whatever its score."""
    if trial.status == "failed":
        return 1, 0
    return -np.inf if trial.status == "done" else -len(trial.curve), sign * trial.score


def _features(values: list[Any]) -> np.ndarray:
    """A number's rank and its square, so that no scale matters; an indicator for each choice."""
    if all(map(is_number, values)):
        places = pd.Series(values).rank(pct=True).to_numpy() - 0.5
        block = np.column_stack([places, places**2][: len(set(values)) - 1] or [0 * places])
    else:
        block = pd.get_dummies(pd.Series(list(map(str, values)))).to_numpy(float)
    block = block[:, np.ptp(block, axis=0) > 1e-9]
    return (block - block.mean(0)) / block.std(0)


def _predicted_share(blocks: list[np.ndarray], ranks: np.ndarray) -> float:
    design = np.column_stack([np.ones(len(ranks)), *blocks])
    penalty = np.diag([0, *[_RIDGE] * (design.shape[1] - 1)])
    solved = np.linalg.solve(design.T @ design + penalty, design.T)
    leverage = np.einsum("ij,ji->i", design, solved)
    misses = (ranks - design @ (solved @ ranks)) / (1 - leverage)
    return float(1 - np.mean(misses**2) / ranks.var())
