"""The parts of the command impute: its progress, and the long table of several draws."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from boltztune._limits import check_limit
from boltztune._seeds import derive_seed
from boltztune.cli.job import ModelJob, working
from boltztune.machine.rows import Rows
from boltztune.tables import Encoded, Table
from boltztune.tables.names import made_unique


def fill_with_progress(
    machine: Any, rows: Rows, n_draws: int | None, seed: int, **settings: Any
) -> list[Any]:
    """Return the result of ``machine.impute``, once or for each draw."""
    check_limit("unpacked_bytes", 8 * (n_draws or 1) * len(rows) * rows.shape[1], "The result")
    seeds = [derive_seed(seed, "draw", n) for n in range(n_draws)] if n_draws else [seed]
    with working("Filling the gaps") as on_progress:

        def count(n_before: int, n_done: int, n_rows: int) -> None:
            on_progress(n_before * n_rows + n_done, len(seeds) * n_rows)

        impute = partial(machine.impute, rows, **settings)
        return [impute(random_state=x, on_progress=partial(count, n)) for n, x in enumerate(seeds)]


def deliver_draws(
    job: ModelJob,
    table: Table,
    encoded: Encoded,
    draws: Sequence[np.ndarray],
    summary: dict[str, Any],
) -> None:
    """Deliver a copy of the table for each draw, one below the other."""
    copies = [job.copy_of(table, encoded, encoded.filled(x), gaps_only=True) for x in draws]
    frame, dialect = pd.concat([copy for copy, _ in copies], ignore_index=True), copies[0][1]
    name = made_unique([*frame.columns, "draw"])[-1]  # the user's own column keeps its name
    frame.insert(0, name, np.repeat(np.arange(1, len(draws) + 1), len(table)))
    job.deliver(frame, summary | {"n_draws": len(draws)}, **dialect)
