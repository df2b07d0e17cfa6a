"""What the metaheuristics share: a population in a box, moved one iteration at a time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltztune.optimizers.encodings import Array, make_box
from boltztune.optimizers.protocol import Params
from boltztune.optimizers.settings import BuiltIn, count


class Metaheuristic(BuiltIn):
    """Evaluates ``population`` fresh points, then alternates ``_propose`` and ``_accept``.

    ``points`` has a row per member and ``values`` its stored value. ``iteration`` is the papers'
    t, counted from 1 after the start, and ``n_iterations`` is their T.
    """

    takes_encoding = True
    population: int = count(5, least=2)

    def _set_up(self) -> None:
        self.box = make_box(self.problem.space, self.encoding, self.preset)
        self.points = self.box.sample(self.rng, self.population)
        self.values = np.full(self.population, np.inf)
        self._per_iteration = self.trials_per_iteration(vars(self))
        after_start = self.problem.n_trials - self.population
        self.n_iterations = max(1, math.ceil(after_start / self._per_iteration))
        self.iteration = 0

    @classmethod
    def trials_per_iteration(cls, settings: Mapping[str, Any]) -> int:
        return settings["population"]

    @classmethod
    def trials_for(cls, settings: Mapping[str, Any], iterations: int) -> int:
        return settings["population"] + iterations * cls.trials_per_iteration(settings)

    def _next_batch(self) -> list[Params]:
        self.candidates = self._propose() if self.iteration else self.points
        return self.box.decode(self.candidates)

    def _learn(self, values: list[float]) -> None:
        if self.iteration:
            self._accept(self.candidates, np.array(values))
        else:
            self.values = np.array(values)
        self.iteration = 1 + (self.n_told - self.population) // self._per_iteration

    def take_over(self, other: "Metaheuristic") -> None:
        """Go on from the population of a twin in another encoding. Velocities and rates stay."""
        fractions = other.box.fractions(other.points)
        is_same = np.isclose(fractions, self.box.fractions(self.points), rtol=0, atol=1e-12)
        kept = is_same.repeat(self.box.block, axis=1)
        self.points = np.where(kept, self.points, self.box.points_at(fractions, self.rng))
        self.values, self.n_told, self.iteration = (
            other.values.copy(),
            other.n_told,
            other.iteration,
        )

    def _propose(self) -> Array:
        """Return the points to evaluate next, a row each."""
        raise NotImplementedError

    def _accept(self, candidates: Array, values: Array) -> None:
        """Update the state. By default, candidate i replaces member i if it is better."""
        self._replace_beaten(candidates, values)

    def _replace_beaten(self, candidates: Array, values: Array) -> NDArray[np.bool_]:
        won = values < self.values
        self.points[won], self.values[won] = candidates[won], values[won]
        return won

    @property
    def progress(self) -> float:
        """t / T. Schedules rest at their end if the search outlasts its budget."""
        return min(self.iteration / self.n_iterations, 1.0)

    @property
    def best(self) -> int:
        return int(self.values.argmin())

    @property
    def worst(self) -> int:
        """Among ties, the highest index."""
        return self.population - 1 - int(self.values[::-1].argmax())

    @property
    def ranking(self) -> NDArray[np.intp]:
        """The members from best to worst."""
        return self.values.argsort(kind="stable")
