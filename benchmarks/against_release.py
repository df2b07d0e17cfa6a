"""``fit`` and a warm ``boltztune tune`` beside those of another checkout, taking turns.

Usage: python benchmarks/against_release.py OTHER_CHECKOUT
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import three_sets

ROUNDS = 5
TIME_FITS = """
import json, sys, timeit, numpy, boltztune
times = {}
for name, X in numpy.load(sys.argv[1]).items():
    for algorithm in ("cd", "pcd", "fpcd"):
        model = boltztune.RBM(100, algorithm=algorithm, random_state=0)
        times[f"fit {name} {algorithm}"] = min(timeit.repeat(lambda: model.fit(X), number=1))
print(json.dumps(times))
"""


def measure(checkout: Path, data: Path) -> dict[str, float]:
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    one_thread = environment | {"OMP_NUM_THREADS": "1"}
    times = json.loads(
        subprocess.check_output([sys.executable, "-c", TIME_FITS, data], env=one_thread)
    )
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        command = [sys.executable, "-m", "boltztune", "tune", "--out", out]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return times | {"boltztune tune": time.perf_counter() - started}


def main() -> None:
    checkouts = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[1]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "sets.npz"
        np.savez(data, **{name: split.train for name, split in three_sets().items()})
        rounds = [[measure(checkout, data) for checkout in checkouts] for _ in range(ROUNDS)]
    print(f"{'shortest time, ms':22}{'other':>9}{'this':>9}{'ratio':>7}")
    for job in rounds[0][0]:
        other, this = (1000 * min(pair[side][job] for pair in rounds) for side in (0, 1))
        print(f"{job:22}{other:9.1f}{this:9.1f}{this / other:7.3f}")


if __name__ == "__main__":
    main()
