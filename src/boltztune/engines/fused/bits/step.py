"""The training step, and the kernel that Python calls."""

from typing import NamedTuple

import numpy as np

from boltztune.engines.fused.bits.gradients import (
    add_offset_products,
    centre_bias,
    close_offset_products,
    finish_left,
    finish_right,
    update_bias,
)
from boltztune.engines.fused.bits.layout import PART, PART_REGISTERS, TILE, Group, Rule, Work
from boltztune.engines.fused.bits.products import downward_dense, update
from boltztune.engines.fused.bits.states import (
    activate,
    drop,
    prefetch_rows,
    read_batch,
    sample_hidden,
    sample_visible,
    sum_inputs,
)
from boltztune.engines.fused.compiling import entry_point, kernel
from boltztune.engines.fused.maths import mix, sigmoid
from boltztune.engines.fused.simd import FLUSH_DENORMALS, LANES, fma, load, swap_float_mode, total

# Plain integers rather than literals, for which Numba would compile a callee once each.
_ZERO, _NOTHING = np.int64(0), np.int64(-1)


class State(NamedTuple):
    model: Group
    velocity: Group
    chain_model: Group  # the model itself, but for fpcd
    work: Work
    rule: Rule


@kernel
def sum_reference(model: Group, work: Work) -> None:
    rows = work.left.shape[1]
    sum_inputs(model.weights, work, rows - 1, rows, _NOTHING)


@kernel
def _run_chains(model: Group, work: Work, rule: Rule, batch: int, relative: bool) -> None:
    """Sample the model's statistics. ``relative`` chains pay only for the bits that flipped.

    A persistent chain's last hidden states already have the next step's mask.
    """
    key = mix(rule.key, work.counters[0])
    work.counters[0] += 1
    mask_key = mix(key, _NOTHING)
    sample_hidden(work, rule, mix(key, _ZERO), mask_key, work.counters[1], batch, _ZERO)
    if rule.persistent:
        work.counters[1] = max(work.counters[1], batch)
    if rule.fast:
        sum_reference(model, work)
    for sweep in range(rule.gibbs_steps):
        sample_visible(model, work, rule, mix(key, 2 * sweep + 1), batch, relative)
        sum_inputs(model.weights, work, batch, 2 * batch, batch if relative else _ZERO)
        activate(model, work, rule, batch, 2 * batch)
        is_last = sweep + 1 == rule.gibbs_steps
        if rule.persistent or not is_last:
            own = mix(mix(rule.key, work.counters[0]), _NOTHING) if is_last else mask_key
            sample_hidden(work, rule, mix(key, 2 * sweep + 2), own, _ZERO, batch, batch)
    if rule.dropout:
        drop(work, rule, mask_key, batch)


@kernel
def finish_gradient(work: Work, rule: Rule, batch: int, relative: bool) -> None:
    """Centering takes ``G · offset`` from each bias's gradient, without forming G.

    All that needs a tile of ``left`` is done while it is in the first-level cache.
    """
    left, right, rows = work.left, work.right, 2 * batch + 1
    finish_right(work, rule, batch, relative)
    if rule.centering:
        for strip in range(len(right)):
            add_offset_products(right, strip, work.hidden_offset, work.lane_sums, rows)
        close_offset_products(work, rows, rule.down)
    for tile in range(len(left)):
        finish_left(work, tile, batch, relative)
        if rule.centering:
            centre_bias(work.visible_gradient, left, tile, work.row_sums, rows)
            add_offset_products(left, tile, work.visible_offset, work.lane_sums, rows)
    if rule.centering:
        close_offset_products(work, rows, rule.up)
        for strip in range(len(right)):
            centre_bias(work.hidden_gradient, right, strip, work.row_sums, rows)


@kernel
def _learn(state: State, batch: int, rate: float, decay: float) -> None:
    model, velocity, chain_model, work, rule = state
    weights, factors = (
        (model[0], velocity[0], chain_model[0]),
        (work.left, work.right, work.column_masks),
    )
    visible, hidden = work.visible_gradient, work.hidden_gradient
    update(model.weights.shape[2] // LANES, *weights, *factors, batch, rate, decay, rule)
    update_bias(model[1], velocity[1], chain_model[1], visible, batch, rate, rule)
    update_bias(model[2], velocity[2], chain_model[2], hidden, batch, rate, rule)


@kernel
def _squared_error(model: Group, work: Work, rule: Rule, batch: int) -> float:
    error = 0.0
    for first in range(0, rule.n_visible, PART):
        downward_dense(model.weights, work.right, work, first, batch)
        bias = load(model.visible_bias, first, PART_REGISTERS)
        reference = load(work.reference, first, PART_REGISTERS)
        top = first // TILE * work.left.shape[1] * TILE + first % TILE
        for row in range(batch):
            means = sigmoid(fma(load(work.logits, row * PART, PART_REGISTERS), rule.down, bias))
            miss = means - reference - load(work.left, top + row * TILE, PART_REGISTERS)
            error += total(miss * miss)
    return error


@entry_point
def run_batches(
    state: State,
    as_bytes: np.ndarray,
    as_floats: np.ndarray,
    scale: float,
    order: np.ndarray,
    rate: float,
    decay: float,
    relative: bool,
    learn: bool,
) -> float:
    """Train on the rows in ``order``, or else return their squared reconstruction error.

    One of ``as_bytes`` and ``as_floats`` is the data and the other is empty. With this and the
    ``learn`` switch there is a single entry point, so everything is compiled once.
    """
    model, _, chain_model, work, rule = state
    mode = swap_float_mode(FLUSH_DENORMALS)
    error = 0.0
    for start in range(0, len(order), rule.batch_size):
        index = order[start : start + rule.batch_size]
        batch = len(index)
        if len(as_bytes):
            read_batch(as_bytes, scale, index, work)
            prefetch_rows(as_bytes, order[start + batch : start + 2 * batch])
        else:
            read_batch(as_floats, scale, index, work)
        sum_reference(model, work)
        sum_inputs(model.weights, work, _ZERO, batch, _ZERO)
        activate(model, work, rule, _ZERO, batch)
        if learn:
            _run_chains(chain_model, work, rule, batch, relative)
            finish_gradient(work, rule, batch, relative)
            _learn(state, batch, rate, decay)
        else:
            error += _squared_error(model, work, rule, batch)
    swap_float_mode(mode)
    return error
