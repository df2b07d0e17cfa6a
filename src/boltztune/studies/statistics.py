"""Paired statistics over a study's runs. Run k has the same split for every optimizer and model."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05
MODEL_COLUMNS = ["kind", "layers", "algorithm"]


class Model(NamedTuple):
    kind: str
    layers: int
    algorithm: str


class Entry(NamedTuple):
    """One optimizer on one model: a cell of a data set's table."""

    model: Model
    optimizer: str

    def names(self, prefix: str = "") -> dict[str, object]:
        """Return the columns that identify it in a table."""
        names = {**self.model._asdict(), "optimizer": self.optimizer}
        return {prefix + column: name for column, name in names.items()}


class PairTest(NamedTuple):
    """Wilcoxon's signed-rank test of one entry against another, on the runs that both have."""

    runs: int
    effect_size: float  # rank-biserial: +1 if the first won every run, -1 if it lost them all
    p_value: float
    p_holm: float


class Friedman(NamedTuple):
    mean_ranks: pd.Series  # by optimizer, best (1) first
    n_blocks: int
    n_datasets: int  # those that have a block
    p_value: float | None  # None where the test does not apply

    @property
    def critical_difference(self) -> float:
        """Nemenyi's: mean ranks that are further apart differ at ``LEVEL`` (Demšar, 2006)."""
        k = len(self.mean_ranks)
        return _studentized_range(k) * math.sqrt(k * (k + 1) / (12 * self.n_blocks))


@lru_cache
def _studentized_range(k: int) -> float:
    return float(stats.studentized_range.ppf(1 - LEVEL, k, math.inf))


def runs_needed(n_tests: int = 1) -> int:
    """Return the fewest runs with which the first of so many tests can pass Holm's correction."""
    return math.floor(math.log2(2 * max(n_tests, 1) / LEVEL)) + 1


def signed_rank(gains: np.ndarray) -> tuple[float, float]:
    """Return the effect size and the two-sided p-value of paired differences."""
    changed = gains[gains != 0]
    if not len(changed):
        return 0.0, 1.0
    ranks = np.sign(changed) * stats.rankdata(np.abs(changed))
    p_value = _p_value(tuple(np.sort(ranks)), len(gains))
    return float(ranks.sum() / np.abs(ranks).sum()), p_value


@lru_cache(maxsize=4096)
def _p_value(ranks: tuple[float, ...], n_runs: int) -> float:
    if len(ranks) == 1 and n_runs <= 13:
        return 1.0
    if n_runs <= 13 and len(set(np.abs(ranks))) < n_runs:
        # wilcoxon() also enumerates the signs here, but takes far longer by ranking each anew.
        test = stats.permutation_test((ranks,), np.sum, permutation_type="samples", vectorized=True)
        return float(test.pvalue)
    return float(stats.wilcoxon([*ranks, *[0] * (n_runs - len(ranks))]).pvalue)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Adjust a family of p-values by Holm's step-down method."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]


class Contest:
    """Entries tested pair by pair, as one family. ``losses`` are by run; lower is better."""

    def __init__(self, losses: dict[Entry, pd.Series]) -> None:
        self._losses = losses
        self.entries = list(losses)
        self.ranked = sorted(losses, key=lambda entry: losses[entry].mean())
        self.best = self.ranked[0]

    @cached_property
    def tests(self) -> dict[tuple[Entry, Entry], PairTest]:
        """Every ordered pair with a run in common."""
        by_run = pd.concat(self._losses.values(), axis=1).to_numpy()
        found = {}
        for (i, first), (j, second) in combinations(enumerate(self.entries), 2):
            gains = by_run[:, j] - by_run[:, i]
            gains = gains[~np.isnan(gains)]
            if len(gains):
                # Rounding errors must not break ties, which accuracies often have.
                scale = np.nanmax(np.abs(by_run[:, [i, j]])) or 1
                found[first, second] = (len(gains), *signed_rank(np.round(gains / scale, 13)))
        tests = {}
        for ((first, second), (runs, effect, p_value)), p_holm in zip(
            found.items(), holm([p for *_, p in found.values()]).tolist(), strict=True
        ):
            tests[first, second] = PairTest(runs, effect, p_value, p_holm)
            tests[second, first] = PairTest(runs, 0.0 - effect, p_value, p_holm)
        return tests

    @property
    def against_best(self) -> dict[Entry, PairTest]:
        return {e: self.tests[self.best, e] for e in self.ranked if (self.best, e) in self.tests}

    @property
    def beaten(self) -> list[Entry]:
        """Those that the plain test finds worse than the best."""
        tests = self.against_best.items()
        return [entry for entry, test in tests if test.p_value < LEVEL and test.effect_size > 0]

    @cached_property
    def leaders(self) -> list[Entry]:
        """The best, and those tied with it. A test on too few runs to fail shows no tie."""
        tested = {entry for entry, test in self.against_best.items() if test.runs >= runs_needed()}
        tied, top = tested - set(self.beaten), self._losses[self.best].mean()
        return [e for e in self.ranked if e in tied or self._losses[e].mean() == top]


class Results:
    """One data set's searches, as rows of ``StoredStudy.searches``, finished or not.

    They are compared on the test score, or on the validation score where there are no test rows.
    """

    def __init__(self, searches: pd.DataFrame) -> None:
        first = searches.iloc[0]
        self.dataset, self.objective = first["dataset"], first["objective"]
        self.sign = -1 if first["greater_is_better"] else 1
        self.rows = "test" if searches["test_score"].notna().any() else "validation"
        scored = searches.assign(
            score=searches[f"{self.rows}_score"], baseline=searches[f"baseline_{self.rows}"]
        )
        self.n_runs = searches["run"].nunique()
        self.optimizers = list(dict.fromkeys(searches["optimizer"]))
        planned = searches[MODEL_COLUMNS].drop_duplicates().sort_values("layers", kind="stable")
        self.models = [Model(*row) for row in planned.to_numpy().tolist()]
        self.finished = scored[np.isfinite(scored["score"])]
        by_run = self.finished.reset_index().set_index("run")
        self.cells = {
            Entry(Model(kind, int(layers), algorithm), optimizer): runs
            for (kind, layers, algorithm, optimizer), runs in by_run.groupby(
                [*MODEL_COLUMNS, "optimizer"], sort=False
            )
        }

    def baselines(self, model: Model) -> pd.Series:
        """The baseline's score in each run that some optimizer has finished on ``model``."""
        rows = self.finished[(self.finished[MODEL_COLUMNS] == list(model)).all(axis=1)]
        return rows.groupby("run")["baseline"].first().dropna()

    @cached_property
    def within_models(self) -> dict[Model, Contest]:
        columns = {m: [Entry(m, optimizer) for optimizer in self.optimizers] for m in self.models}
        present = {m: [e for e in column if e in self.cells] for m, column in columns.items()}
        return {model: self._contest(column) for model, column in present.items() if column}

    @cached_property
    def between_optimizers(self) -> Contest:
        """Each optimizer on its best model."""
        return self._best_of_each(lambda entry: self.optimizers.index(entry.optimizer))

    @cached_property
    def between_models(self) -> Contest:
        """Each model with its best optimizer."""
        return self._best_of_each(lambda entry: self.models.index(entry.model))

    @property
    def main_contest(self) -> Contest:
        """A study with one optimizer is about its models."""
        has_rivals = len(self.between_optimizers.entries) > 1
        return self.between_optimizers if has_rivals else self.between_models

    def _best_of_each(self, group_of: Callable[[Entry], int]) -> Contest:
        # Choosing on the scores that are then tested would flatter whoever has the most spread.
        def validation_loss(entry: Entry) -> float:
            return self.sign * self.cells[entry]["validation_score"].mean()

        chosen: dict[int, Entry] = {}
        for entry in sorted(self.cells, key=validation_loss):
            chosen.setdefault(group_of(entry), entry)
        return self._contest(chosen[group] for group in sorted(chosen))

    def _contest(self, entries: Iterable[Entry]) -> Contest:
        return Contest({entry: self.sign * self.cells[entry]["score"] for entry in entries})


def friedman(results: Sequence[Results]) -> Friedman:
    """Rank the optimizers in each block (data set, model, run) that all of them have finished."""
    losses = pd.concat(r.finished.assign(loss=r.sign * r.finished["score"]) for r in results)
    blocks = losses.pivot(
        index=["dataset", *MODEL_COLUMNS, "run"], columns="optimizer", values="loss"
    ).dropna()
    ranks = blocks.rank(axis=1)
    p_value = None
    if len(blocks) > 1 and blocks.shape[1] > 2:
        all_tied = (ranks.nunique(axis=1) == 1).all()
        p_value = 1.0 if all_tied else float(stats.friedmanchisquare(*ranks.to_numpy().T).pvalue)
    mean_ranks = ranks.mean().dropna().sort_values(kind="stable")
    return Friedman(mean_ranks, len(blocks), len(blocks.index.unique("dataset")), p_value)
