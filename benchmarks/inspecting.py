"""``inspect`` beside ``pandas.read_csv``, on a wide and a tall file of each of several kinds.

It times both as calls, and as whole programs. Usage: python benchmarks/inspecting.py [KIND...]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_times

import boltztune as bt

SHAPES = (200, 20_000), (1_000_000, 20)
RNG = np.random.default_rng(0)
COLUMNS = {
    "decimals": lambda n: RNG.normal(size=n).round(4),
    "counts": lambda n: RNG.integers(1000, size=n),
    "ratings": lambda n: RNG.integers(1, 6, size=n),
    "gaps": lambda n: np.where(RNG.random(n) < 0.1, np.nan, RNG.normal(size=n).round(2)),
    "words": lambda n: RNG.choice(["red", "green", "blue"], n),
}


def write(path: Path, kind: str, n_rows: int, n_columns: int) -> None:
    makers = list(COLUMNS.values()) if kind == "mixed" else [COLUMNS[kind]]
    columns = {f"g{at}": makers[at % len(makers)](n_rows) for at in range(n_columns)}
    pd.DataFrame(columns).to_csv(path, index=False, chunksize=max(10**6 // n_columns, 200))


def main() -> None:
    print(f"{'':30}{'pandas s':>9}{'ours s':>8}{'ratio':>7}   as programs")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        run = partial(subprocess.run, check=True, capture_output=True)
        jobs = [
            lambda: pd.read_csv(path),
            lambda: bt.inspect(path),
            lambda: run([sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r})"]),
            lambda: run([sys.executable, "-m", "boltztune", "inspect", path]),
        ]
        for kind in sys.argv[1:] or ("decimals", "counts", "mixed"):
            for shape in SHAPES:
                write(path, kind, *shape)
                times = best_times(jobs[:2], 3) + best_times(jobs[2:], 1)
                pairs = (f"{a:9.2f}{b:8.2f}{b / a:7.1f}" for a, b in (times[:2], times[2:]))
                print(f"{kind:10}{shape[0]:9,} × {shape[1]:<8,}{''.join(pairs)}", flush=True)


if __name__ == "__main__":
    main()
