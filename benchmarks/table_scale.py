"""The command line on a large table: time and memory beside the forest's, and a second thread."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from table_measures import fill_error, miss_forest, read, with_hidden_cells

N_ROWS, N_FACTORS = 200_000, 6


def mixed_table(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Return 30 columns that follow a few common factors: numbers of four shapes, and words."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(N_FACTORS, 30)) / np.sqrt(N_FACTORS)
    rng = np.random.default_rng(seed) if seed else rng
    signals = rng.normal(size=(n_rows, N_FACTORS)) @ loadings + rng.normal(0, 0.4, (n_rows, 30))
    words = np.array(["oak", "elm", "ash", "fir", "yew", "box", "bay", "fig"])
    shapes = (
        lambda x: (50 + 10 * x).round(2),
        lambda x: np.exp(x / 2).round(3),
        lambda x: np.maximum(20 * x - 10, 0).round(1),
        lambda x: (40 + 8 * x).round(),
        lambda x: words[np.digitize(x, np.linspace(-1.5, 1.5, 7))],
        lambda x: np.where(x > 0.3, "yes", "no"),
    )
    return pd.DataFrame({f"c{at}": shapes[at % 6](x) for at, x in enumerate(signals.T)})


def run(*arguments: object) -> tuple[float, float]:
    """Return a command's seconds, and its peak memory in GB."""
    started, command = perf_counter(), [sys.executable, "-m", "boltztune", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise RuntimeError(f"{command} failed")
    return perf_counter() - started, usage.ru_maxrss / 2**20


def tune_and_impute(truth: pd.DataFrame, gapped: pd.DataFrame, folder: Path) -> dict[str, float]:
    folder.mkdir()
    gapped.to_csv(folder / "rows.csv", index=False)
    tuning = run("tune", folder / "rows.csv", "--out", folder / "run")
    filling = run("impute", folder / "run", folder / "rows.csv", "--out", folder / "filled.csv")
    return {
        "tune, s": tuning[0],
        "impute, s": filling[0],
        "Both, s": tuning[0] + filling[0],
        "GB": max(tuning[1], filling[1]),
        "Error": fill_error(truth, gapped, pd.read_csv(folder / "filled.csv")),
    }


def large() -> None:
    truth = mixed_table(N_ROWS)
    gapped, tenth = with_hidden_cells(truth, 0), slice(N_ROWS // 10)
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            "A tenth": tune_and_impute(truth[tenth], gapped[tenth], Path(scratch, "tenth")),
            "All rows": tune_and_impute(truth, gapped, Path(scratch, "all")),
        }
    started, filled = perf_counter(), miss_forest(gapped[tenth], 0, n_jobs=2)
    results["Forest on a tenth, two threads"] = {
        "Both, s": perf_counter() - started,
        "Error": fill_error(truth[tenth], gapped[tenth], filled),
    }
    print(pd.DataFrame(results).T.round(3).to_string())


def threads(names: tuple[str, ...] = ("penguins", "credit", "abalone")) -> None:
    seconds: dict[str, dict[str, float]] = {name: {} for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            read(name, 0).to_csv(rows := Path(scratch, f"{name}.csv"), index=False)
            for n_jobs in (1, 2):
                out = Path(scratch, f"{name}{n_jobs}")
                spent, _ = run("tune", rows, "--jobs", n_jobs, "--out", out)
                seconds[name][f"--jobs {n_jobs}"] = spent
    print(pd.DataFrame(seconds).T.round(1).to_string())
