"""Backtracking search (Civicioglu, 2013)."""

import numpy as np
from numpy.typing import NDArray

from boltztune.optimizers.encodings import Array
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import number


class BacktrackingSearch(Metaheuristic):
    """BSA: members step along the line to a member of an earlier population."""

    f: float = number(3)
    mix_rate: float = number(1, high=1, zero=False)

    def _set_up(self) -> None:
        super()._set_up()
        self.history = self.box.sample(self.rng, self.population)

    def _propose(self) -> Array:
        remembered = self.points if self.rng.random() < 0.5 else self.history
        self.history = self.rng.permutation(remembered)
        scale = self.f * self.rng.standard_normal()
        trials = self.points + self._changed() * scale * (self.history - self.points)
        outside = trials != self.box.clip(trials)
        return np.where(outside, self.box.sample(self.rng, self.population), trials)

    def _changed(self) -> NDArray[np.bool_]:
        """Choose each member's coordinates: several of them, or one."""
        counts = np.ones((self.population, 1))
        if self.rng.random() < 0.5:
            shares = self.mix_rate * self.rng.random(counts.shape)
            counts = np.maximum(counts, np.ceil(shares * self.box.size))
        return self.rng.random(self.points.shape).argsort(axis=1) < counts
