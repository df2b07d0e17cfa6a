"""The checkpoints of a training, and chains that climb them from W = 0 to the last one.

The chains of a training cannot measure log Z: the gradient raises the energy wherever they happen
to be, which would make Z seem smaller than it is. So every climb starts with new chains.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from boltztune.engines.gibbs import Bases, Sampler
from boltztune.engines.population import log_mean, renew_groups, resample
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network, Parameters

MOST_CHECKPOINTS = 40
N_PROBES = 64
N_ISLANDS = 16  # groups of chains that never mix, so that their spread is an honest error
SWEEPS_PER_STEP = 2
LONGEST_STEP = 0.5  # the standard deviation of the change in log weight, in nats
SETTLING_SHARE = 0.1  # of a climb's sweeps, spent at the top so that the copies of a chain part


class AisEstimate(NamedTuple):
    """The last checkpoint's log Z, and samples of it."""

    log_z: float
    stderr: float
    states: np.ndarray


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    parameters: Parameters
    probes: np.ndarray  # a few of its samples
    log_weights: np.ndarray  # of those


class Trajectory:
    """A path of models, straight between its checkpoints. It loads them into ``sampler``."""

    def __init__(self, rbm: Network, sampler: Sampler, seed: int) -> None:
        self._rbm, self._sampler, self._backend = rbm, sampler, NumpyBackend(seed)
        (start,) = rbm.layers
        self._origin = start._replace(weights=np.zeros_like(start.weights))
        self._base = Bases(start.visible_bias[None], start.hidden_bias[None])
        self._checkpoints: list[_Checkpoint] = []
        self._distances: dict[tuple[_Checkpoint, _Checkpoint], float] = {}
        self.add(self._origin, self.draw_at_origin(N_PROBES))

    def add(self, parameters: Parameters, samples: np.ndarray) -> None:
        """Append a checkpoint. If there are too many, drop the one that is missed least."""
        probes = samples[:: max(1, len(samples) // N_PROBES)].copy()
        self._sampler.load(parameters)
        points = self._checkpoints
        points.append(_Checkpoint(parameters, probes, self._sampler.log_weights(probes)))
        if len(points) > MOST_CHECKPOINTS:
            shortcuts = list(map(self._distance, points, points[2:]))
            dropped = points.pop(1 + int(np.argmin(shortcuts)))
            self._distances = {k: x for k, x in self._distances.items() if dropped not in k}

    def draw_at_origin(self, count: int) -> np.ndarray:
        return self._base.draw(self._rbm.units, np.zeros(count, np.intp), self._backend)

    def climb(self, count: int, n_sweeps: int) -> AisEstimate:
        """Anneal about ``count`` chains along the path, in at least ``n_sweeps`` sweeps."""
        size, rng, sampler = -(-count // N_ISLANDS), self._backend.rng, self._sampler
        islands = [slice(first, first + size) for first in range(0, size * N_ISLANDS, size)]
        states = self.draw_at_origin(size * N_ISLANDS)
        log_weights = np.full(len(states), self._base.log_z(self._rbm)[0])
        places = self._places(n_sweeps // SWEEPS_PER_STEP)
        sampler.load(self._origin)
        for parameters in map(self._model_at, places):
            log_weights -= sampler.log_weights(states)
            sampler.load(parameters)
            log_weights += sampler.log_weights(states)
            renew_groups(states, log_weights, islands, rng)
            sampler.sweep(states, SWEEPS_PER_STEP)
        estimates = np.array([log_mean(log_weights[island]) for island in islands])
        # By the jackknife, since one island may carry nearly all the weight.
        without = [log_mean(np.delete(estimates, island)) for island in range(N_ISLANDS)]
        stderr = float(np.std(without)) * math.sqrt(N_ISLANDS - 1)
        states = states[resample(log_weights, count, rng)]
        sampler.sweep(states, math.ceil(SETTLING_SHARE * n_sweeps))
        return AisEstimate(log_mean(estimates), stderr, states)

    def _places(self, n_steps: int) -> list[float]:
        """Return evenly spaced places up to the path's end, where checkpoint k is at k."""
        lengths = [self._distance(*pair) + 1e-9 for pair in pairwise(self._checkpoints)]
        ends = np.cumsum([0, *lengths])
        n_steps = max(n_steps, min(math.ceil(ends[-1] / LONGEST_STEP), 4 * n_steps))
        marks = np.arange(1, n_steps) * ends[-1] / n_steps
        return [*np.interp(marks, ends, range(len(ends))).tolist(), len(lengths)]

    def _model_at(self, place: float) -> Parameters:
        lower = self._checkpoints[int(place)].parameters
        upper = self._checkpoints[math.ceil(place)].parameters
        return Parameters(*(a + place % 1 * (b - a) for a, b in zip(lower, upper, strict=True)))

    def _distance(self, lower: _Checkpoint, upper: _Checkpoint) -> float:
        if (lower, upper) not in self._distances:
            self._sampler.load(lower.parameters)
            changes = self._sampler.log_weights(upper.probes) - upper.log_weights
            self._distances[lower, upper] = float(changes.std())
        return self._distances[lower, upper]
