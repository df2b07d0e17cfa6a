"""The command ``couplings``."""

from pathlib import Path
from typing import Annotated

from boltztune._errors import InputError
from boltztune.cli.commands.using import Model, out_file
from boltztune.cli.console import JsonFlag, SeedOption, flag, notify, print_json


def couplings(
    model: Model,
    out: Annotated[Path | None, out_file("A table's file, or a .png of all pairs.")] = None,
    separation: Annotated[
        int,
        flag("--separation", "N", "Only pairs at least N columns apart; 5 for contacts.", min=1),
    ] = 1,
    seed: SeedOption = 0,
    as_json: JsonFlag = False,
) -> None:
    """List the pairs of columns that depend on each other directly, strongest first."""
    import numpy as np
    import pandas as pd

    from boltztune.cli.job import ModelJob
    from boltztune.reports.coupling_map import write_coupling_map

    job = ModelJob(model, out, as_json, may_draw=True)
    if not hasattr(job.model, "couplings"):
        raise InputError(f"{model} is no RBM, and only an RBM has couplings. Tune with --kind rbm.")
    matrix = job.model.couplings(random_state=seed)
    first, second = np.triu_indices(len(matrix), separation)
    if len(first) == 0:
        raise InputError(
            f"No two of the model's {len(matrix)} columns are {separation} or more apart. "
            "Lower --separation, or model more columns."
        )
    if out is not None and out.suffix.lower() == ".png":
        write_coupling_map(matrix, separation, out)
        notify(f"Wrote the couplings of {len(matrix):,} columns to {out}.")
        if as_json:
            print_json({"n_columns": len(matrix), "out": out})
        return
    strengths = matrix.to_numpy()[first, second].astype("float32")
    names = matrix.index[first], matrix.index[second]
    pairs = pd.DataFrame({"first": names[0], "second": names[1], "coupling": strengths})
    job.deliver(pairs.sort_values("coupling", ascending=False, kind="stable"))
