"""Timed searches and filled gaps beside those of another checkout, each on a core of its own.

    python benchmarks/against_release_searches.py OTHER_CHECKOUT [--seconds 30] [--seeds 3]

Both sides run this file, and use public names alone. Scores are losses on test rows.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cpu_clock  # noqa: F401
import pandas as pd
from search_tasks import TASKS, loss
from table_filling import FOR_DEVELOPMENT, HELD_BACK
from table_measures import fill_error, read, with_hidden_cells

import boltztune as bt

FILLS = [f"fill-{name}" for name in FOR_DEVELOPMENT + HELD_BACK]


def search(name: str, seed: int, seconds: float) -> float:
    job = TASKS[name](seed)
    found = bt.tune(**job._asdict(), timeout=seconds, n_jobs=1, random_state=seed)
    return loss(found.objective, found.test_score)


def fill(name: str, seed: int, _: float) -> float:
    truth = read(name.removeprefix("fill-"), seed)
    gapped = with_hidden_cells(truth, seed)
    return fill_error(truth, gapped, bt.Imputer(n_jobs=1, random_state=seed).fit_transform(gapped))


def measure(name: str, options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore", bt.BoltztuneWarning)
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        started = time.process_time()
        score = (fill if name in FILLS else search)(name, seed, options.seconds)
        print(json.dumps({"seed": seed, "score": score, "seconds": time.process_time() - started}))


def side(checkout: Path, name: str) -> list[dict[str, float]]:
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, *sys.argv[1:], "--measure", name]
    return list(map(json.loads, subprocess.check_output(command, env=environment).splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tasks", default=",".join([*TASKS, *FILLS]))
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure, options)
    checkouts, fills = (options.other.resolve(), Path(__file__).resolve().parents[1]), list[tuple]()
    for name in options.tasks.split(","):
        with ThreadPoolExecutor(2) as pool:
            other, this = map(pd.DataFrame, pool.map(side, checkouts, [name] * 2))
        runs = (" ".join(f"{x:.4g}" for x in rows["score"]) for rows in (other, this))
        print(
            f"{name}: this over other {this['score'].median() / other['score'].median():.3f}, "
            f"in {this['seconds'].median():.1f} s and {other['seconds'].median():.1f} s; "
            "other {}, this {}".format(*runs),
            flush=True,
        )
        fills += zip(other["score"], this["score"], strict=True) if name in FILLS else ()
    if fills:
        before, after = (errors for _, errors in pd.DataFrame(fills).items())
        print(
            f"Mean fill error: other {before.mean():.4f}, this {after.mean():.4f}; "
            f"the difference has a standard error of {(after - before).sem():.4f}"
        )


if __name__ == "__main__":
    main()
