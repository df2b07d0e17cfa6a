"""From a block's total inputs to its states. Draws are keyed by the chain's own number."""

from typing import Any

import numpy as np

from boltztune.engines.fused.chains.layout import BLOCK, LINE, Block, Kinds
from boltztune.engines.fused.compiling import kernel
from boltztune.engines.fused.maths import HUGE, draw_bits, mix, normal, odds_against, uniform
from boltztune.engines.fused.simd import (
    LANES,
    clamp,
    fma,
    is_less,
    lane_numbers,
    load,
    peek,
    store,
    transpose,
    zeros,
)


@kernel
def draw_hidden(hidden: np.ndarray, key: Any, first_chain: int, n: int) -> None:
    width = hidden.shape[1]
    for chain in range(n):
        row_key = mix(key, first_chain + chain)
        for unit in range(0, width, LANES):
            at = chain * width + unit
            draws = uniform(row_key, lane_numbers(1) + unit)
            store(hidden, at, draw_bits(load(hidden, at, 1), draws))


@kernel
def _choose_in_groups(block: Block, kinds: Kinds, key: Any, first_chain: int, n: int) -> None:
    """With a chain in each lane, a softmax of any width needs no sums across a register."""
    width, by_unit = block.visible.shape[1], block.by_unit
    for chain in range(0, n, LANES):
        for unit in range(0, width, LANES):
            transpose(block.visible, chain * width + unit, width, by_unit, unit * LINE, LINE)
        for group in range(len(kinds.starts) - 1):
            first, last = kinds.starts[group], kinds.starts[group + 1]
            top, running, choice = zeros(1) - HUGE, zeros(1), zeros(1)
            for member in range(first, last):
                top = clamp(load(by_unit, peek(kinds.members, member) * LINE, 1), top, HUGE)
            for member in range(first, last):
                at = peek(kinds.members, member) * LINE
                running = running + odds_against(top - load(by_unit, at, 1))
                store(by_unit, at, running)
            mark = running * uniform(mix(key, group), lane_numbers(1) + (first_chain + chain))
            for member in range(first, last - 1):
                choice = choice + is_less(
                    load(by_unit, peek(kinds.members, member) * LINE, 1), mark
                )
            store(block.choices, group * BLOCK + chain, choice)


@kernel
def draw_visible(block: Block, kinds: Kinds, key: Any, first_chain: int, n: int) -> None:
    visible, width, n_groups = block.visible, block.visible.shape[1], len(kinds.starts) - 1
    if n_groups:
        _choose_in_groups(block, kinds, ~key, first_chain, n)
    for chain in range(n):
        row_key = mix(key, first_chain + chain)
        for unit in range(0, width, LANES):
            at, units = chain * width + unit, lane_numbers(1) + unit
            inputs, states = load(visible, at, 1), zeros(1)
            if kinds.has_bits:
                states = draw_bits(inputs, uniform(row_key, units)) * load(kinds.is_bit, unit, 1)
            if kinds.has_reals:
                noise = normal(uniform(row_key, units), uniform(~row_key, units))
                states = fma(inputs + noise, load(kinds.is_real, unit, 1), states)
            store(visible, at, states)
        for group in range(n_groups):
            member = peek(kinds.starts, group) + np.int64(
                peek(block.choices, group * BLOCK + chain)
            )
            visible[chain, np.uint64(peek(kinds.members, member))] = 1
