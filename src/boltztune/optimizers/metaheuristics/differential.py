"""Differential evolution with self-adjusting scale factors F and crossover rates CR."""

import numpy as np
from numpy.typing import NDArray

from boltztune.optimizers.encodings import Array
from boltztune.optimizers.metaheuristics.population import Metaheuristic
from boltztune.optimizers.settings import count, option, rate
from boltztune.optimizers.space import round_half_up

Rows = NDArray[np.intp]


class DifferentialEvolution(Metaheuristic):
    """The draws that the variants share. ``f`` and ``cr`` hold one value per member."""

    f: Array
    cr: Array

    def _cauchy(self, *centres: float) -> Array:
        """Draw for each member from Cauchy(centre, 0.1), with the centres equally likely."""
        chosen = np.array(centres)[self.rng.integers(len(centres), size=self.population)]
        return chosen + 0.1 * self.rng.standard_cauchy(self.population)

    def _scale_factors(self, *centres: float) -> Array:
        factors = self._cauchy(*centres)
        while (factors <= 0).any():
            factors = np.where(factors <= 0, self._cauchy(*centres), factors)
        return np.minimum(factors, 1)

    def _others(self, pool_size: int, *taken: Rows) -> Rows:
        """Draw for each member a row of the pool that is neither itself nor already taken."""
        rows = self.rng.integers(pool_size - 1 - len(taken), size=self.population)
        for skipped in np.sort([np.arange(self.population), *taken], axis=0):
            rows += rows >= skipped
        return rows

    def _binomial_mask(self) -> NDArray[np.bool_]:
        mask = self.rng.random(self.points.shape) < self.cr[:, None]
        forced = self.rng.integers(self.box.size, size=self.population)
        mask[np.arange(self.population), forced] = True
        return mask

    def _towards(self, elite: Rows, archived: Array) -> Array:
        """current-to-pbest/1/bin. A mutant beyond a wall goes halfway there."""
        x, pool = self.points, np.vstack([self.points, archived])
        first = self._others(self.population)
        second = self._others(len(pool), first)

        mutants = x + self.f[:, None] * (x[elite] - x + x[first] - pool[second])
        at_bound = self.box.clip(mutants)
        mutants = np.where(mutants == at_bound, mutants, (at_bound + x) / 2)
        return np.where(self._binomial_mask(), mutants, x)


class Jade(DifferentialEvolution):
    """JADE (Zhang and Sanderson, 2009): current-to-pbest mutation, with an archive of parents."""

    population: int = count(5, least=3)
    c: float = rate(0.1)
    p: float = rate(0.05)
    archive: bool = option(True, False)

    def _set_up(self) -> None:
        super()._set_up()
        self.mu_f = self.mu_cr = 0.5
        self.archived = np.empty((0, self.box.size))

    def _propose(self) -> Array:
        self.cr = self.rng.normal(self.mu_cr, 0.1, self.population).clip(0, 1)
        self.f = self._scale_factors(self.mu_f)
        n_elite = max(1, round_half_up(self.p * self.population))
        elite = self.ranking[self.rng.integers(n_elite, size=self.population)]
        return self._towards(elite, self.archived)

    def _accept(self, candidates: Array, values: Array) -> None:
        parents = self.points.copy()
        won = self._replace_beaten(candidates, values)
        if not won.any():
            return
        if self.archive:
            grown = np.vstack([self.archived, parents[won]])
            self.archived = self.rng.permutation(grown)[: self.population]
        lehmer_mean = (self.f[won] ** 2).sum() / self.f[won].sum()
        self.mu_f += self.c * (lehmer_mean - self.mu_f)
        self.mu_cr += self.c * (self.cr[won].mean() - self.mu_cr)


class Cobide(DifferentialEvolution):
    """CoBiDE (Wang et al., 2014): crosses over along the elite's principal axes at rate ``pb``."""

    population: int = count(5, least=4)
    pb: float = rate(0.4)
    ps: float = rate(0.5)

    def _set_up(self) -> None:
        super()._set_up()
        self.f, self.cr = self._draw_pairs()

    def _draw_pairs(self) -> tuple[Array, Array]:
        return self._scale_factors(0.65, 1.0), self._cauchy(0.1, 0.95).clip(0, 1)

    def _propose(self) -> Array:
        a = self._others(self.population)
        b = self._others(self.population, a)
        c = self._others(self.population, a, b)
        x = self.points
        moves = self._reflect(x[a] + self.f[:, None] * (x[b] - x[c])) - x
        mask = self._binomial_mask()
        if self.rng.random() < self.pb:
            axes = self._principal_axes()
            return self._reflect(x + (moves @ axes * mask) @ axes.T)
        return self._reflect(x + moves * mask)

    def _principal_axes(self) -> Array:
        elite = self.points[self.ranking[: max(2, round_half_up(self.ps * self.population))]]
        # The right singular vectors of the centred elite are its covariance's eigenvectors. A
        # small elite has few rows, so this is much cheaper than decomposing the covariance.
        return np.linalg.svd(elite - elite.mean(axis=0))[2].T

    def _reflect(self, points: Array) -> Array:
        return self.box.clip(2 * self.box.clip(points) - points)

    def _accept(self, candidates: Array, values: Array) -> None:
        won = self._replace_beaten(candidates, values)
        self.f, self.cr = np.where(won, (self.f, self.cr), self._draw_pairs())
