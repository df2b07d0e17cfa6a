"""Choosing the engine for Gibbs chains. The kernels are imported late, as in ``choice``."""

import numpy as np

from boltztune.engines.gibbs import PlainSampler, Sampler
from boltztune.machine.network import Network
from boltztune.machine.units import Units, UnitType
from boltztune.machine.units.bernoulli import Bernoulli
from boltztune.machine.units.gaussian import Gaussian


def open_sampler(
    units: Units, n_hidden: int, typical: np.ndarray, seed: int, *, fused: bool = True
) -> Sampler:
    """Return a sampler without parameters. It is fastest on rows near the ``typical`` one."""
    if not (fused and can_fuse(units)):
        return PlainSampler(units, seed)
    from boltztune.engines.fused.chains.sampler import FusedSampler

    return FusedSampler(units, n_hidden, typical, seed)


def sampler_of(rbm: Network, seed: int) -> Sampler:
    (layer,) = rbm.layers
    sampler = open_sampler(
        rbm.units, len(layer.hidden_bias), rbm.units.mean(rbm.base[None])[0], seed
    )
    sampler.load(layer)
    return sampler


def can_fuse(units: Units) -> bool:
    kinds = [block.type for block in units.blocks]
    return all(type(kind) in (Bernoulli, Gaussian) or _is_one_hot(kind) for kind in kinds)


def _is_one_hot(kind: UnitType) -> bool:
    states = kind.support
    if states is None or not np.array_equal(states, np.eye(kind.width)):
        return False
    return not kind.log_measure(states).any()
