"""Whether a search pays: eight tasks, a budget of CPU time on one thread, and scores on test rows.

    python benchmarks/searching.py PART... [--seconds 60] [--seeds 1] [--tasks A,B]

versus    auto beside its first guess, and beside Optuna's TPE with Hyperband (50 minutes a seed)
longer    auto with four times the budget (40 minutes)
pruning   random and qihs with prune, in half the time that they take without (30 minutes)

A score is an error, an error rate or a negative log-likelihood. Times include the final training
and its scoring.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from time import process_time
from typing import Any

import pandas as pd
from search_peer import Peer
from search_tasks import TASKS, Job, loss
from threadpoolctl import threadpool_limits

import boltztune as bt

Outcome = tuple[str, float, float, int]  # the method, its test loss, seconds and trials
PAIRS = [
    *product(("auto, a third", "auto"), ("TPE", "TPE from the guess", "guess")),
    ("auto, four times", "auto"),
    *((f"{name}, pruned", name) for name in ("random", "qihs")),
]


def tune(method: str, job: Job, seed: int, **settings: Any) -> tuple[Outcome, bt.TuneResult]:
    found = bt.tune(**job._asdict(), **settings, n_jobs=1, random_state=seed, clock=process_time)
    return (method, loss(found.objective, found.test_score), found.seconds, found.n_trials), found


def versus(job: Job, seed: int, seconds: float) -> Iterator[Outcome]:
    yield tune("guess", job, seed, n_trials=1)[0]
    yield tune("auto, a third", job, seed, timeout=seconds / 3)[0]
    outcome, found = tune("auto", job, seed, timeout=seconds)
    yield outcome
    peer = Peer(job, seed, found)
    for method, first in ("TPE", None), ("TPE from the guess", peer.guess):
        started = process_time()
        score, n_trials = peer.search(seconds, first)
        yield method, loss(found.objective, score), process_time() - started, n_trials


def longer(job: Job, seed: int, seconds: float) -> Iterator[Outcome]:
    yield tune("auto", job, seed, timeout=seconds)[0]
    yield tune("auto, four times", job, seed, timeout=4 * seconds)[0]


def pruning(job: Job, seed: int, seconds: float) -> Iterator[Outcome]:
    for name in ("random", "qihs"):
        outcome, whole = tune(name, job, seed, optimizer=name, timeout=seconds)
        half = whole.trials["seconds"].sum() / 2
        yield outcome
        yield tune(f"{name}, pruned", job, seed, optimizer=name, timeout=half, prune=True)[0]


def print_tables(rows: pd.DataFrame) -> None:
    for values in ("seconds", "trials", "score"):
        medians = rows.pivot_table(values, "task", "method", "median")
        print(f"Median {values}\n{medians.to_string(float_format='{:.4g}'.format)}\n")
    for ours, theirs in (pair for pair in PAIRS if set(pair) <= set(medians)):
        ratios = medians[ours] / medians[theirs]
        shown = ", ".join(f"{task} {ratio:.3f}" for task, ratio in ratios.items())
        print(f"{ours} / {theirs}: {shown}; median {ratios.median():.3f}")


def main() -> None:
    parts = {part.__name__: part for part in (versus, longer, pruning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tasks", default=",".join(TASKS))
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", bt.BoltztuneWarning)
    for seed, task, part in product(range(options.seeds), options.tasks.split(","), options.parts):
        with threadpool_limits(1):
            for outcome in parts[part](TASKS[task](seed), seed, options.seconds):
                rows.append((task, seed, *outcome))
                print(*rows[-1], flush=True)
    columns = ["task", "seed", "method", "score", "seconds", "trials"]
    print_tables(pd.DataFrame(rows, columns=columns))


if __name__ == "__main__":
    main()
