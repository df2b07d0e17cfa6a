"""Every state of every variable of a layer, numbered in one list."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from boltztune.machine.units import Units


@dataclass(frozen=True, eq=False)
class StateTable:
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
