"""How long ``tune --timeout`` takes, from the program's start to its end.

BOLTZTUNE_DATA=... python benchmarks/timeouts.py [SECONDS ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from density import bits
from table_measures import with_hidden_cells
from table_scale import mixed_table, run


def wide_table() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 2000))
    return pd.DataFrame(signals + rng.normal(size=signals.shape)).round(3).add_prefix("gene")


def main(timeouts: list[float]) -> None:
    cases = {
        "200 × 2,000": (wide_table(), ()),
        "50,000 × 30": (with_hidden_cells(mixed_table(50_000), 0), ()),
        "dna": (dna := pd.DataFrame(bits("dna", "train")), ()),
        "dna, likelihood": (dna, ("--objective", "likelihood")),
    }
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "rows.csv")
        for number, (name, (rows, flags)) in enumerate(cases.items()):
            rows.iloc[:100, :12].to_csv(data, index=False)  # so that the kernels are compiled
            run("tune", data, *flags, "--timeout", 5, "--out", Path(scratch, str(number)))
            rows.to_csv(data, index=False)
            for timeout in timeouts:
                out = Path(scratch, f"{number}-{timeout}")
                seconds, _ = run("tune", data, *flags, "--timeout", timeout, "--out", out)
                print(f"{name:16} {timeout:4.0f} s: {seconds:5.1f} s", flush=True)


if __name__ == "__main__":
    main(list(map(float, sys.argv[1:])) or [10, 20, 60])
