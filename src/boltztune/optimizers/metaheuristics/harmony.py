"""The harmony search family: each iteration builds one candidate from a memory.

A harmony is held here as a row per variable and a column per component. Choices are made per
variable and arithmetic per component, so HS and IHS on quaternions are QHS and QIHS.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boltztune.optimizers.encodings import Array
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import count, number, option, rate

Mask = NDArray[np.bool_]


class HarmonyMemory(Metaheuristic):
    """The memory, and the moves that the family is built from."""

    population: int = count(5)

    @classmethod
    def trials_per_iteration(cls, settings: Mapping[str, Any]) -> int:
        return 1

    @property
    def memory(self) -> Array:
        """A view of the points as (members, variables, components)."""
        return self.points.reshape(self.population, -1, self.box.block)

    def _improvise(self) -> Array:
        raise NotImplementedError

    def _propose(self) -> Array:
        return self.box.clip(self._improvise().reshape(1, -1))

    def _accept(self, candidates: Array, values: Array) -> None:
        worst = self.worst
        if values[0] < self.values[worst]:
            self._overwrite(worst, candidates[0], values[0])

    def _overwrite(self, row: int, point: Array, value: float) -> None:
        self.points[row], self.values[row] = point, value

    def _toss(self, probability: float | Array) -> Mask:
        """Decide for each variable, as a column."""
        return (self.rng.random(self.box.n_variables) < probability)[:, None]

    def _recall(self) -> Array:
        """Take each variable from a random member of its own."""
        variables = np.arange(self.box.n_variables)
        rows = (self.rng.random(len(variables)) * self.population).astype(np.intp)
        return self.memory[rows, variables]

    def _fresh(self) -> Array:
        return self.box.sample(self.rng, 1).reshape(-1, self.box.block)

    def _pitch_shift(self, bw: float, shift: str = "independent") -> Array:
        draws = 1 if shift == "shared" else self.box.block
        return bw * (2 * self.rng.random((self.box.n_variables, draws)) - 1)

    def _compose(self, hmcr: float | Array, par: float | Array, bw: float, shift: str) -> Array:
        """The basic move: recall each variable and perhaps retune it, or draw it anew."""
        self.recalled = self._toss(hmcr)
        self.retuned = self.recalled & self._toss(par)
        harmony = np.where(self.recalled, self._recall(), self._fresh())
        return harmony + self.retuned * self._pitch_shift(bw, shift)


class HarmonySearch(HarmonyMemory):
    """HS (Geem, Kim and Loganathan, 2001)."""

    hmcr: float = rate(0.9, paper=0.7)
    par: float = rate(0.3, paper=0.7)
    bw: float = number(0.05, paper=10)
    shift: str = option("independent", "shared", paper="shared")

    def _improvise(self) -> Array:
        return self._compose(self.hmcr, self.par, self.bw, self.shift)


class RisingPitchRate(HarmonyMemory):
    """The schedule that IHS and GHS share."""

    hmcr: float = rate(0.9, paper=0.7)
    par_min: float = rate(0.01, paper=0.1)
    par_max: float = rate(0.99, paper=0.7)

    @property
    def par(self) -> float:
        return self.par_min + (self.par_max - self.par_min) * self.progress


class ImprovedHarmonySearch(RisingPitchRate):
    """IHS (Mahdavi, Fesanghary and Damangir, 2007): retunes ever more often, by ever less."""

    bw_min: float = number(0.001, paper=1, zero=False)
    bw_max: float = number(0.2, paper=10, zero=False)
    shift: str = option("independent", "shared", paper="shared")
    ascending = (("par_min", "par_max"), ("bw_min", "bw_max"))

    @property
    def bw(self) -> float:
        return self.bw_max * (self.bw_min / self.bw_max) ** self.progress

    def _improvise(self) -> Array:
        return self._compose(self.hmcr, self.par, self.bw, self.shift)


class GlobalBestHarmonySearch(RisingPitchRate):
    """GHS (Omran and Mahdavi, 2008): retuning copies ``any`` variable of the best, or the same."""

    source: str = option("any", "same", paper="same")
    ascending = (("par_min", "par_max"),)

    def _improvise(self) -> Array:
        best = self.memory[self.best]
        if self.source == "any":
            best = best[self.rng.integers(len(best), size=len(best))]
        remembered = np.where(self._toss(self.par), best, self._recall())
        return np.where(self._toss(self.hmcr), remembered, self._fresh())


class NovelGlobalHarmonySearch(HarmonyMemory):
    """NGHS (Zou et al., 2010): the worst member moves towards its mirror image in the best."""

    population: int = count(5, least=2)
    pm: float = rate(0.1)

    def _improvise(self) -> Array:
        best, worst = self.points[self.best], self.points[self.worst]
        target = self.box.clip(2 * best - worst)
        moved = worst + self.rng.random(self.box.size) * (target - worst)
        return np.where(self._toss(self.pm), self._fresh(), moved.reshape(-1, self.box.block))

    def _accept(self, candidates: Array, values: Array) -> None:
        self._overwrite(self.worst, candidates[0], values[0])


class SelfAdaptiveHarmonySearch(HarmonyMemory):
    """SGHS (Pan et al., 2010): learns the means of its rates every ``lp`` iterations."""

    hmcr_mean: float = rate(0.98)
    par_mean: float = rate(0.9)
    lp: int = count(100, paper=5)
    bw_min: float = number(0.0005, paper=0)
    bw_max: float = number(0.1, paper=0.9)
    ascending = (("bw_min", "bw_max"),)

    def _set_up(self) -> None:
        super()._set_up()
        self.successes: list[tuple[float, float]] = []

    @property
    def bw(self) -> float:
        return self.bw_max - (self.bw_max - self.bw_min) * min(2 * self.progress, 1)

    def _improvise(self) -> Array:
        self.hmcr = min(max(self.rng.normal(self.hmcr_mean, 0.01), 0), 1)
        self.par = min(max(self.rng.normal(self.par_mean, 0.05), 0), 1)
        perturbed = self._recall() + self._pitch_shift(self.bw)
        remembered = np.where(self._toss(self.par), self.memory[self.best], perturbed)
        return np.where(self._toss(self.hmcr), remembered, self._fresh())

    def _overwrite(self, row: int, point: Array, value: float) -> None:
        super()._overwrite(row, point, value)
        self.successes.append((self.hmcr, self.par))

    def _accept(self, candidates: Array, values: Array) -> None:
        super()._accept(candidates, values)
        if self.iteration % self.lp == 0 and self.successes:
            self.hmcr_mean, self.par_mean = np.mean(self.successes, axis=0)
            self.successes = []


class SettingFreeHarmonySearch(HarmonyMemory):
    """PSF-HS (Geem and Sim, 2010): each variable's rates follow how its stored values arose.

    The first ``rehearsal`` × ``population`` iterations use ``hmcr`` and ``par``.
    """

    hmcr: float = rate(0.5, paper=0.7)
    par: float = rate(0.5, paper=0.7)
    bw: float = number(0.05, paper=10)
    rehearsal: int = count(3, least=0)

    def _set_up(self) -> None:
        super()._set_up()
        # The tags: "random" is neither, "memory" is recalled, "pitch" is both.
        self.was_recalled = np.zeros((self.population, self.box.n_variables), bool)
        self.was_retuned = self.was_recalled.copy()

    def rates(self) -> tuple[float | Array, float | Array]:
        if self.iteration <= self.rehearsal * self.population:
            return self.hmcr, self.par
        recalled, retuned = self.was_recalled.sum(axis=0), self.was_retuned.sum(axis=0)
        # A rate of 0 or 1 would stay there for good.
        hmcr = (recalled / self.population).clip(0.05, 0.95)
        par = (retuned / np.maximum(recalled, 1)).clip(0.05, 0.95)
        return hmcr, np.where(recalled, par, self.par)

    def _improvise(self) -> Array:
        return self._compose(*self.rates(), self.bw, "independent")

    def _overwrite(self, row: int, point: Array, value: float) -> None:
        super()._overwrite(row, point, value)
        self.was_recalled[row], self.was_retuned[row] = self.recalled[:, 0], self.retuned[:, 0]
