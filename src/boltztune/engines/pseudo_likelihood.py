"""Training by exact pseudo-likelihood, in plain arrays on any backend."""

from dataclasses import replace

import numpy as np

from boltztune.engines.batches import Batches, batch_error
from boltztune.engines.constants import ADAM_EPSILON, ADAM_SECOND_DECAY
from boltztune.engines.fantasies import count_chains, restarts
from boltztune.engines.penalty import STEPS_PER_ANCHOR, anchor_of
from boltztune.engines.protocol import Settings, any_diverged
from boltztune.engines.tying import AVERAGING_SPAN, HIDDEN_OFFSET, Tying
from boltztune.machine.backends import Array, NumpyBackend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units


def epoch_order(order: np.ndarray, settings: Settings) -> np.ndarray:
    """Pass over few rows repeatedly, so that an epoch means the same progress on any table."""
    n_rows = settings.min_steps * settings.batch_size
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


def error_of(layer: Parameters, mean: np.ndarray, rows: Rows, settings: Settings) -> float:
    """Return the mean squared reconstruction error of the known states."""
    rbm, states = Network(rows.units, [layer], up=settings.up, down=settings.down), rows.states()
    missing = np.isnan(states)
    return batch_error(rbm, np.where(missing, mean, states), missing)


class PseudoLikelihoodTrainer:
    """Adam on the sum of ``log P(cell | the rest of its row)`` over the known cells.

    The row's log-likelihood is added ``likelihood_weight`` times; ``fantasies`` says why.
    Each row keeps its gaps in a Gibbs chain. Where a DBM's pretraining doubles one direction, the
    hidden units' term counts ``down / up`` times, which gives the visible units their input.
    """

    def __init__(
        self,
        start: Parameters,
        mean: np.ndarray,
        units: Units,
        settings: Settings,
        backend: NumpyBackend,
    ) -> None:
        self._settings, self._backend, self._mean = settings, backend, mean
        self._tying = Tying(units, mean)
        self._basis = self._put(self._tying.basis.toarray())
        self._hidden_bias_row = self._put(self._tying.hidden_bias_row)
        self._variables = [
            (backend.put(x.units), self._put(x.support), self._put(x.type.log_measure(x.support)))
            for x in units.variables
        ]
        self._values = list(map(self._put, self._tying.fit(start)))  # features, biases
        self._averages = [array + 0 for array in self._values]
        self._moments = [(0 * array, 0 * array) for array in self._values]
        self._chains = self._put(np.tile(mean, (count_chains(settings), 1)))
        self._rows: Rows | None = None
        self._n_steps = self._n_rows_seen = 0
        self._host = NumpyBackend(int(backend.get(backend.uniform((1,)))[0] * 2**24))

    def train(self, rows: Rows, order: np.ndarray, learning_rate: float, decay: float) -> None:
        if rows is not self._rows:
            self._n_rows_seen += rows.epoch_length
        if rows is not self._rows or rows.state_numbers is None:
            self._rows = rows
            self._batches = Batches(without_grey(rows, self._host), self._mean, self._backend)
        order, size = epoch_order(order, self._settings), self._settings.batch_size
        places = self._batches.index(order)
        for first in range(0, len(order), size):
            if first % (STEPS_PER_ANCHOR * size) == 0:
                anchor = self._put(anchor_of(self._backend.get(self._values[0][:-1])))
                chains, sources = restarts(len(self._chains), order, self._host.rng)
                starts, _ = self._batches.read(self._batches.index(sources))
                self._chains[self._backend.put(chains)] = starts
            index = places[first : first + size]
            visible, gaps = self._batches.read(index)
            if gaps is not None:
                self._redraw(visible, gaps)
                self._batches.remember(index, visible)
            if self._settings.likelihood_weight:
                self._redraw(self._chains, self._backend.xp.isfinite(self._chains))
            self._step(self.gradients(visible, gaps, self._chains), anchor, learning_rate, decay)

    def error(self, rows: Rows, index: np.ndarray) -> float:
        return error_of(self.parameters(), self._mean, rows.take(index), self._settings)

    def has_diverged(self) -> bool:
        return any_diverged(*self._values)

    def parameters(self) -> Parameters:
        return self._tying.parameters(*map(self._backend.get, self._averages))

    def gradients(self, visible: Array, gaps: Array | None, chains: Array) -> list[Array]:
        """Return the gradient of the rows' mean objective, for features and biases."""
        layer, xp = self._layer(), self._backend.xp
        up, down = self._settings.up, self._settings.down
        for_weights, for_bias, for_hidden = map(xp.zeros_like, layer)
        for variable, (units, support, _) in enumerate(self._variables):
            chances, hidden = self._conditional(layer, visible, variable)
            observed = (visible[:, None, units] == support).all(-1)
            errors = (self._backend.as_float(observed) - chances) / len(visible)
            if gaps is not None:
                errors = errors * ~gaps[:, units[:1]]
            terms = errors[..., None] * hidden  # rows × states × hidden units
            for_inputs = terms.sum(1)
            for_weights += down * (visible.T @ for_inputs)
            for_weights[units] += down * (
                support.T @ terms.sum(0) - visible[:, units].T @ for_inputs
            )
            for_bias[units] += errors.sum(0) @ support
            for_hidden += down / up * for_inputs.sum(0)
        for states, sign in ((visible, 1), (chains, -1)):
            share = sign * self._settings.likelihood_weight / len(states)
            hidden = self._backend.sigmoid(states @ layer.weights + layer.hidden_bias)
            for_weights += share * (states.T @ hidden)
            for_bias += share * states.sum(0)
            for_hidden += share * hidden.sum(0)
        for_features = self._hidden_bias_row[:, None] * for_hidden
        for_features[:-1] += self._basis.T @ (for_weights - HIDDEN_OFFSET * for_bias[:, None])
        return [for_features, for_bias]

    def _put(self, array: np.ndarray) -> Array:
        return self._backend.put(array.astype(np.float32))

    def _layer(self) -> Parameters:
        features, biases = self._values
        weights = self._basis @ features[:-1]
        visible_bias = biases - HIDDEN_OFFSET * weights.sum(1)
        return Parameters(weights, visible_bias, self._hidden_bias_row @ features)

    def _conditional(self, layer: Parameters, visible: Array, variable: int) -> tuple[Array, Array]:
        """Return rows × states of probabilities, and the hidden probabilities in each state."""
        (units, support, log_measure), xp = self._variables[variable], self._backend.xp
        up, down, own = self._settings.up, self._settings.down, layer.weights[units]
        others = visible @ layer.weights - visible[:, units] @ own
        inputs = up * (others[:, None] + support @ own) + layer.hidden_bias
        scores = down / up * xp.logaddexp(inputs, xp.zeros_like(inputs)).sum(-1)
        scores += support @ layer.visible_bias[units] + log_measure[:, 0]
        return self._backend.softmax(scores), self._backend.sigmoid(inputs)

    def _redraw(self, visible: Array, gaps: Array) -> None:
        layer, backend = self._layer(), self._backend
        for variable, (units, support, _) in enumerate(self._variables):
            if gaps[:, units[0]].any():
                below = self._conditional(layer, visible, variable)[0].cumsum(1)[:, :-1]
                drawn = support[(below < backend.uniform((len(visible), 1))).sum(1)]
                visible[:, units] = backend.xp.where(gaps[:, units], drawn, visible[:, units])

    def _step(self, gradients: list[Array], anchor: Array, rate: float, decay: float) -> None:
        self._n_steps += 1
        count, momentum, features = self._n_steps, self._settings.momentum, self._values[0]
        gradients[0][:-1] -= (
            self._settings.l2_penalty / self._n_rows_seen * (features[:-1] - anchor)
        )
        features[:-1] *= 1 - decay
        for values, average, (first, second), gradient in zip(
            self._values, self._averages, self._moments, gradients, strict=True
        ):
            first += (1 - momentum) * (gradient - first)
            second += (1 - ADAM_SECOND_DECAY) * (gradient**2 - second)
            spread = (second / (1 - ADAM_SECOND_DECAY**count)) ** 0.5
            values += rate / (1 - momentum**count) * first / (spread + ADAM_EPSILON)
            average += AVERAGING_SPAN / (count + AVERAGING_SPAN - 1) * (values - average)
