"""Gibbs sweeps, annealing and free energies. ``states`` is chains × visible units, unpadded."""

from typing import Any, NamedTuple

import numpy as np

from boltztune.engines.fused.chains.draws import draw_hidden, draw_visible
from boltztune.engines.fused.chains.layout import BLOCK, Block, Kinds, Side
from boltztune.engines.fused.chains.products import (
    add_outer_products,
    subtract_reference,
    total_input,
)
from boltztune.engines.fused.compiling import entry_point, kernel
from boltztune.engines.fused.maths import fine_log, mix, sigmoid, softplus_parts
from boltztune.engines.fused.simd import (
    FLUSH_DENORMALS,
    LANES,
    fma,
    load,
    store,
    swap_float_mode,
    total,
    zeros,
)

SWEEP, ANNEAL, MEASURE, GATHER = range(4)
_FACTORS = 64 * LANES  # units whose softplus factors, each up to 2, cannot overflow a lane


class Machine(NamedTuple):
    visible: Side
    hidden: Side
    visible_bias: np.ndarray
    kinds: Kinds


class Path(NamedTuple):
    """The biases of independent models, each chain's model, and the temperatures to go through."""

    visible_biases: np.ndarray
    hidden_biases: np.ndarray
    origins: np.ndarray
    betas: np.ndarray


class Sums(NamedTuple):
    """Weighted sums over rows, of the visible deviations d and the hidden means p."""

    products: np.ndarray  # dᵀ p
    visible: np.ndarray
    hidden: np.ndarray


@kernel
def _read(states: np.ndarray, start: int, n: int, machine: Machine, block: Block) -> None:
    for chain in range(n):
        source, target = states[start + chain], block.visible[chain]
        for unit in range(len(source)):
            target[unit] = source[unit]
    subtract_reference(block.visible, block.visible_masks, machine.visible, n)


@kernel
def _write(states: np.ndarray, start: int, n: int, machine: Machine, block: Block) -> None:
    for chain in range(n):
        source, target = block.visible[chain], states[start + chain]
        for unit in range(len(target)):
            target[unit] = source[unit] + machine.visible.reference[unit]


@kernel
def _log_weight(machine: Machine, block: Block, chain: int) -> float:
    """Return −F of a chain whose hidden inputs are known."""
    sums, width = zeros(1), block.visible.shape[1]
    for unit in range(0, width, LANES):
        states = load(block.visible, chain * width + unit, 1)
        states = states + load(machine.visible.reference, unit, 1)
        sums = fma(states, load(machine.visible_bias, unit, 1), sums)
    width = block.hidden.shape[1]
    for first in range(0, width, _FACTORS):
        product = zeros(1) + 1.0
        for unit in range(first, min(first + _FACTORS, width), LANES):
            linear, factor = softplus_parts(load(block.hidden, chain * width + unit, 1))
            sums, product = sums + linear, product * factor
        sums = sums + fine_log(product)
    return total(sums)


@kernel
def _heat_hidden(
    machine: Machine, block: Block, chain: int, path: Path, origin: int, step: int
) -> float:
    """Take a chain's hidden inputs to the next temperature, and return its gain in log weight."""
    old, new = path.betas[step], path.betas[step + 1]
    sums, width = zeros(1), block.visible.shape[1]
    for unit in range(0, width, LANES):
        states = load(block.visible, chain * width + unit, 1)
        states = states + load(machine.visible.reference, unit, 1)
        base = load(path.visible_biases, origin * width + unit, 1)
        sums = fma(states, load(machine.visible_bias, unit, 1) - base, sums)
    sums, width = sums * (new - old), block.hidden.shape[1]
    for first in range(0, width, _FACTORS):
        above, below = zeros(1) + 1.0, zeros(1) + 1.0
        for unit in range(first, min(first + _FACTORS, width), LANES):
            base = load(path.hidden_biases, origin * width + unit, 1)
            slope = load(block.hidden, chain * width + unit, 1) - base
            heated = fma(slope, new, base)
            store(block.hidden, chain * width + unit, heated)
            gained, gained_factor = softplus_parts(heated)
            lost, lost_factor = softplus_parts(fma(slope, old, base))
            sums, above, below = sums + (gained - lost), above * gained_factor, below * lost_factor
        sums = sums + fine_log(above / below)
    return total(sums)


@kernel
def _heat_visible(visible: np.ndarray, chain: int, path: Path, origin: int, step: int) -> None:
    width, beta = visible.shape[1], path.betas[step + 1]
    for unit in range(0, width, LANES):
        base, at = load(path.visible_biases, origin * width + unit, 1), chain * width + unit
        store(visible, at, fma(load(visible, at, 1) - base, beta, base))


@kernel
def _gather(block: Block, n: int, share: float, sums: Sums) -> None:
    for chain in range(n):
        width = block.hidden.shape[1]
        for unit in range(0, width, LANES):
            means = sigmoid(load(block.hidden, chain * width + unit, 1)) * share
            store(block.hidden, chain * width + unit, means)
            store(sums.hidden, unit, load(sums.hidden, unit, 1) + means)
        width = block.visible.shape[1]
        for unit in range(0, width, LANES):
            deviations = load(block.visible, chain * width + unit, 1)
            store(sums.visible, unit, fma(deviations, share, load(sums.visible, unit, 1)))
    add_outer_products(sums.products, block.visible, block.visible_masks, block.hidden, n)


@entry_point
def run_chains(
    job: int,
    machine_parts: Any,
    block_parts: Any,
    path_parts: Any,
    sums_parts: Any,
    states: np.ndarray,
    log_weights: np.ndarray,
    first_chain: int,
    first_sweep: int,
    last_sweep: int,
    seed: int,
    share: float,
) -> None:
    """Do one of four jobs; with a single entry point, everything is compiled once.

    SWEEP and ANNEAL move ``states``, and ANNEAL adds to ``log_weights``. MEASURE sets those to −F.
    GATHER adds ``share`` times each row's statistics to the sums. The records come as plain tuples,
    whose types Numba finds many times faster.
    """
    visible, hidden, bias, kinds = machine_parts
    machine = Machine(Side(*visible), Side(*hidden), bias, Kinds(*kinds))
    block, path, sums = Block(*block_parts), Path(*path_parts), Sums(*sums_parts)
    mode = swap_float_mode(FLUSH_DENORMALS)
    for start in range(0, len(states), BLOCK):
        n, number = min(BLOCK, len(states) - start), first_chain + start
        _read(states, start, n, machine, block)
        if job >= MEASURE:
            total_input(machine.hidden, block.visible, block.visible_masks, block.hidden, n)
            if job == GATHER:
                _gather(block, n, share, sums)
            else:
                for chain in range(n):
                    log_weights[start + chain] = _log_weight(machine, block, chain)
            continue
        for sweep in range(first_sweep, last_sweep):
            total_input(machine.hidden, block.visible, block.visible_masks, block.hidden, n)
            for chain in range(n if job == ANNEAL else 0):
                origin = path.origins[number + chain]
                log_weights[start + chain] += _heat_hidden(
                    machine, block, chain, path, origin, sweep
                )
            draw_hidden(block.hidden, mix(seed, 2 * sweep), number, n)
            subtract_reference(block.hidden, block.hidden_masks, machine.hidden, n)
            total_input(machine.visible, block.hidden, block.hidden_masks, block.visible, n)
            for chain in range(n if job == ANNEAL else 0):
                _heat_visible(block.visible, chain, path, path.origins[number + chain], sweep)
            draw_visible(block, machine.kinds, mix(seed, 2 * sweep + 1), number, n)
            subtract_reference(block.visible, block.visible_masks, machine.visible, n)
        _write(states, start, n, machine, block)
    swap_float_mode(mode)
