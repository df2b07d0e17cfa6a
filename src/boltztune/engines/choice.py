"""Choosing an engine from the unit types and the device, never by timing.

The fused engines are imported late: using a saved model should not wait for Numba.
"""

import numpy as np

from boltztune._errors import InputError
from boltztune.engines.dense import DenseTrainer
from boltztune.engines.protocol import Settings, Trainer
from boltztune.machine.backends import open_backend
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units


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
    """``mean`` is the visible offset for centering, if that is not the mean of ``rows``."""
    mean = rows.mean if mean is None else mean
    if settings.needs_sampler:
        from boltztune.engines.chain_trainer import ChainTrainer

        return ChainTrainer(start, mean, rows.units, settings, seed, fused=engine != "dense")
    can_fuse = rows.units.all_bernoulli and not rows.has_gaps and device == "cpu"
    if engine == "fused" and not can_fuse:
        raise InputError(
            'engine="fused" takes only Bernoulli units without gaps, on the CPU. Use engine="auto".'
        )
    if can_fuse and engine != "dense":
        from boltztune.engines.fused.bits.trainer import FusedTrainer

        return FusedTrainer(start, mean, settings, seed)
    return DenseTrainer(start, mean, rows.units, settings, open_backend(device, seed))


def compile_kernels() -> None:
    """Compile or load the fused engine now, not in the middle of a timed or threaded job."""
    rows = Rows(np.zeros((1, 1), np.uint8), Units.bits(1))
    start = Parameters(np.zeros((1, 1)), np.zeros(1), np.zeros(1))
    rule = Settings("cd", 1, 1, 0.0, False, 0.0)
    trainer = start_trainer(rows, start, rule, engine="fused", device="cpu", seed=0)
    trainer.train(rows, np.arange(1), 0.0, 0.0)


def kernels_are_cached() -> bool:
    """Tell whether ``compile_kernels`` will return at once."""
    from boltztune.engines.fused.bits.step import run_batches
    from boltztune.engines.fused.compiling import is_cached

    return is_cached(run_batches)
