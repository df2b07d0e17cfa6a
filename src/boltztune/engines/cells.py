"""An RBM's cells one by one, each given the rest of its row, with the hidden units summed out."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse, special

from boltztune.machine.network import Network
from boltztune.machine.units import Units


@dataclass(frozen=True, eq=False)
class StateTable:
    """Every state of every variable of a layer, numbered in one list."""

    starts: np.ndarray  # each variable's first state, and then the count of all states
    units: sparse.csr_array  # states × units: each state as the network has it
    log_measure: np.ndarray

    @property
    def n_states(self) -> int:
        return int(self.starts[-1])

    @property
    def membership(self) -> sparse.csr_array:
        """Variables × states, with a 1 for each of a variable's states."""
        return sparse.csr_array((np.ones(self.n_states), np.arange(self.n_states), self.starts))


@lru_cache(maxsize=8)  # the trials of a search share their units
def state_table(units: Units) -> StateTable:
    supports = [variable.support for variable in units.variables]
    measures = [x.type.log_measure(x.support)[:, 0] for x in units.variables]
    positions = np.concatenate([variable.units for variable in units.variables])
    in_order = sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, supports))))
    starts = np.cumsum([0, *map(len, supports)], dtype=np.int64)
    return StateTable(starts, in_order[:, np.argsort(positions)], np.concatenate(measures))


class CellSampler:
    """Works on *state numbers*, as in ``Rows``: rows × variables. Threads may share it."""

    def __init__(self, rbm: Network) -> None:
        self.table, self._rbm = state_table(rbm.units), rbm

    def sweep(
        self, numbers: np.ndarray, free: np.ndarray, n_settling: int, n_summed: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Redraw the ``free`` cells, of which those at −1 have no state yet.

        Return the new numbers, and as rows × states the free cells' conditionals, averaged over
        the last ``n_summed`` sweeps.
        """
        rbm, numbers, rng = self._rbm, numbers.copy(), np.random.default_rng(seed)
        visible = rbm.with_base_means(rbm.units.states_of(numbers))
        inputs, weights = rbm.total_input([visible], 1), rbm.layers[0].weights
        sums = np.zeros((len(numbers), self.table.n_states), np.float32)
        for sweep in range(n_settling + n_summed):
            for at in np.flatnonzero(free.any(0)).tolist():
                rows, variable = np.flatnonzero(free[:, at]), rbm.units.variables[at]
                own = np.ix_(rows, variable.units)
                others = inputs[rows] - visible[own] @ weights[variable.units]
                chances = special.softmax(self._scores(others, at), axis=1)
                if sweep >= n_settling:
                    sums[rows, self.table.starts[at] : self.table.starts[at + 1]] += chances
                numbers[rows, at] = (chances.cumsum(1)[:, :-1] < rng.random((len(rows), 1))).sum(1)
                visible[own] = variable.support[numbers[rows, at]]
                inputs[rows] = others + visible[own] @ weights[variable.units]
        return numbers, sums / np.float32(max(n_summed, 1))

    def score(self, numbers: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return rows × states of unnormalised log-probabilities, which mean nothing for a gap.

        ``inputs`` is the hidden units' for each whole row, whatever stands in for its gaps.
        """
        units, weights = self._rbm.units, self._rbm.layers[0].weights
        visible = np.nan_to_num(units.states_of(numbers))
        others = (inputs - visible[:, own] @ weights[own] for _, own in units.variables)
        return np.hstack([self._scores(x, at) for at, x in enumerate(others)])

    def _scores(self, others: np.ndarray, variable: int) -> np.ndarray:
        (kind, own), (weights, bias, _) = self._rbm.units.variables[variable], self._rbm.layers[0]
        return kind.score_outcomes(others, weights[own], bias[own], self._rbm.hidden_units)[1]
