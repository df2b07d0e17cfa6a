"""``fit``, ``tune`` and a small ``impute`` beside those of another checkout, taking turns.

Usage: python benchmarks/against_release.py OTHER_CHECKOUT [ROUNDS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import three_sets
from sklearn.datasets import load_wine

TIME_FITS = """
import json, sys, timeit, numpy, boltztune
times = {}
for name, X in numpy.load(sys.argv[1]).items():
    for algorithm in ("cd", "pcd", "fpcd"):
        model = boltztune.RBM(100, algorithm=algorithm, random_state=0)
        times[f"fit {name} {algorithm}"] = min(timeit.repeat(lambda: model.fit(X), number=1))
print(json.dumps(times))
"""


def command(environment: dict[str, str], *arguments: object) -> float:
    started = time.perf_counter()
    program = [sys.executable, "-m", "boltztune", *map(str, arguments)]
    subprocess.run(program, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(checkout: Path, folder: Path, is_first: bool) -> dict[str, float]:
    own = folder / checkout.name
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "NUMBA_CACHE_DIR": str(own)}
    table, times = folder / "table.csv", {}
    if is_first:
        subprocess.run([sys.executable, "-m", "compileall", "-q", checkout / "src"], check=True)
        times["first tune"] = command(environment, "tune", "--out", own / "first")
        command(environment, "tune", table, "--trials", 4, "--out", own / "model")
    with tempfile.TemporaryDirectory() as out:
        times["warm tune"] = command(environment, "tune", "--out", out)
        times["impute"] = command(
            environment, "impute", own / "model", table, "--out", f"{out}/a.csv"
        )
    if is_first:
        fits = [sys.executable, "-c", TIME_FITS, folder / "sets.npz"]
        one_thread = environment | {"OMP_NUM_THREADS": "1"}
        times |= json.loads(subprocess.check_output(fits, env=one_thread))
    return times


def main(other: str, n_rounds: str = "5") -> None:
    checkouts = Path(other).resolve(), Path(__file__).resolve().parents[1]
    with tempfile.TemporaryDirectory() as name:
        folder, wines = Path(name), load_wine(as_frame=True).frame
        np.savez(folder / "sets.npz", **{x: split.train for x, split in three_sets().items()})
        gaps = np.random.default_rng(0).random(wines.shape) < 0.1
        wines.mask(gaps).to_csv(folder / "table.csv", index=False)
        rounds = [[measure(x, folder, n == 0) for x in checkouts] for n in range(int(n_rounds))]
    times = pd.DataFrame(
        {
            side: 1000 * pd.DataFrame(own).min()
            for side, own in zip(("other", "this"), zip(*rounds, strict=True), strict=True)
        }
    )
    print(f"Shortest times in ms\n{times.assign(ratio=times['this'] / times['other']).round(2)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
