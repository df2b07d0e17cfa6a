"""The gradient of the exact pseudo-likelihood, on any backend.

Pseudo-likelihood only compares rows that differ in one cell, so it leaves heavy modes far from the
data, into which gaps and samples then drift. Chains find those modes, and the likelihood's gradient
wears them down. Now and then a chain starts again at a row, so that none stays stuck.
"""

from dataclasses import replace

import numpy as np

from boltztune.engines.gibbs import contrast
from boltztune.engines.gradients.base import Batches, Gradient
from boltztune.engines.rule import UpdateRule
from boltztune.engines.solver import Variables
from boltztune.engines.tying import HIDDEN_OFFSET, TiedParameters
from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

STRONG = 6.0  # τ of the penalty
STEPS_PER_ANCHOR = 25
MOST_CHAINS = 128
RESTART_CHANCE = 0.3  # at each new anchor


class PseudoLikelihood(Gradient):
    """Of the sum of ``log P(cell | the rest of its row)`` over the known cells.

    The row's log-likelihood is added ``likelihood_weight`` times. Where a DBM's pretraining doubles
    one direction, the hidden units' term counts ``down / up`` times, which gives the visible units
    their input. The variables are ``TiedParameters``, which are centred already.
    """

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        rule: UpdateRule,
        backend: NumpyBackend,
    ) -> None:
        super().__init__(mean, replace(rule, solver="adam"), backend)
        self._tying, self._hidden = TiedParameters(units, mean), Units.named(rule.hidden, 1)
        self._basis = self._put(self._tying.basis.toarray())
        self._mean_features = self._put(mean @ self._tying.basis)
        self._cells = [
            (backend.put(x.units), self._put(x.support), self._put(x.type.log_measure(x.support)))
            for x in units.variables
        ]
        features, biases = map(self._put, self._tying.fit(start))
        arrays = [features[:-1], biases, features[-1]]
        self.variables = Variables(arrays[:1], arrays[1:], averages=[x + 0 for x in arrays])
        self._chains = self._put(np.tile(mean, (count_chains(rule), 1)))
        self._n_steps = self._n_rows_seen = 0
        self._host = NumpyBackend(int(backend.get(backend.uniform((1,)))[0] * 2**24))

    def start_epoch(self, rows: Rows, order: np.ndarray) -> np.ndarray:
        if rows is not self._rows:
            self._n_rows_seen += rows.epoch_length
        if rows is not self._rows or rows.state_numbers is None:
            self.batches = Batches(without_grey(rows, self._host), self.mean, self.backend)
        self._rows, self._order, self._n_steps = rows, epoch_order(order, self.rule), 0
        return self._order

    def read(self, index: Array) -> tuple[Array, Array | None]:
        if self._n_steps % STEPS_PER_ANCHOR == 0:
            self._anchor = self._put(anchor_of(self.backend.get(self.variables.weights[0])))
            chains, sources = restarts(len(self._chains), self._order, self._host.rng)
            starts, _ = self.batches.read(self.batches.index(sources))
            self._chains[self.backend.put(chains)] = starts
        self._n_steps += 1
        visible, gaps = self.batches.read(index)
        if gaps is not None:
            self.batches.remember(index, self._draw_gaps(visible, gaps))
        return visible, gaps

    def __call__(self, batch: tuple[Array, Array | None]) -> list[Array]:
        if self.rule.likelihood_weight:
            self._draw_gaps(self._chains, self.backend.xp.ones_like(self._chains) > 0)
        gradients, penalty = self.of(*batch, self._chains), self.rule.l2_penalty / self._n_rows_seen
        gradients[0] -= penalty * (self.variables.weights[0] - self._anchor)
        return gradients

    def of(self, visible: Array, gaps: Array | None, chains: Array) -> list[Array]:
        """Return the gradient of the rows' mean objective, without the penalty."""
        layer, backend, up, down = self._layer(), self.backend, self.rule.up, self.rule.down
        data, model = (
            [x, self._hidden.mean(x @ layer.weights + layer.hidden_bias, backend)]
            for x in (visible, chains)
        )
        of_likelihood = contrast(data, model, [], backend)
        for_weights, for_bias, for_hidden = (self.rule.likelihood_weight * x for x in of_likelihood)
        for variable, (units, support, _) in enumerate(self._cells):
            chances, inputs = self._conditional(layer, visible, variable)
            observed = (visible[:, None, units] == support).all(-1)
            errors = (backend.as_float(observed) - chances) * self._share(variable, len(visible))
            if gaps is not None:
                errors = errors * ~gaps[:, units[:1]]
            terms = errors[..., None] * self._hidden.mean(inputs, backend)
            for_inputs = terms.sum(1)
            for_weights += down * (visible.T @ for_inputs)
            for_weights[units] += down * (
                support.T @ terms.sum(0) - visible[:, units].T @ for_inputs
            )
            for_bias[units] += errors.sum(0) @ support
            for_hidden += down / up * for_inputs.sum(0)
        for_features = self._basis.T @ (for_weights - HIDDEN_OFFSET * for_bias[:, None])
        return [for_features - self._mean_features[:, None] * for_hidden, for_bias, for_hidden]

    def _share(self, variable: int, n_rows: int) -> float:
        """Return the weight of one cell's conditional."""
        return (self.rule.label_weight if variable == len(self._cells) - 1 else 1) / n_rows

    def parameters(self) -> Parameters:
        features, *_, biases, hidden = map(self.backend.get, self.variables.averages)
        return self._tying.parameters(np.vstack([features, hidden]), biases)

    def _layer(self) -> Parameters:
        (features, *_), (biases, hidden) = self.variables.weights, self.variables.biases
        weights = self._basis @ features
        visible_bias = biases - HIDDEN_OFFSET * weights.sum(1)
        return Parameters(weights, visible_bias, hidden - self._mean_features @ features)

    def _conditional(self, layer: Parameters, visible: Array, variable: int) -> tuple[Array, Array]:
        """Return rows × states of probabilities, and the hidden units' inputs in each state."""
        units, support, log_measure = self._cells[variable]
        up, down, own = self.rule.up, self.rule.down, layer.weights[units]
        others = visible @ layer.weights - visible[:, units] @ own
        inputs = up * (others[:, None] + support @ own) + layer.hidden_bias
        scores = down / up * self._hidden.blocks[0].type.log_partition(inputs).sum(-1)
        scores += support @ layer.visible_bias[units] + log_measure[:, 0]
        return self._chances(scores, visible, variable), inputs

    def _chances(self, scores: Array, visible: Array, variable: int) -> Array:
        return self.backend.softmax(scores)

    def _draw_gaps(self, visible: Array, missing: Array) -> Array:
        layer, backend = self._layer(), self.backend
        for variable, (units, support, _) in enumerate(self._cells):
            if missing[:, units[0]].any():
                below = self._conditional(layer, visible, variable)[0].cumsum(1)[:, :-1]
                drawn = support[(below < backend.uniform((len(visible), 1))).sum(1)]
                visible[:, units] = backend.xp.where(missing[:, units], drawn, visible[:, units])
        return visible


def anchor_of(weights: np.ndarray) -> np.ndarray:
    """Return the strong part of the tied weights U, which changes slowly.

    The penalty is ``λ/2 · Σ τ² log(1 + s²/τ²)`` over U's singular values s, and its gradient
    ``λ · (U − anchor)``. For a weak relation that is the usual λ/2 · s², which shrinks noise. A
    strong one, such as a correlation of 0.98, needs large weights, and pays little more for them.
    """
    if weights.shape[1] > len(weights):  # the same result, from the smaller system
        return anchor_of(weights.T).T
    gram = weights.T @ weights
    return weights @ np.linalg.solve(gram + STRONG**2 * np.eye(len(gram), dtype=gram.dtype), gram)


def count_chains(rule: UpdateRule) -> int:
    return min(rule.n_chains or rule.batch_size, MOST_CHAINS)


def restarts(
    n_chains: int, order: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return which chains start again, and at which of the rows in ``order``."""
    chains = np.flatnonzero(rng.random(n_chains) < RESTART_CHANCE)
    return chains, rng.choice(order, len(chains))


def epoch_order(order: np.ndarray, rule: UpdateRule) -> np.ndarray:
    """Pass over few rows repeatedly, so that an epoch means the same progress on any table."""
    n_rows = rule.min_steps * rule.batch_size
    return order if len(order) >= n_rows else np.resize(order, n_rows)


def without_grey(rows: Rows, backend: NumpyBackend) -> Rows:
    """Return the rows with a random state in place of each chance, such as a grey level."""
    if rows.state_numbers is not None:
        return rows
    units, values = rows.units, np.empty(rows.shape, np.float64 if rows.units.recodes else "f")
    for piece in rows.pieces():
        given = rows.dense(piece)
        drawn = units.drawn_values(
            units.draw(np.nan_to_num(rows.states(piece)), backend), backend.rng
        )
        values[piece] = np.where(units.fraction_columns & ~np.isnan(given), drawn, given)
    return replace(rows, values=values, scale=1.0)
