"""An RBM's cells one by one, each given the rest of its row, with the hidden units summed out."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from boltztune.engines import direct
from boltztune.machine.direct import CellModel, Field
from boltztune.machine.network import Network
from boltztune.machine.streams import RowBackend, as_keys
from boltztune.machine.units import Units

LEAST_CHANCE = 1e-36  # the kernels' floor, so that each has a logarithm


@dataclass(frozen=True, eq=False)
class StateTable:
    """Every state of every variable of a layer, numbered in one list."""

    starts: np.ndarray  # each variable's first state, and then the count of all states
    units: sparse.csr_array  # states × units: each state as the network has it
    log_measure: np.ndarray

    @property
    def n_states(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def own_units(self) -> sparse.csr_array:
        """Variables × units, with an entry for each of a variable's units."""
        members = sparse.csr_array((np.ones(self.n_states), np.arange(self.n_states), self.starts))
        return members @ abs(self.units)


@lru_cache(maxsize=8)  # the trials of a search share their units
def state_table(units: Units) -> StateTable:
    supports = [variable.support for variable in units.variables]
    measures = [x.type.log_measure(x.support)[:, 0] for x in units.variables]
    positions = np.concatenate([variable.units for variable in units.variables])
    in_order = sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, supports))))
    starts = np.cumsum([0, *map(len, supports)], dtype=np.int64)
    return StateTable(starts, in_order[:, np.argsort(positions)], np.concatenate(measures))


class Swept(NamedTuple):
    """Rows after some sweeps, and their free cells' conditionals, averaged over the last ones."""

    numbers: np.ndarray
    chances: np.ndarray  # rows × states
    positions: np.ndarray
    moments: np.ndarray  # as in ``Numbers.moments``


class CellSampler:
    """Works on *state numbers*, as in ``Rows``: rows × variables. Threads may share it.

    With a field it also takes the ``positions`` of its numbers, which are NaN where a state is −1.
    """

    def __init__(self, rbm: Network, field: Field | None = None) -> None:
        self.table, self._rbm, self._field = state_table(rbm.units), rbm, field

    def sweep(
        self,
        numbers: np.ndarray,
        free: np.ndarray,
        n_settling: int,
        n_summed: int,
        seed: int | np.ndarray,
        positions: np.ndarray | None = None,
    ) -> Swept:
        """Redraw the ``free`` cells, of which those at −1 have no state yet.

        With a key for each row as the ``seed``, no row's result depends on the others.
        """
        rbm, field, backend = self._rbm, self._field, RowBackend(as_keys(seed, len(numbers)))
        numbers, weights = numbers.copy(), rbm.layers[0].weights
        positions = np.zeros((len(numbers), 0)) if positions is None else positions.astype(float)
        sums = np.zeros((len(numbers), self.table.n_states), np.float32)
        moments = np.zeros((*positions.shape, 2))
        for sweep in range(n_settling + n_summed):
            if field is not None:
                direct.slide(CellModel(rbm, field), numbers, positions, free, backend)
            levels, within = backend.uniform((*numbers.shape, 2)).transpose(2, 0, 1)
            visible = rbm.with_base_means(rbm.units.states_of(numbers))
            inputs, is_summed = rbm.total_input([visible], 1), sweep >= n_settling
            for at in np.flatnonzero(free.any(0)).tolist():
                rows, variable = np.flatnonzero(free[:, at]), rbm.units.variables[at]
                own = np.ix_(rows, variable.units)
                others = inputs[rows] - visible[own] @ weights[variable.units]
                term = direct.term(field, at, visible[rows], positions[rows])
                chances = special.softmax(self._scores(others, at) + term.scores, axis=1)
                sums[rows, self.table.starts[at] : self.table.starts[at + 1]] += is_summed * chances
                numbers[rows, at] = (chances.cumsum(1)[:, :-1] < levels[rows, at, None]).sum(1)
                visible[own] = variable.support[numbers[rows, at]]
                inputs[rows] = others + visible[own] @ weights[variable.units]
                if field is not None and (number := term.number) is not None:
                    moments[rows, number] += is_summed * field.numbers.moments(
                        number, term.pieces, chances
                    )
                    positions[rows, number] = direct.draw_within(
                        field, term, numbers[rows, at], within[rows, at]
                    )
        count = max(n_summed, 1)
        return Swept(numbers, sums / np.float32(count), positions, moments / count)

    def chances(
        self,
        numbers: np.ndarray,
        inputs: np.ndarray | None = None,
        positions: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return rows × states: each known cell's conditional. What stands at a gap means nothing.

        Rows with gaps need ``inputs``: the hidden units', whatever stands in for those gaps. With
        a field, there are none.
        """
        units, weights = self._rbm.units, self._rbm.layers[0].weights
        visible, parts = np.nan_to_num(units.states_of(numbers)), []
        inputs = self._rbm.total_input([visible], 1) if inputs is None else inputs
        for at, (_, own) in enumerate(units.variables):
            scores = self._scores(inputs - visible[:, own] @ weights[own], at)
            scores += direct.term(self._field, at, visible, positions).scores
            parts.append(special.softmax(scores, axis=1))
        return np.hstack(parts).clip(LEAST_CHANCE)

    def _scores(self, others: np.ndarray, variable: int) -> np.ndarray:
        (kind, own), (weights, bias, _) = self._rbm.units.variables[variable], self._rbm.layers[0]
        return kind.score_outcomes(others, weights[own], bias[own], self._rbm.hidden_units)[1]
