"""Cuckoo search (Yang and Deb, 2009)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from boltztune.optimizers.encodings import Array
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import number, option, rate
from boltztune.optimizers.space import round_half_up


def mantegna_sigma(beta: float) -> float:
    above = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
    below = math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2)
    return (above / below) ** (1 / beta)


def levy_steps(rng: np.random.Generator, beta: float, shape: tuple[int, ...]) -> Array:
    """Draw heavy-tailed steps by Mantegna's method."""
    above, below = rng.standard_normal((2, *shape))
    while not below.all():
        below = rng.standard_normal(shape)
    return mantegna_sigma(beta) * above / np.abs(below) ** (1 / beta)


def _n_abandoned(population: int, pa: float) -> int:
    return min(population - 1, population - round_half_up(population * (1 - pa)))


class CuckooSearch(Metaheuristic):
    """CS. The variant ``single`` follows the original paper, and ``sweep`` Yang's program."""

    variant: str = option("single", "sweep")
    pa: float = rate(0.25)
    beta: float = number(1.5, low=0.3, high=1.99)  # the range in which Mantegna's method holds
    alpha: float = number(0.01, paper=0.008)

    @classmethod
    def trials_per_iteration(cls, settings: Mapping[str, Any]) -> int:
        if settings["variant"] == "sweep":
            return 2 * settings["population"]
        return 1 + _n_abandoned(settings["population"], settings["pa"])

    def _propose(self) -> Array:
        if self.variant == "single":
            return self.box.clip(self._egg_and_new_nests())
        first_half = (self.n_told // self.population) % 2 == 1
        return self.box.clip(self._flights() if first_half else self._rebuilt_nests())

    def _accept(self, candidates: Array, values: Array) -> None:
        if self.variant == "sweep":
            self._replace_beaten(candidates, values)
            return
        host = self.rng.integers(self.population)
        if values[0] < self.values[host]:
            self.points[host], self.values[host] = candidates[0], values[0]
        abandoned = self.ranking[self.population - (len(values) - 1) :]
        self.points[abandoned], self.values[abandoned] = candidates[1:], values[1:]

    def _egg_and_new_nests(self) -> Array:
        cuckoo = self.points[self.rng.integers(self.population)]
        egg = cuckoo + self.alpha * levy_steps(self.rng, self.beta, cuckoo.shape)
        return np.vstack([egg, self.box.sample(self.rng, _n_abandoned(self.population, self.pa))])

    def _flights(self) -> Array:
        shape = self.points.shape
        steps = levy_steps(self.rng, self.beta, shape) * self.rng.standard_normal(shape)
        return self.points + self.alpha * steps * (self.points - self.points[self.best])

    def _rebuilt_nests(self) -> Array:
        differences = self.rng.permutation(self.points) - self.rng.permutation(self.points)
        changed = self.rng.random(self.points.shape) > self.pa
        return self.points + self.rng.random() * differences * changed
