"""Finding an RBM's modes, and a model without weights for each, from which to anneal."""

from typing import Any

import numpy as np

from boltztune.engines.gibbs import Bases, Sampler
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.machine.units.base import nearest_states

MOST_MODES, MOST_PEAKS = 16, 8  # that get a base of their own
N_SCOUTS = 64  # of each of the kinds that need no data
MOST_STARTS = 192
SCOUT_SWEEPS, LLOYD_STEPS = 30, 3
N_PEAKS, BREEDING_SWEEPS = 64, 20
PEAKS_APART, MOST_MUTATED = 0.06, 0.4  # shares of the hidden units
MARGIN = 0.01  # no base rules a state out


def plain_base(rbm: Network) -> Bases:
    """Return the independent-columns model, with hidden units that are on half of the time."""
    return Bases(rbm.base[None].astype(np.float32), np.zeros((1, len(rbm.biases[1])), np.float32))


def find_modes(
    rbm: Network, sampler: Sampler, starts: np.ndarray | None, backend: NumpyBackend
) -> np.ndarray:
    """Return states that have settled: from ``starts``, from random hidden states, and annealed."""
    base, origins = plain_base(rbm), np.zeros(N_SCOUTS, np.intp)
    annealed = base.draw(rbm.units, origins, backend)
    sampler.anneal(annealed, base, origins, np.linspace(0, 1, 2 * SCOUT_SWEEPS))
    densities = np.linspace(0, 1, N_SCOUTS)[:, None].repeat(len(rbm.biases[1]), axis=1)
    quenched = rbm.units.draw(
        rbm.conditional([None, rbm.hidden_units.draw(densities, backend)], 0), backend
    )
    parts = (
        [annealed, quenched] if starts is None else [annealed, quenched, _promising(rbm, starts)]
    )
    states = np.ascontiguousarray(np.concatenate(parts), np.float32)
    sampler.sweep(states, SCOUT_SWEEPS)
    return states


def _promising(rbm: Network, starts: np.ndarray) -> np.ndarray:
    """A third are the likeliest ones, where a rare mode with too much mass would show."""
    if len(starts) <= MOST_STARTS:
        return starts
    order, first = np.argsort(rbm.free_energy([starts])), MOST_STARTS // 3
    others = np.linspace(first, len(order) - 1, MOST_STARTS - first).astype(int)
    return starts[order[np.r_[:first, others]]]


def breed(
    rbm: Network, sampler: Sampler, states: np.ndarray, n_generations: int, backend: NumpyBackend
) -> np.ndarray:
    """Return the peaks among these states and their offspring, the highest first.

    After cd, most of the mass may lie in a narrow mode that no chain falls into. But it shares
    its parts with lesser modes, so children of two of those find it.
    """
    rng, units = backend.rng, rbm.hidden_units
    hidden, heights = _heights(rbm, states)
    for generation in range(n_generations + 1):
        best = _peaks(hidden, heights)
        states, hidden, heights = states[best], hidden[best], heights[best]
        if generation == n_generations:
            break
        mothers, fathers = states[rng.integers(len(states), size=(2, N_PEAKS))]
        mixed = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        means = rbm.conditional([mixed], 1)
        means[rng.random(means.shape) < rng.uniform(0, MOST_MUTATED, (N_PEAKS, 1))] = 0.5
        children = rbm.units.draw(rbm.conditional([None, units.draw(means, backend)], 0), backend)
        children = np.ascontiguousarray(children, np.float32)
        sampler.sweep(children, BREEDING_SWEEPS)
        pairs = zip((states, hidden, heights), (children, *_heights(rbm, children)), strict=True)
        states, hidden, heights = map(np.concatenate, pairs)
    return states


def _heights(rbm: Network, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hidden means, and their −F, which says far more of a mode's mass than F(v)."""
    hidden = rbm.conditional([states], 1)
    return hidden, -rbm.free_energy([None, hidden.round()], rbm.odd)


def _peaks(hidden: np.ndarray, heights: np.ndarray) -> list[int]:
    """Choose the highest points that keep their distance, lest one mode take every place."""
    chosen, left = list[int](), np.argsort(-heights)
    while len(left) and len(chosen) < N_PEAKS:
        chosen.append(left[0])
        left = left[np.square(hidden[left] - hidden[left[0]]).mean(1) > PEAKS_APART]
    return chosen


def bases_at(rbm: Network, states: np.ndarray, peaks: np.ndarray) -> Bases:
    """Return a base for each of the first peaks, each cluster, all together, and the plain one."""
    hidden, heights = _heights(rbm, np.concatenate([peaks, states]))
    centres = _far_apart(hidden[np.argsort(-heights)])
    for _ in range(LLOYD_STEPS):
        cells = nearest_states(hidden, centres)
        members: list[Any] = [cells == cell for cell in np.unique(cells)]
        centres = np.array([hidden[own].mean(0) for own in members])
    members += [[peak] for peak in range(min(len(peaks), MOST_PEAKS))]
    members += [slice(len(peaks)), slice(None)] if len(peaks) else [slice(None)]
    layers = rbm.conditional([None, hidden], 0), hidden
    return Bases(
        *(
            np.vstack([*(units.independent_bias(means[x].mean(0), MARGIN) for x in members), plain])
            for units, means, plain in zip(rbm.layer_units, layers, plain_base(rbm), strict=True)
        )
    )


def _far_apart(points: np.ndarray) -> np.ndarray:
    """Choose points, each the farthest from those before. The first ones get half of the places."""
    chosen, gaps = [], np.full(len(points), np.inf)
    for place in range(MOST_MODES):
        reach = len(points) // 4 if place < MOST_MODES // 2 else len(points)
        best = int(gaps[:reach].argmax())
        if gaps[best] > 0.5:  # a single hidden unit can set a mode apart
            chosen.append(best)
            gaps = np.minimum(gaps, np.square(points - points[best]).sum(1))
    return points[chosen]
