"""What a study costs beside its trainings: scaling, overhead and memory.

    python benchmarks/studies.py [--runs 6]

It runs a part of the second paper's Semeion grid, and needs two idle cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import boltztune as bt
from boltztune.results.reading import StoredStudy

GRID = {"datasets": "semeion", "optimizers": "ihs,jade", "algorithms": "cd"}


def run_command(runs, n_jobs):
    """Return the whole command's seconds, its trials' seconds and count, and the peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        settings = GRID | {"runs": runs, "jobs": n_jobs, "out": folder}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        started = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, "-m", "boltztune", "reproduce", "metaheuristic-dbm", *flags],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        searching, whole = 0, 0
        while process.poll() is None:
            resident = process.memory_info().rss
            whole = max(whole, resident)
            if not Path(folder, "results.csv").exists():
                searching = whole
            time.sleep(0.1)
        seconds = time.perf_counter() - started
        if process.returncode:
            sys.exit(f"The study ended with status {process.returncode}.")
        with StoredStudy(folder) as stored:
            times = [t.seconds for search in stored.searches().index for t in stored.trials(search)]
    return seconds, sum(times), len(times), searching / 2**20, whole / 2**20


def loop_cost(n_trials):
    """Return the milliseconds per trial of a search whose function costs nothing."""
    result = bt.minimize(lambda p: p["x"], {"x": bt.Float(0, 1)}, optimizer="hs", n_trials=n_trials)
    return 1000 * result.seconds / n_trials


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6)
    runs = parser.parse_args().runs
    bt.reproduce("metaheuristic-dbm", **GRID, runs=1, n_trials=1, n_jobs=1)  # compiles

    print("runs  workers   trials  seconds  outside trials  MB searching  MB with report")
    seconds = {}
    for size, n_jobs in [(1, 1), (runs, 1), (runs, 2)]:
        seconds[n_jobs], in_trials, n_trials, searching, whole = run_command(size, n_jobs)
        outside = 1 - in_trials / (n_jobs * seconds[n_jobs])
        print(
            f"{size:4}  {n_jobs:7}  {n_trials:7}  {seconds[n_jobs]:7.1f}  {outside:14.1%}  "
            f"{searching:12.0f}  {whole:14.0f}"
        )
    print(f"Two workers are {seconds[1] / seconds[2]:.2f} times as fast as one (target: 1.7).")
    print("Outside the trials lie start-up, optimizers, the store, the winners and the report")
    print("(target: 15% on one worker). Memory is that of the coordinating process.")
    for n_trials in (255, 10_000):
        print(f"minimize with hs, {n_trials} trials: {loop_cost(n_trials):.3f} ms per trial")


if __name__ == "__main__":
    main()
