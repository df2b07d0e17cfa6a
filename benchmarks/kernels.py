"""Where a fused training step spends its time, and how near that is to the machine's limits.

It times each stage of real training (cd, 100 hidden units, batches of 20), and counts the vector
operations of the three products. Each of those is one load and one multiply-add or add, so their
limit is a loop of the same on data in the first-level cache. The update also has to read and write
the weights and their momentum. Needs a POSIX clock. Usage: python benchmarks/kernels.py
"""

import ctypes
import time

import numpy as np
from common import best_times, three_sets
from numba import njit

import boltztune as bt
from boltztune.engines.fused import memory, simd
from boltztune.engines.fused.bits import gradients, layout, products, states, step
from boltztune.engines.fused.bits.trainer import BitTrainer
from boltztune.engines.fused.maths import mix
from boltztune.engines.rule import UpdateRule

BATCH, HIDDEN = 20, 100
STAGES = ["read", "upward", "hidden units", "downward", "visible units", "gradient", "update"]
READ, UPWARD, HIDDEN_UNITS, DOWNWARD, VISIBLE_UNITS, GRADIENT, UPDATE = range(len(STAGES))

clock_gettime = ctypes.CDLL(None).clock_gettime
clock_gettime.argtypes, clock_gettime.restype = (ctypes.c_int, ctypes.c_void_p), ctypes.c_int
MONOTONIC = time.CLOCK_MONOTONIC


@njit
def lap(clock, nanoseconds, stage):
    clock_gettime(MONOTONIC, clock.ctypes.data)
    now = clock[0] * 10**9 + clock[1]
    nanoseconds[stage] += now - clock[2]
    clock[2] = now


@njit
def timed_epoch(state, data, order, nanoseconds, lines):
    """``step.run_batches`` for cd, with a clock. ``downward`` runs twice, to be timed alone."""
    model, velocity, _, work, rule = state
    clock, zero, batch = np.zeros(3, np.int64), np.int64(0), rule.batch_size
    mode = simd.swap_float_mode(simd.FLUSH_DENORMALS)
    for start in range(0, len(order) - batch + 1, batch):
        key = mix(order[0], start)
        lap(clock, nanoseconds, -1)
        states.read_batch(data, 1.0, order[start : start + batch], work)
        states.prefetch_rows(data, order[start + batch : start + 2 * batch])
        lap(clock, nanoseconds, READ)
        step.sum_reference(model, work)
        states.sum_inputs(model.weights, work, zero, batch, zero)
        lap(clock, nanoseconds, UPWARD)
        states.activate(model, work, rule, zero, batch)
        states.sample_hidden(work, rule, key, key, zero, batch, zero)
        lap(clock, nanoseconds, HIDDEN_UNITS)
        states.sample_visible(model, work, rule, mix(key, batch), batch, True)
        lap(clock, nanoseconds, VISIBLE_UNITS)
        for first in range(0, rule.n_visible, layout.PART):
            products.downward(model.weights, work, first, batch)
        lap(clock, nanoseconds, DOWNWARD)
        states.sum_inputs(model.weights, work, batch, 2 * batch, batch)
        lap(clock, nanoseconds, UPWARD)
        states.activate(model, work, rule, batch, 2 * batch)
        lap(clock, nanoseconds, HIDDEN_UNITS)
        step.finish_gradient(work, rule, batch, True)
        gradients.update_bias(
            model[1], velocity[1], model[1], work.visible_gradient, batch, 0.2, rule
        )
        gradients.update_bias(
            model[2], velocity[2], model[2], work.hidden_gradient, batch, 0.2, rule
        )
        lap(clock, nanoseconds, GRADIENT)
        factors = work.left, work.right, work.column_masks
        registers = model.weights.shape[2] // simd.LANES
        products.update(
            registers, model[0], velocity[0], model[0], *factors, batch, 0.2, 1e-5, rule
        )
        lap(clock, nanoseconds, UPDATE)
        lines[UPWARD] += np.count_nonzero(work.left[:, : 2 * batch]) + work.reference.sum()
        lines[DOWNWARD] += work.n_active.sum()
        lines[UPDATE] += np.count_nonzero(work.left[:, : 2 * batch + 1])
    simd.swap_float_mode(mode)


@njit
def load_and_add(array, repeats):
    sums = simd.zeros(8)
    for _ in range(repeats):
        for at in range(0, len(array), 8 * simd.LANES):
            sums = simd.fma(simd.load(array, at, 8), array[0], sums)
    return simd.total(sums)


@njit
def read_and_write(first, second, repeats):
    for _ in range(repeats):
        for at in range(0, len(first), simd.LANES):
            change = simd.load(first, at, 1) + simd.load(second, at, 1)
            simd.store(first, at, change)
            simd.store(second, at, change * 0.5)


def seconds_per_vector() -> float:
    """Return the time of one multiply-add on a vector from the first-level cache."""
    small = memory.aligned_zeros(4096)
    (seconds,) = best_times([lambda: load_and_add(small, 10_000)], 20)
    return seconds / (10_000 * len(small) / simd.LANES)


def main() -> None:
    per_vector = 1e9 * seconds_per_vector()
    print(f"{simd.LANES} lanes; the limit is {2 * simd.LANES / per_vector:.0f} GFLOP/s")
    for name, (train, _) in three_sets().items():
        start = bt.RBM(HIDDEN, n_iter=0, random_state=0).fit(train).fitted_.network.layers[0]
        settings = UpdateRule("cd", 1, BATCH, 0.5, True, 0.0)
        state = BitTrainer(start, train.mean(0), settings, 0).state
        bits = train.astype(np.uint8)
        rng, epochs = np.random.default_rng(0), []
        for _ in range(20):
            nanoseconds, lines = np.zeros((2, len(STAGES) + 1))
            timed_epoch(state, bits, rng.permutation(len(train)), nanoseconds, lines)
            nanoseconds[VISIBLE_UNITS] -= nanoseconds[DOWNWARD]
            epochs.append(np.array([nanoseconds[:-1], lines[:-1]]) / (len(train) // BATCH))
        nanoseconds, lines = min(epochs[5:], key=lambda epoch: epoch[0].sum())
        weights = state.model.weights
        vectors = lines * weights.shape[0] * weights.shape[2] / simd.LANES
        vectors[DOWNWARD] = lines[DOWNWARD] * weights.shape[1] / simd.LANES
        pair = [memory.aligned_zeros(weights.size) for _ in range(2)]
        (seconds,) = best_times([lambda pair=pair: read_and_write(*pair, 100)], 20)
        print(f"{name}: {nanoseconds.sum() / 1000:.1f} µs per step")
        for stage, spent, count in zip(STAGES, nanoseconds, vectors, strict=True):
            share = f"{count * per_vector / spent:5.0%} of the arithmetic limit" if count else ""
            if stage == "update":
                share += f", {1e7 * seconds / spent:.0%} of the memory limit"
            print(f"  {stage:14}{spent / 1000:6.1f} µs {share}")


if __name__ == "__main__":
    main()
