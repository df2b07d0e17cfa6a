"""Whether relatives flatter an alignment's test score, and what finding them costs.

Usage: python benchmarks/relatives.py [--trials N]

BOLTZTUNE_DATA must hold proteins/kunitz.fasta.gz.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import boltztune as bt
from boltztune.tables.alignments import clusters_of, identity_weights

DATA = Path(os.environ.get("BOLTZTUNE_DATA", "."))
LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))


def family(n_founders: int, n_sites: int, changed: float, seed: int) -> pd.DataFrame:
    """Return random founders with five copies each, in which a share of the sites is redrawn."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(20, size=(n_founders, n_sites)).repeat(6, axis=0)
    is_changed = (rng.random(codes.shape) < changed) & (np.arange(len(codes)) % 6 > 0)[:, None]
    codes[is_changed] = rng.integers(20, size=is_changed.sum())
    return pd.DataFrame(LETTERS[codes], columns=[f"site_{x + 1}" for x in range(n_sites)])


def founders(changed: float, n_trials: int, folder: Path) -> None:
    path, out = folder / "family.fasta", folder / f"run-{changed}"
    path.write_text("".join(f">x\n{''.join(x)}\n" for x in family(100, 20, changed, 0).to_numpy()))
    flags = f"--objective likelihood --trials {n_trials} --jobs 1 --json --out".split()
    command = sys.executable, "-m", "boltztune", "tune", path, *flags, out
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    new = bt.load(out).log_likelihood(family(1000, 20, 0, 1)[::6])
    error = np.hypot(new.per_row.std() / np.sqrt(20), new.stderr)  # the test rows have 20 founders
    print(
        f"{changed:.0%} of the sites changed: tune prints {printed['test_score']:.1f} ± {error:.1f}"
        f", new founders score {new.value:.1f}, and the best possible is {-20 * np.log(20):.1f}."
    )


def cost(name: str, values: pd.DataFrame) -> None:
    codes, started = values.to_numpy("S1").view(np.uint8), time.process_time()
    identity_weights(codes)
    weighed = time.process_time()
    sizes = np.bincount(clusters_of(values))
    print(
        f"{name} {values.shape}: {len(sizes):,} clusters, the largest of {sizes.max():,} rows, in "
        f"{time.process_time() - weighed:.1f} s. The weights take {weighed - started:.1f} s."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    warnings.simplefilter("ignore", bt.BoltztuneWarning)
    with tempfile.TemporaryDirectory() as folder:
        for changed in (0.05, 0.15):
            founders(changed, parser.parse_args().trials, Path(folder))
    cost("Kunitz", bt.read_table(DATA / "proteins" / "kunitz.fasta.gz").values)
    cost("Founders", family(5000, 200, 0.1, 0))
