"""Stopping poor trials early.

A trial is scored at a few *rungs* of its training, and goes on only if it is among the best that
have come that far. It is judged against all trials of lower number, so the order in which they end
cannot matter. A worker knows only some of those, and so may go too far, but never stops too soon;
the surplus is dropped. No run waits for another, so each worker holds one at a time.
"""

import math
from bisect import insort
from collections import defaultdict
from typing import NamedTuple

from boltztune.results.records import Trial
from boltztune.training.fine_tuning import FINE_TUNING
from boltztune.training.joint import JointStage
from boltztune.training.plans import StackPlan

Thresholds = tuple[
    float, ...
]  # by rung, the worst loss that may pass; later rungs have no threshold

_SHARES_OF_A_STAGE = (1 / 9, 1 / 3)


class Rung(NamedTuple):
    layer: int  # as the history numbers it
    epoch: int  # within that stage
    position: int  # in epochs since the training began


def rungs_of(plan: StackPlan, n_fine_tuning: int | None, *, top_only: bool) -> list[Rung]:
    """Place the rungs where a snapshot says something about the finished model.

    A DBN's lower layers do, unless they are the same in all trials. Other pretraining does not.
    """
    stages = [(layer.number, len(layer.epochs)) for layer in plan.layers]
    if plan.joint:
        stages.append((JointStage.layer, len(plan.joint.epochs)))
    if n_fine_tuning is not None:
        stages.append((FINE_TUNING, n_fine_tuning))
    first = len(stages) - 1 if top_only or plan.is_dbm or n_fine_tuning is not None else 0
    rungs = []
    for index, (layer, length) in list(enumerate(stages))[first:]:
        before = sum(length for _, length in stages[:index])
        for share in _SHARES_OF_A_STAGE[0 if index == first else -1 :]:
            epoch = max(round(share * length), 1)
            rungs.append(Rung(layer, epoch, before + epoch))
    return rungs


def loss(trial: Trial, greater_is_better: bool) -> float:
    """Return what is minimised. Only a completed trial has a finite one."""
    if trial.status != "done":
        return math.inf
    return -trial.score if greater_is_better else trial.score


class Pruner:
    """The trials so far, in their order. Unless it ``prunes``, it only turns scores into losses."""

    def __init__(self, greater_is_better: bool, prunes: bool = False) -> None:
        self.prunes, self._greater_is_better = prunes, greater_is_better
        self._sign = -1 if greater_is_better else 1
        self._losses: defaultdict[int, list[float]] = defaultdict(list)  # by rung, in order
        self._least = math.inf  # of the completed trials
        self._n_before = self._n_entered = 0

    def thresholds(self, number: int) -> Thresholds | None:
        """Return what trial ``number`` must meet, as far as is known. None is for no rungs."""
        if not self.prunes:
            return None
        n_rivals = number - self._n_before
        thresholds = []
        for rung in range(max(self._losses, default=-1) + 1):
            n_passing, losses = _count_passing(rung, n_rivals), self._losses[rung]
            threshold = losses[n_passing - 1] if len(losses) >= n_passing else math.inf
            # Those ahead may have gone on to overfit, so whoever beats their end passes too.
            thresholds.append(max(threshold, self._least))
        return tuple(thresholds)

    def judged(self, trial: Trial) -> Trial:
        """Return the next trial as it would have ended, had its worker known all earlier ones."""
        thresholds = self.thresholds(trial.number) or ()
        for rung, (threshold, (_, score)) in enumerate(
            zip(thresholds, _at_rungs(trial), strict=False)
        ):
            if score is not None and self._sign * score > threshold:
                curve = trial.curve[: rung + 1]
                return trial._replace(score=score, status="stopped", error=None, curve=curve)
        return trial._replace(curve=()) if trial.status == "failed" else trial

    def begin_at(self, number: int) -> None:
        """Count the trials from this one, less those that are entered already."""
        self._n_before = number - 1 - self._n_entered

    def enter(self, trial: Trial) -> float:
        """Add a judged trial, and return the loss that its optimizer is told."""
        for rung, (_, score) in enumerate(_at_rungs(trial)):
            if score is not None:
                insort(self._losses[rung], self._sign * score)
        own = loss(trial, self._greater_is_better)
        self._least, self._n_entered = min(own, self._least), self._n_entered + 1
        if trial.status != "stopped":
            return own
        # It is taken to end as far behind the leader as it is behind the best at its rung.
        return self._least + self._sign * trial.score - self._losses[len(trial.curve) - 1][0]


def _count_passing(rung: int, n_rivals: int) -> int:
    """A third, and then a ninth. Later trials are mostly good, so these shares fall."""
    at_first = min(n_rivals / 3, math.sqrt(n_rivals))
    return math.ceil(at_first / 3 if rung else at_first)


def _at_rungs(trial: Trial) -> tuple[tuple[int, float | None], ...]:
    return trial.curve[:-1] if trial.status == "done" else trial.curve
