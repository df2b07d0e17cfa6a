"""One search in several encodings at once, which the first paper names as future work."""

from bisect import insort
from collections.abc import Sequence

import numpy as np

from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.protocol import BatchOptimizer, Optimizer, Params, Problem
from boltztune.optimizers.random_search import RandomSearch

SHARES = ("adaptive", "equal")
_ELITE = 5  # a trial is a success if it is among so many best so far
_MEMORY = 20  # trials of an encoding, after which a success counts for 1/e
_EVEN_PART = 0.2  # of the trials, which are shared equally whatever happens


class Hybrid(BatchOptimizer):
    """Gives each batch to one of several twins, which differ in their encoding.

    Our metaheuristics share one population, which the twin whose turn it is expresses in its own
    encoding. Other optimizers keep their own state, and share only the budget.
    """

    def __init__(self, problem: Problem, twins: Sequence[Optimizer], shares: str) -> None:
        super().__init__(problem)
        self.twins, self._adapts = twins, shares == "adaptive"
        self.n_trials = np.zeros(len(twins), int)
        self._rates, self._credit = np.full(len(twins), 0.5), np.zeros(len(twins))
        self._elite: list[float] = []
        self._turn = 0
        for twin in twins:
            if isinstance(twin, RandomSearch):
                twin.largest_batch = twin.population

    @property
    def shares(self) -> np.ndarray:
        """Probability matching (Thierens, 2005), on the recent rates of success."""
        even = np.full(len(self.twins), 1 / len(self.twins))
        if not self._adapts or not self._rates.any():
            return even
        return _EVEN_PART * even + (1 - _EVEN_PART) * self._rates / self._rates.sum()

    def _next_batch(self) -> list[Params]:
        last, self._turn = self.twins[self._turn], int(self._credit.argmax())
        twin = self.twins[self._turn]
        if twin is not last and isinstance(twin, Metaheuristic) and isinstance(last, Metaheuristic):
            twin.take_over(last)
        return twin.ask()

    def _learn(self, values: list[float]) -> None:
        self.twins[self._turn].tell(values)
        for value in values:
            if len(self._elite) == _ELITE:
                self._rates[self._turn] += (
                    (value < self._elite[-1]) - self._rates[self._turn]
                ) / _MEMORY
            insort(self._elite, value)
            del self._elite[_ELITE:]
        # Whoever is furthest behind its share goes next, so no turn is left to chance.
        self._credit += len(values) * self.shares
        self._credit[self._turn] -= len(values)
        self.n_trials[self._turn] += len(values)
