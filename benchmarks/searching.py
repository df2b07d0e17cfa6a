"""``auto`` against Optuna's TPE, and every optimizer ranked, on our own models and default spaces.

Five tasks, 100 trials, one thread. A search's time is the CPU time of its trials and its optimizer.
Its error is the test error of its winner, trained afresh; for a likelihood, the negative of that.

    python benchmarks/searching.py versus [SEEDS]     default 10
    python benchmarks/searching.py ranking [SEEDS]    default 2

Results are kept in searching.jsonl, so a second call goes on where the first stopped.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from search_tasks import TASKS, task_named
from threadpoolctl import threadpool_limits

import boltztune as bt
from boltztune.models import compile_kernels
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS
from boltztune.search.one_search import Search, warnings_silenced
from boltztune.search.preparing import RunPreparer
from boltztune.search.task import Task
from boltztune.search.winner import candidates

N_TRIALS = 100
RESULTS = Path("searching.jsonl")
TPE, TPE_WITH_STARTS = "optuna-tpe", "optuna-tpe with starts"
RANKED = [*OPTIMIZERS, *ALIASES, "random:quaternion"]


def test_error(search: Search, n_trials: int) -> float:
    """Return what ``tune`` would have ended with after the first ``n_trials`` trials."""
    trials, search.trials = search.trials, search.trials[:n_trials]
    try:
        winner = candidates(search)[0]
    finally:
        search.trials = trials
    model, rows = search.fit_final(search.params_at(winner.params)), search.split.test
    if search.objective.name == "likelihood":
        return -model.log_likelihood(rows.rows, n_chains=16, reverse=False).value
    return search.objective.score(model, rows, thorough=True)


def run(name: str, seed: int, optimizer: str, time_allowed: float | None = None) -> dict[str, Any]:
    compile_kernels()
    model, source, objective = task_named(name)
    spec = (
        bt.OptimizerSpec.parse(TPE, use_starts=True) if optimizer == TPE_WITH_STARTS else optimizer
    )
    task = Task(model, bt.OptimizerSpec.parse(spec), N_TRIALS)
    search = RunPreparer(source, objective, seed).search(task, seed)
    search.check()
    with threadpool_limits(1), warnings_silenced():
        times, started = [], time.process_time()
        search.run(on_trial=lambda _: times.append(time.process_time() - started))
        row = {"task": name, "seed": seed, "optimizer": optimizer, "seconds": times[-1]}
        row["error"] = test_error(search, N_TRIALS)
        if time_allowed is not None:
            row["trials in time"] = count = max(1, int(np.searchsorted(times, time_allowed)))
            row["error in time"], row["first"] = test_error(search, count), test_error(search, 1)
    return row


def duel(name: str, seed: int) -> list[dict[str, Any]]:
    tpe = run(name, seed, TPE)
    return [tpe, run(name, seed, "auto", tpe["seconds"] / 3), run(name, seed, TPE_WITH_STARTS)]


def gather(n_seeds: int, optimizers: list[str]) -> pd.DataFrame:
    """Run what is missing, on all cores, and return the results."""
    rows = list(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else []
    done = {(row["task"], row["seed"], row["optimizer"]) for row in rows}
    jobs = [
        delayed(duel)(name, seed) if optimizer == "auto" else delayed(run)(name, seed, optimizer)
        for seed in range(n_seeds)
        for optimizer in optimizers
        for name in TASKS
        if (name, seed, optimizer) not in done and optimizer != TPE
    ]
    for result in Parallel(-1, return_as="generator_unordered", batch_size=1)(jobs):
        new = result if isinstance(result, list) else [result]
        rows += new
        with RESULTS.open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in new)
    return pd.DataFrame(rows).query("seed < @n_seeds")


def versus(n_seeds: int = 10) -> None:
    medians = gather(n_seeds, ["auto"]).groupby(["optimizer", "task"]).median()
    auto, tpe = medians.loc["auto"], medians.loc[TPE]
    table = {
        "TPE seconds": tpe["seconds"],
        "TPE error": tpe["error"],
        "auto's trials in a third": auto["trials in time"],
        "auto then / TPE": auto["error in time"] / tpe["error"],
        "auto / TPE": auto["error"] / tpe["error"],
        "auto / its first": auto["error"] / auto["first"],
        "auto / TPE with starts": auto["error"] / medians.loc[TPE_WITH_STARTS, "error"],
    }
    print(pd.DataFrame(table).to_string(float_format="{:.4g}".format))


def ranking(n_seeds: int = 2) -> None:
    rows = gather(n_seeds, RANKED).query("optimizer in @RANKED")
    errors = rows.pivot(index=["task", "seed"], columns="optimizer", values="error")
    ranks, excess = errors.rank(axis=1), errors.div(errors.min(axis=1), axis=0) - 1
    table = {
        "mean rank": ranks.mean(),
        "± s.e.": ranks.sem(),
        "% above best": 100 * excess.median(),
    }
    print(pd.DataFrame(table).sort_values("mean rank").round(1).to_string())


if __name__ == "__main__":
    {"versus": versus, "ranking": ranking}[sys.argv[1]](*map(int, sys.argv[2:]))
