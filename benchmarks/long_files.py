"""Long files: memory and time by their length, a second Dask worker, and another checkout's time.

    python benchmarks/long_files.py growth | workers | against OTHER_CHECKOUT

Each needs two idle cores.
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv
from table_measures import fill_error, with_hidden_cells
from table_scale import mixed_table, run

N_COLUMNS, ROWS_PER_PART = 20, 100_000


def part(number: int) -> pd.DataFrame:
    rows = mixed_table(ROWS_PER_PART, number).iloc[:, :N_COLUMNS]
    return with_hidden_cells(rows, number)


def trained(folder: Path) -> Path:
    part(0).to_parquet(rows := folder / "training.parquet")
    run("train", rows, "--test", 0, "--out", folder / "model")
    for name in "impute", "score":  # so that the kernels are compiled
        run(name, folder / "model", rows, "--out", folder / f"{name}.parquet")
    return folder / "model"


def growth(folder: Path) -> pd.DataFrame:
    model, results, data = trained(folder), {}, folder / "rows.csv"
    for first, last in (0, 10), (10, 100):
        with data.open("ab") as file:
            for number in range(first, last):
                options = csv.WriteOptions(include_header=not number, quoting_style="none")
                csv.write_csv(pa.Table.from_pandas(part(number)), file, options)
        for name in "impute", "score":
            seconds, memory = run(name, model, data, "--out", folder / f"{name}.csv")
            results[name, last * ROWS_PER_PART] = {"s": seconds, "MB": memory * 2**30 / 1e6}
            print(name, last, results[name, last * ROWS_PER_PART], flush=True)
    return pd.DataFrame(results).T.sort_index()


def workers(folder: Path) -> pd.DataFrame:
    from distributed import LocalCluster

    model, results = trained(folder), dict[str, dict[int, float]](impute={}, score={})
    for name, count in ("few", 2), ("parts", 16):
        (folder / name).mkdir()
        for number in range(count):
            part(number)[: 1000 if name == "few" else None].to_parquet(
                folder / name / f"{number}.parquet"
            )
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    for count in 1, 2:
        with LocalCluster(n_workers=count, **settings) as cluster:
            for name, data in ("impute", "few"), ("impute", "parts"), ("score", "parts"):
                flags = "--out", folder / f"{name}-{data}", "--scheduler", cluster.scheduler_address
                results[name][count] = run(name, model, folder / data, *flags)[0]
    table = pd.DataFrame(results).T
    return table.assign(ratio=table[1] / table[2])


def against(folder: Path, other: str) -> pd.DataFrame:
    """Each checkout uses the model of its own search's first guess."""
    gapped, results = with_hidden_cells(truth := mixed_table(200_000), 0), {}
    gapped.to_csv(data := folder / "rows.csv", index=False)
    gapped[:500].to_csv(few := folder / "few.csv", index=False)
    for side, checkout in ("other", Path(other)), ("this", Path(__file__).parents[1]):
        os.environ["PYTHONPATH"], model = str(checkout.resolve() / "src"), folder / side
        run("tune", data, "--trials", 1, "--out", model)
        results[side] = {}
        for name in "score", "impute":
            run(name, model, few, "--out", folder / f"{side}-{name}-few.csv")
            out = folder / f"{side}-{name}.csv"
            results[side][f"{name}, s"] = run(name, model, data, "--out", out)[0]
        results[side]["fill error"] = fill_error(truth, gapped, pd.read_csv(out))
    table = pd.DataFrame(results)
    return table.assign(ratio=table["other"] / table["this"])


if __name__ == "__main__":
    measure = {"growth": growth, "workers": workers, "against": against}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        print(measure(Path(scratch), *sys.argv[2:]).round(4).to_string())
