"""The firefly algorithm (Yang, 2010), with positions frozen during an iteration."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boltztune.optimizers.encodings import Array, read_encoding
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import number, option, rate


class Firefly(Metaheuristic):
    """FA: each firefly moves towards every brighter one, brightest first.

    The variant ``brightest`` moves and evaluates only the brightest one, at random.
    """

    beta0: float = number(1)
    gamma: float = number(1)
    alpha: float = number(0.2)
    theta: float = rate(0.97, paper=1)
    variant: str = option("all", "brightest")

    @classmethod
    def trials_per_iteration(cls, settings: Mapping[str, Any]) -> int:
        return 1 if settings["variant"] == "brightest" else settings["population"]

    @classmethod
    def preset_values(cls, encoding: str, preset: str) -> dict[str, Any]:
        values = super().preset_values(encoding, preset)
        if preset == "default":  # squared distances grow with the number of components
            values["gamma"] /= read_encoding(encoding).block
        return values

    def _propose(self) -> Array:
        if self.variant == "brightest":
            return self.box.clip(self.points[self.best] + self._jitter(1))
        moved = self.points.copy()
        for bright in self.ranking[:-1]:
            dimmer = self.values > self.values[bright]
            gaps = self.points[bright] - moved[dimmer]
            attraction = self.beta0 * np.exp(-self.gamma * (gaps**2).sum(axis=1, keepdims=True))
            moved[dimmer] += attraction * gaps + self._jitter(len(gaps))
        brightest = self.values == self.values.min()
        moved[brightest] += self._jitter(int(brightest.sum()))
        return self.box.clip(moved)

    def _jitter(self, count: int) -> Array:
        return self.alpha * (self.rng.random((count, self.box.size)) - 0.5)

    def _accept(self, candidates: Array, values: Array) -> None:
        moved = [self.best] if self.variant == "brightest" else slice(None)
        self.points[moved], self.values[moved] = candidates, values
        self.alpha *= self.theta
