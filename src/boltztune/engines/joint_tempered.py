"""Joint training of a DBM by ptt. Its even and odd layers are the two sides of one RBM."""

from dataclasses import replace

import numpy as np

from boltztune.engines.batches import Batches
from boltztune.engines.chain_trainer import ChainTrainer
from boltztune.engines.joint import mean_field
from boltztune.engines.protocol import Settings
from boltztune.machine.backends import HOST
from boltztune.machine.bipartite import as_layers, as_rbm, link, sides
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows

_TYPICAL_ROWS = 1024
_MARGIN = 0.05


class TemperedJointTrainer:
    """Data statistics by mean field. The weights shrink by ``decay`` times the learning rate."""

    def __init__(
        self, start: Network, rows: Rows, rule: Settings, decay: float, seed: int, *, fused: bool
    ) -> None:
        self._start, self._batch_size, self._decay = start, rule.batch_size, decay
        self._batches = Batches(rows, rows.mean, HOST)
        rbm = as_rbm(start)
        links = np.zeros_like(rbm.layers[0].weights)
        for level in range(len(start.layers)):
            link(start, links, level)[:] = 1
        typical = self._even_means(start, rows.spread(_TYPICAL_ROWS))
        faded, mean = _faded(rbm, typical, rows), typical.mean(0)
        self.climber = ChainTrainer(faded, mean, rbm.units, rule, seed, fused=fused, links=links)

    def train(self, order: np.ndarray, learning_rate: float) -> None:
        """Take one step for each batch of the rows in ``order``."""
        for first in range(0, len(order), self._batch_size):
            index = order[first : first + self._batch_size]
            rate = learning_rate * len(index) / min(self._batch_size, len(order))
            with np.errstate(over="ignore", invalid="ignore"):
                means = self._even_means(replace(self._start, layers=self.parameters()), index)
            self.climber.step(means, rate, rate * self._decay)

    def has_diverged(self) -> bool:
        return self.climber.has_diverged()

    def parameters(self) -> list[Parameters]:
        return as_layers(self._start, self.climber.parameters())

    def starts(self, count: int) -> np.ndarray:
        """Return the even layers' means at some of the rows."""
        network = replace(self._start, layers=self.parameters())
        return self._even_means(network, self._batches.rows.spread(count))

    def _even_means(self, network: Network, index: np.ndarray) -> np.ndarray:
        """At the fixed point, the odd layers' means are the RBM's conditionals given these."""
        return sides(network, mean_field(network, *self._batches.read(index), HOST))[0]


def _faded(rbm: Network, typical: np.ndarray, rows: Rows) -> Parameters:
    """Weaken the pretrained weights until the model has one mode, at the rows' means.

    Pretraining leaves some modes with almost no mass. Chains would not be there when they grow.
    """
    hidden_mean = rbm.conditional([typical], 1).mean(0).clip(_MARGIN, 1 - _MARGIN)
    mean = typical.mean(0)
    mean[rows.units.n_units :] = mean[rows.units.n_units :].clip(_MARGIN, 1 - _MARGIN)
    weights = rbm.layers[0].weights
    spread = np.sqrt(typical.var(0))[:, None] * weights * np.sqrt(hidden_mean * (1 - hidden_mean))
    weights = weights / max(1, np.linalg.norm(spread, 2))
    visible_bias = rbm.units.independent_bias(mean, 1e-3) - weights @ hidden_mean
    hidden_bias = rbm.layer_units[1].independent_bias(hidden_mean, _MARGIN) - mean @ weights
    return Parameters(*(x.astype(np.float32) for x in (weights, visible_bias, hidden_bias)))
