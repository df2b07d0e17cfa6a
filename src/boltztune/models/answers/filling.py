"""The one path from a model and a table to its filled gaps, for Python and the commands alike."""

import numpy as np

from boltztune._host import count_workers
from boltztune._seeds import as_seed, derive_seed
from boltztune._types import OnProgress, Seed
from boltztune.inference.imputation import Filling, Request, fill, fill_by_cells
from boltztune.machine.rows import Rows
from boltztune.models.answers.obeying import obeying
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import check_values


def fill_rows(
    fitted: Fitted,
    rows: Rows,
    *,
    draw: bool = False,
    n_sweeps: int = 200,
    return_std: bool = False,
    fill_all: bool = False,
    n_jobs: int | None = -1,
    on_progress: OnProgress | None = None,
    random_state: Seed = 0,
    first_place: int = 0,
) -> Filling:
    """The keywords are those of ``impute``. The rows stand in their file from ``first_place``."""
    check_values(n_sweeps=n_sweeps)
    seed = as_seed(random_state)
    graded, n_threads = fitted.graded_columns, count_workers(n_jobs)
    request = Request(n_sweeps, seed, draw, graded, n_threads, on_progress, return_std)

    def attempt(own: Rows, count: int) -> Filling:
        again = request._replace(seed=derive_seed(seed, "again", count), on_progress=None)
        return fill_freely(fitted, own, again if count else request)

    rows, usual = rows.placed(first_place), fitted.usual_values
    return obeying(fitted.encoder, rows, attempt, draw=draw, fill_all=fill_all, usual=usual)


def fill_freely(fitted: Fitted, rows: Rows, request: Request) -> Filling:
    """Fill from the mixture of the ensemble, whatever the rules say."""
    if fitted.fills_by_cells and rows.state_numbers is not None:
        models = fitted.cell_models
        return fill_by_cells(
            models, rows, request._replace(n_sweeps=request.n_sweeps * len(models))
        )
    networks = fitted.ensemble
    if request.draw or len(networks) == 1:
        return fill(networks[request.seed % len(networks)], rows, request)
    means, deviations = np.swapaxes([fill(network, rows, request) for network in networks], 0, 1)
    mean = means[0] + (means - means[0]).mean(0)  # which leaves known cells exact
    return Filling(mean, np.sqrt((deviations**2 + (means - mean) ** 2).mean(0)))
