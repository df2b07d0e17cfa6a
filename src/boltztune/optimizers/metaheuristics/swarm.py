"""Particle swarms. ``points`` and ``values`` are the personal bests, ``positions`` the swarm."""

import numpy as np

from boltztune.optimizers.encodings import Array
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import number


class ParticleSwarm(Metaheuristic):
    """PSO (Kennedy and Eberhart, 1995) with inertia weight ``w`` (Shi and Eberhart, 1998)."""

    c1: float = number(1.7)
    c2: float = number(1.7)
    w: float = number(0.7)

    def _set_up(self) -> None:
        super()._set_up()
        self.positions = self.points.copy()
        self.velocities = np.zeros_like(self.points)

    def _propose(self) -> Array:
        own, social = self.rng.random((2, *self.points.shape))
        self.velocities = (
            self.w * self.velocities
            + self.c1 * own * (self.points - self.positions)
            + self.c2 * social * (self.points[self.best] - self.positions)
        )
        moved = self.positions + self.velocities
        self.positions = self.box.clip(moved)
        self.velocities[self.positions != moved] = 0
        return self.positions


class AdaptiveInertiaSwarm(ParticleSwarm):
    """AIWPSO (Nickabadi, Ebadzadeh and Safabakhsh, 2011): ``w`` follows the success rate."""

    w: float = number(1, paper=0.7)
    w_min: float = number(0, paper=0.5)
    w_max: float = number(1, paper=1.5)
    ascending = (("w_min", "w_max"),)

    def _accept(self, candidates: Array, values: Array) -> None:
        improved = self._replace_beaten(candidates, values)
        self.w = self.w_min + (self.w_max - self.w_min) * improved.mean()
