"""Whether a search pays: eight tasks, a budget of 60 s on one thread, and scores on test rows.

    python benchmarks/searching.py PART... [--seeds 5] [--tasks A,B] [--results FILE]

versus    auto beside its first guess, and beside Optuna's TPE with Hyperband (4 core-hours)
longer    auto with four times the budget (2.3 core-hours)
pruning   random and qihs with prune, in half the time that they take without (1.5 core-hours)
tables    print what has been measured

A score is an error, an error rate or a negative log-likelihood. Times include the final training
and its scoring. The clock is the process's CPU time, so several calls may share a results file and
a machine; each takes what no other has begun. The default file holds what docs/benchmarks.md shows.
"""

import argparse
import json
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import cpu_clock  # noqa: F401
import pandas as pd
import search_peer
from filelock import FileLock, Timeout
from search_tasks import TASKS
from threadpoolctl import threadpool_limits

import boltztune as bt
from boltztune._host import cpu_name
from boltztune.search.bench import warnings_silenced
from boltztune.search.given_rows import as_held_out, as_table
from boltztune.search.one_search import Search
from boltztune.search.preparing import RunPreparer
from boltztune.search.source import Source
from boltztune.search.task import Task
from boltztune.search.winner import conclude
from boltztune.search.workers import Workers

BUDGET = 60
Row = dict[str, Any]


class Contest:
    """The searches of one task and seed, which share their rows."""

    def __init__(self, name: str, seed: int) -> None:
        job, self.seed = TASKS[name](seed), seed
        held_out = as_held_out(job.validation, "validation"), as_held_out(job.test, "test")
        source = Source(as_table(job.X, job.y), *held_out, isinstance(job.X, pd.DataFrame))
        self.estimator, self.preparer = job.estimator, RunPreparer(source, job.objective, seed)
        search = self.search("auto", n_trials=1)
        search.bench.warm_up(search.order_of(1, search.space.corners()[0]))

    def search(
        self, optimizer: str, setup: Any = None, n_trials: Any = None, **task: Any
    ) -> Search:
        spec = bt.OptimizerSpec.parse(optimizer)
        task = Task(self.estimator, spec, n_trials, may_grow=True, **task)
        return self.preparer.search(task, self.seed, setup)

    def tune(self, method: str, search: Search) -> Row:
        """Do what ``tune`` does."""
        started, workers = time.perf_counter(), Workers(search.bench)
        search.run(workers)
        winner, _ = conclude(search, workers, keeps_model=True, is_shown=False, on_step=str)
        row = _row(method, search, winner.test_score, started, len(search.trials))
        return row | {"course": winner.exhibits["course"], "params": winner.best_params}

    def final(self, method: str, search: Search, point: Any, started: float, n_trials: int) -> Row:
        model = search.bench.fit_final(search.final_order(search.final_params(point)))
        score = search.objective.score(model, search.split.test, thorough=True)
        return _row(method, search, score, started, n_trials) | {"params": point}

    def versus(self) -> Iterator[Row]:
        started, once = time.perf_counter(), self.search("auto", n_trials=1)
        once.run(Workers(once.bench))
        yield self.final("guess", once, once.trials[0].params, started, 1)
        yield self.tune("auto, a third", self.search("auto", timeout=BUDGET / 3))
        search = self.search("auto", timeout=BUDGET)
        yield (row := self.tune("auto", search))
        space = search_peer.space_of(search, row["course"])
        guess = search_peer.first_guess(search)
        for method, first in ("TPE", None), ("TPE from the guess", guess):
            started = time.perf_counter()
            point, n_trials = search_peer.best_point(search, space, BUDGET, self.seed, first)
            yield self.final(method, search, point, started, n_trials)

    def longer(self) -> Iterator[Row]:
        yield self.tune("auto, four times", self.search("auto", timeout=4 * BUDGET))

    def pruning(self) -> Iterator[Row]:
        for optimizer in ("random", "qihs"):
            whole = self.search(optimizer, timeout=BUDGET)
            whole.run(Workers(whole.bench))
            raced = self.search(optimizer, whole.setup, timeout=whole.seconds / 2, prune=True)
            raced.run(Workers(raced.bench))
            late = [x for x in raced.trials[1:] if x.ended > whole.seconds / 2]
            raced.trials = raced.trials[: len(raced.trials) - len(late)]
            row: Row = {}
            for method, search in (optimizer, whole), (f"{optimizer}, pruned", raced):
                point = search.ranked()[0].params
                if point != row.get("params"):
                    row = self.final(method, search, point, 0, 0)
                effort = {"seconds": search.trials[-1].ended, "trials": len(search.trials)}
                yield row | effort | {"method": method}


def _row(method: str, search: Search, score: float, started: float, n_trials: int) -> Row:
    loss = {"accuracy": 1 - score, "likelihood": -score}.get(search.objective.name, score)
    seconds = time.perf_counter() - started
    return {"method": method, "score": loss, "seconds": seconds, "trials": n_trials}


def read(results: Path) -> list[Row]:
    return list(map(json.loads, results.read_text().splitlines())) if results.exists() else []


def measure(part: str, name: str, seed: int, results: Path) -> None:
    key = {"part": part, "task": name, "seed": seed}
    try:
        with FileLock(f"{results}.{part}-{name}-{seed}.lock", timeout=0):
            if any(key.items() <= row.items() for row in read(results)):
                return
            with threadpool_limits(1), warnings_silenced():
                contest = Contest(name, seed)
                rows = [key | row | {"cpu": cpu_name()} for row in getattr(contest, part)()]
            with results.open("a") as file:
                file.write("".join(json.dumps(row) + "\n" for row in rows))
    except Timeout:
        pass


def print_tables(results: Path) -> None:
    rows = pd.DataFrame(read(results))
    scores = rows.pivot(index=["task", "seed"], columns="method", values="score")
    for values in ("score", "seconds", "trials"):
        medians = rows.pivot_table(values, "task", "method", "median")
        print(f"Median {values}\n{medians.to_string(float_format='{:.4g}'.format)}\n")
    pairs = [
        *(("auto, a third", peer) for peer in ("TPE", "TPE from the guess", "guess")),
        *(("auto", peer) for peer in ("TPE", "TPE from the guess", "guess")),
        ("auto, four times", "auto"),
        *((f"{name}, pruned", name) for name in ("random", "qihs")),
    ]
    for ours, theirs in (pair for pair in pairs if set(pair) <= set(scores)):
        both = scores[[ours, theirs]].dropna().groupby("task")
        ratios = both[ours].median() / both[theirs].median()
        shown = ", ".join(f"{x} {ratio:.3f} ({both.size()[x]})" for x, ratio in ratios.items())
        print(f"{ours} / {theirs} (seeds): {shown}; median {ratios.median():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="+", choices=["versus", "longer", "pruning", "tables"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).parent / "results/searching.jsonl"
    )
    options = parser.parse_args()
    parts = [part for part in options.parts if part != "tables"]
    for seed, name, part in product(range(options.seeds), options.tasks.split(","), parts):
        measure(part, name, seed, options.results)
    print_tables(options.results)


if __name__ == "__main__":
    main()
