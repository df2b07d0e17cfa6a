"""Training arithmetic. This layer knows arrays, not estimators."""

import numpy as np

from boltztune._errors import InputError
from boltztune.engines.backends import open_backend
from boltztune.engines.dense import DenseTrainer
from boltztune.engines.records import Parameters, Settings, Trainer
from boltztune.engines.rows import Rows


def start_trainer(
    rows: Rows,
    start: Parameters,
    settings: Settings,
    *,
    engine: str,
    device: str,
    seed: int,
    mean: np.ndarray | None = None,
) -> Trainer:
    """Choose the engine from the unit types and the device, never by timing.

    ``mean`` is the visible offset for centering, if that is not the mean of ``rows``.
    """
    mean = rows.mean if mean is None else mean
    can_fuse = rows.units.all_bernoulli and not rows.has_gaps and device == "cpu"
    if engine == "fused" and not can_fuse:
        raise InputError(
            'engine="fused" takes only Bernoulli units without gaps, on the CPU. Use engine="auto".'
        )
    if can_fuse and engine != "dense":
        # Imported late: using a saved model should not wait for Numba.
        from boltztune.engines.fused.trainer import FusedTrainer

        return FusedTrainer(start, mean, settings, seed)
    return DenseTrainer(start, mean, rows.units, settings, open_backend(device, seed))
