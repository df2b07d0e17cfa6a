"""The fused engine's memory.

The hidden units are cut into *strips* of a few vectors, so that a sum over a
strip stays in registers. The visible units are cut into *tiles* of 64, so that one word says which
of a tile's values are not zero, and a tile of a strip of the weights fits the first-level cache.
Padding units have a bias that keeps them off.

Rows are held as *deviations* from a reference row: the more common bit of each column. That makes
dark and light images equally sparse.
"""

from typing import NamedTuple

import numpy as np

from boltztune.engines.fused.memory import ALWAYS_OFF, aligned_zeros, pad, round_up
from boltztune.engines.fused.simd import LANES
from boltztune.engines.rule import UpdateRule
from boltztune.machine.network import Parameters

TILE = 64
TILE_REGISTERS = TILE // LANES
# Strip widths in registers, each compiled once. Eight lanes come with 16 registers, of which a
# sum may take 13.
STRIP_REGISTERS = (1, 2, 3, 4, 5, 6, 7, 8) + ((10, 13) if LANES == 8 else ())
# Visible units are sampled a part at a time. More would spill registers or the first-level cache.
PART = 32
PART_REGISTERS = PART // LANES
# Registers of real hidden units that go through their long formulas together, so that no step
# waits for the one before. They may run three registers past a row, into the next rows.
AT_ONCE = 4
BERNOULLI, GAUSSIAN, RECTIFIED = range(3)
_HIDDEN = {"bernoulli": BERNOULLI, "gaussian": GAUSSIAN, "relu": RECTIFIED}


class Group(NamedTuple):
    """Weights (strip, visible, width) and both biases, padded."""

    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray


class Work(NamedTuple):
    """Scratch space and chains. For a batch of k, the weights' gradient is ``leftᵀ · right``.

    ========  ==========================================  ==============================
    row       left                                        right
    ========  ==========================================  ==============================
    0..k      data − reference                            p − offset (relative: p − p̃)
    k..2k     model − reference (relative: model − data)  offset − p̃
    2k        reference − visible offset                  Σ (p − p̃)
    last      the reference row, for upward passes        its input to the hidden units
    ========  ==========================================  ==============================
    """

    left: np.ndarray  # (tile, row, TILE)
    right: np.ndarray  # (strip, row, width)
    inputs: np.ndarray  # (strip, row, width): left · weights
    drives: np.ndarray  # (strip, row, width): the whole input of real hidden units
    states: np.ndarray  # (strip, chain, width): their draws
    scratch: np.ndarray  # (strip, row, width): their means or draws, before padding is cleared
    is_hidden: np.ndarray  # 0 for padding
    row_masks: np.ndarray  # (tile, row): which of a row's values are not zero
    column_masks: np.ndarray  # (row // 32, visible): which of a column's values are not zero
    row_sums: np.ndarray  # (row,): each row of one side times that side's offset
    lane_sums: np.ndarray  # (row, LANES): the same, while it is being summed
    row_keys: np.ndarray  # (chain,): of the visible units' draws
    active: np.ndarray  # (strip, chain, room): offsets in `transposed` of the units that are on
    n_active: np.ndarray  # (strip, chain)
    transposed: np.ndarray  # (width, PART): one part of one strip of the weights
    logits: np.ndarray  # (chain, PART), and room for one tile
    last_tile: np.ndarray  # 1 for its real units, 0 for padding
    reference: np.ndarray
    visible_offset: np.ndarray
    hidden_offset: np.ndarray
    visible_gradient: np.ndarray
    hidden_gradient: np.ndarray
    counters: np.ndarray  # steps taken, chains started


class Rule(NamedTuple):
    """``UpdateRule`` in the types that the kernels take."""

    key: np.uint64
    n_visible: int
    batch_size: int
    gibbs_steps: int
    persistent: bool
    fast: bool
    centering: bool
    hidden: int
    momentum: np.float32
    fast_rate: np.float32
    up: np.float32
    down: np.float32
    dropout: np.float32
    coldness: np.float32


def make_rule(settings: UpdateRule, n_visible: int, seed: int) -> Rule:
    rates = settings.momentum, settings.fast_rate, settings.up, settings.down
    return Rule(
        np.uint64(seed),
        n_visible,
        int(settings.batch_size),
        int(settings.gibbs_steps),
        settings.algorithm != "cd",
        settings.algorithm == "fpcd",
        bool(settings.centering),
        _HIDDEN[str(settings.hidden)],
        *map(np.float32, (*rates, settings.dropout, 1 / settings.temperature)),
    )


def empty_group(n_visible: int, n_hidden: int) -> Group:
    registers = -(-n_hidden // LANES)
    strips = -(-registers // STRIP_REGISTERS[-1])
    width = LANES * next(count for count in STRIP_REGISTERS if count * strips >= registers)
    padded = round_up(n_visible, TILE)
    return Group(
        aligned_zeros(strips, padded, width), aligned_zeros(padded), aligned_zeros(strips * width)
    )


def pack(parameters: Parameters) -> Group:
    n_visible, n_hidden = parameters.weights.shape
    group = empty_group(n_visible, n_hidden)
    width = group.weights.shape[2]
    for strip, packed in enumerate(group.weights):
        columns = parameters.weights[:, strip * width : (strip + 1) * width]
        packed[:n_visible, : columns.shape[1]] = columns
    for padded, bias in zip(group[1:], parameters[1:], strict=True):
        padded[: len(bias)] = bias
        padded[len(bias) :] = ALWAYS_OFF
    return group


def unpack(group: Group, n_visible: int, n_hidden: int) -> Parameters:
    weights = group.weights[:, :n_visible].transpose(1, 0, 2).reshape(n_visible, -1)
    return Parameters(
        weights[:, :n_hidden].copy(),
        group.visible_bias[:n_visible].copy(),
        group.hidden_bias[:n_hidden].copy(),
    )


def make_work(model: Group, n_hidden: int, batch_size: int, mean: np.ndarray, rule: Rule) -> Work:
    strips, padded, width = model.weights.shape
    tiles, rows = padded // TILE, 2 * batch_size + AT_ONCE - 1
    work = Work(
        left=aligned_zeros(tiles, rows, TILE),
        right=aligned_zeros(strips, rows, width),
        inputs=aligned_zeros(strips, rows, width),
        drives=aligned_zeros(strips, rows, width * (rule.hidden != BERNOULLI)),
        states=aligned_zeros(strips, rows, width * (rule.hidden != BERNOULLI)),
        scratch=aligned_zeros(strips, rows, width * (rule.hidden != BERNOULLI)),
        is_hidden=pad(np.ones(n_hidden), strips * width),
        row_masks=np.zeros((tiles, rows), np.int64),
        column_masks=np.zeros((2 * -(-rows // 64), padded), np.uint32),
        row_sums=np.zeros(rows, np.float32),
        lane_sums=aligned_zeros(rows, LANES),
        row_keys=np.zeros(batch_size, np.uint64),
        # Lists are written four entries at a time, also after a full one.
        active=np.zeros((strips, batch_size, width + 4), np.uint16),
        n_active=np.zeros((strips, batch_size), np.int64),
        transposed=aligned_zeros(width + 1, PART),
        logits=aligned_zeros(batch_size + 1, TILE),
        last_tile=aligned_zeros(TILE),
        reference=aligned_zeros(padded),
        visible_offset=aligned_zeros(padded),
        hidden_offset=aligned_zeros(strips * width),
        visible_gradient=aligned_zeros(padded),
        hidden_gradient=aligned_zeros(strips * width),
        counters=np.zeros(2, np.int64),
    )
    work.last_tile[: len(mean) % TILE] = 1
    work.reference[: len(mean)] = mean > 0.5
    work.left[:, -1] = work.reference.reshape(tiles, TILE)
    work.row_masks[:, -1] = np.packbits(work.reference > 0, bitorder="little").view("<i8")
    if rule.centering:
        work.visible_offset[: len(mean)] = mean
        work.hidden_offset[:n_hidden] = (0.5, 0, (2 / np.pi) ** 0.5)[rule.hidden]  # at no input
    return work
