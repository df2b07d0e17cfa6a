"""The chains' memory.

Matrices are row-major with padded rows, and padding units have a bias that keeps them off. Chains
move in *blocks*, whose states are deviations from a reference row with a bit mask of what is not
zero. A product then visits only the units that are in their less common state.
"""

from typing import NamedTuple

import numpy as np

from boltztune.engines.fused.memory import ALWAYS_OFF, aligned_zeros, pad
from boltztune.machine.units import Units
from boltztune.machine.units.bernoulli import Bernoulli
from boltztune.machine.units.gaussian import Gaussian

BLOCK = 64  # chains that share each visit to the weights
TILE = 64  # units to a word of the masks
LINE = 16  # floats to a cache line, and to the widest register


class Side(NamedTuple):
    """What a layer hears from the other one."""

    weights: np.ndarray  # (the other's units, own units)
    resting_input: np.ndarray  # its total input when the other is at its reference
    reference: np.ndarray


class Kinds(NamedTuple):
    """The visible units' types. Group g is ``members[starts[g]:starts[g + 1]]``."""

    is_bit: np.ndarray
    is_real: np.ndarray
    members: np.ndarray
    starts: np.ndarray
    has_bits: bool
    has_reals: bool


class Block(NamedTuple):
    """One thread's scratch space. A layer's array holds its inputs, and then its deviations."""

    visible: np.ndarray  # (chain, unit)
    hidden: np.ndarray
    visible_masks: np.ndarray  # (chain, tile)
    hidden_masks: np.ndarray
    by_unit: np.ndarray  # (unit, LINE): the visible inputs with a chain in each lane
    choices: np.ndarray  # (group, chain)


def padded(count: int) -> int:
    """Rows whose length is a multiple of 8 lines would compete for a few sets of the cache."""
    lines = -(-count // LINE)
    return LINE * (lines + (lines % 8 == 0))


def empty_side(n_own: int, n_other: int) -> Side:
    weights = aligned_zeros(padded(n_other), padded(n_own))
    return Side(
        weights, pad(np.zeros(n_own), padded(n_own), ALWAYS_OFF), aligned_zeros(padded(n_own))
    )


def kinds_of(units: Units) -> Kinds:
    is_bit, is_real = aligned_zeros(2, padded(units.n_units))
    groups = []
    for block in units.blocks:
        if type(block.type) is Bernoulli:
            is_bit[block.units] = 1
        elif type(block.type) is Gaussian:
            is_real[block.units] = 1
        else:
            positions = np.arange(units.n_units)[block.units]
            groups += [positions[span] for span in block.type.spans()]
    members = np.concatenate([np.zeros(0, np.int64), *groups])
    starts = np.cumsum([0, *map(len, groups)], dtype=np.int64)
    return Kinds(is_bit, is_real, members, starts, bool(is_bit.any()), bool(is_real.any()))


def empty_block(n_visible: int, n_hidden: int, kinds: Kinds) -> Block:
    widths = padded(n_visible), padded(n_hidden)
    return Block(
        aligned_zeros(BLOCK, widths[0]),
        aligned_zeros(BLOCK, widths[1]),
        np.zeros((BLOCK, -(-widths[0] // TILE)), np.int64),
        np.zeros((BLOCK, -(-widths[1] // TILE)), np.int64),
        aligned_zeros(widths[0], LINE),
        aligned_zeros(len(kinds.starts), BLOCK),
    )
