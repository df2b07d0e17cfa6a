"""L-SHADE (Tanabe and Fukunaga, 2014): JADE with a history of rates, and ever fewer members."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boltztune.optimizers.encodings import Array
from boltztune.optimizers.metaheuristics.differential import DifferentialEvolution
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import BuiltIn, count, number, rate
from boltztune.optimizers.space import round_half_up

_FEWEST, _PER_VARIABLE = 4, 18
_TRIALS_PER_MEMBER = 20  # the paper's 18 per variable are meant for 10,000 trials per variable


class LShade(DifferentialEvolution):
    """``population`` is the first size; below 4 it follows from the variables and the budget."""

    population: int = count(0, least=0)
    memory: int = count(6)
    p: float = rate(0.11)
    archive: float = number(2.6)

    def _set_up(self) -> None:
        if self.population < _FEWEST:
            affordable = max(self.problem.n_trials // _TRIALS_PER_MEMBER, _FEWEST + 2)
            self.population = min(_PER_VARIABLE * len(self.problem.space), affordable)
        super()._set_up()
        self._first_size, self._next_slot = self.population, 0
        # NaN in place of a crossover rate is the paper's terminal value, and stands for 0 for good.
        self.mean_f, self.mean_cr = np.full((2, self.memory), 0.5)
        self.archived = np.empty((0, self.box.size))

    @classmethod
    def trials_for(cls, settings: Mapping[str, Any], iterations: int) -> int:
        return BuiltIn.trials_for(settings, iterations)

    def take_over(self, other: Metaheuristic) -> None:
        self.population, self.points = other.population, self.points[: other.population]
        super().take_over(other)

    def _propose(self) -> Array:
        slots = self.rng.integers(self.memory, size=self.population)
        self.cr = np.nan_to_num(self.rng.normal(self.mean_cr[slots], 0.1)).clip(0, 1)
        self.f = np.zeros(self.population)
        while (redrawn := self.f <= 0).any():
            self.f[redrawn] = np.minimum(self.mean_f[slots] + self._cauchy(0), 1)[redrawn]
        n_elite = max(2, round_half_up(self.p * self.population))
        elite = self.ranking[self.rng.integers(n_elite, size=self.population)]
        return self._towards(elite, self.archived)

    def _accept(self, candidates: Array, values: Array) -> None:
        won, kept = values < self.values, values <= self.values
        if won.any():
            self._remember(self.f[won], self.cr[won], self.values[won] - values[won])
        self.archived = np.vstack([self.archived, self.points[won]])
        self.points[kept], self.values[kept] = candidates[kept], values[kept]

        spent = min(self.n_told / self.problem.n_trials, 1)
        size = round_half_up(self._first_size + (_FEWEST - self._first_size) * spent)
        survivors = np.sort(self.ranking[:size])
        self.population, self.points = len(survivors), self.points[survivors]
        self.values = self.values[survivors]
        self.archived = self.rng.permutation(self.archived)[: round_half_up(self.archive * size)]

    def _remember(self, f: Array, cr: Array, gains: Array) -> None:
        """Store the Lehmer means, weighted by gain. Gains over failed trials count alike."""
        weights = gains / gains.max() if np.isfinite(gains).all() else np.isinf(gains)
        slot, self._next_slot = self._next_slot, (self._next_slot + 1) % self.memory
        self.mean_f[slot] = weights @ f**2 / (weights @ f)
        has_ended = np.isnan(self.mean_cr[slot]) or not weights @ cr
        self.mean_cr[slot] = np.nan if has_ended else weights @ cr**2 / (weights @ cr)
