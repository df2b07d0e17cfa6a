"""The parts of the command impute: its progress, and the long table of several draws."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from boltztune._limits import check_limit
from boltztune.cli.job import ModelJob, working
from boltztune.files.copies import Copy
from boltztune.inference.imputation import Filling
from boltztune.machine.rows import Rows
from boltztune.models.answers.filling import fill_rows
from boltztune.tables.parsing.names import made_unique


def fill_with_progress(
    machine: Any, rows: Rows, n_draws: int | None, seed: int, **settings: Any
) -> list[Filling]:
    """Fill once, or for each draw."""
    check_limit("unpacked_bytes", 8 * (n_draws or 1) * len(rows) * rows.shape[1], "The result")
    numbers: list[Any] = list(range(n_draws)) if n_draws else [None]
    with working("Filling the gaps") as on_progress:

        def count(n_before: int, n_done: int, n_rows: int) -> None:
            on_progress(n_before * n_rows + n_done, len(numbers) * n_rows)

        fill = partial(fill_rows, machine.fitted_, rows, random_state=seed, **settings)
        return [fill(number=x, on_progress=partial(count, x or 0)) for x in numbers]


def deliver_draws(job: ModelJob, copies: Sequence[Copy], summary: dict[str, Any]) -> None:
    """Deliver the copies as one table, one below the other."""
    tables, settings = zip(*(copy.as_table(job.suffix) for copy in copies), strict=True)
    frame = pd.concat(tables, ignore_index=True)
    name = made_unique([*frame.columns, "draw"])[-1]  # the user's own column keeps its name
    frame.insert(0, name, np.repeat(np.arange(1, len(copies) + 1), len(tables[0])))
    job.deliver(frame, summary | {"n_draws": len(copies)}, **settings[0])
