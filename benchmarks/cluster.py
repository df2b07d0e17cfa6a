"""One ``tune`` on one and on two Dask workers of one thread each. It needs two idle cores."""

import time
from statistics import median

from common import mnist_bits
from distributed import Client

import boltztune as bt

TRIALS, ROUNDS = 100, 3


def run(n_workers: int) -> tuple[float, bt.TuneResult]:
    train, test = mnist_bits(10_000)
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=n_workers, threads_per_worker=1, **local) as client:
        bt.tune(bt.RBM(), train[:200], n_trials=8, scheduler=client)  # the workers' imports
        started = time.perf_counter()
        result = bt.tune(bt.RBM(), train, test=test, n_trials=TRIALS, scheduler=client)
        return time.perf_counter() - started, result


if __name__ == "__main__":
    ratios = []
    for _ in range(ROUNDS):
        (slow, one), (fast, two) = run(1), run(2)
        trials = [result.trials.drop(columns="seconds") for result in (one, two)]
        is_same = trials[0].equals(trials[1]) and one.test_score == two.test_score
        ratios.append(slow / fast)
        print(
            f"{slow:.1f} s on one, {fast:.1f} s on two: {ratios[-1]:.2f}×. Same result: {is_same}"
        )
    print(f"Median: {median(ratios):.2f}×")
