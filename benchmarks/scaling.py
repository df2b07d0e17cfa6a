"""Is the cost of a fit linear in the rows, and does a sparse matrix stay sparse?

    python benchmarks/scaling.py [--rows 60000]

Each case goes from raw values to a trained RBM, as ``boltztune train`` does, in a process of its
own, on one thread. Memory is the peak resident size beyond what the process held with the input
in place. Needs Linux, where that peak can be reset. Exits with status 1 if a target is missed.
"""

import argparse
import multiprocessing
import re
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import boltztune as bt

MOST_TIME_RATIO = 12
MOST_EXTRA_MB = 600
SPARSE_COLUMNS = 20_000


def pixel_bytes(n_rows):
    """Return noisy copies of 100 patterns, made in blocks so that no temporary is large."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(256, size=(100, 784), dtype=np.uint8) * (rng.random((100, 784)) < 0.2)
    X = np.empty((n_rows, 784), dtype=np.uint8)
    for start in range(0, n_rows, 1000):
        block = X[start : start + 1000]
        block[:] = patterns[rng.integers(100, size=len(block))] * (rng.random(block.shape) < 0.9)
    return X


def sparse_bits(n_rows):
    columns = np.random.default_rng(0).integers(SPARSE_COLUMNS, size=20 * n_rows)
    entries = (np.ones(len(columns), np.float32), columns, np.arange(0, len(columns) + 1, 20))
    return sparse.csr_matrix(entries, shape=(n_rows, SPARSE_COLUMNS)).tocoo().tocsr().sign()


def fit(X):
    encoder = bt.TableEncoder().fit(X)
    model = bt.RBM(100, n_iter=1, visible=encoder.visible_, random_state=0)
    encoded = encoder.encode(X)
    model.fit(model.prepare(encoded.units, encoded.scale))


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def measure(make, n_rows, repeats):
    """Return the shortest time of a fit, and the extra memory at the peak."""
    X, seconds = make(n_rows), []
    with threadpool_limits(1):
        fit(X[:200])  # Compiling and importing are not to count.
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        for _ in range(repeats):
            start = time.perf_counter()
            fit(X)
            seconds.append(time.perf_counter() - start)
    return min(seconds), megabytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=60_000, help="rows of the smaller case")
    rows = parser.parse_args().rows
    cases = [
        (pixel_bytes, rows, 784, 3),
        (pixel_bytes, 10 * rows, 784, 3),
        (sparse_bits, rows * 5 // 3, SPARSE_COLUMNS, 1),
    ]
    print(f"{'Input':34}{'Seconds':>9}{'Extra MB':>10}{'As dense float32, MB':>22}")
    results = []
    for make, n_rows, n_columns, repeats in cases:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, extra = pool.apply(measure, (make, n_rows, repeats))
        results.append((seconds, extra))
        name = f"{n_rows:,} x {n_columns:,} {make.__name__.replace('_', ' ')}"
        print(f"{name:34}{seconds:9.2f}{extra:10.0f}{4 * n_rows * n_columns / 1e6:22,.0f}")
    ratio, extra = results[1][0] / results[0][0], max(extra for _, extra in results)
    print(f"Ten times the rows take {ratio:.1f} times as long (target: {MOST_TIME_RATIO} or less).")
    print(f"The most extra memory is {extra:.0f} MB (target: under {MOST_EXTRA_MB}).")
    sys.exit(0 if ratio <= MOST_TIME_RATIO and extra < MOST_EXTRA_MB else 1)


if __name__ == "__main__":
    main()
