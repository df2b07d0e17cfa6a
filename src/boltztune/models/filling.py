"""The one path from a model and a table to its filled gaps, for Python and the commands alike."""

from typing import Any

import numpy as np

from boltztune._host import count_workers
from boltztune._seeds import as_seed
from boltztune._types import OnProgress, Seed
from boltztune.inference.imputation import Filling, Request, fill, fill_by_cells
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows
from boltztune.models.settings import check_values


def fill_rows(
    model: Any,
    rows: Rows,
    *,
    draw: bool = False,
    n_sweeps: int = 200,
    return_std: bool = False,
    n_jobs: int | None = -1,
    on_progress: OnProgress | None = None,
    random_state: Seed = 0,
) -> Filling:
    """The keywords are those of ``impute``."""
    check_values(n_sweeps=n_sweeps)
    fitted, seed, n_threads = model.fitted_, as_seed(random_state), count_workers(n_jobs)
    request = Request(
        n_sweeps, seed, draw, fitted.graded_columns, n_threads, on_progress, return_std
    )
    network, is_by_pl = fitted.coder, "pl" in np.atleast_1d(model.algorithm)
    is_rbm = isinstance(network, Network) and len(network.layers) == 1
    if is_rbm and (fitted.is_binned or is_by_pl) and rows.state_numbers is not None:
        rbms = fitted.fillers
        return fill_by_cells(rbms, rows, request._replace(n_sweeps=n_sweeps * len(rbms)))
    return fill(network, rows, request)
