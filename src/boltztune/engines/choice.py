"""Choosing an engine from the unit types and the device, never by timing.

The fused engines are imported late: using a saved model should not wait for Numba.
"""

import numpy as np

from boltztune._errors import InputError
from boltztune.engines.dense import DenseTrainer
from boltztune.engines.protocol import Settings, Trainer
from boltztune.engines.pseudo_likelihood import PseudoLikelihoodTrainer
from boltztune.machine.backends import open_backend
from boltztune.machine.network import Network, Parameters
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
    is_fused = uses_kernels(rows, settings, engine, device)
    if engine == "fused" and not is_fused:
        raise InputError(
            'engine="fused" runs on the CPU, and takes only Bernoulli units without gaps, or pl '
            'outside a deep DBM. Use engine="auto".'
        )
    if not is_fused:
        kind = PseudoLikelihoodTrainer if settings.algorithm == "pl" else DenseTrainer
        return kind(start, mean, rows.units, settings, open_backend(device, seed))
    if settings.algorithm == "pl":
        from boltztune.engines.fused.cells.trainer import CellTrainer

        return CellTrainer(start, mean, rows.units, settings, seed)
    from boltztune.engines.fused.bits.trainer import FusedTrainer

    return FusedTrainer(start, mean, settings, seed)


def uses_kernels(rows: Rows, settings: Settings, engine: str, device: str) -> bool:
    if engine == "dense" or device != "cpu":
        return False
    if settings.algorithm == "pl":
        return (settings.up, settings.down) == (1, 1)
    return settings.needs_sampler or (rows.units.all_bernoulli and not rows.has_gaps)


def compile_kernels(algorithm: str = "cd") -> None:
    """Compile or load an algorithm's kernels now, not in the middle of a timed or threaded job."""
    is_pl = algorithm.startswith("pl")
    rows = Rows(np.zeros((1, 1), np.uint8), Units.bits(1))
    start = Parameters(np.zeros((1, 1)), np.zeros(1), np.zeros(1))
    rule = Settings("pl" if is_pl else "cd", 1, 1, 0.0, False, 0.0)
    trainer = start_trainer(rows, start, rule, engine="fused", device="cpu", seed=0)
    trainer.train(rows, np.arange(1), 0.0, 0.0)
    if is_pl:
        from boltztune.engines.fused.cells.chains import CellSampler

        sampler = CellSampler(Network(rows.units, [start], start.visible_bias))
        sampler.sweep(np.zeros((1, 1), np.int32), np.ones((1, 1), bool), 0, 1, seed=0)


def kernels_are_cached(algorithm: str = "cd") -> bool:
    """Tell whether ``compile_kernels`` will return at once."""
    from boltztune.engines.fused.compiling import is_cached

    if algorithm.startswith("pl"):
        from boltztune.engines.fused.cells.learning import run_steps

        return is_cached(run_steps)
    from boltztune.engines.fused.bits.step import run_batches

    return is_cached(run_batches)
